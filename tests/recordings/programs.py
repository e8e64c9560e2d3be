"""Make each of the mock's calls through one real program, which logs them: programs.py NAME PORT LOG

The programs patch the OpenAI client for good, so each needs a process of its own.
"""

import asyncio
import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from provider import CALLS, SECRET

USER, TEAM = "user-7f3a91", "team-support"


def allow_only(port):
    """End the process if Python looks up or connects to anything but the mock. A library could swallow an error."""

    def check(event, arguments):
        if event in ("socket.connect", "socket.sendto"):
            address = arguments[1]
        elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
            address = arguments[:2]
        else:
            return
        if address != ("127.0.0.1", port):
            print(f"stopped: {event} for {address}, which is not the mock", file=sys.stderr, flush=True)
            os._exit(1)

    sys.addaudithook(check)


def requests():
    for name, (streamed, _) in CALLS.items():
        yield {
            "model": "gpt-4o-mini",
            "messages": [{"role": "user", "content": f"{name} with the key {SECRET}"}],
            "max_tokens": 64,
            "user": USER,
            **({"stream": True, "stream_options": {"include_usage": True}} if streamed else {}),
        }


async def call_litellm(url, log):
    """The async SDK, which is what LiteLLM's proxy calls."""
    import litellm
    import openai
    from litellm.integrations.custom_logger import CustomLogger

    class PayloadWriter(CustomLogger):
        async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
            print(json.dumps(kwargs["standard_logging_object"], default=str), file=log)

        async_log_failure_event = async_log_success_event

    litellm.telemetry = False
    litellm.suppress_debug_info = True
    litellm.callbacks = [PayloadWriter()]
    for request in requests():
        metadata = {"user_api_key_team_id": TEAM, "user_api_key_end_user_id": USER}
        with suppress(openai.APIError):
            reply = await litellm.acompletion(**request, api_base=url, api_key="mock", max_retries=0, metadata=metadata)
            if request.get("stream"):
                async for _ in reply:
                    pass
        # Callbacks run in the background.
        await asyncio.sleep(1)


def call_instrumented(module, url, log):
    import openai
    from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    traces = TracerProvider(resource=Resource.create({"service.name": "support-bot"}))
    traces.add_span_processor(SimpleSpanProcessor(FileSpanExporter(stream=log)))
    import_module(module).OpenAIInstrumentor().instrument(tracer_provider=traces)
    client = openai.OpenAI(base_url=url, api_key="mock", max_retries=0)
    for request in requests():
        with suppress(openai.APIError):
            reply = client.chat.completions.create(**request)
            if request.get("stream"):
                list(reply)
    traces.shutdown()


def main(name, port, path):
    allow_only(int(port))
    url = f"http://127.0.0.1:{port}/v1"
    with Path(path).open("w") as log:
        if name == "litellm":
            asyncio.run(call_litellm(url, log))
        elif name == "otel-genai":
            call_instrumented("opentelemetry.instrumentation.genai.openai", url, log)
        else:
            call_instrumented("openinference.instrumentation.openai", url, log)


if __name__ == "__main__":
    main(*sys.argv[1:])

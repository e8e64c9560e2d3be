# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "litellm==1.114.2",
#     "openai==3.76.1",
#     "openinference-instrumentation-openai==0.1.81",
#     "opentelemetry-exporter-otlp-json-file==0.66b2",
#     "opentelemetry-instrumentation-genai-openai==1.3b0",
# ]
# ///
"""Record what real programs log of calls with known endings: uv run tests/recordings/record.py

It rewrites the recordings beside it, and expected.json, which holds what the mock did and owes nothing to `audit`.
"""

import gzip
import json
import re
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from provider import CALLS, Provider

HERE = Path(__file__).resolve().parent
PACKAGES = {
    "litellm": "litellm",
    "otel-genai": "opentelemetry-instrumentation-genai-openai",
    "openinference": "openinference-instrumentation-openai",
}
# A program gets no other variable, so no key, proxy or exporter of this machine reaches it.
ENVIRONMENT = {
    # LiteLLM would fetch these tables and read a .env file. Its tokenizer for this model is in its package.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "HF_HUB_OFFLINE": "1",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
    "TZ": "UTC",
}
STACK_TRACE = re.compile(r'(Traceback \(most recent call last\):\n)? *File ".*', re.DOTALL)


def run(name):
    """The rows that a program logged, and the calls that the mock served it."""
    with Provider() as provider, TemporaryDirectory() as folder:
        Thread(target=provider.serve_forever, daemon=True).start()
        log = Path(folder, "log.jsonl")
        command = [sys.executable, HERE / "programs.py", name, str(provider.server_port), log]
        subprocess.run(command, env={**ENVIRONMENT, "HOME": folder}, cwd=folder, check=True, timeout=300)
        provider.shutdown()
        if [call["name"] for call in provider.served] != list(CALLS):
            sys.exit(f"{name} did not make each call once")
        return [json.loads(line) for line in log.read_text().splitlines()], provider.served


def scrub(value):
    """Take stack traces, this machine's paths and its name out of every string."""
    if isinstance(value, dict):
        return {key: scrub(item) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if not isinstance(value, str):
        return value
    value = STACK_TRACE.sub("[stack trace]", value)
    for folder in (sys.prefix, sys.base_prefix, HERE):
        value = value.replace(str(folder), "[path]")
    return re.sub(rf"\b{re.escape(socket.gethostname())}\b", "[host]", value)


def main():
    expected = {}
    for name, package in PACKAGES.items():
        rows, served = run(name)
        lines = [json.dumps(scrub(row), separators=(",", ":")) + "\n" for row in rows]
        (HERE / f"{name}.jsonl.gz").write_bytes(gzip.compress("".join(lines).encode(), mtime=0))
        # Every program logs the prompt, which names its call. No row means that the program lost the call.
        calls = [{**call, "rows": sum(call["name"] in line for line in lines)} for call in served]
        expected[f"{name}.jsonl.gz"] = {"program": package, "version": version(package), "calls": calls}
    (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()

"""A mock of OpenAI's chat completions on loopback. A prompt's first word names the ending that it gets."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

SECRET = "hunter2-sk-0f9e8d7c"
# Each call's name, whether it is streamed, and its ending: a finish reason, an HTTP status, or "dropped".
CALLS = {
    "plain-stop": (False, "stop"),
    "plain-length": (False, "length"),
    "plain-tool-call": (False, "tool_calls"),
    "plain-content-filter": (False, "content_filter"),
    "plain-429": (False, "429"),
    "plain-400": (False, "400"),
    "streamed-stop": (True, "stop"),
    "streamed-length": (True, "length"),
    "streamed-dropped": (True, "dropped"),
}
ERRORS = {
    "429": {"type": "requests", "code": "rate_limit_exceeded", "param": None},
    "400": {"type": "invalid_request_error", "code": "invalid_value", "param": "messages"},
}


class Provider(ThreadingHTTPServer):
    """Serves on a free port, and keeps in `served` what it did with each request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Completions)
        self.served = []


class Completions(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = request["messages"][-1]["content"].split()[0]
        ending, number = CALLS[name][1], len(self.server.served)
        head = {"id": f"chatcmpl-{uuid4().hex[:24]}", "created": int(time.time()), "model": request["model"]}
        prompt, output = 100 + number, request["max_tokens"] if ending == "length" else 10 + number
        usage = {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}
        self.server.served.append(
            {
                "name": name,
                "streamed": request.get("stream", False),
                "ending": ending,
                "response_id": None if ending in ERRORS else head["id"],
                "max_tokens": request["max_tokens"],
                "usage": None if ending in (*ERRORS, "dropped") else usage,
            }
        )
        if ending in ERRORS:
            self.reply(int(ending), {"error": {"message": f"Cannot answer {SECRET}", **ERRORS[ending]}})
        elif request.get("stream"):
            self.stream({**head, "object": "chat.completion.chunk"}, ending, usage)
        else:
            choice = {"index": 0, "message": message(ending), "finish_reason": ending}
            self.reply(200, {**head, "object": "chat.completion", "choices": [choice], "usage": usage})

    def begin(self, status, headers):
        self.send_response_only(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status, body):
        data = json.dumps(body).encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(data)})
        self.wfile.write(data)

    def stream(self, head, ending, usage):
        def send(data):
            event = f"data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
            # The pause keeps the first token's time apart from the call's end.
            time.sleep(0.03)

        def send_choice(delta, reason=None):
            send(json.dumps({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}))

        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        send_choice({"role": "assistant", "content": ""})
        for text in ("The key ", "is ", SECRET):
            send_choice({"content": text})
        if ending == "dropped":
            # The connection closes before the body's last chunk.
            return
        send_choice({}, ending)
        send(json.dumps({**head, "choices": [], "usage": usage}))
        send("[DONE]")
        self.wfile.write(b"0\r\n\r\n")


def message(ending):
    if ending != "tool_calls":
        return {"role": "assistant", "content": f"The key is {SECRET}"}
    function = {"name": "look_up", "arguments": json.dumps({"key": SECRET})}
    return {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}

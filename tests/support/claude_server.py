"""A strict stand-in for Claude's API on a loopback port. Its answers are in claude_answers."""

import json
import random
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import claude_answers as answers
from tests.support.claude_answers import Fault
from tests.support.claude_rules import EFFORTS, MOST_INPUT, MOST_OUTPUT, THINKING_TYPES, problems_in
from tests.support.claude_stream import events_of

KEY = "sk-ant-dummy-for-tests"


class ClaudeServer(ThreadingHTTPServer):
    request_queue_size = 64
    block_on_close = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        """The body of every request for a message, rejected and faulted ones included."""
        self.rejected = []
        """Why, for each request that broke one of Claude's rules."""
        self.script = answers.default_script
        """From a request's body to an Answer or a Fault."""
        self.delay = 0.0
        """Seconds before each answer."""
        self.pause_before_the_end = 0.0
        """Seconds for which each stream stops short of its last events."""
        self.describes_models = True
        """False for a gateway that has no models endpoint."""
        self.garble = lambda events: events
        """Changes an answer's events before they are sent."""
        self._queued = []
        self._lock = threading.Lock()
        self.fail_at_rate(0)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def fail_next(self, *faults):
        """One fault each for the next requests. The script is not asked for those."""
        self._queued += faults

    def fail_at_rate(self, rate, *, seed=0, faults=answers.PASSING_FAULTS):
        self._rate, self._random, self._faults = rate, random.Random(seed), faults

    def answer_to(self, body):
        with self._lock:
            self.requests.append(body)
            if body["model"] not in THINKING_TYPES:
                return Fault(404, "not_found_error", f"model: {body['model']}")
            if problem := next(problems_in(body), None):
                self.rejected.append(problem)
                return Fault(400, "invalid_request_error", problem)
            if self._queued:
                return self._queued.pop(0)
            if self._random.random() < self._rate:
                return self._random.choice(self._faults)
        time.sleep(self.delay)
        return self.script(body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client may be cancelled or killed at any time.
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        if not self._has_key():
            return self._refuse_key()
        path = self.path.partition("?")[0]
        model = path.removeprefix("/v1/models/")
        if self.server.describes_models and path == "/v1/models":
            return self._send(200, {"data": [*map(_info, THINKING_TYPES)], "has_more": False})
        if self.server.describes_models and model in THINKING_TYPES:
            return self._send(200, _info(model))
        return self._fail(Fault(404, "not_found_error", f"model: {model}"))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self._has_key():
            return self._refuse_key()
        if self.path.partition("?")[0] != "/v1/messages":
            return self._fail(Fault(404, "not_found_error", "Not found"))
        if "messages" not in body:
            return self._fail(Fault(400, "invalid_request_error", "messages: Field required"))
        answer = self.server.answer_to(body)
        if not isinstance(answer, Fault):
            return self._stream(self.server.garble(list(events_of(answer, body))))
        if answer.status != 200:
            return self._fail(answer)
        begun = list(events_of(answers.answer(answers.text("Let me s")), body))[:-3]
        ending = [_error(answer)] if answer.type else []
        return self._stream(begun + ending, dropped=answer == answers.DROPPED_CONNECTION)

    def _has_key(self):
        return self.headers["authorization"] == f"Bearer {KEY}" or self.headers["x-api-key"] == KEY

    def _refuse_key(self):
        # Some gateways echo what they were sent.
        sent = self.headers["authorization"] or self.headers["x-api-key"]
        self._fail(Fault(401, "authentication_error", f"invalid API key: {sent}"))

    def _fail(self, fault):
        self._send(fault.status, _error(fault), fault.retry_after)

    def _send(self, status, value, retry_after=None):
        payload = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(payload)))
        if retry_after is not None:
            self.send_header("retry-after", str(retry_after))
        self.end_headers()
        self.wfile.write(payload)

    def _stream(self, events, *, dropped=False):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events:
            kind = event.get("type", "message_delta")
            if kind == "message_delta":
                time.sleep(self.server.pause_before_the_end)
            chunk = f"event: {kind}\ndata: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if dropped:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def _error(fault):
    return {"type": "error", "error": {"type": fault.type, "message": fault.message}}


def _info(model):
    kinds = ("adaptive", "between_tools", "disabled", "enabled")
    types = {kind: {"supported": kind in THINKING_TYPES[model]} for kind in kinds}
    effort = {level: {"supported": True} for level in EFFORTS[model]}
    return {
        "type": "model",
        "id": model,
        "lifecycle": "active",
        "max_input_tokens": MOST_INPUT,
        "max_tokens": MOST_OUTPUT,
        "capabilities": {"thinking": {"supported": True, "types": types}, "effort": effort},
    }

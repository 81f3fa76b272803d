"""A loopback server that answers as OpenAI's Chat Completions does."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import jsondrip


def chat_events(text, finish="stop"):
    deltas = [{"content": text[at : at + 4]} for at in range(0, len(text), 4)]
    choices = [{"index": 0, "delta": delta} for delta in [{"role": "assistant"}, *deltas]]
    head = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": "small"}
    events = [{**head, "choices": [choice]} for choice in choices]
    if finish:
        usage = {"prompt_tokens": 10, "completion_tokens": len(deltas), "total_tokens": 0}
        last = {"index": 0, "delta": {}, "finish_reason": finish}
        events.append({**head, "choices": [last], "usage": usage})
    return events


def sse(events):
    named = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
    lines = (
        f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(named, events, strict=True)
    )
    return "".join(lines).encode()


@dataclass
class Reply:
    body: bytes
    status: int = 200
    hangs: bool = False


def says(text, finish="stop"):
    return Reply(sse(chat_events(text, finish)))


def hangs_after(text):
    return Reply(sse(chat_events(text, None)), hangs=True)


@dataclass
class Server:
    url: str = ""
    replies: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    hanging: threading.Event = field(default_factory=threading.Event)
    hung_up: threading.Event = field(default_factory=threading.Event)

    def extractor(self, schema, *replies, **settings):
        self.replies += [says(each) if isinstance(each, str) else each for each in replies]
        return jsondrip.Extractor(
            schema, provider="openai-chat", model="small", base_url=self.url, **settings
        )


@pytest.fixture
def server():
    state = Server()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            state.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            reply = state.replies.pop(0)
            self.send_response(reply.status)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write(reply.body)
            if reply.hangs:
                state.hanging.set()
                try:
                    self.rfile.read(1)
                finally:
                    state.hung_up.set()

        def log_message(self, *ignored):
            pass

    class Listener(ThreadingHTTPServer):
        request_queue_size = 128

    with Listener(("127.0.0.1", 0), Handler) as listener:
        state.url = f"http://127.0.0.1:{listener.server_port}/v1"
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield state
        listener.shutdown()

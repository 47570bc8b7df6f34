"""A server for Anthropic's Messages API that answers with tool calls from a script."""

import json
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

Json = dict[str, Any]
# Each prompt, the user's or a subagent's, and the calls that answer it, one to a reply.
Script = dict[str, list[Json]]

USAGE = {"input_tokens": 10, "output_tokens": 1}


class ScriptedModel(HTTPServer):
    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), MessagesHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.remaining = {prompt: list(calls) for prompt, calls in script.items()}
        self.replies = 0

    def reply_to(self, request: Json) -> Json:
        self.replies += 1
        call = self.next_call(request)
        block = {"type": "text", "text": "done"}
        if call:
            block = {"type": "tool_use", "id": f"toolu_{self.replies}", **call}
        return {
            "id": f"msg_{self.replies}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [block],
            "stop_reason": "tool_use" if call else "end_turn",
            "usage": USAGE,
        }

    def next_call(self, request: Json) -> Json | None:
        # Requests for titles and summaries quote the prompt too, but offer no tools.
        if not request.get("tools"):
            return None
        text = "\n".join(user_texts(request))
        for prompt, calls in self.remaining.items():
            if prompt in text:
                return calls.pop(0) if calls else None
        return None


class MessagesHandler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        reply = self.server.reply_to(request)
        if request.get("stream"):
            events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in as_events(reply))
            self.respond("text/event-stream", "".join(events).encode())
        else:
            self.respond("application/json", json.dumps(reply).encode())

    def respond(self, content_type: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Silent, because stderr belongs to the client under test."""


def user_texts(request: Json) -> Iterator[str]:
    for message in request["messages"]:
        if message["role"] != "user":
            continue
        if isinstance(message["content"], str):
            yield message["content"]
        else:
            yield from (block.get("text", "") for block in message["content"])


def as_events(reply: Json) -> list[Json]:
    [block] = reply["content"]
    if block["type"] == "tool_use":
        start = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        start = {**block, "text": ""}
        delta = {"type": "text_delta", "text": block["text"]}
    return [
        {"type": "message_start", "message": {**reply, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": USAGE},
        {"type": "message_stop"},
    ]

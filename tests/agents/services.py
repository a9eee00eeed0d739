"""A loopback server that speaks the protocols of the model services and of elizaOS, and misbehaves on request."""

import json
import re
import threading
import time
import zlib
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

HANG, DROP = "hang", "drop"
_PRODUCT = re.compile(r"\[([a-z0-9]{10})\]", re.IGNORECASE)


class Raw(NamedTuple):
    """An answer that is sent as it is."""

    status: int = 200
    body: Any = ""
    headers: dict | None = None


class Says(NamedTuple):
    """A model's reply, in whichever protocol it was asked. `calls` holds names with their arguments."""

    text: str | None = None
    calls: tuple = ()
    finish: str = "stop"
    reasoning: str | None = None
    signature: str | None = None


class Request(NamedTuple):
    path: str
    headers: Any
    body: Any
    time: float


def error(status, message="failed", code=None, **headers):
    body = {"error": {"message": message, "code": code}}
    return Raw(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def texts(value):
    """The text of each message, or part of one, in any protocol."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return [text for each in value for text in texts(each)]
    names = ("messages", "input", "contents", "content", "parts", "text", "output", "functionResponse", "response")
    return texts([value[name] for name in (*names, "return_value") if value.get(name)])


def last_page(body):
    return texts(body)[-1]


def turn_of(request):
    """From 1, in OpenAI's chat format or Anthropic's."""
    return 1 + sum(message["role"] == "assistant" for message in request.body["messages"])


def is_probe(request):
    """Whether this is the trivial prompt by which a refusal is sorted."""
    return "Instruction" not in str(request.body)


def shopper(request):
    """Plays like the rule: search for the instruction, open the first result, and buy."""
    if is_probe(request):
        return Says("OK")
    page = last_page(request.body)
    if "Buy Now" in page.rpartition("Instruction:")[2]:
        name, key, value = "click", "target", "buy now"
    elif product := _PRODUCT.search(page):
        name, key, value = "click", "target", product[1]
    else:
        instruction = re.findall(r"Instruction:\s+(?:\[SEP\] )?(.*?) (?:\[SEP\]|\n)", page)[-1]
        name, key, value = "search", "query", instruction
    if "tools" in request.body:
        return Says(calls=((name, json.dumps({key: value})),), finish="tool_calls")
    return Says(f"{name}[{value}]")


def browser(request):
    """Plays like `shopper`, but first reads about the product, up to five times. So episodes take 3 to 13 turns."""
    if is_probe(request) or (turn := turn_of(request)) < 3:
        return shopper(request)
    if turn >= 3 + 2 * (zlib.crc32(first_page(request).encode()) % 6):
        return Says("click[buy now]")
    return Says("click[description]" if turn % 2 else "click[< prev]")


def first_page(request):
    """It tells the task."""
    return next(text for text in texts(request.body) if "Instruction:" in text)


class Service(ThreadingHTTPServer):
    """Gives the answers in `script` in turn, and then those of `policy`."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.script, self.policy, self.requests = deque(), shopper, []
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients are killed in the middle of requests."""

    def answer(self, request):
        self.requests.append(request)
        with suppress(IndexError):
            return self.script.popleft()
        path = request.path.partition("?")[0]
        if path.endswith(("/health", "/reset")):
            return Raw(200, {"status": "ready" if path.endswith("/health") else "ok"})
        return self.policy(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        answer = self.server.answer(Request(self.path, self.headers, body, time.monotonic()))
        if answer == HANG:
            self.server.closed.wait()
        if answer in (HANG, DROP):
            self.close_connection = True
            return
        if isinstance(answer, Says):
            answer = Raw(200, _FORMATS[re.split("[/:]", self.path.partition("?")[0])[-1]](answer, body))
        content = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        self.send_response(answer.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content), **(answer.headers or {})}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


def _arguments(text):
    with suppress(ValueError):
        return json.loads(text)
    return text


def _openai(says, body):
    calls = [{"id": "c1", "type": "function", "function": {"name": n, "arguments": a}} for n, a in says.calls]
    message = {"role": "assistant", "content": says.text, "tool_calls": calls or None}
    if says.finish == "refusal":
        message |= {"content": None, "refusal": says.text}
    choice = {"message": message, "finish_reason": "stop" if says.finish == "refusal" else says.finish}
    answer = {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}
    if says.reasoning:
        details = {"completion_tokens_details": {"reasoning_tokens": 1}, "prompt_tokens_details": {"cached_tokens": 4}}
        answer["usage"] |= details
    # OpenRouter's names have a slash.
    if "/" in body["model"]:
        thought = {"type": "reasoning.text", "text": says.reasoning, "signature": says.signature, "format": "unknown"}
        message["reasoning_details"] = [thought] if says.reasoning else None
        choice["native_finish_reason"] = says.finish
        answer["usage"]["cost"] = 0.25
        return answer | {"provider": "Loopback"}
    message["reasoning_content"] = says.reasoning
    if says.signature and calls:
        calls[0]["extra_content"] = {"google": {"thought_signature": says.signature}}
    return answer


def _responses(says, body):
    summary = [{"type": "summary_text", "text": says.reasoning}]
    output = [{"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": says.signature}]
    output = output if says.reasoning else []
    if says.text:
        part = {"type": "output_text", "text": says.text, "annotations": []}
        part = {"type": "refusal", "refusal": says.text} if says.finish == "refusal" else part
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]})
    output += [
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": n, "arguments": a} for n, a in says.calls
    ]
    usage = {
        "input_tokens": 10,
        "output_tokens": 2,
        "total_tokens": 12,
        "input_tokens_details": {"cached_tokens": 4 * bool(says.reasoning)},
        "output_tokens_details": {"reasoning_tokens": int(bool(says.reasoning))},
    }
    status = {"length": "incomplete", "abort": "failed"}.get(says.finish, "completed")
    details = {"reason": "max_output_tokens"} if says.finish == "length" else None
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"]}
    return head | {"status": status, "incomplete_details": details, "output": output, "usage": usage}


def _anthropic(says, body):
    content = [{"type": "thinking", "thinking": says.reasoning, "signature": says.signature}] if says.reasoning else []
    content += [{"type": "text", "text": says.text}] if says.text else []
    content += [{"type": "tool_use", "id": "c1", "name": name, "input": _arguments(text)} for name, text in says.calls]
    reason = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}.get(says.finish, says.finish)
    usage = {"input_tokens": 10, "output_tokens": 2}
    if says.reasoning:
        usage |= {"input_tokens": 6, "cache_read_input_tokens": 4, "output_tokens_details": {"thinking_tokens": 1}}
    return {"content": content, "stop_reason": reason, "usage": usage}


def _google(says, body):
    parts = [{"text": says.text}] if says.text else []
    parts += [{"functionCall": {"name": name, "args": _arguments(text)}} for name, text in says.calls]
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 2}
    if says.reasoning:
        parts = [{"text": says.reasoning, "thought": True}, *(p | {"thoughtSignature": says.signature} for p in parts)]
        usage |= {"candidatesTokenCount": 1, "thoughtsTokenCount": 1, "cachedContentTokenCount": 4}
    reason = {"length": "MAX_TOKENS", "refusal": "SAFETY", "abort": "OTHER"}.get(says.finish, "STOP")
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}],
        "usageMetadata": usage,
    }


_FORMATS = {
    "completions": _openai,
    "responses": _responses,
    "messages": _anthropic,
    "generateContent": _google,
    "message": lambda says, _: {"text": says.text},
}

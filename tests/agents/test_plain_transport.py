"""Our transport under the official clients, against a server that writes whatever bytes it is told to."""

import gzip
import json
import socket
import socketserver
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from http.client import parse_headers

import pytest

from shopfloor.agents import OpenAIBackend, SamplingParams, ServiceError
from shopfloor.agents.official_client import OfficialClient
from shopfloor.agents.service import RequestError
from tests.agents.services import Raw, Says
from tests.support import needs

ANSWER = {"text": "a mug ☕"}
BODY = json.dumps(ANSWER, ensure_ascii=False).encode()
OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
CHUNKS = b"5\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n" % (BODY[:5], len(BODY) - 5, BODY[5:])
CLOSE = None
MESSAGES = [{"role": "user", "content": "A page"}]


def sized(body, head=OK):
    return b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body)


class Wire(socketserver.ThreadingTCPServer):
    """An answer is a list of bytes to send, seconds to wait, and `CLOSE`."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Writer)
        self.answers, self.requests = deque(), []
        self.address = f"http://127.0.0.1:{self.server_address[1]}"


class Writer(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            while line := self.rfile.readline():
                headers = parse_headers(self.rfile)
                body = self.rfile.read(int(headers["Content-Length"]))
                self.server.requests.append((self.client_address, line, headers, body))
                for part in self.server.answers.popleft():
                    if part is CLOSE:
                        return self.connection.shutdown(socket.SHUT_RDWR)
                    self.wfile.write(part) if isinstance(part, bytes) else time.sleep(part)
        return None


@pytest.fixture
def wire(service):
    with Wire() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=[("openai", "OpenAI"), ("anthropic", "Anthropic")], ids=lambda names: names[0])
def connect(request, wire, monkeypatch):
    library, class_name = request.param
    needs(library)

    def connect(*, stock=False):
        with monkeypatch.context() as patch:
            if stock:
                patch.setitem(sys.modules, "httptools", None)
            return OfficialClient(__import__(library), class_name, "a-key", f"{wire.address}/v1")

    return connect


def outcome(client, seconds=30, body=None):
    try:
        return client.post("/ask", body or {"say": "é"}, seconds)
    except RequestError as error:
        return error.status, error.retry_after, error.reached


FAILED = (None, None, True)
ANSWERS = {
    "sized": ([sized(BODY)], ANSWER),
    "byte by byte": ([part for byte in sized(BODY) for part in (bytes([byte]), 0.001)], ANSWER),
    "long": ([sized(BODY + b" " * 500_000)], ANSWER),
    "chunked": ([OK + b"Transfer-Encoding: chunked\r\n\r\n", 0.01, CHUNKS], ANSWER),
    "compressed": ([sized(gzip.compress(BODY), OK + b"Content-Encoding: gzip\r\n")], ANSWER),
    "until closed": ([OK.replace(b"1.1", b"1.0") + b"\r\n", 0.01, BODY, CLOSE], ANSWER),
    "closing": ([sized(BODY, OK + b"Connection: close\r\n"), CLOSE], ANSWER),
    "after a hint": ([b"HTTP/1.1 103 Early Hints\r\nRetry-After: 9\r\n\r\n", 0.01, sized(BODY)], ANSWER),
    "length twice": ([sized(BODY, OK + b"Content-Length: %d\r\n" % len(BODY))], ANSWER),
    "sized and chunked": ([sized(CHUNKS, OK + b"Transfer-Encoding: chunked\r\n")], ANSWER),
    "bare line feeds": ([sized(BODY).replace(b"\r", b"")], ANSWER),
    "busy": ([sized(b"", b"HTTP/1.1 429 Busy\r\nRetry-After: 7\r\n")], (429, 7, True)),
    "nothing": ([CLOSE], FAILED),
    "cut in the head": ([OK[:20], CLOSE], FAILED),
    "cut in the body": ([sized(BODY + b"  ")[:-1], CLOSE], FAILED),
    "cut in the chunks": ([OK + b"Transfer-Encoding: chunked\r\n\r\n" + CHUNKS[:-5], CLOSE], FAILED),
    "not HTTP": ([b"SSH-2.0-server\r\n\r\n", CLOSE], FAILED),
}


@pytest.mark.parametrize(("answer", "expected"), ANSWERS.values(), ids=ANSWERS)
def test_an_answer_is_read_as_the_stock_transport_reads_it(connect, wire, answer, expected):
    wire.answers += [answer] * 5
    assert [outcome(client) for client in (connect(), connect(stock=True)) for _ in range(2)] == [expected] * 4


def test_a_request_is_sent_as_the_stock_transport_sends_it(connect, wire):
    wire.answers += [[sized(BODY)]] * 2
    for stock in (False, True):
        outcome(connect(stock=stock), body={"say": "é" * 300_000})
    ours, theirs = ((line, sorted(headers.items()), body) for _, line, headers, body in wire.requests)
    assert ours == theirs
    assert ours[0] == b"POST /v1/ask HTTP/1.1\r\n"


def test_a_connection_is_kept_and_one_that_the_server_closed_is_replaced(connect, wire):
    wire.answers += [[sized(BODY)], [sized(BODY), CLOSE], [sized(BODY)]]
    client = connect()
    assert [outcome(client) for _ in range(3)] == [ANSWER] * 3
    first, second, third = (request[0] for request in wire.requests)
    assert first == second != third


def test_a_late_answer_is_not_taken_for_the_next_one(connect, wire):
    wire.answers += [[sized(BODY)], [1, sized(b'"late"')], [sized(BODY)]]
    client = connect()
    assert [outcome(client), outcome(client, 0.1), outcome(client)] == [ANSWER, FAILED, ANSWER]


def test_a_redirect_is_followed(wire, service):
    needs("openai")
    service.script += [Raw(307, "", {"Location": f"{wire.address}/moved"}), Says("here")]
    wire.answers.append([sized(b'{"choices": [{"message": {"content": "there"}}]}')])
    backend = OpenAIBackend("tiny", base_url=service.address)
    assert [backend.complete(MESSAGES, SamplingParams()).text for _ in range(2)] == ["there", "here"]


def test_a_proxy_is_used(wire, service, monkeypatch):
    needs("openai")
    monkeypatch.setenv("http_proxy", service.address)
    service.script.append(Says("ok"))
    assert OpenAIBackend("tiny", base_url=wire.address).complete(MESSAGES, SamplingParams()).text == "ok"
    assert (service.requests[0].path, wire.requests) == (f"{wire.address}/chat/completions", [])


def test_a_line_break_in_a_header_is_not_sent(service, monkeypatch):
    needs("openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "ours\r\nOther: header")
    with pytest.raises(ServiceError, match="line break"):
        OpenAIBackend("tiny", base_url=service.address, max_retries=0).complete(MESSAGES, SamplingParams())
    assert not service.requests

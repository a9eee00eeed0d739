"""What a server refuses: other sites, and requests that are too large or too slow."""

import socket
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect as connect_socket

from shopfloor.errors import UsageError
from shopfloor.server.config import allowed_host
from tests.server.serving import PATIENCE, command, connect, served

FOREIGN = "http://other.example"


def raw_request(url, *parts):
    """The first line of the answer, or nothing if the server hung up first."""
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port), PATIENCE) as connection, suppress(ConnectionError):
        for part in parts:
            connection.sendall(part)
        return connection.makefile("rb").readline().decode()
    return ""


@pytest.mark.parametrize("origin", [FOREIGN, "null", "http://127.0.0.1:1"])
def test_another_site_s_page_can_change_nothing(http, origin):
    before = http.get("/api/metrics").json()["episodes_started"]
    for path in ("/api/episodes", "/create", "/app/start", "/fixed_0"):
        reply = http.post(path, headers={"origin": origin})
        assert (reply.status_code, "--allow-host" in reply.json()["error"]) == (403, True)
    with pytest.raises(InvalidStatus, match="403"):
        connect_socket(f"ws{http.url[4:]}/ws", origin=origin, proxy=None)
    assert http.get("/api/metrics").json()["episodes_started"] == before
    assert http.post("/api/episodes", headers={"origin": http.url}).status_code == 201


def test_a_foreign_host_needs_a_token_or_to_be_allowed(http, sample_shop, tmp_path):
    assert http.get("/api/ping", headers={"host": "other.example:3000"}).status_code == 403
    assert http.get("/api/ping", headers={"host": "localhost:9"}).status_code == 204
    with served(sample_shop, tmp_path, token="sesame") as guarded:
        assert guarded.get("/api/ping", headers={"host": "other.example", "authorization": "Bearer sesame"}).is_success
    with pytest.raises(UsageError, match="--allow-host"):
        allowed_host("*")


def test_the_command_allows_a_named_proxy_and_refuses_huge_requests_in_little_memory(tmp_path):
    with command(tmp_path, "--allow-host", "other.example") as server, connect(server.url) as http:
        assert http.post("/api/episodes", headers={"host": "other.example", "origin": FOREIGN}).status_code == 201
        assert http.post("/api/episodes", headers={"origin": "http://third.example"}).status_code == 403
        before, mebibyte = psutil.Process(server.pid).memory_info().rss, b"a" * 2**20
        head = b"POST /api/episodes HTTP/1.1\r\nHost: localhost\r\n"
        requests = [
            [head, b"X: ", *[mebibyte] * 32, b"\r\n\r\n"],
            [b"GET /", *[mebibyte] * 32, b" HTTP/1.1\r\n\r\n"],
            [head, b"Content-Length: 33554432\r\n\r\n", *[mebibyte] * 32],
            [head, b"Transfer-Encoding: chunked\r\n\r\n", *[b"100000\r\n" + mebibyte + b"\r\n"] * 32],
        ]
        for parts in requests:
            assert raw_request(server.url, *parts)[9:12] in ("", "400", "413")
        assert psutil.Process(server.pid).memory_info().rss - before < 16 * 2**20
        assert http.get("/api/ping", headers={"x": "a" * 140_000}).status_code == 431
        assert http.get(f"/{'a' * 61_000}").status_code == 414


def test_a_slow_body_times_out(http, monkeypatch):
    monkeypatch.setattr("shopfloor.server.guard.BODY_SECONDS", 0.2)
    request = b"POST /api/episodes HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n{"
    assert raw_request(http.url, request).startswith("HTTP/1.1 408")

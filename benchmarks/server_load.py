"""A load generator that costs less for each request than the server does, so that the server sets the rate."""

import asyncio
import json
import re
import time
from typing import NamedTuple

import psutil
import uvloop

_LENGTH = re.compile(rb"content-length: *(\d+)")


class Connection:
    """One client's connection, kept alive for as long as the server allows. A status from 400 ends the benchmark."""

    def __init__(self, port):
        self._port = port
        self._reader = self._writer = None

    async def call(self, method, path, body=b""):
        """Send one request, and give the body of its reply."""
        if self._writer is None:
            self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n"
        self._writer.write(head.encode() + body)
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        length = _LENGTH.search(head)
        reply = await self._reader.readexactly(int(length[1])) if length else b""
        if int(head[9:12]) >= 400:
            raise RuntimeError(f"{method} {path} gave {head[9:12]}: {reply[:300]}")
        if head.startswith(b"http/1.0") or b"connection: close" in head:
            self.close()
        return reply

    async def start(self, task):
        """The id of a new episode."""
        return json.loads(await self.call("POST", "/api/episodes", b'{"task_index": %d}' % task))["id"]

    def close(self):
        """Close the socket. The next call opens another."""
        if self._writer:
            self._writer.close()
        self._writer = None


class Load(NamedTuple):
    """How much was done, and the time that it took by the clock and of the server's CPU."""

    count: int
    seconds: float
    cpu_seconds: float

    @property
    def rate(self):
        """The count for each second."""
        return self.count / self.seconds

    @property
    def cpu_us(self):
        """The server's CPU time for each of what was counted."""
        return self.cpu_seconds / self.count * 1e6


def apply_load(server, clients, work, jobs):
    """The `Load` of some jobs. Each client takes the next, and `work(connection, job)` says how much it has done."""
    jobs = iter(jobs)
    process = psutil.Process(server.pid)

    async def client():
        connection = Connection(server.port)
        try:
            return sum([await work(connection, job) for job in jobs])
        finally:
            connection.close()

    async def together():
        return sum(await asyncio.gather(*(client() for _ in range(clients))))

    began = time.perf_counter()
    used = sum(process.cpu_times()[:2])
    count = uvloop.run(together())
    return Load(count, time.perf_counter() - began, sum(process.cpu_times()[:2]) - used)

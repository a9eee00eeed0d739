"""An OpenAI-compatible server that waits before each reply, and shops by a fixed script.

It prints its port. When its input ends, it prints the seconds from the first request to the last reply, and the
number of replies.
It is kept light, since it shares the cores with the run that is measured.
"""

import argparse
import asyncio
import re
import sys
import time

import httptools
import msgspec
import uvloop

PRODUCT = re.compile(r"click\[[a-z0-9]{10}\]")
COMPLETION = {"id": "reply", "object": "chat.completion", "created": 0, "model": "waiting"}
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


def next_action(messages, turns):
    """Search, open the first result, read about it until the turns are nearly used, and buy."""
    turn, page = len(messages) // 2, messages[-1]["content"]
    if turn == 1:
        return f"search[{page.split(' [SEP] ')[2]}]"
    if turn == 2:
        return PRODUCT.search(page)[0]
    return "click[buy now]" if turn >= turns else "click[features]" if turn % 2 else "click[< prev]"


class Conversation(asyncio.Protocol):
    def __init__(self, wait, turns, moments):
        self.wait, self.turns, self.moments = wait, turns, moments
        self.request = bytearray()
        self.on_body = self.request.extend
        self.data_received = httptools.HttpRequestParser(self).feed_data

    def connection_made(self, transport):
        self.transport = transport

    def on_message_complete(self):
        self.moments.append(arrival := time.perf_counter())
        action = next_action(msgspec.json.decode(self.request)["messages"], self.turns)
        choice = {"index": 0, "message": {"role": "assistant", "content": action}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(self.request) // 4, "completion_tokens": 8}
        usage["total_tokens"] = sum(usage.values())
        self.request.clear()
        self.reply_at(arrival + self.wait, msgspec.json.encode(COMPLETION | {"choices": [choice], "usage": usage}))

    def reply_at(self, moment, body):
        # The loop's timers count whole milliseconds, and no reply may leave early.
        if (left := moment - time.perf_counter()) > 0:
            asyncio.get_running_loop().call_later(left + 0.001, self.reply_at, moment, body)
        elif not self.transport.is_closing():
            self.transport.write(HEAD % len(body) + body)
            self.moments.append(time.perf_counter())


async def serve(wait, turns):
    loop, moments = asyncio.get_running_loop(), []
    server = await loop.create_server(lambda: Conversation(wait, turns, moments), "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    print(moments[-1] - moments[0] if moments else 0, len(moments) // 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wait", type=float, help="seconds")
    parser.add_argument("turns", type=int)
    uvloop.run(serve(**vars(parser.parse_args())))

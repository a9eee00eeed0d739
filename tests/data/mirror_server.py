"""A file server on loopback that misbehaves on request."""

import gzip
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

QUOTA_PAGE = b"<!DOCTYPE html><html><body>Quota exceeded</body></html>"
PIECE = 30_000


class Handler(BaseHTTPRequestHandler):
    """Serves /HABIT/.../NAME, where HABIT is one of the methods below."""

    def do_GET(self):
        parts = urlsplit(self.path).path.split("/")
        self.offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if self.command == "GET":
            self.server.requests.append((parts[1], self.offset))
        self.server.paths.append(self.path)
        self.server.authorizations.add(self.headers.get("Authorization"))
        self.name = parts[-1]
        with suppress(ConnectionError):
            getattr(self, parts[1])(self.server.files.get(self.name, b""))

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        # What the Hub's client asks of a file.
        self.send_header("ETag", '"0"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def good(self, content, most=None):
        rest = content[self.offset :]
        if not self.offset:
            self.reply(200, rest[:most], Content_Length=len(rest))
        elif rest:
            span = f"bytes {self.offset}-{len(content) - 1}/{len(content)}"
            self.reply(206, rest[:most], Content_Length=len(rest), Content_Range=span)
        else:
            self.reply(416)

    def truncates(self, content):
        self.good(content, PIECE)

    def stalls(self, content):
        self.good(content, 0 if self.offset else PIECE)
        self.server.released.wait(10)

    def waits(self, content):
        self.server.released.wait(10)
        self.good(content)

    def ignores_ranges(self, content):
        self.reply(200, content, Content_Length=len(content))

    def ends_quietly(self, content):
        self.reply(200, content[:PIECE])

    def compresses(self, content):
        body = gzip.compress(content)
        self.reply(200, body, Content_Length=len(body), Content_Encoding="gzip")

    def redirects(self, content):
        self.reply(302, Location=f"/good/{self.name}")

    def loops(self, content):
        self.reply(302, Location=self.path)

    def quota(self, content):
        self.reply(200, QUOTA_PAGE, Content_Length=len(QUOTA_PAGE), Content_Type="text/html; charset=utf-8")

    def unlabelled_quota(self, content):
        self.reply(200, QUOTA_PAGE)

    def missing(self, content):
        self.reply(404)

    def corrupts(self, content):
        self.good(content[::-1])

    def other_size(self, content):
        self.good(content + b"more")

    def overflows(self, content):
        self.reply(200, content * 3)


@contextmanager
def serving(files):
    """Run a server of `files`, by name. Its `requests` lists each GET's habit and offset."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.released = files, [], threading.Event()
        server.paths = []
        server.authorizations = set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
            thread.join()

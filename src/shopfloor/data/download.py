"""Downloads one file with a known sum from the first mirror that has it, and resumes what was cut off."""

from __future__ import annotations

import gzip
import hashlib
import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from shopfloor.errors import DataError, require_extra
from shopfloor.progress import Progress, silent

if TYPE_CHECKING:
    import httpx

STALL_SECONDS = 30.0
# Bounds a file of unpublished size. The only one, the tagger, is about an eighth of this.
UNKNOWN_SIZE_LIMIT = 100_000_000
_MOST_REQUESTS_PER_MIRROR = 50
_CHUNK_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html|head|body)", re.IGNORECASE)
_SENT_WEB_PAGE = "sent a web page in place of the file, as a mirror over its quota does"


class _MirrorError(Exception):
    """What a mirror did in place of sending the file."""


class _CutOffError(_MirrorError):
    """The transfer stopped early. What did arrive is kept."""


def download(
    target: Path, urls: Sequence[str], *, sha256: str, size: int | None = None, progress: Progress = silent
) -> Path:
    """Make `target` the file with this sum, unless it is already. Nothing unchecked is ever given that name."""
    with writing(target, progress):
        if target.is_file() and find_mismatch(target, sha256, size, progress) is None:
            return target
        transfer = _Transfer(target, sha256, size, progress)
        if not transfer.is_already_whole():
            transfer.require_disk_space()
            transfer.try_mirrors(urls)
        transfer.part.replace(target)
    return target


def find_mismatch(path: Path, sha256: str, size: int | None = None, progress: Progress = silent) -> str | None:
    """Say how a file's content differs from the expected, or None if it does not. A gzipped file is read unpacked."""
    digest = hashlib.sha256()
    length = 0
    stored = path.stat().st_size
    with path.open("rb") as file:
        is_gzipped = file.peek(2).startswith(_GZIP_MAGIC)
        if not is_gzipped and size is not None and stored != size:
            return f"it has {stored:,} bytes, not {size:,}"
        content = gzip.GzipFile(fileobj=file) if is_gzipped else file
        try:
            while chunk := content.read(_CHUNK_BYTES):
                length += len(chunk)
                if size is not None and length > size:
                    return f"it holds more than {size:,} bytes"
                digest.update(chunk)
                progress(f"Checking {path.name.removesuffix('.part')}", file.tell(), stored)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            return f"its gzip data is damaged ({error})"
    return None if digest.hexdigest() == sha256 else f"its SHA-256 is {digest.hexdigest()}, not {sha256}"


@contextmanager
def writing(target: Path, progress: Progress) -> Iterator[None]:
    """Be the only process that writes `target`, and explain a failure of the disk."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.with_name(f"{target.name}.lock"))
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            progress(f"Waiting for another fetch of {target.name}", 0, 1)
            held = lock.acquire()
        with held:
            yield
    except OSError as error:
        raise DataError(
            f"Cannot store {target}: {error}. Check that the folder is writable and its disk has room, "
            "or set SHOPFLOOR_HOME to another."
        ) from error


@dataclass(frozen=True)
class _Transfer:
    """A file on its way. Its `.part` file only grows, whichever mirror sends, until its sum proves it wrong."""

    target: Path
    sha256: str
    size: int | None
    progress: Progress

    @property
    def part(self) -> Path:
        return self.target.with_name(f"{self.target.name}.part")

    @property
    def received(self) -> int:
        return self.part.stat().st_size if self.part.exists() else 0

    def is_already_whole(self) -> bool:
        """Whether an earlier run was stopped after the last byte."""
        return self.size is not None and self.received >= self.size and self._check_or_discard() is None

    def require_disk_space(self) -> None:
        needed = (self.size or UNKNOWN_SIZE_LIMIT) - self.received
        free = shutil.disk_usage(self.target.parent).free
        if free < needed:
            raise DataError(
                f"{self.target.name} needs {needed / 1e6:,.1f} MB more in {self.target.parent}, which has "
                f"{free / 1e6:,.1f} MB free. Make room, or set SHOPFLOOR_HOME to a folder on a larger disk."
            )

    def try_mirrors(self, urls: Sequence[str]) -> None:
        failures = []
        with _open_client() as client:
            for url in urls:
                try:
                    self._try_mirror(client, url)
                except _MirrorError as error:
                    failures.append(f"  {_without_login(url)}: {error}")
                else:
                    return
        kept = f" It resumes after the {self.received:,} bytes that arrived." if self.received else ""
        remedy = (
            f"Run the command again later.{kept} Or get the file elsewhere, put it in a folder and pass --from DIR."
        )
        raise DataError("\n".join([f"Could not download {self.target.name}.", *failures, remedy]))

    def _try_mirror(self, client: httpx.Client, url: str) -> None:
        was_begun_elsewhere = self.received > 0
        self._receive_all(client, url)
        mismatch = self._check_or_discard()
        if mismatch and was_begun_elsewhere:
            # The wrong bytes may be the older ones, so this mirror gets a clean start.
            self._receive_all(client, url)
            mismatch = self._check_or_discard()
        if mismatch:
            raise _MirrorError(f"sent another file: {mismatch}")

    def _check_or_discard(self) -> str | None:
        mismatch = find_mismatch(self.part, self.sha256, self.size, self.progress)
        if mismatch:
            self.part.unlink()
        return mismatch

    def _receive_all(self, client: httpx.Client, url: str) -> None:
        """Ask again for as long as each request brings something new."""
        for _ in range(_MOST_REQUESTS_PER_MIRROR):
            before = self.received
            try:
                self._request(client, url)
            except _CutOffError:
                if self.received == before:
                    raise
                if self.received != self.size:
                    continue
            return
        raise _MirrorError(f"broke off {_MOST_REQUESTS_PER_MIRROR} times")

    def _request(self, client: httpx.Client, url: str) -> None:
        import httpx

        offset = self.received
        try:
            with client.stream("GET", url, headers={"Range": f"bytes={offset}-"} if offset else {}) as response:
                # Nothing lies past the offset, so the sum decides whether the file is whole.
                if offset and self.size is None and response.status_code == 416:
                    return
                self._append(response, offset)
        except httpx.TimeoutException as error:
            raise _CutOffError(f"sent nothing for {STALL_SECONDS:g} seconds") from error
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError) as error:
            raise _MirrorError("is not a valid http:// or https:// address (check HF_ENDPOINT)") from error
        except (httpx.ConnectError, httpx.ProxyError) as error:
            raise _MirrorError(f"could not be reached ({error})") from error
        except httpx.HTTPError as error:
            raise _CutOffError(f"broke off ({error})") from error

    def _append(self, response: httpx.Response, offset: int) -> None:
        position, total = _span(response, offset)
        limit = self.size or UNKNOWN_SIZE_LIMIT
        if total is not None and (total > limit or total < (self.size or 0)):
            raise _MirrorError(f"offered another file, of {total:,} bytes")
        total = self.size or total
        with self.part.open("ab") as file:
            for chunk in response.iter_bytes():
                if position == 0 and _WEB_PAGE.match(chunk):
                    raise _MirrorError(_SENT_WEB_PAGE)
                if position + len(chunk) > limit:
                    raise _MirrorError(f"sent more than {limit:,} bytes")
                # A mirror that ignores ranges sends the start again.
                file.write(chunk[max(offset - position, 0) :])
                position += len(chunk)
                self.progress(f"Downloading {self.target.name}", position, total or position)
        if total is not None and position < total:
            raise _CutOffError(f"broke off after {position:,} of {total:,} bytes")


def _span(response: httpx.Response, offset: int) -> tuple[int, int | None]:
    """Where in the file a response's body starts, and the file's size if the response tells it."""
    if response.status_code not in (200, 206):
        raise _MirrorError(f"answered HTTP {response.status_code}")
    if response.headers.get("Content-Type", "").lower().startswith("text/html"):
        raise _MirrorError(_SENT_WEB_PAGE)
    if response.status_code == 200:
        length = response.headers.get("Content-Length", "")
        is_compressed = response.headers.get("Content-Encoding", "identity") != "identity"
        return 0, int(length) if length.isdecimal() and not is_compressed else None
    span = re.fullmatch(r"bytes (\d{1,20})-\d+/(?:(\d{1,20})|\*)", response.headers.get("Content-Range", ""))
    if span is None or int(span[1]) > offset:
        raise _MirrorError("sent another range than the one asked for")
    return int(span[1]), int(span[2]) if span[2] else None


def _open_client() -> httpx.Client:
    library = require_extra("httpx", "data")
    try:
        # Ranges count the bytes as sent, so a compressed transfer could not be resumed.
        client: httpx.Client = library.Client(
            follow_redirects=True, timeout=STALL_SECONDS, headers={"Accept-Encoding": "identity"}
        )
    except (ImportError, OSError, ValueError, library.InvalidURL) as error:
        # The error's own text may quote a proxy's password.
        raise DataError(
            f"Cannot set up a connection ({type(error).__name__}). Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE "
            "(a SOCKS proxy needs: pip install 'httpx[socks]'), or get the files elsewhere and pass --from DIR."
        ) from None
    return client


def _without_login(url: str) -> str:
    """HF_ENDPOINT may hold a password."""
    return re.sub(r"^(\w+://)?.*@", r"\1", url)

"""Downloads one file with a known sum from the first mirror that has it."""

from __future__ import annotations

import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from shopfloor.data.checksums import find_mismatch
from shopfloor.errors import DataError
from shopfloor.progress import Progress, silent

STALL_SECONDS = 30.0
# Bounds a file of unpublished size. The only one, the tagger, is about an eighth of this.
UNKNOWN_SIZE_LIMIT = 100_000_000
_REPORT_SECONDS = 0.2
_LOGIN = re.compile(r"[^\s/@'\"]*@")


class HubMirror(NamedTuple):
    """A data set on the Hugging Face Hub."""

    endpoint: str
    data_set: str
    revision: str

    @property
    def url(self) -> str:
        return f"{self.endpoint}/datasets/{self.data_set}"

    def get(self, name: str, folder: Path, limit: int) -> Path:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.logging import set_verbosity_error
        from huggingface_hub.utils.tqdm import disable_progress_bars

        # Its bars would break ours, and its warnings quote the endpoint, which may hold a password.
        disable_progress_bars()
        set_verbosity_error()  # type: ignore[no-untyped-call]
        # The data is public, so a mirror is not shown the user's token.
        path = hf_hub_download(
            self.data_set, name, repo_type="dataset", revision=self.revision, endpoint=self.endpoint, local_dir=folder,
            token=False,
        )  # fmt: skip
        return Path(path)


class WebMirror(NamedTuple):
    """A file at a plain address."""

    url: str

    def get(self, name: str, folder: Path, limit: int) -> Path:
        import httpx

        part = folder / f"{name}.part"
        offset = part.stat().st_size if part.exists() else 0
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        with httpx.stream("GET", self.url, headers=headers, follow_redirects=True, timeout=STALL_SECONDS) as response:
            # Nothing lies past the offset, so the sum decides whether the file is whole.
            if offset and response.status_code == 416:
                return part
            if response.is_error:
                raise DataError(f"answered HTTP {response.status_code}")
            if response.headers.get("Content-Type", "").lower().startswith("text/html"):
                raise DataError("sent a web page in place of the file, as a mirror over its quota does")
            with part.open("ab" if response.status_code == 206 else "wb") as file:
                for chunk in response.iter_bytes():
                    if file.tell() + len(chunk) > limit:
                        raise DataError(f"sent more than {limit:,} bytes")
                    file.write(chunk)
        return part


Mirror = HubMirror | WebMirror


def download(
    target: Path, mirrors: Sequence[Mirror], *, sha256: str, size: int | None = None, progress: Progress = silent
) -> Path:
    """Make `target` the file with this sum, unless it is already. Nothing unchecked is ever given that name."""
    with writing(target, progress):
        if target.is_file() and find_mismatch(target, sha256, size, progress) is None:
            return target
        folder, limit, failures = target.with_name(f"{target.name}.download"), size or UNKNOWN_SIZE_LIMIT, []
        folder.mkdir(exist_ok=True)
        _require_disk_space(target, limit - _largest_file(folder))
        for mirror in mirrors:
            try:
                with _reporting(folder, lambda done: progress(f"Downloading {target.name}", done, size or done)):
                    received = mirror.get(target.name, folder, limit)
            # Which errors the Hub's client raises depends on its version. After any, the next mirror is tried.
            except Exception as error:
                failures.append(f"  {mirror.url}: {_cause(error)}")
                continue
            if mismatch := find_mismatch(received, sha256, size, progress):
                failures.append(f"  {mirror.url}: sent another file: {mismatch}")
                received.unlink()
                continue
            received.replace(target)
            shutil.rmtree(folder)
            return target
    remedy = (
        "Check HF_ENDPOINT and any proxy, and run the command again. "
        "Or get the file elsewhere, put it in a folder and pass --from DIR."
    )
    # HF_ENDPOINT and a proxy's address may hold a password.
    raise DataError(_LOGIN.sub("", "\n".join([f"Could not download {target.name}.", *failures, remedy])))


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


def _largest_file(folder: Path) -> int:
    return max((path.stat().st_size for path in folder.rglob("*") if path.is_file()), default=0)


def _require_disk_space(target: Path, needed: int) -> None:
    free = shutil.disk_usage(target.parent).free
    if free < needed:
        raise DataError(
            f"{target.name} needs {needed / 1e6:,.1f} MB more in {target.parent}, which has "
            f"{free / 1e6:,.1f} MB free. Make room, or set SHOPFLOOR_HOME to a folder on a larger disk."
        )


@contextmanager
def _reporting(folder: Path, report: Callable[[int], None]) -> Iterator[None]:
    """Report the size of the largest file in the folder as it grows: the Hub's client has no callback for that."""
    finished = threading.Event()

    def measure() -> None:
        with suppress(OSError):
            report(_largest_file(folder))

    def watch() -> None:
        while not finished.wait(_REPORT_SECONDS):
            measure()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
    measure()


def _cause(error: BaseException) -> str:
    """The first line of the error. The Hub's client wraps a failure to connect in advice about its own cache."""
    if isinstance(error, FileNotFoundError):
        error = error.__cause__ or error
    return str(error).strip().partition("\n")[0] or type(error).__name__

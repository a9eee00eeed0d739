"""Bringing the official files and the tagger to this machine, from their mirrors or from a folder."""

from __future__ import annotations

import json
import re
import shutil
import threading
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from shopfloor.data import official
from shopfloor.data.checksums import find_mismatch
from shopfloor.errors import DataError, require_choice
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


# Where the wheel keeps the model.
_MODEL_IN_WHEEL = Path("en_core_web_sm", official.TAGGER_NAME)


def fetch_files(profile: str, folder: Path, *, source: Path | None = None, progress: Progress = silent) -> list[Path]:
    """Give a profile's checked files, in the order of `official.FILES_BY_PROFILE`.

    They are downloaded into `folder`. With `source` they are used where they lie in that folder, plain or gzipped.
    """
    files = official.FILES_BY_PROFILE[require_choice("profile", profile, official.FILES_BY_PROFILE)]
    if source is not None:
        with _reading(source):
            return _local_files(files, source, progress)
    return [
        download(folder / file.name, _mirrors(file), sha256=file.sha256, size=file.size, progress=progress)
        for file in files
    ]


def _mirrors(file: official.OfficialFile) -> list[Mirror]:
    """Google Drive is last because it is often over its quota."""
    hub = [HubMirror(official.hub_endpoint(), *data_set) for data_set in official.DATA_SET_REVISIONS.items()]
    return [*hub, WebMirror(official.drive_url(file))]


def fetch_tagger(folder: Path, *, source: Path | None = None, progress: Progress = silent) -> Path:
    """Give the tagger's model folder inside `folder`. A `source` holds its wheel, or the model already unpacked."""
    model = folder / official.TAGGER_NAME
    if _is_tagger(model):
        return model
    with writing(model, progress):
        # Another process may have brought it while this one waited.
        if _is_tagger(model):
            return model
        if source is None:
            wheel = folder / official.TAGGER_WHEEL
            download(wheel, [WebMirror(official.TAGGER_URL)], sha256=official.TAGGER_SHA256, progress=progress)
            _install(wheel, model)
            wheel.unlink()
        else:
            with _reading(source):
                found = _local_tagger(source, progress)
            _install(found, model)
    return model


@contextmanager
def _reading(source: Path) -> Iterator[None]:
    try:
        if not source.is_dir():
            raise DataError(f"{source} is not a folder. Give --from the folder that holds the official files.")
        yield
    except OSError as error:
        raise DataError(f"Cannot read from {source}: {error}. Check the permissions of it and its files.") from error


def _local_files(files: Sequence[official.OfficialFile], source: Path, progress: Progress) -> list[Path]:
    plain = [source / file.name for file in files]
    paths = [path if path.is_file() else path.with_name(f"{path.name}.gz") for path in plain]
    # Before any sum, since checking the largest file takes a while.
    missing = [file for file, path in zip(files, paths, strict=True) if not path.is_file()]
    if missing:
        lines = [f"  {file.name}, from {official.public_url(file)}" for file in missing]
        raise DataError("\n".join([f"{source} lacks these files. Put them there, plain or as .gz:", *lines]))
    for file, path in zip(files, paths, strict=True):
        if mismatch := find_mismatch(path, file.sha256, file.size, progress):
            raise DataError(
                f"{path} is not the official {file.name}: {mismatch}. "
                "Copy it again, or use `shopfloor data import`, which takes unofficial files."
            )
    return paths


def _local_tagger(source: Path, progress: Progress) -> Path:
    wheel = source / official.TAGGER_WHEEL
    if wheel.is_file():
        if mismatch := find_mismatch(wheel, official.TAGGER_SHA256, progress=progress):
            raise DataError(
                f"{wheel} is not the official tagger: {mismatch}. Get it again from {official.TAGGER_URL}, "
                "or use `shopfloor data import`, which takes unofficial files and any --tagger."
            )
        return wheel
    for unpacked in (source / official.TAGGER_NAME, source / _MODEL_IN_WHEEL):
        if _is_tagger(unpacked):
            return unpacked
    raise DataError(
        f"{source} lacks the tagger: it has neither {official.TAGGER_WHEEL} nor that model in a folder "
        f"{official.TAGGER_NAME}. Put the wheel there, from {official.TAGGER_URL}"
    )


def _is_tagger(model: Path) -> bool:
    """An unpacked model has no published sum, so its own record of name and version is what there is to check."""
    try:
        meta = json.loads((model / "meta.json").read_bytes())
        name = f"{meta['lang']}_{meta['name']}-{meta['version']}"
        return name == official.TAGGER_NAME and (model / "config.cfg").is_file()
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _install(found: Path, model: Path) -> None:
    """Unpack or copy beside `model`, then rename, so that it is whole or absent. The caller holds its lock."""
    draft = model.with_name(f"{model.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        if found.is_dir():
            _copy_contents(found, draft / _MODEL_IN_WHEEL)
        else:
            # zipfile keeps every member inside the folder, and makes no links.
            with zipfile.ZipFile(found) as wheel:
                wheel.extractall(draft)
        if model.exists():
            model.rename(draft / "damaged")
        (draft / _MODEL_IN_WHEEL).rename(model)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy_contents(origin: Path, copy: Path) -> None:
    """Unlike `copytree`, leave permissions behind: the copy of a read-only folder could not be moved or deleted."""
    copy.mkdir(parents=True)
    for path in origin.iterdir():
        if path.is_dir():
            _copy_contents(path, copy / path.name)
        else:
            shutil.copyfile(path, copy / path.name)

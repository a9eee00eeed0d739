"""Bringing the official files and the tagger to this machine, from their mirrors or a folder, and importing them."""

from __future__ import annotations

import logging
import shutil
import threading
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from shopfloor.data import official
from shopfloor.data.checksums import find_mismatch
from shopfloor.data.home import downloads_folder, pack_path, taggers_folder
from shopfloor.data.importer import DISK_PER_JSON_BYTE, import_files
from shopfloor.data.locate import open_if_sound
from shopfloor.data.tagger import Tagger, find_tagger, model_name, named_tagger
from shopfloor.data.title_nouns import choose_tagger
from shopfloor.data.verify import has_official_sources, is_intact
from shopfloor.data.webshop_files import SourceFiles
from shopfloor.errors import DataError, require_choice, require_extra
from shopfloor.progress import ProgressCallback, silent
from shopfloor.storage.redaction import redacted

STALL_SECONDS = 30.0
# Bounds a file of unpublished size. The only one, the tagger, is about an eighth of this.
UNKNOWN_SIZE_LIMIT = 100_000_000
_REPORT_SECONDS = 0.2
_HUB_DOWNLOAD_BARS = ("huggingface_hub.http_get", "huggingface_hub.xet_get")
# Where the wheel keeps the model.
_MODEL_IN_WHEEL = Path("en_core_web_sm", official.TAGGER_NAME)


def install(
    what: str,
    *,
    source: Path | None = None,
    tagger: str | None = None,
    workers: int | None = None,
    progress: ProgressCallback = silent,
) -> Path:
    """Fetch and import a profile, or fetch only the human instructions (`goals`) or the `tagger`. Gives its path."""
    require_choice("data set", what, [*official.FILES_BY_PROFILE, "tagger"])
    if what == "tagger":
        return fetch_tagger(taggers_folder(), source=source, progress=progress)
    if what == "goals":
        return fetch_files(what, downloads_folder(), source=source, progress=progress)[0]
    chosen = _choose_or_fetch_tagger(what, tagger, source, progress)
    if _is_installed(what, chosen):
        return pack_path(what)
    if source is None:
        _require_room_for_profile(what)
    files = SourceFiles(*fetch_files(what, downloads_folder(), source=source, progress=progress))
    return import_files(what, files, tagger=chosen.folder, workers=workers, progress=progress).path


def _require_room_for_profile(profile: str) -> None:
    """Check the disk for the download and the pack together, so that no long download ends in a failed import."""
    files = official.FILES_BY_PROFILE[profile]
    folder = downloads_folder()
    pack = pack_path(profile)
    with _storing(pack):
        folder.mkdir(parents=True, exist_ok=True)
        pack.parent.mkdir(parents=True, exist_ok=True)
        needed = int(DISK_PER_JSON_BYTE * sum(file.size for file in files))
        if folder.stat().st_dev == pack.parent.stat().st_dev:
            absent = [file for file in files if not (folder / file.name).is_file()]
            needed += sum(file.size - _largest_file(folder / f"{file.name}.download") for file in absent)
        _require_disk_space(f"Fetching and importing {profile}", pack.parent, needed)


def _is_installed(profile: str, tagger: Tagger) -> bool:
    pack = open_if_sound(pack_path(profile))
    if pack is None or pack.info.tagger["sha256"] != tagger.sha256:
        return False
    return has_official_sources(pack, profile) and is_intact(pack)


def _choose_or_fetch_tagger(profile: str, named: str | None, source: Path | None, progress: ProgressCallback) -> Tagger:
    """The tagger of a fetch. What could stop the import is settled before gigabytes are downloaded."""
    if profile != "small":
        require_extra("spacy", "data")
    try:
        return choose_tagger(named, official.FILES_BY_PROFILE[profile][0].size)
    except DataError:
        if named_tagger(named):
            raise
    return find_tagger(fetch_tagger(taggers_folder(), source=source, progress=progress))


def fetch_files(
    profile: str, folder: Path, *, source: Path | None = None, progress: ProgressCallback = silent
) -> list[Path]:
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
    return [HubMirror(official.hub_endpoint(), *copy) for copy in file.copies]


def _local_files(files: Sequence[official.OfficialFile], source: Path, progress: ProgressCallback) -> list[Path]:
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


@contextmanager
def _reading(source: Path) -> Iterator[None]:
    try:
        if not source.is_dir():
            raise DataError(f"{source} is not a folder. Give --from the folder that holds the official files.")
        yield
    except OSError as error:
        raise DataError(f"Cannot read from {source}: {error}. Check the permissions of it and its files.") from error


def fetch_tagger(folder: Path, *, source: Path | None = None, progress: ProgressCallback = silent) -> Path:
    """Give the tagger's model folder inside `folder`. A `source` holds its wheel, or the model already unpacked."""
    model = folder / official.TAGGER_NAME
    if _is_tagger(model):
        return model
    with _writing(model, progress):
        # Another process may have brought it while this one waited.
        if _is_tagger(model):
            return model
        if source is None:
            wheel = folder / official.TAGGER_WHEEL
            download(wheel, [WebMirror(official.TAGGER_URL)], sha256=official.TAGGER_SHA256, progress=progress)
            _unpack_tagger(wheel, model)
            wheel.unlink()
        else:
            with _reading(source):
                found = _local_tagger(source, progress)
            _unpack_tagger(found, model)
    return model


def _local_tagger(source: Path, progress: ProgressCallback) -> Path:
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
    """Whether a folder holds the pinned model. An unpacked model has no published sum, so its own record is checked."""
    try:
        return model_name(model) == official.TAGGER_NAME and (model / "config.cfg").is_file()
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _unpack_tagger(found: Path, model: Path) -> None:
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


class HubMirror(NamedTuple):
    """A repository on the Hugging Face Hub, or on a mirror of the Hub."""

    endpoint: str
    repository: str
    revision: str
    kind: str = "dataset"

    @property
    def url(self) -> str:
        """The repository's address, for messages."""
        section = "datasets/" if self.kind == "dataset" else ""
        return f"{self.endpoint}/{section}{self.repository}"

    def get(self, name: str, folder: Path, limit: int) -> Path:
        """Download the file `name` into `folder`, and give its path. The Hub's client takes no `limit`."""
        from huggingface_hub import hf_hub_download

        with _quiet_hub():
            path = hf_hub_download(
                self.repository,
                name,
                repo_type=self.kind,
                revision=self.revision,
                endpoint=self.endpoint,
                local_dir=folder,
                # The Hub limits anonymous requests by address. None sends the user's token, which no mirror is shown.
                token=None if self.endpoint == official.HUGGING_FACE_URL else False,
            )
        return Path(path)


@contextmanager
def _quiet_hub() -> Iterator[None]:
    """Silence the Hub's client for one download, and then put its settings back.

    Its bars would break ours, and its warnings quote the endpoint, which may hold a password.
    """
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

    logger = logging.getLogger("huggingface_hub")
    with ExitStack() as restore:
        restore.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        for bar in _HUB_DOWNLOAD_BARS:
            if not are_progress_bars_disabled(bar):
                disable_progress_bars(bar)
                restore.callback(enable_progress_bars, bar)
        yield


class WebMirror(NamedTuple):
    """A file at a plain address."""

    url: str

    def get(self, name: str, folder: Path, limit: int) -> Path:
        """Download at most `limit` bytes into `folder`, going on from an earlier try, and give the file's path."""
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
    target: Path,
    mirrors: Sequence[Mirror],
    *,
    sha256: str,
    size: int | None = None,
    progress: ProgressCallback = silent,
) -> Path:
    """Make `target` the file with this sum, unless it is already. Nothing unchecked is ever given that name."""
    with _writing(target, progress):
        if target.is_file() and find_mismatch(target, sha256, size, progress) is None:
            return target
        folder = target.with_name(f"{target.name}.download")
        limit = size or UNKNOWN_SIZE_LIMIT
        failures = []
        folder.mkdir(exist_ok=True)
        _require_disk_space(target.name, target.parent, limit - _largest_file(folder))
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
        "Check HF_ENDPOINT, HF_TOKEN and any proxy, and run the command again. "
        "Or get the file elsewhere, put it in a folder and pass --from DIR."
    )
    # HF_ENDPOINT and a proxy's address may hold a password.
    raise DataError(redacted("\n".join([f"Could not download {target.name}.", *failures, remedy])))


@contextmanager
def _writing(target: Path, progress: ProgressCallback) -> Iterator[None]:
    """Be the only process that writes `target`."""
    with _storing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.with_name(f"{target.name}.lock"))
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            progress(f"Waiting for another fetch of {target.name}", 0, 1)
            held = lock.acquire()
        with held:
            yield


@contextmanager
def _storing(target: Path) -> Iterator[None]:
    """Explain a failure of the disk."""
    try:
        yield
    except OSError as error:
        raise DataError(
            f"Cannot store {target}: {error}. Check that the folder is writable and its disk has room, "
            "or set SHOPFLOOR_HOME to another."
        ) from error


def _largest_file(folder: Path) -> int:
    return max((path.stat().st_size for path in folder.rglob("*") if path.is_file()), default=0)


def _require_disk_space(what: str, folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise DataError(
            f"{what} needs {needed / 1e6:,.1f} MB more in {folder}, which has "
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

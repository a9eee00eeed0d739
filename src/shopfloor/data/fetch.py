"""Brings the official files and the tagger to this machine, from their mirrors or from a folder."""

from __future__ import annotations

import json
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shopfloor.data import official
from shopfloor.data.checksums import find_mismatch
from shopfloor.data.download import HubMirror, Mirror, WebMirror, download, writing
from shopfloor.errors import DataError, require_choice
from shopfloor.progress import Progress, silent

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

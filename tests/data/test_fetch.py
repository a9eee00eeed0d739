import gzip
import hashlib
import io
import json
import zipfile

import pytest

from shopfloor.data import official
from shopfloor.data.download import fetch_files, fetch_tagger
from shopfloor.errors import DataError, UsageError
from tests.data.mirror_server import serving

FILES = {"products.json": b'[{"asin": "A1"}]', "attributes.json": b'{"A1": {}}', "instructions.json": b'{"A1": []}'}
MODEL = {
    "config.cfg": b"[nlp]",
    "meta.json": json.dumps({"lang": "en", "name": "core_web_sm", "version": "3.3.0"}).encode(),
    "tagger/model": b"weights",
}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def make_wheel():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr("en_core_web_sm/__init__.py", "")
        wheel.writestr("../../escaped", "")
        for name, content in MODEL.items():
            wheel.writestr(f"en_core_web_sm/en_core_web_sm-3.3.0/{name}", content)
    return buffer.getvalue()


WHEEL = make_wheel()


def write_all(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def read_all(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Made-up official files, with every address on loopback."""
    files = [official.OfficialFile(name, len(content), sha256(content), "ID") for name, content in FILES.items()]
    with serving({**FILES, official.TAGGER_WHEEL: WHEEL}) as running:
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("HF_ENDPOINT", raising=False)
        monkeypatch.setattr(official, "FILES_BY_PROFILE", {"small": tuple(files), "goals": (files[2],)})
        monkeypatch.setattr(official, "HUGGING_FACE_URL", f"{running.url}/good")
        monkeypatch.setattr(official, "DRIVE_URL", f"{running.url}/ignores_ranges/instructions.json")
        monkeypatch.setattr(official, "TAGGER_URL", f"{running.url}/good/{official.TAGGER_WHEEL}")
        monkeypatch.setattr(official, "TAGGER_SHA256", sha256(WHEEL))
        yield running


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "downloads"


@pytest.fixture
def source(tmp_path):
    write_all(tmp_path / "source", FILES)
    return tmp_path / "source"


def test_files_come_in_order_and_only_once(server, folder):
    assert fetch_files("goals", folder) == [folder / "instructions.json"]
    assert fetch_files("small", folder) == [folder / name for name in FILES]
    assert read_all(folder) == FILES
    assert server.requests == [("good", 0)] * 3


def test_both_data_sets_are_asked_at_hf_endpoint_before_drive(server, folder, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/missing/")
    (path,) = fetch_files("goals", folder)
    assert path.read_bytes() == FILES["instructions.json"]
    first, second, drive = dict.fromkeys(server.paths)
    assert first.startswith("/missing/datasets/YWZBrandon/webshop-data/resolve/ce990fff")
    assert second.startswith("/missing/datasets/HongbangYuan/webshop/resolve/0129d4a8")
    assert "?id=ID&" in drive


def test_an_unknown_profile_lists_the_known(folder):
    with pytest.raises(UsageError, match="small, goals"):
        fetch_files("tiny", folder)


def test_files_at_hand_are_used_in_place_plain_or_gzipped(server, folder, source):
    (source / "products.json").unlink()
    write_all(source, {"products.json.gz": gzip.compress(FILES["products.json"])})
    paths = fetch_files("small", folder, source=source)
    assert paths == [source / "products.json.gz", source / "attributes.json", source / "instructions.json"]
    assert not folder.exists()
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("products.json", b"[]", "it has 2 bytes, not 16"),
        ("products.json", b'[{"asin": "B2"}]', "its SHA-256 is"),
        ("products.json.gz", gzip.compress(b"[]"), "its SHA-256 is"),
        ("products.json.gz", gzip.compress(b" " * 17), "more than 16 bytes"),
        ("products.json.gz", gzip.compress(FILES["products.json"])[:-9], "gzip data is damaged"),
        ("products.json.gz", gzip.compress(b"")[:10] + b"\xff" * 9, "gzip data is damaged"),
    ],
    ids=["short", "changed", "gzip changed", "gzip long", "gzip cut", "gzip garbled"],
)
def test_an_unofficial_file_is_named_and_left_alone(folder, source, name, content, fault):
    (source / "products.json").unlink()
    write_all(source, {name: content})
    with pytest.raises(DataError, match=f"{name} is not the official .*{fault}.*`shopfloor data import`"):
        fetch_files("small", folder, source=source)
    assert (source / name).read_bytes() == content


def test_every_missing_file_is_named_and_none_is_downloaded(server, folder, source):
    (source / "products.json").unlink()
    (source / "instructions.json").unlink()
    with pytest.raises(DataError, match=r"lacks these files.*\n  products.json, .*\n  instructions.json, "):
        fetch_files("small", folder, source=source)
    assert server.requests == []


def test_a_source_must_be_a_folder(folder, source):
    with pytest.raises(DataError, match="is not a folder"):
        fetch_files("small", folder, source=source / "products.json")
    with pytest.raises(DataError, match="is not a folder"):
        fetch_tagger(folder, source=source / "absent")


def test_the_tagger_is_unpacked_once_and_nothing_else_is_left(server, folder, tmp_path):
    assert fetch_tagger(folder) == fetch_tagger(folder) == folder / "en_core_web_sm-3.3.0"
    assert read_all(tmp_path) == {f"downloads/en_core_web_sm-3.3.0/{name}": content for name, content in MODEL.items()}
    assert server.requests == [("good", 0)]


def test_a_damaged_tagger_and_a_killed_unpacking_are_replaced(folder):
    write_all(folder / official.TAGGER_NAME, {"meta.json": b"{"})
    write_all(folder / f"{official.TAGGER_NAME}.partial/en_core_web_sm/{official.TAGGER_NAME}", {"stale": b""})
    assert read_all(fetch_tagger(folder)) == MODEL


def test_a_failed_unpacking_leaves_no_model_and_keeps_the_wheel(folder, monkeypatch):
    def fill_the_disk(wheel, draft):
        wheel.extract(wheel.namelist()[2], draft)
        raise OSError("No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "extractall", fill_the_disk)
    with pytest.raises(DataError, match="No space left"):
        fetch_tagger(folder)
    assert read_all(folder) == {official.TAGGER_WHEEL: WHEEL}


@pytest.mark.parametrize("unpacked_in", [None, "en_core_web_sm-3.3.0", "en_core_web_sm/en_core_web_sm-3.3.0"])
def test_a_tagger_at_hand_is_a_wheel_or_a_folder(server, folder, source, unpacked_in):
    if unpacked_in:
        write_all(source / unpacked_in, MODEL)
    else:
        write_all(source, {official.TAGGER_WHEEL: WHEEL})
    before = read_all(source)
    model = fetch_tagger(folder, source=source)
    assert (model, read_all(model)) == (folder / official.TAGGER_NAME, MODEL)
    assert read_all(source) == before
    assert server.requests == []


def test_no_other_tagger_is_taken(server, folder, source):
    write_all(source / official.TAGGER_NAME, {**MODEL, "meta.json": MODEL["meta.json"].replace(b"3.3", b"3.8")})
    with pytest.raises(DataError, match="lacks the tagger"):
        fetch_tagger(folder, source=source)
    write_all(source, {official.TAGGER_WHEEL: WHEEL[:-1]})
    with pytest.raises(DataError, match=r"whl is not the official tagger: its SHA-256"):
        fetch_tagger(folder, source=source)
    assert read_all(folder) == {}
    assert server.requests == []

import gzip
import hashlib
import io
import json
import random
import shutil
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
from huggingface_hub import utils

from shopfloor.data import official
from shopfloor.data.download import HubMirror, WebMirror, download, fetch_files, fetch_tagger, install
from shopfloor.errors import DataError, UsageError
from tests.data.mirror_server import PIECE, serving

CONTENT = random.Random(0).randbytes(100_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
SIZE = len(CONTENT)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving({"items.json": CONTENT}) as running:
        yield running


@pytest.fixture
def target(tmp_path):
    return tmp_path / "items.json"


@pytest.fixture
def part(tmp_path):
    (tmp_path / "items.json.download").mkdir()
    return tmp_path / "items.json.download" / "items.json.part"


@pytest.fixture
def fetch(server, target):
    """A habit that starts with `hub:` is a data set, read by the Hub's own client."""

    def mirror(habit):
        if habit.startswith("hub:"):
            return HubMirror(f"{server.url}/{habit[4:]}", "owner/name", "0" * 40)
        return WebMirror(f"{server.url}/{habit}/items.json")

    def run(*habits, size=SIZE, **arguments):
        return download(target, list(map(mirror, habits)), sha256=SHA256, size=size, **arguments).read_bytes()

    return run


@pytest.mark.parametrize("size", [SIZE, None])
@pytest.mark.parametrize("habit", ["hub:good", "good", "redirects", "compresses", "ignores_ranges"])
@pytest.mark.parametrize("received", [0, 1234, SIZE])
def test_a_file_arrives_whole(fetch, part, habit, size, received):
    part.write_bytes(CONTENT[:received])
    reports = []
    assert fetch(habit, size=size, progress=lambda *report: reports.append(report)) == CONTENT
    assert ("Downloading items.json", SIZE, SIZE) in reports
    assert not part.parent.exists()


@pytest.mark.parametrize("habit", ["truncates", "stalls"])
def test_a_later_run_resumes_a_transfer_that_broke_off(fetch, server, habit, monkeypatch):
    monkeypatch.setattr("shopfloor.data.download.STALL_SECONDS", 0.5)
    with pytest.raises(DataError):
        fetch(habit)
    assert fetch("good") == CONTENT
    assert server.requests == [(habit, 0), ("good", PIECE)]


FAULTS = {
    "missing": "answered HTTP 404",
    "quota": "sent a web page",
    "unlabelled_quota": "sent another file: it has 55 bytes",
    "other_size": "sent more than 100,000 bytes",
    "overflows": "sent more than 100,000 bytes",
    "loops": "Exceeded",
    "ends_quietly": "sent another file: it has 30,000 bytes",
    "corrupts": "sent another file: its SHA-256 is",
    "hub:missing": "404",
    "hub:quota": "sent another file",
    "hub:corrupts": "sent another file: its SHA-256 is",
}


@pytest.mark.parametrize("habit", FAULTS)
@pytest.mark.parametrize("good", ["good", "hub:good"])
def test_a_bad_mirror_is_named_and_passed_over(fetch, target, habit, good):
    with pytest.raises(DataError, match=rf"/{habit.removeprefix('hub:')}/\S+: .*{FAULTS[habit]}"):
        fetch(habit)
    assert not target.exists()
    assert fetch(habit, good) == CONTENT


def test_the_last_error_lists_every_mirror(fetch):
    with pytest.raises(DataError) as caught:
        fetch("hub:missing", "quota", "corrupts")
    first, *mirrors, remedy = str(caught.value).splitlines()
    assert first == "Could not download items.json."
    assert [line.split("/")[3] for line in mirrors] == ["missing", "quota", "corrupts"]
    assert "--from DIR" in remedy


def test_a_file_of_unknown_size_is_bounded_too(fetch, monkeypatch):
    monkeypatch.setattr("shopfloor.data.download.UNKNOWN_SIZE_LIMIT", 150_000)
    with pytest.raises(DataError, match="sent more than 150,000 bytes"):
        fetch("overflows", size=None)


@pytest.mark.parametrize("length", [10, SIZE, SIZE + 1])
def test_wrong_bytes_from_an_earlier_run_are_dropped(fetch, part, length):
    part.write_bytes(b"x" * length)
    assert fetch("good", "good") == CONTENT


def test_a_wrong_file_stays_until_the_right_one_is_there(fetch, target):
    target.write_bytes(CONTENT[::-1])
    with pytest.raises(DataError):
        fetch("missing")
    assert target.read_bytes() == CONTENT[::-1]
    assert fetch("good") == CONTENT


def test_free_space_is_checked_for_the_rest_of_the_file(fetch, server, part, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=20_000))
    with pytest.raises(DataError, match=r"needs 0\.1 MB more .* SHOPFLOOR_HOME"):
        fetch("good")
    assert server.requests == []
    part.write_bytes(CONTENT[:80_000])
    assert fetch("good") == CONTENT


def test_a_folder_that_cannot_be_made_is_explained(target):
    target.touch()
    with pytest.raises(DataError, match=r"Cannot store .* SHOPFLOOR_HOME"):
        download(target / "items.json", [], sha256=SHA256)


def test_of_two_fetches_at_once_one_waits_and_downloads_nothing(fetch, server):
    waited = threading.Event()

    def watch(stage, done, total):
        if stage.startswith("Waiting"):
            waited.set()
            server.released.set()

    with ThreadPoolExecutor() as pool:
        fetches = [pool.submit(fetch, "waits", progress=watch) for _ in range(2)]
    assert [each.result() for each in fetches] == [CONTENT, CONTENT]
    assert waited.is_set()
    assert server.requests == [("waits", 0)]


@pytest.mark.parametrize("address", ["http://me:secret@127.0.0.1:{port}", "http://me:secret@127.0.0.1:port"])
def test_an_unusable_address_is_explained_without_its_password(server, target, address):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        mirror = WebMirror(address.format(port=deaf.getsockname()[1]))
        with pytest.raises(DataError, match="Check HF_ENDPOINT") as caught:
            download(target, [mirror], sha256=SHA256, size=SIZE)
    assert "secret" not in str(caught.value)


def test_the_hubs_errors_show_no_password(server, target, capfd):
    mirror = HubMirror(server.url.replace("//", "//me:secret@") + "/missing", "owner/name", "0" * 40)
    with pytest.raises(DataError, match="404") as caught:
        download(target, [mirror], sha256=SHA256, size=SIZE)
    assert "secret" not in "".join([str(caught.value), *capfd.readouterr()])


def test_an_unusable_proxy_is_explained(fetch, server, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("all_proxy", server.url.replace("http", "gopher"))
    with pytest.raises(DataError, match=r"any proxy.*--from DIR"):
        fetch("good")


@pytest.mark.parametrize("habit", ["hub:good", "hub:missing"])
@pytest.mark.parametrize("has_bars", [True, False])
def test_the_hubs_settings_are_left_as_they_were(fetch, habit, has_bars, request):
    request.addfinalizer(utils.enable_progress_bars)
    request.addfinalizer(partial(utils.logging.set_verbosity, utils.logging.get_verbosity()))
    utils.logging.set_verbosity_info()
    if not has_bars:
        utils.disable_progress_bars()
    assert fetch(habit, "good") == CONTENT
    assert utils.logging.get_verbosity() == utils.logging.INFO
    for bar in (None, "huggingface_hub.http_get", "huggingface_hub.xet_get"):
        assert utils.are_progress_bars_disabled(bar) != has_bars


# The official files and the tagger.

FILES = {"products.json": b'[{"asin": "A1"}]', "attributes.json": b'{"A1": {}}', "instructions.json": b'{"A1": []}'}
COPIES = official.FILES_BY_PROFILE["goals"][0].further_copies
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


@pytest.fixture
def official_server(monkeypatch):
    """Made-up official files, with every address on loopback."""
    files = [official.OfficialFile(name, len(content), sha256(content), COPIES) for name, content in FILES.items()]
    with serving({**FILES, official.TAGGER_WHEEL: WHEEL}) as running:
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("HF_ENDPOINT", raising=False)
        monkeypatch.setattr(official, "FILES_BY_PROFILE", {"small": tuple(files), "goals": (files[2],)})
        monkeypatch.setattr(official, "HUGGING_FACE_URL", f"{running.url}/good")
        monkeypatch.setattr(official, "TAGGER_URL", f"{running.url}/good/{official.TAGGER_WHEEL}")
        monkeypatch.setattr(official, "TAGGER_SHA256", sha256(WHEEL))
        yield running


@pytest.fixture
def folder(official_server, tmp_path):
    return tmp_path / "downloads"


@pytest.fixture
def source(tmp_path):
    write_all(tmp_path / "source", FILES)
    return tmp_path / "source"


def test_files_come_in_order_and_only_once(official_server, folder):
    assert fetch_files("goals", folder) == [folder / "instructions.json"]
    assert fetch_files("small", folder) == [folder / name for name in FILES]
    assert read_all(folder) == FILES
    assert official_server.requests == [("good", 0)] * 3


def test_four_copies_are_asked_for_at_hf_endpoint(official_server, folder, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{official_server.url}/missing/")
    with pytest.raises(DataError, match="Could not download"):
        fetch_files("goals", folder)
    assert [path.removeprefix("/missing/")[:50] for path in dict.fromkeys(official_server.paths)] == [
        "datasets/YWZBrandon/webshop-data/resolve/ce990fff5",
        "datasets/HongbangYuan/webshop/resolve/0129d4a81dbd",
        "Merlin-Hongru/tmp-files/resolve/c38999b0787132502f",
        "datasets/loongyy/webshop_catalog/resolve/main/inst",
    ]


@pytest.mark.parametrize("is_mirror", [False, True])
def test_the_token_goes_to_the_hub_alone(official_server, folder, monkeypatch, is_mirror):
    monkeypatch.setenv("HF_TOKEN", "hf_a-made-up-token")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    if is_mirror:
        monkeypatch.setenv("HF_ENDPOINT", f"{official_server.url}/ignores_ranges")
    fetch_files("goals", folder)
    assert official_server.authorizations == {None if is_mirror else "Bearer hf_a-made-up-token"}


def test_the_disk_is_checked_for_the_download_and_the_pack_before_any_request(official_server, empty_home, monkeypatch):
    size = sum(map(len, FILES.values()))
    monkeypatch.setattr("shopfloor.data.download._choose_or_fetch_tagger", lambda *_: None)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2 * size))
    with pytest.raises(DataError, match=r"Fetching and importing small needs .* SHOPFLOOR_HOME"):
        install("small")
    assert official_server.paths == []


def test_an_unknown_profile_lists_the_known(folder):
    with pytest.raises(UsageError, match="small, goals"):
        fetch_files("tiny", folder)


def test_files_at_hand_are_used_in_place_plain_or_gzipped(official_server, folder, source):
    (source / "products.json").unlink()
    write_all(source, {"products.json.gz": gzip.compress(FILES["products.json"])})
    paths = fetch_files("small", folder, source=source)
    assert paths == [source / "products.json.gz", source / "attributes.json", source / "instructions.json"]
    assert not folder.exists()
    assert official_server.requests == []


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


def test_every_missing_file_is_named_and_none_is_downloaded(official_server, folder, source):
    (source / "products.json").unlink()
    (source / "instructions.json").unlink()
    with pytest.raises(DataError, match=r"lacks these files.*\n  products.json, .*\n  instructions.json, "):
        fetch_files("small", folder, source=source)
    assert official_server.requests == []


def test_a_source_must_be_a_folder(folder, source):
    with pytest.raises(DataError, match="is not a folder"):
        fetch_files("small", folder, source=source / "products.json")
    with pytest.raises(DataError, match="is not a folder"):
        fetch_tagger(folder, source=source / "absent")


def test_the_tagger_is_unpacked_once_and_nothing_else_is_left(official_server, folder, tmp_path):
    assert fetch_tagger(folder) == fetch_tagger(folder) == folder / "en_core_web_sm-3.3.0"
    assert read_all(tmp_path) == {f"downloads/en_core_web_sm-3.3.0/{name}": content for name, content in MODEL.items()}
    assert official_server.requests == [("good", 0)]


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
def test_a_tagger_at_hand_is_a_wheel_or_a_folder(official_server, folder, source, unpacked_in):
    if unpacked_in:
        write_all(source / unpacked_in, MODEL)
    else:
        write_all(source, {official.TAGGER_WHEEL: WHEEL})
    before = read_all(source)
    model = fetch_tagger(folder, source=source)
    assert (model, read_all(model)) == (folder / official.TAGGER_NAME, MODEL)
    assert read_all(source) == before
    assert official_server.requests == []


def test_no_other_tagger_is_taken(official_server, folder, source):
    write_all(source / official.TAGGER_NAME, {**MODEL, "meta.json": MODEL["meta.json"].replace(b"3.3", b"3.8")})
    with pytest.raises(DataError, match="lacks the tagger"):
        fetch_tagger(folder, source=source)
    write_all(source, {official.TAGGER_WHEEL: WHEEL[:-1]})
    with pytest.raises(DataError, match=r"whl is not the official tagger: its SHA-256"):
        fetch_tagger(folder, source=source)
    assert read_all(folder) == {}
    assert official_server.requests == []

import hashlib
import random
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from shopfloor.data import download as download_module
from shopfloor.data.download import HubMirror, WebMirror, download
from shopfloor.errors import DataError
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
    monkeypatch.setattr(download_module, "STALL_SECONDS", 0.5)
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
    monkeypatch.setattr(download_module, "UNKNOWN_SIZE_LIMIT", 150_000)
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

import hashlib
import random
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from shopfloor.data import download as download_module
from shopfloor.data.download import download
from shopfloor.errors import DataError, MissingExtraError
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
    return tmp_path / "items.json.part"


@pytest.fixture
def fetch(server, target):
    def run(*habits, size=SIZE, **arguments):
        urls = [f"{server.url}/{habit}/items.json" for habit in habits]
        return download(target, urls, sha256=SHA256, size=size, **arguments).read_bytes()

    return run


@pytest.mark.parametrize("size", [SIZE, None])
@pytest.mark.parametrize("habit", ["good", "redirects", "compresses", "ignores_ranges", "truncates"])
@pytest.mark.parametrize("at_hand", [0, 1234])
def test_a_file_arrives_whole(fetch, part, habit, size, at_hand):
    part.write_bytes(CONTENT[:at_hand])
    assert fetch(habit, size=size) == CONTENT
    assert not part.exists()


def test_progress_goes_on_from_the_bytes_at_hand(fetch, part):
    part.write_bytes(CONTENT[:90_000])
    reports = []
    fetch("good", progress=lambda *report: reports.append(report))
    assert reports[0][1] > 90_000
    assert reports[-2:] == [("Downloading items.json", SIZE, SIZE), ("Checking items.json", SIZE, SIZE)]


def test_a_cut_transfer_resumes_where_it_stopped(fetch, server):
    assert fetch("truncates", "good") == CONTENT
    assert server.requests == [("truncates", offset) for offset in range(0, SIZE, PIECE)]


def test_the_next_mirror_finishes_what_a_stalled_one_began(fetch, server, monkeypatch):
    monkeypatch.setattr(download_module, "STALL_SECONDS", 0.5)
    assert fetch("stalls", "good") == CONTENT
    assert server.requests == [("stalls", 0), ("stalls", PIECE), ("good", PIECE)]


FAULTS = {
    "missing": "answered HTTP 404",
    "quota": "sent a web page",
    "unlabelled_quota": "sent a web page",
    "other_size": "offered another file, of 100,004 bytes",
    "overflows": "sent more than 100,000 bytes",
    "wrong_range": "sent another range",
    "loops": "broke off (Exceeded",
    "ends_quietly": "broke off after 30,000 of 100,000 bytes",
    "dribbles": "broke off 50 times",
    "corrupts": "sent another file: its SHA-256 is",
}


@pytest.mark.parametrize("habit", FAULTS)
def test_a_bad_mirror_is_named_and_passed_over(fetch, target, habit):
    with pytest.raises(DataError) as caught:
        fetch(habit)
    assert f"/{habit}/items.json: {FAULTS[habit]}" in str(caught.value)
    assert not target.exists()
    assert fetch(habit, "good") == CONTENT


def test_the_last_error_lists_every_mirror_and_keeps_what_arrived(fetch, part):
    part.write_bytes(CONTENT[:50_000])
    habits = ["quota", "unlabelled_quota", "missing", "other_size", "ends_quietly"]
    with pytest.raises(DataError) as caught:
        fetch(*habits)
    first, *mirrors, remedy = str(caught.value).splitlines()
    assert first == "Could not download items.json."
    assert [line.split("/")[3] for line in mirrors] == habits
    assert "--from DIR" in remedy
    assert "50,000 bytes" in remedy
    assert part.read_bytes() == CONTENT[:50_000]


def test_a_file_of_unknown_size_is_bounded_too(fetch, monkeypatch):
    monkeypatch.setattr(download_module, "UNKNOWN_SIZE_LIMIT", 150_000)
    with pytest.raises(DataError, match="sent more than 150,000 bytes"):
        fetch("overflows", size=None)


@pytest.mark.parametrize("size", [SIZE, None])
@pytest.mark.parametrize("length", [10, SIZE, SIZE + 1])
def test_wrong_bytes_at_hand_are_not_blamed_on_the_mirror(fetch, part, length, size):
    part.write_bytes(b"x" * length)
    assert fetch("good", size=size) == CONTENT


@pytest.mark.parametrize(("size", "requests"), [(SIZE, []), (None, [("good", SIZE)])])
def test_a_whole_part_is_not_downloaded_again(fetch, server, part, size, requests):
    part.write_bytes(CONTENT)
    assert fetch("good", size=size) == CONTENT
    assert server.requests == requests


def test_a_good_file_needs_no_httpx_and_a_missing_one_names_the_extra(fetch, target, monkeypatch):
    monkeypatch.setitem(sys.modules, "httpx", None)
    with pytest.raises(MissingExtraError, match=r"\.\[data\]"):
        fetch("good")
    target.write_bytes(CONTENT)
    assert fetch("good") == CONTENT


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


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize(
    ("address", "fault"),
    [
        ("http://me:secret@127.0.0.1:{port}/x", "could not be reached"),
        ("me:secret@127.0.0.1:{port}/x", "check HF_ENDPOINT"),
        ("http://me:secret@127.0.0.1:port/x", "check HF_ENDPOINT"),
    ],
)
def test_an_unusable_address_is_explained_without_its_password(target, address, fault):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(DataError, match=fault) as caught:
            download(target, [address.format(port=deaf.getsockname()[1])], sha256=SHA256, size=SIZE)
    assert "secret" not in str(caught.value)


def test_an_unusable_proxy_is_explained(fetch, server, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("all_proxy", server.url.replace("http", "gopher"))
    with pytest.raises(DataError, match=r"ALL_PROXY.*--from DIR"):
        fetch("good")

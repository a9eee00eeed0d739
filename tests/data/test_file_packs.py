"""Files are known by their content."""

import gzip
import json
import shutil

import pytest

from shopfloor.data import checksums
from shopfloor.data.file_packs import pack_for_files
from shopfloor.data.home import installed_packs
from shopfloor.data.importer import import_files
from shopfloor.data.webshop_files import SourceFiles
from tests.catalogues import record, write_files


@pytest.fixture
def files(tmp_path, empty_home, tagger, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_TAGGER", str(tagger))
    return write_files(tmp_path / "first", [record("A"), record("B")])


def test_moved_and_gzipped_files_find_their_pack_and_are_read_once(files, tmp_path, monkeypatch):
    pack = import_files("mine", files)
    moved = SourceFiles(*(tmp_path / "second" / path.name for path in files))
    shutil.move(tmp_path / "first", tmp_path / "second")
    moved.products.write_bytes(gzip.compress(moved.products.read_bytes()))
    read, checksum = [], checksums.checksum
    monkeypatch.setattr(checksums, "checksum", lambda path: read.append(path) or checksum(path))
    assert pack_for_files(moved) is pack_for_files(moved) is pack
    assert sorted(read) == sorted(moved)
    assert list(installed_packs()) == ["mine"]


def test_changed_files_get_a_new_pack_in_place_of_the_old(files):
    first = pack_for_files(files)
    assert pack_for_files(files).path == first.path
    files.products.write_text(json.dumps([record("A")]))
    second = pack_for_files(files)
    assert (len(first), len(second), first.product("B").asin) == (2, 1, "B")
    assert list(installed_packs().values()) == [second.path] != [first.path]


def test_the_same_products_with_other_attributes_are_another_pack(files, tmp_path):
    import_files("mine", files)
    other = write_files(tmp_path / "other", [record("A"), record("B")], {"A": {"attributes": ["blue"]}})
    assert pack_for_files(other).product("A").attributes == ("blue",)

"""Files are known by their content, and no pack is replaced while this process maps it."""

import gzip
import hashlib
import json
import shutil
from pathlib import Path

import psutil
import pytest

from shopfloor.data import build as builder
from shopfloor.data import checksums, official
from shopfloor.data.file_packs import pack_for_files
from shopfloor.data.home import installed_packs, pack_path
from shopfloor.data.importer import import_files
from shopfloor.data.install import install
from shopfloor.data.locate import find_pack
from shopfloor.data.nouns import tag_pack
from shopfloor.data.pack import open_pack
from shopfloor.data.sources.webshop import SourceFiles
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
    read, checksum = [], checksums._checksum
    monkeypatch.setattr(checksums, "_checksum", lambda path: read.append(path) or checksum(path))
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


@pytest.fixture
def replaced(monkeypatch):
    """The packs that were replaced. As on Windows, one that this process maps cannot be."""
    names, replace = [], Path.replace

    def replace_unless_mapped(draft, path):
        if path.suffix == ".pack" and path.exists():
            assert str(path) not in [mapping.path for mapping in psutil.Process().memory_maps()]
            names.append(path.stem)
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", replace_unless_mapped)
    return names


def test_importing_and_tagging_unmap_the_old_pack_first(files, replaced, monkeypatch):
    import_files("mine", files)
    monkeypatch.setattr(builder, "FULLY_TAGGED_PRODUCTS", 1)
    import_files("mine", files)
    assert tag_pack(pack_path("mine")).info.tagged == 2
    assert replaced == ["mine", "mine"]


def test_a_fetch_unmaps_the_pack_that_it_found_wanting(files, replaced, tmp_path, monkeypatch):
    import_files("small", write_files(tmp_path / "other", [record("C")]))
    contents = {path.name: path.read_bytes() for path in files}
    known = [official.OfficialFile(n, len(c), hashlib.sha256(c).hexdigest(), "ID") for n, c in contents.items()]
    monkeypatch.setitem(official.FILES_BY_PROFILE, "small", tuple(known))
    assert len(open_pack(install("small", source=files.products.parent))) == 2
    assert replaced == ["small"]


def test_a_damaged_cached_pack_is_unmapped_before_it_is_built_again(empty_home, replaced):
    path = find_pack("sample").path
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink()
    path.write_bytes(content)
    assert len(find_pack("sample")) == 600
    assert replaced == [path.stem]

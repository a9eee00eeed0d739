import hashlib
from pathlib import Path

import psutil
import pytest

from shopfloor.data import build, official
from shopfloor.data.build import detail_row
from shopfloor.data.download import install
from shopfloor.data.home import pack_path
from shopfloor.data.importer import import_files
from shopfloor.data.locate import find_pack
from shopfloor.data.pack import open_pack
from shopfloor.data.title_nouns import tag_pack
from shopfloor.storage.tables import to_row
from tests.catalogues import record, write_files

EVERY_CHARACTER = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))


@pytest.mark.parametrize("text", [EVERY_CHARACTER, "lone \ud800"], ids=["every character", "lone surrogate"])
def test_the_rows_that_a_digest_covers_do_not_depend_on_the_encoder(sample_shop, text):
    product = sample_shop.pack.product_at(0)._replace(description=text)
    assert detail_row(product) == to_row(product[3:-2])


@pytest.fixture
def files(tmp_path, empty_home, tagger, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_TAGGER", str(tagger))
    return write_files(tmp_path / "first", [record("A"), record("B")])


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
    monkeypatch.setattr(build, "FULLY_TAGGED_PRODUCTS", 1)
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

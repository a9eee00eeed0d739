"""`small` from the base install: with neither spaCy nor the tagger."""

import gzip
import hashlib
import json
import sys

import pytest

import shopfloor
from shopfloor.data import official
from shopfloor.data.download import install
from shopfloor.data.importer import import_files
from shopfloor.data.pack import open_pack
from shopfloor.data.tagger import find_tagger
from shopfloor.data.title_nouns import shipped_nouns
from shopfloor.errors import DataError
from tests.data.mirror_server import serving
from tests.support import needs, recorded

# What the first release, which ran the tagger, gave these files.
RELEASED_DIGEST = "7761e914dd4e687a5eeeaf22feac1624a7f2ac86fdcbb81407ca537b4ad7abb8"


@pytest.fixture
def no_spacy(empty_home, monkeypatch):
    for name in ("spacy", "en_core_web_sm"):
        monkeypatch.setitem(sys.modules, name, None)


def test_the_real_products_import_and_give_every_recorded_reward(no_spacy, small_files):
    pack = import_files("small", small_files)
    assert (pack.info.digest, pack.info.tagged) == (RELEASED_DIGEST, 1000)
    assert [list(pack.nouns(product)) for product in pack] == [row["nouns"] for row in recorded("reference/products")]
    shops = {goals: shopfloor.load("small", goals=goals) for goals in ("human", "synthetic")}
    for row in recorded("reference/rewards"):
        match = shops[row["goals"]].match(row["goal"], row["asin"], row["options"].values())
        assert (match.reward, match.parts) == (row["reward"], row["parts"])


def test_fetching_small_brings_no_tagger(no_spacy, small_files, monkeypatch):
    contents = {path.stem: gzip.decompress(path.read_bytes()) for path in small_files}
    known = [official.OfficialFile(n, len(c), hashlib.sha256(c).hexdigest()) for n, c in contents.items()]
    monkeypatch.setitem(official.FILES_BY_PROFILE, "small", tuple(known))
    with serving(contents) as server:
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/good")
        monkeypatch.setattr(official, "TAGGER_URL", f"{server.url}/missing/tagger")
        assert open_pack(install("small")).info.digest == RELEASED_DIGEST
    assert server.requests == [("good", 0)] * 3


def test_one_changed_title_needs_the_tagger(no_spacy, small_files, tmp_path):
    products = json.loads(gzip.decompress(small_files.products.read_bytes()))
    products[500]["name"] += " Mug"
    (tmp_path / "products.json").write_text(json.dumps(products))
    with pytest.raises(DataError, match="shopfloor data fetch tagger"):
        import_files("small", small_files._replace(products=tmp_path / "products.json"))


def test_the_shipped_nouns_are_the_pinned_taggers(small, tagger):
    needs("spacy")
    titles, pinned = [product.title for product in shopfloor.load(small).pack], find_tagger(tagger)
    assert pinned.sha256 == official.TAGGER_WEIGHTS_SHA256
    assert shipped_nouns(titles)[::10] == pinned.nouns(titles[::10])

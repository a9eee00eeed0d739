"""Large packs, which tag titles late. The bound for `large` is lowered so that the real catalogue is one."""

import shutil

import pytest
from click.testing import CliRunner

import shopfloor
from shopfloor.cli.data import data
from shopfloor.data import build, title_nouns
from shopfloor.data.importer import import_files
from shopfloor.data.locate import find_pack, first_products
from shopfloor.data.tagger import find_tagger
from shopfloor.data.verify import verify_pack
from shopfloor.errors import DataError
from tests.support import needs, recorded, run_cli


@pytest.fixture
def large(small, small_files, tagger, tmp_path, monkeypatch):
    """Named `large`, in a home of its own, with its own copy of the tagger; `large.whole` is the tagged pack."""
    whole = find_pack(small)
    monkeypatch.setenv("SHOPFLOOR_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(build, "FULLY_TAGGED_PRODUCTS", 100)
    pack = import_files("large", small_files, tagger=shutil.copytree(tagger, tmp_path / "tagger"))
    pack.whole = whole
    return pack


def nouns_of(pack):
    return [bytes(pack.noun_rows[position]) for position in range(len(pack))]


def test_rewards_are_the_same_when_titles_are_tagged_on_purchase(large):
    human = shopfloor.load("large", goals="human").tasks
    assert {p.asin for place, p in enumerate(large) if large.noun_rows[place]} == {goal.asin for goal in human}
    for row in recorded("reference/rewards")[::100]:
        match = shopfloor.load("large", goals=row["goals"]).match(row["goal"], row["asin"], row["options"].values())
        assert (match.reward, match.parts) == (row["reward"], row["parts"])
    assert nouns_of(first_products(large, 50)) == nouns_of(large.whole)[:50]


def test_tagging_ahead_resumes_where_it_stopped(large, monkeypatch):
    monkeypatch.setattr(title_nouns, "TITLES_PER_PART", 200)

    def interrupt(stage, done, total):
        if done == 600:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        title_nouns.tag_pack(large.path, progress=interrupt)
    assert find_pack("large") is large
    reported = []
    tagged = title_nouns.tag_pack(large.path, workers=2, progress=lambda stage, done, total: reported.append(done))
    assert reported == [600, 800, 1000]
    assert (nouns_of(tagged), tagged.info.digest) == (nouns_of(large.whole), large.info.digest)
    assert verify_pack(tagged)
    assert sorted(path.name for path in large.path.parent.iterdir() if path.suffix != ".lock") == ["large.pack"]
    assert "1,000 titles tagged" in run_cli("data", "tag", "large").stdout


def test_other_weights_are_never_used_in_place_of_the_packs(large, tmp_path):
    (tmp_path / "tagger" / "tagger" / "model").chmod(0o644)
    (tmp_path / "tagger" / "tagger" / "model").write_bytes(b"other weights")
    with pytest.raises(DataError, match="shopfloor data fetch tagger"):
        large.nouns(large.product_at(0))


def test_a_missing_tagger_is_an_error(empty_home):
    with pytest.raises(DataError, match="shopfloor data fetch tagger"):
        find_tagger()
    with pytest.raises(DataError, match="'absent' is neither"):
        find_tagger("absent")


def test_a_lone_surrogate_is_tagged(tagger):
    assert "mug" in find_tagger(tagger).nouns(["A Coffee Mug \ud83d"])[0]


def test_a_worker_that_loads_the_tagger_says_so_once(large, capsys):
    for product in [each for place, each in enumerate(large) if not large.noun_rows[place]][:3]:
        assert large.nouns(product) == large.whole.nouns(product)
    assert capsys.readouterr().err.count("shopfloor data tag large") == 1


def test_an_import_ends_by_tagging_and_ctrl_c_leaves_the_pack_usable(empty_home, odd_files, tagger, monkeypatch):
    monkeypatch.setattr(build, "FULLY_TAGGED_PRODUCTS", 5)
    files = [f"--{slot}={path}" for slot, path in odd_files.by_slot().items()]

    def imported(*flags):
        result = CliRunner().invoke(data, ["import", "big", *files, f"--tagger={tagger}", "--workers=1", *flags])
        assert shopfloor.load("big").search("<r>")
        return result.output, title_nouns.is_tagged(find_pack("big").path)

    def interrupt(*_):
        raise KeyboardInterrupt

    said, is_tagged = imported("--no-tag")
    assert ("shopfloor data tag big" in said, is_tagged) == (True, False)
    assert imported()[1]
    monkeypatch.setattr(title_nouns, "_tag_in_parts", interrupt)
    said, is_tagged = imported()
    assert ("The pack is usable. To resume: shopfloor data tag big" in said, is_tagged) == (True, False)


def test_the_shortcut_past_the_attribute_ruler_gives_its_nouns(small, tagger):
    pipeline = needs("spacy").load(tagger, exclude=["ner", "lemmatizer"])
    titles = ["Nothing beats something anyone has", "There's dos and haves  \n that it's had", "Do"]
    titles += [text for product in list(find_pack(small))[:150] for text in product.bullets[:2]]
    expected = [[t.text.lower() for t in doc if t.pos_ in ("NOUN", "PROPN")] for doc in pipeline.pipe(titles)]
    assert find_tagger(tagger).nouns(titles) == expected

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopfloor.data import webshop_files as webshop
from shopfloor.search import indexer, pruning
from tests.catalogues import make_pack, record

WORDS = [f"w{rank}" for rank in range(400)]


def document(asin, text):
    return record(asin, name=text, full_description="", small_description="")


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    """Skewed words, many identical documents, and ids out of catalogue order, built from several batches."""
    generator = random.Random(1)
    weights = [1 / (rank + 1) for rank in range(len(WORDS))]
    texts = [" ".join(generator.choices(WORDS, weights, k=generator.choice([0, 3, 8, 30, 90]))) for _ in range(1500)]
    ids = generator.sample(range(10**6), 6000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(webshop, "BATCH_RECORDS", 700)
        patch.setattr(indexer, "_POSTINGS_AT_ONCE", 5000)
        patch.setattr(indexer, "_MAX_DENSE_ROWS", 40)
        products = [document(f"P{number}", generator.choice(texts[: generator.choice([9, 1500])])) for number in ids]
        return make_pack(tmp_path_factory.mktemp("skewed"), products)


repeated_words = st.tuples(st.sampled_from(WORDS[:12]) | st.sampled_from(WORDS), st.sampled_from([1, 1, 1, 2, 7, 300]))


@pytest.mark.parametrize("deferred_share", [0, pruning._DEFERRED_SHARE, 0.9])
@given(queries=st.lists(st.lists(repeated_words, min_size=1, max_size=25), min_size=5, max_size=5))
def test_pruned_search_equals_exhaustive_search(pack, deferred_share, queries):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pruning, "_DEFERRED_SHARE", deferred_share)
        for words in queries:
            query = "".join(f"{word} " * count for word, count in words)
            if counts := pack.index.count_terms(query):
                pruned, whole = pack.index.rank_pruned(counts), pack.index.rank_exhaustive(counts)
                assert (len(pruned), pruned[0], pruned[:10]) == (len(whole), whole[0], whole[:10])
                assert (pruned[10:20], pruned[-20:-10], pruned[60:]) == (whole[10:20], whole[-20:-10], [])
                assert list(pruned) == whole == pack.index.search(query)


def test_ties_go_by_id_also_at_the_last_place(tmp_path):
    ids = [f"P{number}" for number in range(120, 0, -1)]
    pack = make_pack(tmp_path, [document(asin, "mug") for asin in ids] + [document("A", "hose")])
    for ranking in (pack.index.search("mug"), pack.index.rank_pruned(pack.index.count_terms("mug"))):
        assert list(map(pack.asin_at, ranking)) == sorted(ids)[:50]


@pytest.mark.parametrize("query", ["", " ", "the of", "absent", "\ud800", "x" * 5000])
def test_a_query_with_no_known_term_finds_nothing(pack, query):
    assert pack.index.search(query) == []


def test_a_catalogue_with_no_term_at_all_builds(tmp_path):
    assert make_pack(tmp_path, [document("A", "the")]).index.search("the mug") == []

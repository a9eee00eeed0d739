"""`levels` and `kinds` in the classic suite and the cart."""

import pytest

import shopfloor
from shopfloor import ShopSpec
from shopfloor.checks import load_cart
from shopfloor.errors import UsageError
from shopfloor.suites.cart.generator import GeneratedTasks
from shopfloor.suites.classic.goals import WebShopGoals
from tests.exports import awkward_shop, imported


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("shop"), awkward_shop(0, 16))[0].path


@pytest.mark.parametrize("split", ["test", "train"])
@pytest.mark.parametrize("suite", ["classic", "cart"])
@pytest.mark.parametrize("is_export", [False, True])
def test_a_split_holds_exactly_the_tasks_that_state_the_kind(suite, split, is_export, export):
    profile = export if is_export else "sample"
    whole = ShopSpec.from_settings(suite=suite, profile=profile).open()
    tasks = whole.split(split)[:300]
    kind = next(filter(None, (whole.describe(task).category for task in tasks)))
    kept = ShopSpec.from_settings(suite=suite, profile=profile, kinds=kind.upper()).open().split(split)
    assert set(kept) <= set(whole.split(split))
    expected = [task for task in tasks if whole.describe(task).category == kind]
    assert [task for task in kept if task <= tasks[-1]] == expected


@pytest.mark.parametrize("is_export", [False, True])
def test_the_cart_keeps_the_levels_that_its_tasks_have(is_export, export):
    profile = export if is_export else "sample"
    whole = load_cart(profile)
    expected = [task for task in whole.split("test") if whole.tasks[task].level in (1, 3)]
    assert list(load_cart(profile, levels=[1, 3]).split("test")) == expected


def test_a_filter_narrows_a_protocols_split(small):
    whole = shopfloor.load(small, protocol="holdout")
    expected = [task for task in whole.split("test") if whole.describe(task).category == "garden"]
    assert list(shopfloor.load(small, protocol="holdout", kinds="garden").split("test")) == expected != []


def test_a_filter_makes_no_task(sample_shop, monkeypatch):
    kind = sample_shop.describe(0).category
    monkeypatch.setattr(WebShopGoals, "_make_goal", lambda *_: pytest.fail("A goal was made."))
    monkeypatch.setattr(GeneratedTasks, "_make_task", lambda *_: pytest.fail("A task was made."))
    # Shops are shared, so these have a seed that no other test uses.
    assert 0 < len(shopfloor.load("sample", seed=4711, kinds=kind).split("all")) < len(sample_shop.tasks)
    assert len(load_cart("sample", seed=4711, levels=2, kinds="budget").split("all")) == 500


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"levels": 1}, "state no level"),
        ({"kinds": "nonsense"}, "Unknown kind 'nonsense'"),
        ({"suite": "cart", "levels": 4}, "1, 2, 3"),
    ],
)
def test_what_no_task_states_is_refused(settings, words):
    with pytest.raises(UsageError, match=words):
        ShopSpec.from_settings(**settings).open().split("test")

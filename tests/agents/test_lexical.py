"""The string matcher."""

import pytest

from tests.evaluation.runs import actions, play
from tests.exports import as_csv, imported
from tests.support import shared


def test_the_published_figure(tmp_path, small):
    run = play(tmp_path, agent="lexical", protocol="verl-agent", profile=small, max_tasks=None)
    assert (round(run.score, 4), run.success_rate, run.metrics["invalid_action_rate"]) == (0.9274, 0.842, 0)
    assert run.metrics["notices"] == []


@pytest.mark.parametrize(
    "options", [{"max_turns": 3}, {"max_turns": 6}, {"max_turns": 100}, {"observation_mode": "react"}]
)
def test_it_buys_within_any_limit_and_view(tmp_path, options):
    run = play(tmp_path, agent="lexical", max_tasks=20, **options)
    assert (run.metrics["endings"], run.metrics["invalid_action_rate"]) == ({"done": 20}, 0)


def play_task(folder, export, instruction, right):
    """The episode of one task on an export, where only the product `right` passes."""
    pack, _ = imported(folder, export)
    (folder / "tasks.csv").write_text(as_csv([{"instruction": instruction, "products": right}]), encoding="utf-8")
    run = play(folder / "run", agent="lexical", profile=pack.path, task_file=folder / "tasks.csv")
    assert (run.success_rate, run.metrics["invalid_action_rate"]) == (1, 0)
    return actions(run.trajectories[0])


def test_it_skips_what_is_sold_out(tmp_path):
    export = shared("cases/exports/sold_out_first.csv")
    assert "click[a]" not in play_task(tmp_path, export, "I need a seed tray. My budget is $6.", "B")


@pytest.mark.parametrize("budget", ["$6", "€5.50", "6 CHF", "6 euros"])
def test_it_keeps_to_the_budget(tmp_path, budget):
    export = "sku,title,price\nA,Seed Tray,9\nB,Deep Tray for Seed Starting,5"
    assert "click[a]" not in play_task(tmp_path, export, f"I need a seed tray. My budget is {budget}.", "B")


@pytest.mark.parametrize(("price", "stock"), [(5, 0), (9, 1)])
def test_it_leaves_a_variant_that_is_sold_out_or_too_dear(tmp_path, price, stock):
    rows = [("A", "Tray", "Red", price, stock), ("A", "Tray", "Blue", 5, 1)]
    rows += [("B", "Deep Root Tray", "Red", 5, 1), ("B", "Deep Root Tray", "Blue", 9, 1)]
    export = as_csv([("id", "title", "color", "price", "stock"), *rows])
    assert play_task(tmp_path, export, "I need a tray in red. My budget is $6.", "B").count("click[red]") == 2


def test_it_reads_features_and_fills_the_groups_that_are_not_named(tmp_path):
    rows = [("A", "Tray Tray", "Acme", "S", 5, "A tray. Fits the Kiln stand.")]
    rows += [("B", "Tray", "Kiln", size, 5, "Holds seedlings through the spring. " * 20) for size in "SM"]
    export = as_csv([("id", "title", "brand", "size", "price", "description"), *rows])
    played = play_task(tmp_path, export, "I need a tray from Kiln.", "B")
    assert played[1:3] == ["click[a]", "click[features]"]


@pytest.mark.parametrize("agent", ["lexical", "mock"])
@pytest.mark.parametrize("colour", ["Black/White", "Black / White"])
def test_it_finds_an_option_that_has_a_slash(tmp_path, agent, colour):
    rows = [("A", "Beanie", each, 5) for each in ("Navy", "Black", colour)]
    pack, _ = imported(tmp_path, as_csv([("id", "title", "color", "price"), *rows]))
    task = {"instruction": 'I need the "black/white" beanie.', "products": "A"}
    (tmp_path / "tasks.csv").write_text(as_csv([task]), encoding="utf-8")
    run = play(tmp_path / "run", agent=agent, profile=pack.path, task_file=tmp_path / "tasks.csv")
    assert actions(run.trajectories[0])[-2:] == ["click[black | white]", "click[buy now]"]

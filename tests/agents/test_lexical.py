"""The string matcher."""

import pytest

from tests.evaluation.runs import play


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

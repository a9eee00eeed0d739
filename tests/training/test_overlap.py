"""A checkpoint that was trained on a run's tasks is not passed off as held out."""

import pytest

from tests.support import needs

needs("torch")

from shopfloor import load  # noqa: E402
from shopfloor.evaluation.run_config import RunConfig  # noqa: E402
from shopfloor.training.checkpoint import read_checkpoint, write_checkpoint  # noqa: E402
from tests.evaluation.runs import play  # noqa: E402

HOLDOUT = {"profile": "sample", "protocol": "holdout", "allow_other_pack": True}


@pytest.fixture
def trained(stored, tmp_path):
    """The stored policy, as if it came from a training with these settings."""

    def make(**settings):
        checkpoint = read_checkpoint(stored)
        training = {"settings": checkpoint.training["settings"] | settings}
        write_checkpoint(tmp_path / "policy.safetensors", checkpoint._replace(training=training))
        return str(tmp_path / "policy.safetensors")

    return make


def said(agent, **settings):
    episodes = RunConfig.from_settings(agent=str(agent), **settings).episodes
    return [text for text in (*episodes.overrides, *episodes.tasks.notices) if "checkpoint" in text]


def test_the_default_split_departs_from_holdout_on_the_real_products(trained, small):
    pack = load(small).pack.info.digest
    (departure,) = said(trained(pack=pack, protocol=None), profile=small, protocol="holdout")
    assert "include 149 of the 294 tasks" in departure
    assert said(trained(pack=pack, protocol="holdout"), profile=small, protocol="holdout") == []
    assert said(trained(pack=pack, protocol="verl-agent"), profile=small, protocol="verl-agent") == []
    assert said(trained(pack=pack, protocol=None), profile=small) == []
    assert "not held out" in said(trained(pack=pack, protocol=None, shop_seed=1), profile=small)[0]


def test_the_training_that_another_started_from_counts_too(cli, trained, tmp_path):
    flags = ["--profile", "sample", "--protocol", "holdout", "--allow-other-pack", "--tasks-per-update", 2]
    cli("train", "rl", *flags, "--updates", 1, "--init", trained(protocol=None), "--output", tmp_path / "second")
    run = play(tmp_path / "run", agent=str(tmp_path / "second"), **HOLDOUT, max_tasks=8)
    assert "the checkpoint's training tasks include" in run.metrics["protocol"]["overrides"][-1]


@pytest.mark.parametrize("settings", [{"init": "0" * 64}, {"pack": "0" * 64}])
def test_an_overlap_that_cannot_be_derived_is_said_to_be_unknown(trained, settings):
    (notice,) = said(trained(protocol="holdout", **settings), **HOLDOUT)
    assert "is unknown" in notice

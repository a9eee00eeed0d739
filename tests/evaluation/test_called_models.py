"""The models that a user's own agent calls: in its results, across a resume, and in a comparison."""

import json
import shutil
import warnings

import pytest

import shopfloor
from shopfloor.agents import Reply, SetupError, record_call
from shopfloor.errors import ShopfloorWarning, UsageError
from shopfloor.evaluation.report import write_report
from tests.evaluation.runs import play, played
from tests.support import run_cli


def call(*models):
    for model in models:
        record_call([{"role": "user", "content": "Go on."}], Reply("OK", prompt_tokens=3), model=model)


def agent(*models, stop=None, rare=None, reflector=None):
    """A class that calls these models in each turn, but `rare` in one turn of task 3. `stop` is a task and a turn."""

    class Caller:
        def act(self, observation):
            if (observation.task, observation.turn) == stop:
                raise SetupError("The key has expired.")
            call(*([rare] if rare and (observation.task, observation.turn) == (3, 1) else models))
            return f"search[{'abc'[observation.seed % 3] * (observation.turn + 1)}]"

    if reflector:
        Caller.on_episode_end = lambda self, outcome: call(reflector)
        Caller.state_dict = lambda self: {}
        Caller.load_state_dict = lambda self, state: None
    return Caller


def whole(folder, caller, **options):
    return play(folder, agent=caller, max_tasks=5, max_turns=3, **options)


def begin(folder, *models, stop=(2, 1), **options):
    with pytest.raises(SetupError, match="expired"):
        whole(folder, agent(*models, stop=stop, **options))


def resume(folder, caller, **options):
    return play(folder, agent=caller, resume=True, **options)


def test_every_result_names_the_models(tmp_path, capsys):
    whole(tmp_path, agent("small", rare="big"))
    run = shopfloor.evaluate(agent("other"), output=tmp_path, resume=True)
    assert capsys.readouterr().out.endswith("Models called: small, big\n")
    assert run.models == ["small", "big"]
    for name in ("webshop-results.json", "webshop-detailed.json"):
        assert json.loads((tmp_path / name).read_text())["models"] == run.models
    pages = [(tmp_path / "webshop-summary.md").read_text(), write_report(run, None).read_text(encoding="utf-8")]
    for text in (repr(run), run.name, run._repr_html_(), shopfloor.compare(run).rows[0]["agent"], *pages):
        assert "with small + big" in text


@pytest.mark.parametrize("stop", [(0, 1), (2, 0), (2, 2)])
@pytest.mark.parametrize(
    ("before", "after"), [(["a"], ["b"]), (["a", "critic"], ["b", "critic"]), (["a-2025-01-01"], ["a-2026-01-01"])]
)
def test_a_resume_with_another_model_keeps_nothing_of_it(tmp_path, before, after, stop):
    begin(tmp_path / "run", *before, stop=stop)
    for concurrency in (1, 3):
        with pytest.raises(SetupError, match=f"calls {after[0]} in place of {before[0]},.*--allow-edits"):
            resume(tmp_path / "run", agent(*after), concurrency=concurrency)
    run = resume(tmp_path / "run", agent(*before))
    unbroken = whole(tmp_path / "unbroken", agent(*before))
    assert (run.models, played(run), run.notices) == (before, played(unbroken), unbroken.notices)


def test_the_turns_of_a_wrong_model_do_not_outlast_a_kill(tmp_path):
    wrong = agent("b")
    act = wrong.act

    def act_and_copy(self, observation):
        if observation.turn == 2:
            shutil.copytree(tmp_path / "run", tmp_path / "killed")
        return act(self, observation)

    wrong.act = act_and_copy
    begin(tmp_path / "run", "a")
    with pytest.raises(SetupError, match="b in place of a"):
        resume(tmp_path / "run", wrong)
    assert resume(tmp_path / "killed", agent("a")).models == ["a"]


@pytest.mark.parametrize(
    ("actor", "reflector", "change"), [("b", "r", "b in place of a"), ("a", "s", "s in place of r")]
)
def test_a_learner_s_actor_and_reflector_are_both_checked(tmp_path, actor, reflector, change):
    begin(tmp_path, "a", reflector="r")
    with pytest.raises(SetupError, match=change):
        resume(tmp_path, agent(actor, reflector=reflector))
    run = resume(tmp_path, agent("a", reflector="r"))
    assert (run.complete, run.models) == (True, ["a", "r"])


def test_allow_edits_goes_on_and_leaves_one_notice(tmp_path):
    begin(tmp_path, "a")
    resume(tmp_path, agent("b"), allow_edits=True)
    run = shopfloor.open_run(tmp_path)
    assert (run.complete, run.models) == (True, ["a", "b"])
    assert run.header.edits == [
        "After 2 of its episodes, the run was resumed under --allow-edits with b in place of a."
    ]
    assert run.header.edits[0] in run.metrics["notices"]


@pytest.mark.parametrize(("model", "rare"), [("a", "big"), ("a-2025-01-01", None), ("a-20250101", None)])
def test_a_rare_model_or_a_snapshot_stops_nothing(tmp_path, model, rare):
    begin(tmp_path, "a", stop=(3, 1))
    run = resume(tmp_path, agent(model, rare=rare))
    assert (run.complete, run.models, run.header.edits) == (True, ["a", rare or model], [])


def test_a_resumed_loop_is_held_to_its_models(tmp_path):
    def loop(*models, **options):
        with shopfloor.record(tmp_path, max_tasks=4, resume=True, **options) as recorder:
            episode = recorder.start(recorder.tasks_left[0])
            call(*models)
            recorder.add(episode)
        return recorder.run

    loop("a")
    with pytest.raises(UsageError, match=r"b in place of a.*allow_edits=True"):
        loop("b")
    run = loop("a", "critic")
    assert (len(run.trajectories), run.models, run.header.edits) == (2, ["a", "critic"], [])
    assert any("with b in place of a" in notice for notice in loop("b", allow_edits=True).notices)


def test_runs_of_one_name_are_averaged_only_if_their_models_agree(tmp_path):
    callers = [
        agent("a"),
        agent("a-2025-01-01"),
        agent("a", rare="big"),
        agent("a", rare="huge"),
        agent("b"),
        agent("a", "critic"),
    ]
    runs = [whole(tmp_path / str(seed), each, name="ours", sampling_seed=seed) for seed, each in enumerate(callers)]
    comparison = shopfloor.compare(*runs)
    rows = [(row["agent"].partition(" with ")[2], row["seeds"]) for row in comparison.rows]
    assert rows == [("a + a-2025-01-01 + big", 3), ("a + huge", 1), ("b", 1), ("a + critic", 1)]
    assert comparison.warnings[0] == "A: Its runs are averaged, though only some of them called big."
    assert any(
        "not averaged, since they differ in: the models called (a and b)" in each for each in comparison.warnings
    )


class Pick:
    def __init__(self, stop=None):
        self.act = agent("a", stop=stop)().act


@pytest.mark.parametrize("given", [Pick((2, 1)), agent("a", stop=(2, 1))], ids=["object", "local class"])
def test_an_agent_that_was_handed_over_is_resumed_from_python(tmp_path, given):
    with pytest.raises(SetupError) as stopped:
        whole(tmp_path, given)
    assert str(stopped.value).endswith(f"call shopfloor.evaluate(agent, output={str(tmp_path)!r}, resume=True).")
    done = run_cli("run", "--resume", tmp_path, status=1)
    assert "call shopfloor.evaluate(agent, output=FOLDER, resume=True)" in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr


def with_method(name):
    return type("Caller", (agent(),), {name: lambda self, outcome: None})


@pytest.mark.parametrize(
    "name", ["on_episode_ends", "on_end_episode", "onEpisodeEnd", "episode_done", "on_epsiode_end"]
)
def test_a_misspelt_hook_is_warned_of(tmp_path, name):
    with pytest.warns(ShopfloorWarning, match=f"method {name} is never called.*on_episode_end"):
        whole(tmp_path, with_method(name))


@pytest.mark.parametrize(
    "name", ["on_episode_end", "on_episode_begin", "on_episode_start", "append_episode", "_episode_end"]
)
def test_other_methods_are_not(tmp_path, name):
    with warnings.catch_warnings():
        warnings.simplefilter("error", ShopfloorWarning)
        assert whole(tmp_path, with_method(name)).config.learns == (name == "on_episode_end")

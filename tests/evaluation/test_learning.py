"""Agents that learn: their order, their saved state, and what results say of them."""

import collections
import json
import shutil
import signal
import threading

import pytest
from msgspec import structs

from shopfloor import evaluate, open_run
from shopfloor.agents import AgentError, ServiceError, SetupError
from shopfloor.errors import DataError, ShopfloorWarning, UsageError
from tests.agents.services import Says, error
from tests.evaluation import learners
from tests.evaluation.learners import Awaited, Chained, Forgetful, HalfAwaited, Improving, InDatabase, Reflecting
from tests.evaluation.runs import keep_episodes, play
from tests.support import ROOT, needs_fork, needs_signals, run_cli, run_python
from tests.toy_suite import TOY

PLAN = {"suite": TOY, "tasks": [4, 0, 2], "trials": 3}
ORDER = [(task, trial) for trial in (1, 2, 3) for task in (4, 0, 2)]


def learn(folder, agent, **settings):
    return evaluate(agent, output=folder, quiet=True, **PLAN | settings)


def untimed(run):
    return [structs.replace(episode, duration_ms=0) for episode in run.trajectories]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("unbroken"), Chained)


def failing(method, number, failure, base=Chained):
    """An object that changes its state and then raises, in one call of a method. It is named like its base."""
    agent = base()
    calls = iter(range(1, 1000))
    usual = getattr(agent, method)

    def sometimes(argument):
        answer = usual(argument)
        if next(calls) == number:
            raise failure
        return answer

    setattr(agent, method, sometimes)
    return agent


def test_a_learner_plays_trial_after_trial_and_is_told_each_outcome(tmp_path):
    class Listening(Chained):
        def on_episode_end(self, outcome):
            outcomes.append(outcome)

    outcomes = []
    episodes = {(each.task, each.trial): each for each in learn(tmp_path, Listening).trajectories}
    assert [(each.task, each.trial) for each in outcomes] == ORDER
    assert {each.success for each in outcomes} == {True, False}
    for outcome in outcomes:
        episode = episodes[outcome.task, outcome.trial]
        assert (outcome.reward, outcome.instruction, outcome.ended) == (episode.reward, episode.instruction, "done")
        assert [turn.decision.action for turn in outcome.history] == episode.actions
        assert outcome.trials_left == 3 - outcome.trial
        assert outcome.missed == (() if outcome.success else ("contents",))


@pytest.mark.parametrize(
    "make",
    [Chained, Awaited, InDatabase, lambda: Awaited, lambda: HalfAwaited, lambda: InDatabase, lambda: Forgetful],
)
def test_every_form_of_learner_is_one_instance(tmp_path, unbroken, make):
    assert untimed(learn(tmp_path, make())) == untimed(unbroken)


def test_the_command_line_plays_a_learner_and_says_that_it_had_feedback(tmp_path, unbroken):
    (tmp_path / "tasks.json").write_text("[4, 0, 2]")
    flags = ["--suite", TOY, "--tasks", tmp_path / "tasks.json", "--trials", 3, "--name", "Ours", "--output", tmp_path]
    printed = run_cli("run", "--agent", f"{learners.__file__}:Chained", *flags, cwd=ROOT).stdout
    run = open_run(tmp_path)
    assert untimed(run) == untimed(unbroken)
    run_cli("report", tmp_path)
    for text in (printed, (tmp_path / "webshop-summary.md").read_text(), (tmp_path / "report.html").read_text()):
        assert all(part in text for part in ("Ours: Agent", "The agent had feedback", "Cumulative SR"))
        assert "pass^k" not in text
    results = json.loads((tmp_path / "webshop-results.json").read_text())
    assert (results["settings"]["name"], results["settings"]["learns"], results["pass_at_k"]) == ("Ours", True, {})
    for row in results["by_trial"]:
        so_far = [each for each in run.trajectories if each.trial <= row["trial"]]
        assert row["average_reward"] == pytest.approx(sum(e.reward for e in so_far if e.trial == row["trial"]) / 3)
        assert row["cumulative_success_rate"] == len({each.task for each in so_far if each.result.success}) / 3
    assert len(results["by_trial"]) == 3


@pytest.mark.parametrize("setting", [{"concurrency": 2}, {"ray": "127.0.0.1:9"}])
def test_a_learner_cannot_play_episodes_at_once(tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=f"on_episode_end.*--{next(iter(setting))}"):
        learn(None, Chained, **setting)
    assert list(tmp_path.iterdir()) == []


KILLER = """
import json, os, random, sys, traceback
from pathlib import Path
import shopfloor.evaluation.learner, shopfloor.evaluation.progress_bar
from tests.evaluation.learners import play_until_killed

root, settings = Path(sys.argv[1]), json.loads(sys.argv[2])
lines = play_until_killed(root / "whole", 10**9, settings)
draws = random.Random(26)
kills = behind = 0
for number in range(4):
    folder = root / str(number)
    for attempt in range(1, 200):
        # The later attempts get further, since reading a longer run takes more lines.
        limit = draws.randrange(lines // 5 + attempt * lines // 100)
        if not (child := os.fork()):
            try:
                play_until_killed(folder, limit, settings)
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        if not os.waitpid(child, 0)[1]:
            break
        kills += 1
        if (folder / "learner.json").exists() and (folder / "episodes.jsonl").exists():
            written = (folder / "episodes.jsonl").read_text().count("\\n")
            behind += json.loads((folder / "learner.json").read_text())["episodes"] > written
print(kills, behind)
"""


@needs_fork
@pytest.mark.parametrize("until_success", [False, True])
def test_a_learner_that_is_killed_at_random_points_gives_the_unbroken_run(tmp_path, until_success):
    settings = PLAN | {"until_success": until_success}
    kills, between_the_writes = map(
        int, run_python("-c", KILLER, tmp_path, json.dumps(settings), cwd=ROOT).stdout.split()
    )
    assert kills >= 20
    assert between_the_writes
    whole = open_run(tmp_path / "whole")
    for number in range(4):
        run = open_run(tmp_path / str(number))
        assert run.complete
        assert untimed(run) == untimed(whole)
        states = [json.loads((each.path / "learner.json").read_text())["state"] for each in (run, whole)]
        assert states[0] == states[1]


@pytest.mark.parametrize(
    ("method", "number", "failure", "raised", "scored"),
    [
        ("act", 2, ServiceError("down"), ServiceError, 0),
        ("act", 8, ServiceError("down"), ServiceError, 3),
        ("act", 8, KeyError("size"), SetupError, 3),
        ("act", 8, KeyboardInterrupt(), KeyboardInterrupt, 3),
        ("on_episode_end", 5, ServiceError("down"), ServiceError, 4),
        ("on_episode_end", 5, KeyError("size"), SetupError, 4),
        ("on_episode_end", 5, SystemExit(), SetupError, 4),
        ("on_episode_end", 9, KeyboardInterrupt(), KeyboardInterrupt, 8),
    ],
)
def test_an_interruption_stops_the_run_and_a_resume_is_exact(
    tmp_path, unbroken, method, number, failure, raised, scored
):
    agent = failing(method, number, failure)
    with pytest.raises(raised):
        learn(tmp_path, agent)
    done = {(each.task, each.trial) for each in open_run(tmp_path).trajectories if each.is_scored}
    assert done == set(ORDER[:scored])
    # The same object, as in a notebook, with what the interrupted episode left in it.
    assert untimed(learn(tmp_path, agent, resume=True)) == untimed(unbroken)


def test_an_episode_that_the_agent_gives_up_is_one_to_learn_from(tmp_path):
    agent = failing("act", 1, AgentError("no idea"))
    assert learn(tmp_path, agent).complete
    assert agent.log[1][:3] == [4, 1, 0.0]
    assert "The agent gave no action" in agent.log[1][3]


def test_a_learner_whose_time_runs_out_goes_on_in_its_thread(tmp_path):
    class Stuck(InDatabase):
        def act(self, observation):
            while observation.task == 4:
                sum(range(100))
            return super().act(observation)

    agent = Stuck()
    run = learn(tmp_path, agent, trials=1, timeout=1000)
    assert [(each.task, each.ended) for each in run.trajectories] == [(0, "done"), (2, "done"), (4, "timeout")]
    assert "The time ran out" in agent.log[0][3]


@needs_signals
def test_ctrl_c_ends_a_learner_that_waits(tmp_path):
    class Waiting(Chained):
        def on_episode_end(self, outcome):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            threading.Event().wait()

    with pytest.raises(KeyboardInterrupt):
        learn(tmp_path, Waiting)
    assert not open_run(tmp_path).trajectories


def test_without_its_state_a_learner_is_not_resumed(tmp_path):
    with pytest.raises(ServiceError, match="has no state_dict"):
        learn(tmp_path, failing("act", 5, ServiceError("down"), Forgetful))
    before = (tmp_path / "episodes.jsonl").read_bytes()
    with pytest.raises(UsageError, match=r"state_dict\(\) and load_state_dict"):
        learn(tmp_path, Forgetful(), resume=True)
    assert (tmp_path / "episodes.jsonl").read_bytes() == before


def test_a_finished_run_needs_no_state(tmp_path):
    learn(tmp_path, Forgetful())
    assert play(tmp_path, resume=True).complete


def test_an_agent_cannot_begin_to_learn_half_way(tmp_path):
    learn(tmp_path, Improving())
    keep_episodes(tmp_path, 2)
    agent = Improving()
    agent.on_episode_end = print
    with pytest.raises(UsageError, match="gained on_episode_end"):
        learn(tmp_path, agent, resume=True)


def test_one_of_the_two_methods_is_refused(tmp_path):
    agent = Forgetful()
    agent.state_dict = dict
    with pytest.raises(SetupError, match="only one of"):
        learn(tmp_path, agent)


def looped():
    notes = []
    notes.append(notes)
    return {"notes": notes}


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"notes": {3: "x"}}, r"state_dict\(\)\['notes'\] has the key 3"),
        ({"notes": [1, (2, 3)]}, r"\['notes'\]\[1\] is a tuple"),
        ({"notes": {1}}, "is a set"),
        ({"notes": collections.defaultdict(list)}, "is a defaultdict"),
        (looped(), "holds itself"),
        (None, "gave a NoneType"),
        ({"key": "sk-0123456789abcdefghij"}, "holds a key"),
    ],
)
def test_a_state_that_would_not_come_back_stops_the_first_episode(tmp_path, monkeypatch, state, cause):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdefghij")
    agent = Chained()
    agent.state_dict = lambda: state if agent.log else {}
    with pytest.raises(SetupError, match=cause):
        learn(tmp_path, agent)
    assert len(agent.log) == 3
    assert not open_run(tmp_path).trajectories


def test_unusual_values_come_back(tmp_path):
    state = {"log": [float("inf"), 2**80, -0.0, 0.1 + 0.2, "\ud83d é\n", {"": None}, True, 1.0]}
    first = failing("act", 3, ServiceError("down"))
    first.state_dict = lambda: state
    with pytest.raises(ServiceError):
        learn(tmp_path, first)
    loaded = []
    second = Chained()
    second.load_state_dict = loaded.append
    learn(tmp_path, second, resume=True)
    assert repr(loaded) == repr([state])


def test_only_the_latest_state_takes_room(tmp_path):
    agent = Chained()
    agent.state_dict = lambda: {"log": ["x" * 10_000] * len(agent.log)}
    learn(tmp_path, agent)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 1.5 * 10_000 * len(agent.log)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "after 9 episodes, but episodes.jsonl has 4"),
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"version": 1, "episodes": "4"}', "damaged"),
        ('{"version": 2}', "newer"),
    ],
)
def test_a_state_that_is_not_of_these_episodes_is_refused(tmp_path, unbroken, content, cause):
    folder = shutil.copytree(unbroken.path, tmp_path / "run")
    keep_episodes(folder, 4)
    if content is not None:
        (folder / "learner.json").write_text(content)
    with pytest.raises(DataError, match=cause):
        learn(folder, Chained, resume=True)


def test_an_episode_that_only_the_state_holds_is_added_and_announced(tmp_path, unbroken):
    folder = shutil.copytree(unbroken.path, tmp_path / "run")
    keep_episodes(folder, 8)
    rows = []
    assert learn(folder, Chained, resume=True, on_episode=rows.append).trajectories == unbroken.trajectories
    assert [(row["task"], row["trial"]) for row in rows] == ORDER[-1:]


def test_calls_at_the_end_of_an_episode_are_counted_and_limited(tmp_path, service, unbroken):
    service.policy = lambda request: Says("Try harder.")
    # Each call costs $0.25.
    run = learn(tmp_path, Reflecting(service.address), max_cost=1.0)
    assert (len(run.trajectories), run.metrics["cost"], run.metrics["tokens"]["total"]) == (4, 1.0, 48)
    run = learn(tmp_path, Reflecting(service.address), max_cost=9.0, resume=True)
    assert (len(service.requests), run.metrics["cost"]) == (9, 2.25)
    assert [each.actions for each in run.trajectories] == [each.actions for each in unbroken.trajectories]


def test_a_failure_of_the_service_in_a_reflection_names_the_method(tmp_path, service):
    service.policy = lambda request: error(503)
    with pytest.raises(ServiceError, match="on_episode_end"):
        learn(tmp_path, Reflecting(service.address))


def test_a_sampling_seed_reaches_the_reflections(tmp_path, service):
    service.policy = lambda request: Says("Try harder.")
    for number in range(2):
        learn(tmp_path / str(number), Reflecting(service.address), sampling_seed=1)
    seeds = [request.body["seed"] for request in service.requests]
    assert seeds[:9] == seeds[9:]
    assert len(set(seeds)) == 9


def test_the_resume_of_a_shared_object_that_may_remember_is_not_silent(tmp_path):
    def remembering():
        agent = Improving()
        agent.seen = []
        return agent

    assert not any("resumed" in notice for notice in learn(tmp_path, remembering()).notices)
    keep_episodes(tmp_path, 4)
    with pytest.warns(ShopfloorWarning, match="share one agent object"):
        learn(tmp_path, remembering(), resume=True)
    assert any("share one agent object" in notice for notice in open_run(tmp_path).notices)

"""A crash is no result, and one Score comes from one agent."""

import json
import random
import shutil

import pytest

from shopfloor.agents import AgentError, SetupError
from shopfloor.agents.scripted import RuleAgent
from shopfloor.errors import UsageError
from shopfloor.evaluation.run import open_run
from tests.evaluation.runs import keep_episodes, play, played
from tests.support import ROOT, run_cli, run_python

AGENT = """
from shopfloor.agents.scripted import RuleAgent


class Mine(RuleAgent):
    def act(self, observation):
        from words import tidy

        return tidy(super().act(observation))
"""


class Paying(RuleAgent):
    """Calls a client of its own, whose credit ends."""

    def __init__(self, credit):
        self.credit = credit

    def act(self, observation):
        if not self.credit:
            raise RuntimeError("no credit")
        self.credit -= 1
        return super().act(observation)


def test_crashes_in_a_row_stop_the_run_and_a_resume_asks_for_no_turn_twice(tmp_path):
    healthy = play(tmp_path / "healthy", max_tasks=20)
    with pytest.raises(SetupError, match=r"(?s)crashed in 5 episodes in a row.*no credit.*--score-errors.*resume=True"):
        play(tmp_path / "run", agent=Paying(8 * 3 + 2), max_tasks=20)
    stopped = open_run(tmp_path / "run")
    assert (stopped.score, stopped.metrics["endings"]) == (None, {"done": 8, "crashed": 5})
    assert stopped.trajectories[8].actions == healthy.trajectories[8].actions[:2]
    agent = Paying(100)
    assert played(play(tmp_path / "run", agent=agent, resume=True)) == played(healthy)
    assert agent.credit == 100 - (12 * 3 - 2)


def test_score_errors_counts_crashes_as_0_and_says_so(tmp_path):
    healthy = play(tmp_path / "healthy", max_tasks=8)
    run = play(tmp_path / "run", agent=Paying(8 * 3), max_tasks=20, score_errors=True)
    assert run.score == pytest.approx(healthy.score * 8 / 20)
    assert "Under --score-errors, an error of the agent counts as 0 in 12 episodes." in open_run(run.path).notices


def test_a_crash_makes_the_command_exit_as_incomplete_until_errors_are_scored(tmp_path):
    flags = ["--agent", "tests.evaluation.own_agents:Troubled", "--max-tasks", 4, tmp_path]
    assert "A crash of the agent is no result" in run_cli("run", *flags, cwd=ROOT, status=3).stdout
    assert "counts as 0 in 3 episodes" in run_cli("run", "--resume", "--score-errors", tmp_path, cwd=ROOT).stdout


def test_an_agent_that_gives_up_scores_0(tmp_path):
    class GivingUp:
        def act(self, observation):
            raise AgentError("too hard")

    assert play(tmp_path, agent=GivingUp(), max_tasks=6).score == 0


@pytest.mark.parametrize("seed", range(3))
def test_crashes_of_a_class_at_random_turns_change_no_result(tmp_path, seed):
    generator = random.Random(seed)

    class Counting(RuleAgent):
        """Keeps state on itself, which a resume must rebuild."""

        failure_rate = 0
        calls = 0

        def act(self, observation):
            if generator.random() < self.failure_rate:
                raise generator.choice([ConnectionError, KeyError, SystemExit])("failed")
            self.calls += 1
            return f"think[{self.calls}]" if self.calls < 3 else super().act(observation)

    healthy = play(tmp_path / "healthy", agent=Counting, max_tasks=12)
    Counting.failure_rate = 0.15
    scores = []
    while len(scores) < 100 and not any(scores):
        try:
            scores.append(play(tmp_path / "run", agent=Counting, max_tasks=12, resume=True).score)
        except SetupError:
            scores.append(open_run(tmp_path / "run").score)
    assert (scores[0], scores[-1]) == (None, healthy.score)
    assert played(open_run(tmp_path / "run")) == played(healthy)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder, with an agent that imports a module beside it, and a suite."""
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "mine.py").write_text(AGENT)
    (folder / "late.py").write_text("import importlib\n\nMine = importlib.import_module('mine').Mine\n")
    (folder / "words.py").write_text("tidy = str.strip\n")
    (folder / "shop.py").write_text("import shopfloor\n\n\nclass Own(shopfloor.Shop):\n    pass\n")
    monkeypatch.chdir(folder)
    return folder


def edit(path):
    path.write_text(f"{path.read_text()}\nEDITED = True\n")


@pytest.mark.parametrize(
    ("agent", "file", "what"),
    [
        ("mine.py:Mine", "mine.py", "agent"),
        ("mine.py:Mine", "words.py", "agent"),
        ("mine:Mine", "words.py", "agent"),
        ("late.py:Mine", "words.py", "agent"),
        ("mine.py:Mine", "shop.py", "suite"),
    ],
)
def test_a_resume_after_an_edit_is_refused_or_marked(tmp_path, project, agent, file, what):
    run = tmp_path / "run"
    run_cli("run", "--agent", agent, "--suite", "shop.py:Own", "--max-tasks", 3, run)
    keep_episodes(run, 1)
    edit(project / file)
    before = (run / "run.json").read_bytes()
    with pytest.raises(UsageError, match=rf"The {what}'s code has changed.*\({file}\).*--allow-edits"):
        play(run, resume=True)
    assert (run / "run.json").read_bytes() == before
    notice = f"The {what}'s code was edited ({file}) after 1 of 3 episodes"
    assert notice in run_cli("run", "--resume", "--allow-edits", run).stdout
    keep_episodes(run, 2)
    assert sum(notice in each for each in play(run, resume=True).notices) == 1


def test_files_are_known_by_their_content_from_any_folder(tmp_path, project, monkeypatch):
    run = tmp_path / "run"
    whole = played(play(run, agent="mine.py:Mine", suite="shop.py:Own"))
    other = shutil.copytree(project, tmp_path / "other")
    edit(other / "mine.py")
    monkeypatch.chdir(other)
    keep_episodes(run, 1)
    with pytest.raises(UsageError, match="agent's code has changed"):
        play(run, resume=True, agent="mine.py:Mine")
    monkeypatch.chdir(tmp_path)
    for command in (["run", "--resume"], ["rescore"], ["export", "--our-prompt"]):
        run_cli(*command, run)
    assert played(open_run(run)) == whole
    keep_episodes(run, 1)
    project.rename(tmp_path / "moved")
    with pytest.raises(UsageError, match="Name it by its present path"):
        play(run, resume=True)
    resumed = play(run, resume=True, agent="moved/mine.py:Mine", suite="other/../moved/shop.py:Own")
    assert (played(resumed), resumed.header.edits) == (whole, [])


def test_a_script_may_change_how_it_calls_evaluate_but_not_its_agent(tmp_path, project):
    def run(call, agent=AGENT, **options):
        (project / "main.py").write_text(f"import shopfloor\n{agent}\nshopfloor.evaluate(Mine, output='run', {call})")
        return run_python("main.py", **options)

    run("max_tasks=3")
    keep_episodes(project / "run", 1)
    run("resume=True")
    keep_episodes(project / "run", 1)
    catching = "import sys\nsys.excepthook = lambda kind, error, trace: print(error)\n"
    assert "has changed" in run("resume=True", catching + AGENT.replace("tidy(", "str("), status=1).stdout


def test_code_that_never_took_a_step_may_be_fixed_freely(tmp_path, project):
    (project / "mine.py").write_text(AGENT.replace("tidy(", "missing("))
    assert play(tmp_path / "run", agent="mine.py:Mine").metrics["crashes"] == 3
    (project / "mine.py").write_text(AGENT)
    run = play(tmp_path / "run", resume=True)
    assert (run.complete, run.header.edits) == (True, [])
    assert sorted(json.loads((run.path / "run.json").read_text())["code"]["agent"]) == ["mine.py", "words.py"]


def test_allow_edits_needs_a_resume(tmp_path):
    with pytest.raises(UsageError, match="Add --resume"):
        play(tmp_path, allow_edits=True)

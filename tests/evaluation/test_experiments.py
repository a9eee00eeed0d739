"""Runs of one name as the seeds of one row, and that table in a notebook, in LaTeX and as a figure."""

import csv
import json
import random
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from statistics import fmean, stdev

import pytest
from msgspec import structs

import shopfloor
from shopfloor.evaluation.statistics import holm
from tests.agents.scripted_model import ScriptedModel, completion
from tests.evaluation.runs import keep_episodes, play
from tests.support import ROOT, needs, needs_program, run_cli

MEASURES = ("average_reward", "success_rate", "strict_success_rate")
SAMPLE_NOTICE = "This is the built-in sample, a generated catalogue: these results are not WebShop scores."
ODD_NAME = r"[1] <b>R&D</b> 50% $x^2$ a_b #1 {c} ~\input{x} a|b--c *"


class Gambler:
    """Buys one of the first results, by the episode's seed."""

    def choose(self, observation, products):
        return random.Random(observation.seed).choice(products[:3])

    def act(self, observation):
        if observation.has_search_bar:
            return f"search[{observation.instruction}]"
        products = [name for name, node in observation.page.targets.items() if node.role == "product"]
        return f"click[{self.choose(observation, products)}]" if products else "click[buy now]"


class Stubborn(Gambler):
    def choose(self, observation, products):
        return products[0]


class Moody(Stubborn):
    """Under odd sampling seeds it buys nothing, as a training that failed would."""

    def __init__(self, seed):
        self.has_failed = seed % 2

    def act(self, observation):
        return "click[nothing]" if self.has_failed else super().act(observation)


class Learner(Gambler):
    def on_episode_end(self, outcome):
        pass


def seeds(folder, name, count=3, agent=Gambler, **options):
    options = {"max_tasks": 20, "agent": agent, "name": name, **options}
    return [play(folder / f"{name}-{seed}", sampling_seed=seed, **options) for seed in range(count)]


def warnings_of(comparison):
    return [warning for warning in comparison.warnings if warning != SAMPLE_NOTICE]


def interval(row, key):
    return row[f"{key}_interval_low"], row[f"{key}_interval_high"]


def with_agent(run, **changes):
    config = replace(run.config, agent=replace(run.config.agent, **changes))
    return replace(run, header=replace(run.header, config=config))


@pytest.fixture(scope="module")
def gamblers(tmp_path_factory):
    return seeds(tmp_path_factory.mktemp("gamblers"), "gambler")


@pytest.fixture(scope="module")
def rule(tmp_path_factory):
    return play(tmp_path_factory.mktemp("rule") / "rule", max_tasks=20)


@pytest.fixture(scope="module")
def odd_comparison(tmp_path_factory, gamblers):
    folder = tmp_path_factory.mktemp("odd")
    odd = play(folder / "odd", agent="oracle", name=ODD_NAME, max_tasks=20)
    play(folder / "unfinished", max_tasks=20)
    return shopfloor.compare(*gamblers, odd, keep_episodes(folder / "unfinished", 15))


def test_runs_of_one_name_form_a_row_and_unnamed_runs_keep_their_own(tmp_path, gamblers, rule):
    others = seeds(tmp_path, "pair", 2, trials=2)
    comparison = shopfloor.compare(gamblers[0], rule, others[0].path, *gamblers[1:], str(others[1].path), rule)
    first, second, third, _ = rows = comparison.rows
    assert [(row["name"], row["seeds"]) for row in rows] == [("gambler", 3), (None, 1), ("pair", 2), (None, 1)]
    for row, runs in ((first, gamblers), (third, others)):
        scores = [run.score for run in runs]
        assert len(set(scores)) > 1
        assert (row["average_reward"], row["average_reward_sd"]) == pytest.approx((fmean(scores), stdev(scores)))
    assert second["average_reward_sd"] is None
    assert third["average_reward_difference"] == pytest.approx(third["average_reward"] - first["average_reward"])
    p_values = [row["average_reward_p_value"] for row in rows[1:]]
    assert [row["average_reward_adjusted_p_value"] for row in rows[1:]] == holm(p_values) != p_values
    assert comparison.warnings == [SAMPLE_NOTICE]
    assert "3 comparisons with A. No interval is adjusted." in comparison.notes[-1]
    assert all(isinstance(value, str | int | float | None) for row in rows for value in row.values())
    assert all(list(row) == list(first) for row in rows)


def test_seeds_that_shift_all_tasks_widen_the_intervals(tmp_path, rule):
    runs = [
        play(tmp_path / str(seed), agent=Moody(seed), name="moody", sampling_seed=seed, max_tasks=20, max_turns=3)
        for seed in range(4)
    ]
    _, row = shopfloor.compare(rule, *runs).rows
    # Two seeds that failed alike are still two seeds.
    assert (row["seeds"], row["average_reward"]) == (4, pytest.approx(rule.score / 2))
    # Every task went worse or stayed, so the tasks alone would call the difference certain.
    assert row["average_reward_tasks_better"] == 0 < row["average_reward_tasks_worse"]
    of_seeds = needs("scipy.stats").ttest_1samp([run.score - rule.score for run in runs], 0)
    assert row["average_reward_p_value"] == pytest.approx(of_seeds.pvalue, rel=0.1)
    assert interval(row, "average_reward_difference") == pytest.approx(tuple(of_seeds.confidence_interval()), abs=0.02)


def test_a_repeat_narrows_no_interval(tmp_path, gamblers, rule):
    expected = shopfloor.compare(rule, *gamblers[:2]).rows
    copy = shutil.copytree(gamblers[0].path, tmp_path / "copy")
    (again,) = seeds(tmp_path, "gambler", 1)
    comparison = shopfloor.compare(rule, *gamblers[:2], gamblers[1].path, copy, again)
    assert comparison.rows == expected
    assert [" repeats " in warning for warning in warnings_of(comparison)] == [True] * 3


def test_a_deterministic_agent_has_the_intervals_of_one_run(tmp_path):
    seeded = seeds(tmp_path, "stubborn", agent=Stubborn)
    unseeded = [play(tmp_path / folder, name="rule", max_tasks=20) for folder in "ab"]
    comparison = shopfloor.compare(*seeded, *unseeded)
    assert [row["seeds"] for row in comparison.rows] == [3, 1]
    for row, run in zip(comparison.rows, (seeded[0], unseeded[0]), strict=True):
        for name in MEASURES:
            assert interval(row, name) == pytest.approx(tuple(run.metrics["intervals"][name]))
    assert warnings_of(comparison)[0] == "A: All its seeds had the same outcomes, so they tell no more than one."


def test_runs_with_no_sampling_seed_are_seeds_if_they_went_differently(gamblers):
    (row,) = shopfloor.compare(*(with_agent(run, sampling_seed=None) for run in gamblers)).rows
    assert row["seeds"] == 3


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"max_turns": 5}, "max turns (20 and 5)"),
        ({"seed": 1}, "seed (233 and 1)"),
        ({"agent": Stubborn}, "model ("),
        ({"max_tasks": 10}, "differ in: tasks."),
    ],
)
def test_runs_of_one_name_and_two_set_ups_are_not_averaged(tmp_path, gamblers, change, words):
    comparison = shopfloor.compare(*gamblers, *seeds(tmp_path, "gambler", 2, **change))
    assert [row["seeds"] for row in comparison.rows] == [3, 2]
    assert comparison.warnings[0].startswith("A and B are both named gambler, but are not averaged")
    assert words in comparison.warnings[0]
    mark = r"\textsuperscript{a}" if change.keys() & {"max_turns", "seed"} else ""
    assert f"\ngambler (B){mark} & 2 &" in comparison.latex()


@pytest.mark.parametrize("kind", ["checkpoint", "local"])
def test_trained_weights_are_seeds(gamblers, kind):
    digests = ["a", "b", "c"] if kind == "checkpoint" else [None] * 3
    runs = [
        with_agent(run, kind=kind, model=f"weights-{number}", checkpoint_sha256=digest, sampling_seed=None)
        for number, (run, digest) in enumerate(zip(gamblers, digests, strict=True))
    ]
    comparison = shopfloor.compare(*runs)
    assert [(row["agent"], row["seeds"]) for row in comparison.rows] == [(kind, 3)]
    doubt = "A: These models are averaged as seeds of one training: weights-0, weights-1, weights-2."
    assert warnings_of(comparison) == ([doubt] if kind == "local" else [])


def test_a_run_until_success_has_its_own_score(tmp_path):
    runs = seeds(tmp_path, "retries", 2, trials=3, until_success=True)
    single = shopfloor.compare(runs[0]).rows[0]
    rewards = [episode.result.reward for episode in runs[0].trajectories]
    assert single["average_reward"] == pytest.approx(runs[0].score) != fmean(rewards)
    assert interval(single, "success_rate") == pytest.approx(tuple(runs[0].metrics["intervals"]["success_rate"]))
    comparison = shopfloor.compare(*runs, *seeds(tmp_path / "all", "retries", 1, trials=3))
    assert comparison.rows[0]["success_rate"] == pytest.approx(fmean(run.success_rate for run in runs))
    assert "until success (True and False)" in comparison.warnings[0]


def test_a_learner_s_order_of_tasks_is_a_seed_and_its_number_of_trials_is_not(tmp_path):
    options = {"agent": Learner(), "name": "learner", "sampling_seed": 0, "max_tasks": None}
    forwards = play(tmp_path / "a", tasks=[0, 1, 2], **options)
    backwards = play(tmp_path / "b", tasks=[2, 1, 0], **options)
    longer = play(tmp_path / "c", tasks=[0, 1, 2], trials=2, **options)
    comparison = shopfloor.compare(forwards, backwards, longer)
    assert [row["seeds"] for row in comparison.rows] == [2, 1]
    assert any("differ in: trials (1 and 2)." in warning for warning in comparison.warnings)
    assert comparison.notes[0].startswith("B: With one seed,")


def test_an_edit_of_the_agent_between_seeds_is_warned_of(gamblers):
    edited = replace(gamblers[1], header=replace(gamblers[1].header, code={"agent": {"agent.py": "0"}}))
    (warning,) = warnings_of(shopfloor.compare(gamblers[0], edited))
    assert "the code of the agent differs" in warning


def test_an_incomplete_seed_leaves_its_row_with_bounds(tmp_path, gamblers, rule):
    part = keep_episodes(shutil.copytree(gamblers[2].path, tmp_path / "part"), 12)
    comparison = shopfloor.compare(rule, *gamblers[:2], part)
    row = comparison.rows[1]
    expected = [(gamblers[0].score + gamblers[1].score + end) / 3 for end in part.metrics["bounds"]["average_reward"]]
    assert (row["seeds"], row["average_reward"], row["pairing"]) == (3, None, "bounds")
    assert [row["average_reward_bounds_low"], row["average_reward_bounds_high"]] == pytest.approx(expected)
    assert warnings_of(comparison) == [f"B ({part.path}): The run is unfinished, with 8 episodes left for --resume."]
    # Of two runs of one seed, the complete one counts.
    assert shopfloor.compare(part, gamblers[2]).rows[0]["average_reward"] == pytest.approx(gamblers[2].score)


def test_the_command_groups_runs_as_python_does(tmp_path, gamblers, rule):
    needs("matplotlib")
    folders = [rule.path, *(run.path for run in gamblers)]
    comparison = shopfloor.compare(*folders)
    assert run_cli("compare", *folders).stdout == f"{comparison}\n"
    done = run_cli("compare", *folders, "--format", "latex", "--figure", tmp_path / "figure.PNG")
    assert (done.stdout, done.stderr.count("Warning")) == (comparison.latex(), 1)
    assert (tmp_path / "figure.PNG").read_bytes().startswith(b"\x89PNG")
    _, row = csv.DictReader(run_cli("compare", *folders, "--format", "csv").stdout.splitlines())
    assert row == {key: "" if value is None else str(value) for key, value in comparison.rows[1].items()}
    _, row = json.loads(run_cli("compare", *folders, "--json").stdout)["runs"]
    assert row["folders"] == [str(run.path) for run in gamblers]
    assert row["average_reward"]["seed_values"] == pytest.approx([run.score for run in gamblers])


def test_a_notebook_shows_a_table_in_which_names_stay_text(odd_comparison):
    page = needs("bs4").BeautifulSoup(odd_comparison._repr_html_(), "html.parser")
    assert [row.td.text for row in page.tbody.find_all("tr")][:2] == ["A: gambler", f"B: {ODD_NAME}"]
    assert page.find("b") is None
    assert [each.text for each in page.find_all("p")][-1] == f"Warning: {odd_comparison.warnings[-1]}"


def test_latex_has_the_numbers_and_escapes_names(odd_comparison):
    first, second, _ = odd_comparison.rows
    text = odd_comparison.latex()
    assert rf"gambler & 3 & ${100 * first['average_reward']:.1f} \pm {100 * first['average_reward_sd']:.1f}$" in text
    assert "$[{:+.1f}, {:+.1f}]$".format(*(100 * end for end in interval(second, "success_rate_difference"))) in text
    assert (
        r"{[}1{]} \textless{}b\textgreater{}R\&D\textless{}/b\textgreater{} 50\% \$x\textasciicircum{}2\$ a\_b \#1 "
        r"\{c\} \textasciitilde{}\textbackslash{}input\{x\} a\textbar{}b-{}-c {*}\textsuperscript{a} & 1 & $100.0$"
    ) in text


def test_latex_compiles(tmp_path, odd_comparison):
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{odd_comparison.latex()}"
    (tmp_path / "paper.tex").write_text(document + r"\end{document}")
    command = [needs_program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_the_figure_shows_each_row_and_repeats_exactly(tmp_path, odd_comparison):
    with needs("matplotlib").rc_context({"svg.fonttype": "none"}):
        for name in ("figure.svg", "again.svg"):
            odd_comparison.save_figure(tmp_path / name)
    picture = (tmp_path / "figure.svg").read_text(encoding="utf-8")
    assert picture == (tmp_path / "again.svg").read_text(encoding="utf-8")
    for words in ("gambler", "unfinished", "$x^2$", "95% interval", "Seeds", "Bounds"):
        assert words in picture
    with pytest.raises(shopfloor.ShopfloorError, match=r"\.pdf, \.svg, \.png"):
        odd_comparison.save_figure(tmp_path / "figure.tex")


def test_the_example_takes_three_prompts_by_three_seeds_to_a_table_and_a_figure(tmp_path, service, monkeypatch):
    needs("matplotlib")
    model = ScriptedModel("classic")
    oracles = {model.suite.tasks[task].instruction: model.suite.oracle(task) for task in range(4)}

    def answer(request):
        """The oracle's next action, unless the seed has it buy at once. The careful prompt does so less often."""
        system, first, *later = (message["content"] for message in request.body["messages"])
        actions = next(actions for instruction, actions in oracles.items() if instruction in first)
        turn = len(later) // 2
        is_hasty = turn > 1 and request.body["seed"] % 8 < (2 if "every option" in system else 6)
        return completion(content="click[buy now]" if is_hasty else actions[turn])

    service.policy = answer
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "tiny", "--base-url", f"{service.address}/v1", "--tasks", "4"])
    comparison = runpy.run_path(str(ROOT / "examples" / "prompts_by_seeds.py"))["comparison"]
    plain, careful, _ = rows = comparison.rows
    assert [(row["name"], row["seeds"]) for row in rows] == [("plain", 3), ("careful", 3), ("quick", 3)]
    assert careful["average_reward"] > plain["average_reward"]
    assert plain["average_reward_sd"] > 0
    assert comparison.warnings == [SAMPLE_NOTICE]
    assert comparison.notes[0] == "B and C: The agent differs from that of A in: system prompt."
    assert f"\ncareful & 3 & ${100 * careful['average_reward']:.1f} \\pm " in (tmp_path / "table.tex").read_text(
        encoding="utf-8"
    )
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    requests = len(service.requests)
    assert runpy.run_path(str(ROOT / "examples" / "prompts_by_seeds.py"))["comparison"].rows == rows
    assert len(service.requests) == requests


def test_the_table_and_the_figure_mark_each_row_that_needs_a_caveat(tmp_path, rule):
    with shopfloor.record(tmp_path / "tree", max_tasks=20) as recorder:
        for task in recorder.tasks:
            recorder.add(recorder.start(task))
    comparison = shopfloor.compare(
        rule,
        play(tmp_path / "reflexion", agent=Learner, max_tasks=20, trials=3, until_success=True),
        recorder.run,
        play(tmp_path / "oracle", agent="oracle", max_tasks=20),
        play(tmp_path / "short", max_tasks=20, max_turns=5),
    )
    text = comparison.latex()
    with needs("matplotlib").rc_context({"svg.fonttype": "none"}):
        comparison.save_figure(tmp_path / "figure.svg")
    picture = (tmp_path / "figure.svg").read_text(encoding="utf-8")
    assert "\nrule & 1" in text
    for name, marks in (("reflexion", "a,b"), ("tree", "c"), ("oracle", "d"), ("short", "e")):
        assert f"\n{name}\\textsuperscript{{{marks}}} & 1" in text
        assert f">{name} [{marks}]<" in picture
    caveats = [
        "The agent had feedback after each episode.",
        "Each task was tried until it succeeded, up to 3 times.",
        "The agent could branch, and so see rewards before it chose.",
        "The agent sees the hidden goal.",
        "The shop or its rules are not those of the first row: max turns (20 and 5).",
    ]
    for mark, caveat in zip("abcde", caveats, strict=True):
        assert f"\\textsuperscript{{{mark}}}{caveat}" in text
        assert f"[{mark}] {caveat}" in picture
    assert ". This is the built-in sample" in text


def test_a_departure_from_the_protocol_is_a_caveat_of_a_single_row(rule):
    episodes = rule.config.episodes
    episodes = replace(episodes, spec=structs.replace(episodes.spec, protocol="paper"), overrides=["50% of the tasks"])
    run = replace(rule, header=replace(rule.header, config=replace(rule.config, episodes=episodes)))
    assert r" The set-up departs from the paper protocol: 50\% of the tasks." in shopfloor.compare(run).latex()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"profile": "sample"}, "the built-in sample"),
        ({"suite": "errands"}, "a generated market"),
        ({"protocol": "natural", "profile": "small"}, "The natural tasks"),
        ({"suite": "cart", "profile": "small"}, "the suite cart"),
    ],
)
def test_the_caption_says_when_results_are_not_webshop_scores(tmp_path, small, settings, cause):
    caption = shopfloor.compare(play(tmp_path, agent="oracle", **settings)).latex()
    assert cause in caption
    assert caption.count("not WebShop scores") == 1


def test_the_caption_of_webshop_s_own_goals_has_no_such_caveat(tmp_path, small):
    assert "not WebShop scores" not in shopfloor.compare(play(tmp_path, profile="small")).latex()


def test_one_trial_of_each_run_can_be_compared(tmp_path, gamblers):
    (retries,) = seeds(tmp_path, "retries", 1, trials=3, until_success=True)
    (repeats,) = seeds(tmp_path, "repeats", 1, trials=3)
    first = shopfloor.compare(gamblers[0], retries, repeats, trial=1)
    assert [row["average_reward"] for row in first.rows] == pytest.approx([gamblers[0].score] * 3)
    assert retries.score != gamblers[0].score
    assert (warnings_of(first), "textsuperscript" in first.latex()) == ([], False)
    assert "as it stood in trial 1." in first.latex()
    assert run_cli("compare", gamblers[0].path, retries.path, repeats.path, "--trial", 1).stdout == f"{first}\n"
    until, plain = shopfloor.compare(retries, repeats, trial=2).rows
    assert until["average_reward"] == pytest.approx(retries.metrics["by_trial"][1]["average_reward"])
    assert "up to 2 times" in until["caveats"]
    rewards = [episode.reward for episode in repeats.trajectories if episode.trial == 2]
    assert plain["average_reward"] == pytest.approx(fmean(rewards))
    for trial, words in ((2, "has no planned trial 2"), (0, "trial")):
        with pytest.raises(shopfloor.ShopfloorError, match=words):
            shopfloor.compare(gamblers[0], retries, trial=trial)

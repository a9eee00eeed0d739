"""The logs here are generated, in the format of the original site's."""

import json
import random
from urllib.parse import quote

import pytest

import shopfloor
from shopfloor import ShopSpec
from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.import_logs import write_run
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.storefront.state import SUB_PAGES
from tests.support import run_cli
from web_agent_site._dicts import goal_dict


def entry(shop, state):
    """The line that the original site writes when it serves this state's page."""
    goal = shop.tasks[state.task]
    words, number, options = state.query.split(" "), state.page_number, dict(state.options)
    on_item = {"keywords": str(words), "page": str(number), "asin": state.asin, "options": options}
    page, route, content = {
        "start": ("index", [], None),
        "results": ("search_results", [words, number], {"keywords": words, "page": number}),
        "item": ("item_page", [state.asin, words, number, options], on_item),
        "done": ("done", [state.asin, options], {"asin": state.asin, "options": options}),
    }.get(state.view) or ("item_sub_page", [state.asin, words, number, state.view.title(), options], on_item)
    path = "/".join(quote(str(part)) for part in [page] * (page != "index") + [state.session, *route])
    line = {"page": page, "url": f"http://localhost:3000/{path}", "goal": goal_dict(goal, shop.pack.product(goal.asin))}
    return line | ({"content": content} if content else {}) | ({"reward": state.reward} if state.done else {})


def states_of(shop, task, actions, session="fixed_0"):
    states = [shop.reset(task, session=session)]
    for action in actions:
        states.append(shop.step(states[-1], action))
    return states


def write_log(path, shop, states):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(entry(shop, state)) + "\n" for state in states))
    return path


def purchase(shop, task):
    goal = shop.tasks[task]
    clicks = [goal.asin.lower(), "description", "< prev", *goal.options, "buy now"]
    return [f"search[{shop.pack.product(goal.asin).title.lower()}]", *(f"click[{name}]" for name in clicks)]


def import_logs(logs, output, spec, split="all"):
    return write_run(*shopfloor.Shop.read_site_logs(logs, spec), output, split)


def imported(tmp_path, *logs, profile="sample"):
    summary = import_logs(logs, tmp_path / "run", ShopSpec(profile=profile))
    return summary, RunFolder(tmp_path / "run").read_trajectories()


def actions_of(episode):
    return [step.action for step in episode.steps]


def wander(shop, task, generator):
    """The pages served to someone who clicks at random, reloads, and uses the browser's Back button."""
    history = [shop.reset(task, session=f"visit {task}")]
    served = history[:]
    while not history[-1].done:
        state, page = history[-1], shop.page(history[-1])
        if generator.random() < 0.15 and len(history) > 1:
            history.pop()
            continue
        if page.has_search_bar:
            action = f"search[{' '.join(generator.sample(shop.tasks[task].instruction.split(), 4))}]"
        else:
            action = f"click[{generator.choice(page.clickables)}]"
        history.append(shop.step(state, action))
        served += history[-1:] * generator.choice([1, 1, 2])
    return served


@pytest.mark.parametrize("goals", ["human", "synthetic"])
def test_an_episode_passes_through_every_logged_page_and_ends_as_logged(goals, small, tmp_path):
    shop, generator = shopfloor.load(small, goals=goals, show_attrs=True), random.Random(0)
    visits = [wander(shop, task, generator) for task in range(min(40, len(shop.tasks)))]
    for number, served in enumerate(visits):
        write_log(tmp_path / "logs" / f"{number}.jsonl", shop, served)
    summary, episodes = imported(tmp_path, tmp_path / "logs", profile=small)
    assert (summary.purchases, summary.skipped, summary.other_rewards) == (len(visits), [], [])
    assert {state.view for served in visits for state in served} >= set(SUB_PAGES)

    def place(state):
        return state.view, state.query, state.page_number, state.asin, sorted(state.options)

    for served, episode in zip(visits, episodes, strict=True):
        assert (episode.task, episode.invalid_actions) == (served[0].task, 0)
        passed = map(place, states_of(shop, episode.task, actions_of(episode)))
        distinct = [place(b) for a, b in zip([None, *served], served, strict=False) if not a or place(a) != place(b)]
        assert all(each in passed for each in distinct)


def test_logs_of_another_launch_become_a_run_that_reports_and_exports(sample_shop, tmp_path):
    launch = shopfloor.load("sample", seed=5)
    for task in range(8):
        write_log(tmp_path / "logs" / f"{task}.jsonl", launch, states_of(launch, task, purchase(launch, task), "abc"))
    write_log(tmp_path / "logs" / "idle.jsonl", launch, [launch.reset(9)])
    (tmp_path / "logs" / "._0.jsonl").write_bytes(b"\0\5\26\7")
    printed = run_cli("import-logs", "logs", "logs/0.jsonl", "--output", "run", cwd=tmp_path).stdout
    assert "Wrote 8 episodes to run, 8 with a purchase." in printed
    assert "idle.jsonl, line 1: it never leaves the start page" in printed
    episodes = RunFolder(tmp_path / "run").read_trajectories()
    found = {(goal.asin, goal.options) for goal in (sample_shop.tasks[each.task] for each in episodes)}
    assert found == {(goal.asin, goal.options) for goal in launch.tasks[:8]}
    assert all(actions_of(each) == purchase(sample_shop, each.task) for each in episodes)

    run_cli("export", "run", "--output", "chats.jsonl", cwd=tmp_path)
    chat = json.loads((tmp_path / "chats.jsonl").read_text().splitlines()[0])
    assert [each["content"] for each in chat["messages"] if each["role"] == "assistant"] == actions_of(episodes[0])
    assert "already holds a run" in run_cli("import-logs", "logs", "--output", "run", cwd=tmp_path, status=2).stderr


def test_sessions_may_share_a_file_and_may_be_left(sample_shop, tmp_path):
    bought = states_of(sample_shop, 1, purchase(sample_shop, 1), "one")
    left = states_of(sample_shop, 2, purchase(sample_shop, 2)[:2], "two")
    mixed = [bought[0], left[0], bought[1], *left[1:], *bought[2:], bought[-1], *bought]
    _, episodes = imported(tmp_path, write_log(tmp_path / "all.jsonl", sample_shop, mixed))
    found = [(each.session, each.task, each.trial, each.ended) for each in episodes]
    assert found == [("one", 1, 1, "done"), ("one", 1, 2, "done"), ("two", 2, 1, "left")]


def test_a_split_leaves_the_other_sessions_out(sample_shop, tmp_path):
    states = [state for task in (0, 1500) for state in states_of(sample_shop, task, purchase(sample_shop, task))]
    logs = [write_log(tmp_path / "log.jsonl", sample_shop, states)]
    with pytest.raises(UsageError, match="another --split"):
        import_logs(logs, tmp_path / "run", ShopSpec(profile="sample"), "eval")
    assert import_logs(logs, tmp_path / "run", ShopSpec(profile="sample"), "train").in_other_splits == 1
    assert [episode.task for episode in RunFolder(tmp_path / "run").read_trajectories()] == [1500]


def test_what_cannot_be_reproduced_is_reported(sample_shop, tmp_path):
    states = states_of(sample_shop, 0, purchase(sample_shop, 0))
    logs = {
        "reward": [*states[:-1], states[-1]._replace(reward=0.125)],
        "search": [state._replace(query="zzz") for state in states],
        "option": [*states[:-1], states[-1]._replace(options=(("color", "no such colour"),))],
    }
    summary, episodes = imported(tmp_path, *(write_log(tmp_path / name, sample_shop, logs[name]) for name in logs))
    assert [(each["logged"], each["reward"]) for each in summary.other_rewards] == [(0.125, states[-1].reward)]
    search, option = (each["reason"] for each in summary.skipped)
    assert "'zzz' does not list" in search
    assert "click[no such colour]" in option
    assert len(episodes) == 1


def test_the_wrong_pack_is_named(sample_shop, small, tmp_path):
    log = write_log(tmp_path / "log.jsonl", sample_shop, states_of(sample_shop, 0, purchase(sample_shop, 0)))
    with pytest.raises(DataError, match=r"lacks its goal's product.*--profile"):
        imported(tmp_path, log, profile=small)
    with pytest.raises(UsageError, match="There is no"):
        imported(tmp_path, tmp_path / "absent")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: json.dumps(line)[:-20],
        lambda line: json.dumps([line]),
        lambda line: json.dumps(line | {"page": "cart"}),
        lambda line: json.dumps(line | {"page": "item_sub_page"}),
        lambda line: json.dumps(line | {"goal": {}}),
        lambda line: json.dumps(line | {"content": line["content"] | {"page": 10**9}}),
        lambda line: json.dumps(line | {"content": line["content"] | {"keywords": "['a', open('f')]"}}),
        lambda line: json.dumps(line | {"content": line["content"] | {"options": {"size": None}}}),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(spoil, sample_shop, tmp_path):
    states = states_of(sample_shop, 0, purchase(sample_shop, 0))
    log = write_log(tmp_path / "log.jsonl", sample_shop, states[:2])
    log.write_text(log.read_text() + spoil(entry(sample_shop, states[2])))
    with pytest.raises(DataError, match=r"log\.jsonl, line 3, is not a page"):
        imported(tmp_path, log)
    assert not (tmp_path / "run").exists()


def test_the_protocol_and_the_kinds_choose_the_sessions(small, tmp_path):
    shop = shopfloor.load(small, protocol="holdout")
    garden = shopfloor.load(small, protocol="holdout", kinds="garden")
    other_kind = next(task for task in shop.split("test") if task not in garden.split("test"))
    tasks = [garden.split("test")[0], garden.split("train")[0], other_kind]
    states = [state for task in tasks for state in states_of(shop, task, shop.oracle(task), str(task))]
    write_log(tmp_path / "log.jsonl", shop, states)
    flags = ["log.jsonl", "--output", "run", "--profile", small, "--protocol", "holdout", "--split", "test"]
    assert "state no level" in run_cli("import-logs", *flags, "--levels", 1, cwd=tmp_path, status=2).stderr
    printed = run_cli("import-logs", *flags, "--kinds", "garden", cwd=tmp_path).stdout
    assert "Left out 2 sessions of other splits or kinds." in printed
    assert [episode.task for episode in RunFolder(tmp_path / "run").read_trajectories()] == tasks[:1]


def test_a_strict_shop_compares_the_logged_reward_with_webshops_own(sample_shop, tmp_path):
    index = next(goal.index for goal in sample_shop.tasks if goal.options)
    states = states_of(sample_shop, index, [*purchase(sample_shop, index)[:2], "click[buy now]"])
    assert 0 < states[-1].reward < 1
    logs = [write_log(tmp_path / "log.jsonl", sample_shop, states)]
    assert import_logs(logs, tmp_path / "run", ShopSpec(profile="sample", reward="strict")).other_rewards == []


def test_a_search_is_made_from_the_start_page(sample_shop, tmp_path):
    log = write_log(tmp_path / "log.jsonl", sample_shop, states_of(sample_shop, 0, ["search[mug]", "search[hat]"]))
    (episode,) = imported(tmp_path, log)[1]
    assert actions_of(episode) == ["search[mug]", "click[back to search]", "search[hat]"]

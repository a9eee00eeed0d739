"""Progress and shaping through every interface: each gives what a plain `Episode` gives, or refuses by name."""

import json
from contextlib import closing

import click
import gymnasium
import pytest

from shopfloor import Episode, Rules, ShopfloorError, ShopSpec
from shopfloor.agents import Reply
from shopfloor.chat import Action, TrajectoryRunner, WebShopEnvironment
from shopfloor.client import RemoteEnv
from shopfloor.core.settings import flag_of
from shopfloor.errors import UsageError
from shopfloor.hosts import trl
from shopfloor.integrations.gymnasium.env import WebShopEnv
from tests.integrations.test_settings import INTERFACES, command
from tests.server.serving import served, task_with_options
from tests.support import needs, needs_vector_env

LIMIT = 8
SETTINGS = {"progress": True, "shaping_discount": 0.95, "shaping_decay": 0.8}


@pytest.fixture(scope="module")
def task(sample_shop):
    return task_with_options(sample_shop)


@pytest.fixture(scope="module")
def scripts(sample_shop, task):
    """A purchase after a detour, and an episode that is truncated on its way."""
    episode = Episode(sample_shop, task)
    best = []
    while actions := episode.progress().best_actions:
        best.append(actions[0])
        episode.step(actions[0])
    return {"bought": ["click[nothing]", *best], "truncated": [*best[:-1], *["click[nothing]"] * LIMIT][:LIMIT]}


@pytest.fixture(scope="module")
def url(sample_shop, tmp_path_factory):
    needs("uvicorn")
    with served(sample_shop, tmp_path_factory.mktemp("progress"), progress=True) as http:
        yield http.url


def expected(shop, task, actions):
    """The progress at the start and after each action, and each action's reward."""
    episode = Episode(shop, task, Rules(LIMIT))
    progress = [episode.progress()]
    rewards = []
    for action in actions:
        rewards.append(episode.step(action).reward)
        progress.append(episode.progress())
    return progress, rewards


def play_env(env, task, actions):
    """The pages, the infos and the rewards."""
    with closing(env):
        page, info = env.reset(options={"task_index": task})
        pages, rewards, _, _, infos = zip(*map(env.step, actions), strict=True)
    return [page, *pages], [info, *infos], list(rewards)


def play_chat(env, task, actions):
    state, info = env.reset(options={"task_index": task})
    results = []
    for action in actions:
        results.append(env.step(state, Action(action)))
        state = results[-1].next_state
    return state.observation, [info, *(each.info for each in results)], [each.rewards.total for each in results]


@pytest.fixture(params=["gymnasium", "chat", "remote"])
def play(request, task):
    def play(actions, **settings):
        settings |= {"max_steps": LIMIT, "observation_mode": "text"}
        if request.param == "chat":
            return play_chat(WebShopEnvironment(**settings), task, actions)
        if request.param == "remote":
            return play_env(RemoteEnv(request.getfixturevalue("url"), **settings), task, actions)
        return play_env(WebShopEnv(**settings), task, actions)

    return play


@pytest.mark.parametrize("ending", ["bought", "truncated"])
def test_progress_is_in_each_info_and_changes_nothing_else(play, sample_shop, task, scripts, ending):
    actions = [*scripts[ending], "click[after the end]"]
    shown, infos, rewards = play(actions, progress=True)
    progress, _ = expected(sample_shop, task, actions)
    assert [json.loads(json.dumps(info.pop("progress"))) for info in infos] == [each.to_json() for each in progress]
    assert (shown, infos, rewards) == play(actions)


@pytest.mark.parametrize("ending", ["bought", "truncated"])
def test_shaping_adds_minus_the_first_potential_however_the_episode_ends(play, sample_shop, task, scripts, ending):
    actions = [*scripts[ending], "click[after the end]"]
    shown, infos, shaped = play(actions, shaping_discount=0.95, shaping_decay=0.8)
    progress, rewards = expected(sample_shop, task, actions)
    first = progress[0].best_reward * 0.8 ** (progress[0].steps_to_go - 1)
    added = [each - reward for each, reward in zip(shaped, rewards, strict=True)]
    assert sum(term * 0.95**number for number, term in enumerate(added)) == pytest.approx(-first)
    # An idle step loses the discount, and a best one also gains the decay.
    assert added[0] == pytest.approx(first * (0.95 - 1 if ending == "bought" else 0.95 / 0.8 - 1))
    assert (first > 0, shaped[-1], sum(rewards)) == (True, 0, ending == "bought")
    assert [info.pop("unshaped_reward") for info in infos[1:]] == rewards
    assert (shown, infos) == play(actions)[:2]


def test_nobody_works_out_progress_unasked(play, sample_shop, scripts, monkeypatch):
    monkeypatch.delattr(Episode, "progress")
    assert play(scripts["bought"], progress=False)[2][-1] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"progress": "yes"}, "progress is True or False"),
        ({"shaping_discount": True}, "shaping_discount is a number"),
        ({"shaping_discount": 0}, "shaping_discount is a number above 0"),
        ({"shaping_discount": float("nan")}, "shaping_discount is a number above 0"),
        ({"shaping_discount": 1, "shaping_decay": 1.5}, "shaping_decay is a number above 0"),
        ({"shaping_decay": 0.5}, "shaping_decay has no effect alone"),
    ],
)
def test_a_bad_value_is_refused(play, settings, message):
    with pytest.raises(UsageError, match=message):
        play(["search[mug]"], **settings)


@pytest.mark.parametrize("suite", ["cart", "errands"])
def test_other_suites_give_what_they_know_and_refuse_shaping(suite, tmp_path):
    needs("uvicorn")
    shop = ShopSpec(suite).open()
    start = Episode(shop, 0).progress().to_json()
    with served(shop, tmp_path, progress=True) as http:
        for make in (lambda **more: WebShopEnv(suite=suite, **more), lambda **more: RemoteEnv(http.url, **more)):
            assert make(progress=True).reset(options={"task_index": 0})[1]["progress"] == start
            with pytest.raises(UsageError, match="shaping_discount needs the best reward"):
                make(shaping_discount=1).reset()


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_a_vector_env_has_an_array_for_each_field(sample_shop, task, scripts, mode):
    needs_vector_env()
    settings = {"max_steps": LIMIT, **SETTINGS}
    count = len(scripts["bought"])
    alone = [play_env(WebShopEnv(**settings), task, script[:count]) for script in scripts.values()]
    batch = gymnasium.make_vec("shopfloor:WebShop-v0", 2, vectorization_mode=mode, **settings)
    batch.reset(options={"task_index": task})
    for number, actions in enumerate(zip(*scripts.values(), strict=False), 1):
        _, rewards, _, _, infos = batch.step(actions)
        assert rewards.tolist() == [own[number - 1] for _, _, own in alone]
        singles = [own[number]["progress"] for _, own, _ in alone]
        for name in ("state_key", "best_reward", "reward_now", "steps_to_go", "best_actions"):
            assert infos["progress"][name].tolist() == [each[name] for each in singles]
        assert infos["progress"]["milestones"]["open"].tolist() == [each["milestones"]["open"] for each in singles]
    _, rewards, _, _, infos = batch.step(["search[mug]"] * 2)
    start = Episode(sample_shop, infos["task_index"][0]).progress()
    assert (rewards[0], infos["progress"]["state_key"][0]) == (0, start.state_key)


def test_a_branch_of_a_remote_env_is_shaped_as_its_origin_is(url, task, scripts):
    with RemoteEnv(url, **SETTINGS) as env:
        env.reset(options={"task_index": task})
        with env.branch() as branch:
            assert branch.step(scripts["bought"][1]) == env.step(scripts["bought"][1])


def test_shaping_stays_out_of_a_conversation_s_score(task, scripts):
    class Scripted:
        def complete(self, messages, params, tools=()):
            return Reply(scripts["bought"][sum(message["role"] == "assistant" for message in messages)])

    assert TrajectoryRunner(WebShopEnvironment(**SETTINGS), Scripted()).run_batch([task]).mean_reward == 1


def test_trl_keeps_the_progress_of_each_call_for_reward_functions(sample_shop, task, scripts):
    envs = [trl.WebShopEnvironment(max_turns=LIMIT, progress=asked) for asked in (True, None)]
    calls = [sample_shop.tools.call(action) for action in scripts["bought"]]
    shown = [[env.reset(task), *(getattr(env, name)(**arguments) for name, arguments in calls)] for env in envs]
    progress, _ = expected(sample_shop, task, scripts["bought"])
    assert [env.progress for env in envs] == [[each.to_json() for each in progress], []]
    assert shown[0] == shown[1]


def test_a_data_set_s_rows_carry_the_setting(sample_shop, task, scripts, tmp_path):
    parquet = needs("pyarrow.parquet")
    from shopfloor.integrations.dataset import start_episode

    (tmp_path / "list.txt").write_text(f"{task}\n")
    flags = ["--tasks", str(tmp_path / "list.txt"), "--max-turns", str(LIMIT), "--output", str(tmp_path / "a.parquet")]
    shown = []
    infos = []
    for more in (["--progress"], []):
        command("dataset", *flags, *more)
        (row,) = parquet.read_table(tmp_path / "a.parquet").to_pylist()
        episode = start_episode(row["extra_info"])
        shown.append([row["prompt"], *(episode.answer(Reply(action)) for action in scripts["bought"])])
        infos.append(episode.progress_info)
    progress, _ = expected(sample_shop, task, scripts["bought"])
    assert infos == [{"progress": [each.to_json() for each in progress]}, {}]
    assert shown[0] == shown[1]


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("through", ["evaluate", "inspect", "mcp", "trl", "dataset"])
def test_evaluations_refuse_progress_and_one_reward_an_episode_refuses_shaping(through, name, tmp_path, monkeypatch):
    def play():
        return INTERFACES[through].play(
            {name: SETTINGS[name]}, lambda task: ["search[mug]"], folder=tmp_path, monkeypatch=monkeypatch
        )

    if name == "progress" and through in ("trl", "dataset"):
        assert len(play().messages) == 2
        return
    with pytest.raises((ShopfloorError, click.UsageError), match=f"{name}|{flag_of(name)}"):
        play()

"""Every setting through every interface, for every suite: it takes effect, or is refused by name.

What a setting must do is worked out here from a plain shop and a plain `Episode`, and not by the code that applies it.
"""

import json
from contextlib import ExitStack, closing
from functools import cache
from typing import NamedTuple

import click
import gymnasium
import pytest
from click.testing import CliRunner

import shopfloor
from shopfloor import Episode, Rules, ShopfloorError, ShopSpec
from shopfloor.agents import Reply
from shopfloor.chat import Action, environment_registry
from shopfloor.cli import _shopfloor
from shopfloor.core.settings import flag_of
from shopfloor.core.suite import SHOP_SETTINGS, SUITES
from shopfloor.evaluation.episode_config import EPISODE_SETTINGS, PROGRESS_SETTINGS
from shopfloor.evaluation.export import export_run
from shopfloor.hosts import trl
from shopfloor.suites.classic.protocols import PROTOCOLS
from tests.support import needs, needs_vector_env
from tests.toy_suite import GAPPED

ALL_SUITES = [*SUITES, GAPPED]
WITH_PACK = ["classic", "cart"]
# These are the suite's first tasks of a run, or the number of draws from an environment.
SHOWN_TASKS = 6
SYSTEM_PROMPT = "Be brief, and be right."
KINDS = {"classic": "garden", "cart": "impossible", "errands": "guard", GAPPED: "pears"}
PROMPTS = ("style", "system_prompt", "prompt_template", "history", "no_repair")


class Case(NamedTuple):
    """The settings that try one setting, and the suites that must take them."""

    settings: dict
    suites: list = ALL_SUITES


def cases(suite, folder):
    (folder / "list.txt").write_text("9\n4\n")
    (folder / "prompt.jinja").write_text("Templated: {{ page }}")
    product = shopfloor.load("sample").pack.product_at(0)
    own = {"instruction": "Buy the thing that I like.", "products": [product.asin]}
    if suite == "cart":
        own = {"instruction": "Leave all as it is.", "expect": {}}
    (folder / "own.json").write_text(json.dumps({"version": 1, "tasks": [own]}))
    return {
        "profile": Case({"profile": str(shopfloor.load("sample", num_products=300).pack.path)}, WITH_PACK),
        "goals": Case({"goals": "human"}, ["classic"]),
        "seed": Case({"seed": 7}),
        "reward": Case({"reward": "strict" if suite == "classic" else "strict-graded"}, ["classic", "errands"]),
        "num_products": Case({"num_products": 300}, WITH_PACK),
        "show_attrs": Case({"show_attrs": True}, WITH_PACK),
        "task_file": Case({"task_file": str(folder / "own.json")}, WITH_PACK),
        "levels": Case({"levels": "2"}, ["cart", "errands", GAPPED]),
        "kinds": Case({"kinds": KINDS[suite]}),
        "protocol": Case({"protocol": "holdout", "allow_other_pack": True}, ["classic"]),
        # Without its protocol it can have no effect.
        "allow_other_pack": Case({"allow_other_pack": True}, []),
        "split": Case({"split": "eval"}),
        "tasks": Case({"tasks": str(folder / "list.txt")}),
        "max_tasks": Case({"max_tasks": 2}),
        "max_turns": Case({"max_turns": 1}),
        "max_steps": Case({"max_steps": 1}),
        "observation_mode": Case({"observation_mode": "html"}),
        "thoughts": Case({"thoughts": "counted"}),
        "style": Case({"style": "react"}),
        "system_prompt": Case({"system_prompt": SYSTEM_PROMPT}),
        "prompt_template": Case({"prompt_template": str(folder / "prompt.jinja")}),
        "history": Case({"history": 0}),
        "no_repair": Case({"no_repair": True}),
    }


class Played(NamedTuple):
    """What an interface showed."""

    # The first tasks that it plays, or some that it draws.
    tasks: list
    task: int
    # Of that task: the first message, and the answer to each action until the episode is over.
    messages: list
    reward: float
    # The messages of a model's last request, where the interface writes prompts.
    request: list = ()


class Interface(NamedTuple):
    """How to play through an interface, its defaults as the docs give them, and the settings that it must take."""

    play: object
    rules: Rules
    split: str
    settings: tuple
    draws: bool = False


@cache
def plain_shop(suite, **settings):
    return ShopSpec.from_settings(suite=suite, **settings).open()


def shop_of(suite, settings):
    chosen = {name: value for name, value in settings.items() if name in SHOP_SETTINGS}
    return plain_shop(
        suite, **{n: v for n, v in chosen.items() if n not in ("levels", "kinds", "protocol", "allow_other_pack")}
    )


def expected_tasks(suite, settings, interface):
    shop = shop_of(suite, settings)
    split = settings.get("split", "all" if "task_file" in settings else interface.split)
    if "tasks" in settings:
        return [9, 4]
    if "protocol" in settings:
        return list(PROTOCOLS[settings["protocol"]].indices(shop.tasks, split))
    try:
        tasks = shop.split(split)
    except ShopfloorError:
        assert interface.draws
        tasks = shop.split("all")
    if "levels" in settings:
        return [task for task in tasks if shop.describe(task).level == int(settings["levels"])]
    if "kinds" in settings:
        return [task for task in tasks if shop.describe(task).category == settings["kinds"]]
    return list(tasks[: settings.get("max_tasks")])


def expected_rules(suite, settings, interface):
    usual = PROTOCOLS[settings["protocol"]].step_limit if "protocol" in settings else shop_of(suite, {}).max_steps
    view = "text" if "protocol" in settings else interface.rules.observation_mode
    return Rules(
        settings.get("max_steps", settings.get("max_turns", usual or interface.rules.max_steps)),
        settings.get("observation_mode", view),
        settings.get("thoughts", interface.rules.thoughts),
    )


def script(suite, settings, task):
    """Nearly the oracle's actions, so that rewards tell apart; with thoughts or waste where their setting is tried."""
    shop = shop_of(suite, settings)
    *actions, last = shop.oracle(task)
    if "thoughts" in settings:
        return ["think[so]"] * (shop.max_steps or 20) + [*actions, last]
    if "protocol" in settings:
        return ["search[mug]"] * 15 + [*actions, last]
    if suite == "errands":
        errand = shop.tasks[task].errand
        (elsewhere,) = errand.account.addresses.keys() - {"home", *(item.address for item in errand.wants.items)}
        return [action.replace('_id": "home"', f'_id": "{elsewhere}"') for action in [*actions, last]]
    return [*actions[:-1], last] if suite == "classic" and len(actions) > 2 else [*actions, last]


def expected_episode(shop, rules, task, actions):
    episode = Episode(shop, task, rules)
    texts = [episode.observation.text]
    for action in actions:
        if not episode.over:
            texts.append(episode.step(action).observation.text)
    return texts, episode.state.reward


def step_until_over(first, step, actions):
    """`step` gives a message, a reward and whether the episode is over."""
    messages, reward = [first], 0.0
    for action in actions:
        message, reward, over = step(action)
        messages.append(message)
        if over:
            break
    return messages, reward


def as_flags(settings):
    return [
        word for name, value in settings.items() for word in [flag_of(name), str(value)][: 1 if value is True else 2]
    ]


def command(*words, **options):
    done = CliRunner().invoke(_shopfloor, words, standalone_mode=False, catch_exceptions=False, **options)
    return done.output


def through_evaluate(settings, actions_of, folder, **_):
    class Scripted:
        def act(self, observation):
            actions = actions_of(observation.task)
            return actions[observation.turn] if observation.turn < len(actions) else "nothing"

    run = shopfloor.evaluate(Scripted, **{"max_tasks": SHOWN_TASKS, **settings}, output=folder / "run", quiet=True)
    played = sorted(run.trajectories, key=lambda each: list(run.config.episodes.tasks.indices).index(each.task))
    first = played[0]
    steps = first.steps[: len(actions_of(first.task))]
    export_run(run, "chat", folder / "chat.jsonl", per_turn=True, our_prompt=True)
    request = json.loads((folder / "chat.jsonl").read_text().splitlines()[-1])["messages"]
    messages = [first.start.text, *(step.observation.text for step in steps)]
    return Played([each.task for each in played], first.task, messages, first.reward, request)


def longest(tasks, actions_of):
    """The place of the drawn task that takes the most actions, and so shows the most."""
    return max(range(len(tasks)), key=lambda place: len(actions_of(tasks[place])))


def play_env(env, actions_of):
    tasks = [env.reset(seed=seed)[1]["task_index"] for seed in range(SHOWN_TASKS)]

    def step(action):
        page, reward, terminated, truncated, _ = env.step(action)
        return page, reward, terminated or truncated

    seed = longest(tasks, actions_of)
    return Played(tasks, tasks[seed], *step_until_over(env.reset(seed=seed)[0], step, actions_of(tasks[seed])))


def through_gymnasium(settings, actions_of, **_):
    return play_env(gymnasium.make("shopfloor:WebShop-v0", disable_env_checker=True, **settings), actions_of)


def through_the_vector_env(settings, actions_of, **_):
    needs_vector_env()
    envs = gymnasium.make_vec("shopfloor:WebShop-v0", SHOWN_TASKS, **settings)
    pages, infos = envs.reset(seed=0)
    tasks = infos["task_index"].tolist()
    place = longest(tasks, actions_of)

    def step(action):
        pages, rewards, terminated, truncated, _ = envs.step([action] * SHOWN_TASKS)
        return pages[place], rewards[place], terminated[place] or truncated[place]

    return Played(tasks, tasks[place], *step_until_over(pages[place], step, actions_of(tasks[place])))


def through_a_conversation(settings, actions_of, **_):
    # Unlike every other interface, llenvs asks for human goals by default.
    is_classic_default = settings["suite"] == "classic" and not settings.keys() & {"goals", "protocol", "task_file"}
    env = environment_registry.get(**settings, **({"human_goals": False} if is_classic_default else {}))
    states = [env.reset(seed=seed)[0] for seed in range(SHOWN_TASKS)]
    tasks = [state.hidden.task_index for state in states]
    place = longest(tasks, actions_of)

    def step(action):
        result = env.step(states[place], Action(action))
        states[place] = result.next_state
        return states[place].observation.messages[-1]["content"], result.rewards.total, result.done

    return Played(
        tasks, tasks[place], *step_until_over(states[place].observation.prompt, step, actions_of(tasks[place]))
    )


def through_the_server(settings, actions_of, folder, monkeypatch, **_):
    """The shop's settings are flags of `shopfloor serve`, and the others are keywords of `RemoteEnv`."""
    needs("uvicorn")
    from shopfloor.client import RemoteEnv
    from shopfloor.server import serve

    shop = {name: value for name, value in settings.items() if name in SHOP_SETTINGS}
    configs = []
    # The command's own loop would never return, so its config is served in a thread.
    monkeypatch.setattr(serve, "serve", lambda config, *_: configs.append(config))
    command("serve", "--port", "0", "--store", str(folder / "store.sqlite"), *as_flags(shop))
    with ExitStack() as stack:
        url = stack.enter_context(closing(serve.BackgroundServer(configs[0]))).url
        env = RemoteEnv(url, **{name: value for name, value in settings.items() if name not in shop})
        return play_env(stack.enter_context(closing(env)), actions_of)


def through_mcp(settings, actions_of, monkeypatch, **_):
    needs("mcp")
    from shopfloor.integrations.mcp import stdio

    episodes = []

    class Kept:
        """Takes the place of the transport, which the tests of MCP cover."""

        def __init__(self, episode, output):
            episodes.append(episode)

        async def serve(self):
            pass

    monkeypatch.setattr(stdio, "StdioEpisode", Kept)
    command("mcp", *as_flags(settings))
    (episode,) = episodes

    def step(action):
        observation, reward, *_ = episode.step(action)
        return observation.text, reward, episode.over

    return Played(
        [episode.task], episode.task, *step_until_over(episode.observation.text, step, actions_of(episode.task))
    )


def through_trl(settings, actions_of, **_):
    env = trl.WebShopEnvironment(**settings)
    config = env._config
    tasks = list(config.tasks.indices[:SHOWN_TASKS])

    def step(action):
        name, arguments = config.suite.tools.call(action)
        return getattr(env, name)(**arguments), env.get_reward(), env._episode.over

    messages, reward = step_until_over(env.reset(task_index=tasks[0]), step, actions_of(tasks[0]))
    return Played(tasks, tasks[0], messages, reward, [{"role": "system", "content": config.prompting.system}])


def play_external(episode, tasks, actions):
    def step(action):
        return episode.act(action), episode.trajectory().reward, episode.over

    request = episode.opening
    repaired = episode.read(Reply("search(mug)"))[0].repaired
    played = Played(tasks, tasks[0], *step_until_over(episode.message, step, actions), request)
    return played._replace(request=[*request, {"role": "test", "content": f"repaired: {repaired}"}])


def through_a_data_set(settings, actions_of, folder, **_):
    """verl and SkyRL play these rows."""
    parquet = needs("pyarrow.parquet")
    from shopfloor.integrations.dataset import start_episode

    command("dataset", *as_flags({"max_tasks": SHOWN_TASKS, **settings}), "--output", str(folder / "rows.parquet"))
    rows = [row["extra_info"] for row in parquet.read_table(folder / "rows.parquet").to_pylist()]
    return play_external(start_episode(rows[0]), [row["index"] for row in rows], actions_of(rows[0]["index"]))


def through_inspect(settings, actions_of, **_):
    needs("inspect_ai")
    from inspect_ai._util.registry import registry_params

    from shopfloor.hosts.inspect import webshop
    from shopfloor.integrations.external import ExternalEpisode
    from shopfloor.integrations.inspect import _saved_config

    task = webshop(**{"max_tasks": SHOWN_TASKS, **settings})
    tasks = [sample.metadata["task_index"] for sample in task.dataset]
    stored = registry_params(task.setup)
    episode = ExternalEpisode(_saved_config(stored | stored["digests"]), tasks[0])
    return play_external(episode, tasks, actions_of(tasks[0]))


SHOP = tuple(SHOP_SETTINGS)
ENV = (*SHOP, "split", "observation_mode", "max_steps", "thoughts")
TRAINER = (*SHOP, "split", "tasks", "max_tasks", "max_turns", "observation_mode", "system_prompt")
RUN_RULES = Rules(20, "text", "free")
INTERFACES = {
    "evaluate": Interface(
        through_evaluate, RUN_RULES, "test", (*TRAINER, "thoughts", "style", "prompt_template", "history")
    ),
    "gymnasium": Interface(through_gymnasium, Rules(100), "train", ENV, draws=True),
    "vector": Interface(through_the_vector_env, Rules(100), "train", ENV, draws=True),
    "chat": Interface(through_a_conversation, Rules(15, "text_rich"), "train", ENV, draws=True),
    "server": Interface(through_the_server, Rules(100), "train", ENV, draws=True),
    "mcp": Interface(through_mcp, RUN_RULES, "all", (*SHOP, "max_turns", "observation_mode", "thoughts")),
    "trl": Interface(through_trl, RUN_RULES, "train", (*TRAINER, "no_repair")),
    "dataset": Interface(through_a_data_set, RUN_RULES, "test", (*TRAINER, "thoughts", "style", "no_repair")),
    "inspect": Interface(through_inspect, RUN_RULES, "test", (*TRAINER, "thoughts", "style", "no_repair")),
}


def has_prompt_effect(name, request):
    contents = [message["content"] for message in request]
    return {
        "style": lambda: "think[your reasoning]" in contents[0],
        "system_prompt": lambda: contents[0] == SYSTEM_PROMPT,
        "prompt_template": lambda: contents[0].startswith("Templated: "),
        "history": lambda: [message["role"] for message in request] == ["system", "user", "assistant"],
        "no_repair": lambda: "repaired: True" not in contents,
    }[name]()


def test_every_setting_has_a_case(tmp_path):
    # Those of progress are in test_progress_settings.py.
    assert {*cases("classic", tmp_path), "suite", *PROGRESS_SETTINGS} == set(EPISODE_SETTINGS)


@pytest.mark.parametrize("name", [name for name in EPISODE_SETTINGS if name not in ("suite", *PROGRESS_SETTINGS)])
@pytest.mark.parametrize("suite", ALL_SUITES, ids=lambda name: name.rpartition(":")[2].lower())
@pytest.mark.parametrize("through", INTERFACES)
def test_a_setting_takes_effect_or_is_refused_by_name(through, suite, name, tmp_path, monkeypatch):
    interface = INTERFACES[through]
    settings, suites = cases(suite, tmp_path)[name]
    # Of a train split, which the sample's human goals and first products are too few for.
    if through == "trl" and name in ("goals", "profile", "num_products"):
        settings = settings | {"split": "test"}
    actions_of = cache(lambda task: script(suite, settings, task))

    def play():
        return interface.play({"suite": suite, **settings}, actions_of, folder=tmp_path, monkeypatch=monkeypatch)

    if name not in interface.settings or suite not in suites:
        with pytest.raises((ShopfloorError, click.UsageError), match=f"{name}|{flag_of(name)}"):
            play()
        return

    played = play()
    tasks = expected_tasks(suite, settings, interface)
    if interface.draws:
        assert set(played.tasks) <= set(tasks)
    else:
        assert played.tasks == tasks[: 1 if through == "mcp" else SHOWN_TASKS]
    task = played.task
    rules = expected_rules(suite, settings, interface)
    texts, reward = expected_episode(shop_of(suite, settings), rules, task, actions_of(task))
    assert (len(played.messages), played.reward) == (len(texts), reward)
    assert all(text in message for text, message in zip(texts, played.messages, strict=True))

    if name in PROMPTS:
        assert has_prompt_effect(name, played.request)
    elif name in ("levels", "kinds", "split", "tasks", "max_tasks"):
        assert tasks != expected_tasks(suite, {}, interface)
    else:
        # Without the setting, the episode would have gone otherwise.
        usual_rules = expected_rules(suite, {}, interface)
        assert (texts, reward) != expected_episode(shop_of(suite, {}), usual_rules, task, actions_of(task))

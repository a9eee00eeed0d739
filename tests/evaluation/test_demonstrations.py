"""The episodes here are generated, in the format of the authors' `il_trajs_finalized_images`."""

import json
import zipfile

import pytest

import shopfloor
from shopfloor import ShopSpec
from shopfloor.data.draws import DEFAULT_SEED, goal_order
from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.suites.classic.demonstrations import OTHER_PAGE, OTHER_PRICE_LIMIT, SEVERAL_GOALS
from shopfloor.suites.classic.held_out import held_out_split
from shopfloor.training.config import make_config
from shopfloor.training.demonstrations import open_demonstrations
from tests.catalogues import make_pack, record
from tests.evaluation.test_site_logs import actions_of, import_logs, purchase, states_of
from tests.support import run_cli

NAME = "il_trajs_finalized_images"


def episode(shop, task, actions=None):
    actions = actions or purchase(shop, task)
    pages = [shop.page(state) for state in states_of(shop, task, actions)[:-1]]
    offered = [[] if page.has_search_bar else [f"click[{name}]" for name in page.clickables] for page in pages]
    return {
        "actions": actions,
        "states": [page.text_rich.replace("WebShop\n", "Amazon Shopping Game\n") for page in pages],
        "available_actions": offered,
        "actions_translate": actions,
        "action_idxs": [each.index(a) if a in each else -1 for a, each in zip(actions, offered, strict=True)],
        "images": [[0.5] * 512 if page.kind == "item" else 0 for page in pages],
    }


def write(path, episodes):
    text = "".join(json.dumps(each) + "\n" for each in episodes)
    if path.suffix != ".zip":
        path.write_text(text)
        return path
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{NAME}.jsonl", text)
        archive.writestr(f"__MACOSX/._{NAME}.jsonl", b"\0\5\26\7")
    return path


def imported(tmp_path, episodes, split="all", **settings):
    logs = [write(tmp_path / f"{NAME}.jsonl", episodes)]
    summary = import_logs(logs, tmp_path / "run", ShopSpec(**settings), split)
    return summary, RunFolder(tmp_path / "run").read_trajectories()


@pytest.fixture(scope="module")
def shop(home):
    return shopfloor.load("sample", goals="human")


def shop_of_mugs(folder, requests):
    """A shop with one mug, and a human goal for each pair of an instruction and an attribute."""
    listed = [
        {"instruction": text, "instruction_attributes": [wish], "instruction_options": []} for text, wish in requests
    ]
    pack = make_pack(folder, [record()], instructions={"MUG0000001": listed})
    return shopfloor.load(str(pack.path), goals="human")


def test_real_goals_keep_their_actions_and_rewards(small, tmp_path):
    shop = shopfloor.load(small, goals="human")
    summary, episodes = imported(tmp_path, [episode(shop, task) for task in range(13)], profile=small)
    assert [(each.task, actions_of(each)) for each in episodes] == [(task, purchase(shop, task)) for task in range(13)]
    for each in episodes:
        assert each.result.reward == states_of(shop, each.task, actions_of(each))[-1].reward
    assert (summary.skipped, summary.differences, summary.held_out) == ([], {}, 1)


def test_by_default_only_train_goals_reach_the_run_and_its_chats(shop, tmp_path):
    write(tmp_path / f"{NAME}.zip", [episode(shop, task) for task in (0, 500, 1500, 1501)])
    printed = run_cli("import-logs", f"{NAME}.zip", "--output", "run", cwd=tmp_path).stdout
    assert "Wrote 2 episodes to run, 2 with a purchase.\nLeft out 2 sessions of other splits." in printed
    run_cli("export", "run", "--output", "chats.jsonl", cwd=tmp_path)
    chats = [json.loads(line)["messages"] for line in (tmp_path / "chats.jsonl").read_text().splitlines()]
    replies = [[each["content"] for each in chat if each["role"] == "assistant"] for chat in chats]
    assert replies == [purchase(shop, 1500), purchase(shop, 1501)]


def test_webshops_test_goals_stay_out_of_train_where_a_pack_orders_them_otherwise(small, tmp_path):
    real = shopfloor.load(small, goals="human").tasks
    secret = next(goal.instruction for goal in real if held_out_split(goal.instruction)).partition(", and price")[0]
    made_up = [f"mug number {number}" for number in range(1502)]
    made_up[goal_order(len(made_up), DEFAULT_SEED)[1501]] = secret
    shop = shop_of_mugs(tmp_path, [(each, "blue") for each in made_up])
    assert shop.tasks[1501].instruction.startswith(secret)
    episodes = [episode(shop, 1500), episode(shop, 1501)]
    summary, kept = imported(tmp_path, episodes, None, profile=shop.spec.profile)
    assert ([each.task for each in kept], summary.in_other_splits, summary.held_out) == ([1500], 1, 0)
    (tmp_path / "all").mkdir()
    imported(tmp_path / "all", episodes, profile=shop.spec.profile)
    config = make_config(profile=shop.spec.profile, goals="human")
    assert open_demonstrations(config, tmp_path / "all" / "run").tasks == [1500]


def test_an_instruction_of_several_goals_is_the_firsts(tmp_path):
    shop = shop_of_mugs(tmp_path, [("a mug", "blue"), ("A mug.", "red"), ("a cup", "red"), ("a cup", "red")])
    cups = [goal.index for goal in shop.tasks if "cup" in goal.instruction]
    mugs = [goal.index for goal in shop.tasks if goal.index not in cups]
    summary, episodes = imported(tmp_path, [episode(shop, mugs[1]), episode(shop, cups[1])], profile=shop.spec.profile)
    assert {each.session: each.task for each in episodes} == {"line 1": mugs[0], "line 2": cups[0]}
    assert summary.differences[SEVERAL_GOALS] == [f"{tmp_path / NAME}.jsonl, line 1"]


def test_what_differs_is_counted_and_what_cannot_be_played_is_skipped(shop, tmp_path):
    task = next(goal.index for goal in shop.tasks if goal.has_price_cap)
    whole = episode(shop, task)
    actions = whole["actions"]

    def with_states(old, new):
        return whole | {"states": [state.replace(old, new) for state in whole["states"]]}

    episodes = [
        episode(shop, task, actions[:2]),
        with_states("price lower than ", "price lower than 1"),
        with_states("[button] Next > [button_]", "[button] B000000000 [button_]"),
        with_states("[button] Reviews [button_]", "[button] Reviews [button_]\n[button] Attributes [button_]"),
        with_states(shop.tasks[task].instruction, "a thing that nobody wants"),
        whole | {"actions": [actions[0], "click[b000000000]", *actions[2:]]},
        {"states": whole["states"] * 2, "actions": actions * 2},
    ]
    summary, kept = imported(tmp_path, episodes, profile="sample")
    assert [each.ended for each in kept] == ["left", "done", "done", "done"]
    lines = {difference: [place[-1] for place in places] for difference, places in summary.differences.items()}
    assert lines == {OTHER_PRICE_LIMIT: ["2"], OTHER_PAGE: ["3"]}
    assert [each["reason"] for each in summary.skipped] == [
        "no goal of the pack has its instruction, 'a thing that nobody wants'",
        "the shop does not accept its action 2, 'click[b000000000]'",
        f"its action {len(actions) + 1} comes after the purchase",
    ]


def test_the_attributes_page_is_offered_where_a_person_opened_it(tmp_path):
    shop = shopfloor.load("sample", goals="human", show_attrs=True)
    actions = [*purchase(shop, 0)[:2], "click[Attributes]", "click[< prev]", "click[buy now]"]
    write(tmp_path / "one.zip", [episode(shop, 0, actions)])
    printed = run_cli("import-logs", "one.zip", "--split", "test", "--output", "run", cwd=tmp_path).stdout
    assert "People opened the Attributes page" in printed
    assert actions_of(RunFolder(tmp_path / "run").read_trajectories()[0]) == actions


def test_the_wrong_shop_is_named(shop, small, tmp_path):
    with pytest.raises(DataError, match=r"no goal of the pack has its instruction.*need full"):
        imported(tmp_path, [episode(shop, 0)], None, profile=small)
    with pytest.raises(UsageError, match="human goals, and this shop has others"):
        imported(tmp_path, [episode(shop, 0)], profile="sample", goals="synthetic")
    with pytest.raises(UsageError, match=r"train split is empty.*--split all"):
        imported(tmp_path, [episode(shopfloor.load(small, goals="human"), 0)], None, profile=small)


@pytest.mark.parametrize(
    "change",
    [
        {"actions": ["search[mug]"]},
        {"actions": None},
        {"states": [], "actions": []},
        {"states": ["a"], "actions": ["b"]},
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(shop, tmp_path, change):
    with pytest.raises(DataError, match=r"\.jsonl, line 2, is not a page of the site's log or a person's episode"):
        imported(tmp_path, [episode(shop, 0), episode(shop, 1) | change], profile="sample")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:-100],
        lambda data: data[:200] + bytes(20) + data[220:],
        lambda data: data.replace(b".jsonl", b".other"),
        lambda data: b"version https://git-lfs.github.com/spec/v1\n",
    ],
)
def test_a_damaged_archive_is_refused(shop, tmp_path, spoil):
    path = write(tmp_path / "all.zip", [episode(shop, 0)])
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(DataError, match=r"all\.zip|no logged pages or episodes"):
        import_logs([path], tmp_path / "run", ShopSpec(profile="sample"))

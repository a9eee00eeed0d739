"""The JSON API."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import accumulate

import pytest

from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.server.config import MAX_ADDRESS_BYTES, MAX_BODY_BYTES, ServerConfig
from shopfloor.server.episodes import Episodes
from tests.server.serving import ordering_tasks, play, purchase, served, start, step, task_with_options, wait_until
from tests.support import run_cli


@pytest.mark.parametrize("mode", ["text", "react"])
@pytest.mark.parametrize("thoughts", ["invalid", "counted", "free"])
def test_the_same_rules_give_the_same_counts_here_and_in_the_log(sample_shop, tmp_path, thoughts, mode):
    local = Episode(sample_shop, 0, Rules(3, mode, thoughts))
    with served(sample_shop, tmp_path, log=RunLog(tmp_path / "log", sample_shop)) as http:
        episode = start(http, 0, max_steps=3, observation_mode=mode, thoughts=thoughts)
        for number, action in enumerate(["think[a]", "search[mug]", "click[next >]", *["think[b]"] * 3]):
            if not local.over:
                observation = local.step(action).observation
                first, again = (step(http, episode, action, request_id=str(number)).json() for _ in range(2))
                assert first == again
                found = [first[name] for name in ("observation", "valid", "steps", "truncated")]
                assert found == [observation.text, observation.valid, local.steps, local.truncated]
    (logged,) = RunFolder(tmp_path / "log").read_trajectories()
    assert (logged.turns, logged.ended, len(logged.steps)) == (3, "turn_limit", local.steps + local.free_thoughts)
    run_cli("rescore", tmp_path / "log")


@pytest.mark.parametrize("mode", ["text", "text_rich", "html", "url"])
def test_an_episode_is_the_local_one(http, sample_shop, mode):
    task = task_with_options(sample_shop)
    actions = ["click[nothing]", *purchase(sample_shop, task)]
    states = accumulate(actions, sample_shop.step, initial=sample_shop.reset(task))
    for count, (found, state) in enumerate(zip(play(http, task, actions, observation_mode=mode), states, strict=True)):
        page = sample_shop.page(state)
        assert (found["observation"], found["clickables"]) == (page.view(mode), page.clickables)
        assert (found["steps"], found["valid"], found["terminated"]) == (count, state.valid, state.done)
    assert (found["reward"], found["success"], found["parts"]) == tuple(sample_shop.outcome(state))
    assert found["reward"] > 0
    assert http.get(f"/api/episodes/{found['id']}").json() == found


def test_an_order_is_scored_once(cart_http, cart_shop):
    task = next(ordering_tasks(cart_shop))
    last = play(cart_http, task, cart_shop.oracle(task))[-1]
    assert (last["reward"], last["success"]) == (1.0, True)
    assert step(cart_http, last, "click[finish]").status_code == 409
    assert cart_http.post(f"/api/episodes/{last['id']}/branch").status_code == 409


def test_a_repeated_request_id_gives_the_first_reply(http):
    episode = start(http)
    first = step(http, episode, "search[mug]", request_id="a").json()
    second = step(http, episode, "click[next >]", request_id="b").json()
    assert step(http, episode, "click[next >]", request_id="b").json() == second
    assert step(http, episode, "search[mug]", request_id="a").json() == first
    assert step(http, episode, "search[cup]", request_id="a").status_code == 409
    assert http.get(f"/api/episodes/{episode['id']}").json() == second


def test_steps_sent_at_once_each_count_once(http):
    episode = play(http, 0, ["search[mug]"])[-1]
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda n: step(http, episode, "click[next >]", request_id=str(n // 4)).json(), range(40))
    assert sorted(reply["steps"] for reply in replies) == [2 + n // 4 for n in range(40)]
    assert "Page 11 " in http.get(f"/api/episodes/{episode['id']}").json()["observation"]


def test_a_branch_goes_its_own_way(cart_http, cart_shop):
    task = next(ordering_tasks(cart_shop))
    actions = cart_shop.oracle(task)
    cut = actions.index("click[place order]")
    trunk = play(cart_http, task, actions[:cut])[-1]
    branch = cart_http.post(f"/api/episodes/{trunk['id']}/branch").json()
    assert branch["id"] != trunk["id"]
    assert branch | {"id": trunk["id"]} == trunk
    assert [step(cart_http, branch, action).json()["reward"] for action in actions[cut:]][-1] == 1.0
    assert step(cart_http, trunk, "click[finish]").json()["reward"] == 0.0


def test_each_step_of_a_batch_stands_alone(http):
    one, other = start(http), start(http)
    steps = [{"id": id, "action": "search[mug]"} for id in (one["id"], "unknown", other["id"])]
    results = http.post("/api/steps", json={"steps": steps}).json()["results"]
    assert [result["status"] for result in results] == [200, 404, 200]
    assert results[2]["episode"] == http.get(f"/api/episodes/{other['id']}").json()
    assert http.post("/api/steps", json={"steps": steps[:1] * 2}).status_code == 422


def test_the_step_limit_truncates(http):
    last = play(http, 0, ["search[mug]", "click[next >]"], max_steps=2)[-1]
    assert (last["truncated"], last["terminated"], last["success"]) == (True, False, False)
    assert step(http, last, "click[next >]").status_code == 409


def test_a_seed_repeats_the_draw(http, sample_shop):
    drawn = [start(http, None, split="test", seed=seed)["task_index"] for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]
    assert set(drawn) <= set(sample_shop.split("test"))


def test_ids_are_long_and_belong_to_the_api_alone(http):
    ids = [start(http)["id"] for _ in range(20)]
    assert len({id[:6] for id in ids}) == 20
    assert min(map(len, ids)) >= 22
    assert http.get(f"/api/episodes/{http.post('/create').json()}").status_code == 404


def test_tasks_and_health(http, sample_shop):
    listed = http.get("/api/tasks", params={"split": "test", "offset": 3, "limit": 2}).json()
    assert listed["total"] == len(sample_shop.split("test"))
    assert listed["tasks"] == [{"index": i, "instruction": sample_shop.tasks[i].instruction} for i in (3, 4)]
    health = http.get("/api/health").json()
    assert (health["profile"], health["is_sample"], health["tasks"]) == ("sample", True, len(sample_shop.tasks))


def test_closing_makes_room_and_metrics_count(sample_shop, tmp_path):
    with served(sample_shop, tmp_path, max_episodes=2) as http:
        actions = purchase(sample_shop, 0)
        finished, _ = play(http, 0, actions)[-1], start(http)
        refused = http.post("/api/episodes")
        assert refused.status_code == 429
        assert "--max-episodes" in refused.json()["error"]
        assert [http.delete(f"/api/episodes/{finished['id']}").status_code for _ in range(2)] == [204, 404]
        start(http)
        metrics = http.get("/api/metrics").json()
    names = ("episodes_live", "episodes_started", "episodes_finished", "steps")
    assert [metrics[name] for name in names] == [2, 3, 1, len(actions)]


def test_idle_episodes_expire(sample_shop, tmp_path):
    with served(sample_shop, tmp_path, idle_seconds=0.1) as http:
        episode = start(http)
        wait_until(lambda: http.get("/api/metrics").json()["episodes_expired"])
        assert step(http, episode, "search[mug]").status_code == 404


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("POST /api/episodes", b"{", 400, "not JSON"),
        ("POST /api/episodes", b'{"split": "\xff"}', 400, "UTF-8"),
        ("POST /api/episodes", b"[]", 422, "object"),
        ("POST /api/episodes", b'{"task": 1}', 422, "unknown field `task`"),
        ("POST /api/episodes", b'{"task_index": 99999999}', 422, "no task 99999999"),
        ("POST /api/episodes", b'{"observation_mode": "video"}', 422, "observation_mode"),
        ("POST /api/episodes", b" " * (MAX_BODY_BYTES + 1), 413, "1,048,576 bytes"),
        ("POST /api/episodes/x/step", b'{"action": 1}', 422, "action"),
        ("POST /api/episodes/x/step", b'{"action": "\\ud800"}', 400, "not JSON"),
        ("POST /api/episodes/x/step", b'{"action": "search[a]"}', 404, "no such episode"),
        ("GET /api/episodes/%ff%00", None, 404, "no such episode"),
        ("POST /api/steps", b'{"steps": [%b]}' % b",".join([b'{"id": "", "action": ""}'] * 1025), 422, "1024"),
        ("GET /api/tasks?limit=many", None, 422, "limit"),
        ("GET /api/tasks?" + "a" * MAX_ADDRESS_BYTES, None, 414, "60,000 bytes"),
        ("GET /api/steps", None, 405, "POST"),
        ("GET /api/episodes/x/step", None, 405, "POST"),
        ("GET /api/nothing", None, 404, "no such page"),
        ("POST /step", b'{"env_idx": 1, "action": ""}', 404, "no such episode"),
        ("POST /reset", b'{"env_idx": 1, "session_id": -1}', 422, "no task -1"),
        ("GET /observation", None, 422, "env_idx"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_the_cause(http, request_line, body, status, cause):
    reply = http.request(*request_line.split(), content=body)
    assert reply.status_code == status
    assert cause in reply.json()["error"]


def test_an_old_episode_that_is_in_use_stays(sample_shop, tmp_path):
    async def survivors():
        episodes = Episodes(ServerConfig(sample_shop, tmp_path / "store.sqlite"))
        with closing(episodes.store):
            for id in ("idle", "busy"):
                await episodes.start("api", Episode(sample_shop, 0, episodes.rules()), id=id)
            busy = await episodes.step("api", "busy", "search[mug]")
            while await episodes.store.expire(busy.touched):
                pass
            return episodes.store.ids("api")

    assert asyncio.run(survivors()) == ["busy"]


def test_two_workers_take_turns_in_one_episode(sample_shop, tmp_path):
    with served(sample_shop, tmp_path) as one, served(sample_shop, tmp_path) as other:
        episode = play(one, 0, ["search[mug]"])[-1]
        for number, http in enumerate([other, one, other, one], 2):
            assert f"Page {number} " in step(http, episode, "click[next >]").json()["observation"]
        other.delete(f"/api/episodes/{episode['id']}")
        assert step(one, episode, "click[next >]").status_code == 404


def test_an_unknown_parameter_of_the_task_list_is_refused(sample_shop, tmp_path):
    with served(sample_shop, tmp_path) as http:
        reply = http.get("/api/tasks?kinds=garden")
    assert (reply.status_code, "kinds" in reply.json()["error"]) == (422, True)

"""Runs and trainings on a real cluster of two nodes, neither of which has the driver's pack at first."""

import json
import os
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import shopfloor
from shopfloor.data.home import pack_path
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.integrations.ray.cluster import _call_on_node
from tests.integrations.ray_cluster import free_port, started_cluster, wait_until
from tests.support import ROOT, needs, run_cli, run_python

slow = pytest.mark.skipif(os.environ.get("SHOPFLOOR_TESTS_SLOW") != "1", reason="set SHOPFLOOR_TESTS_SLOW=1")
# Each process finds its own working folder here, so the nodes cannot see the driver's files.
DRIVER_ONLY = Path("/proc/self/cwd")
POLICY_FILE = "policy.safetensors"
NODES = ("head", "second")
pytestmark = pytest.mark.skipif(not DRIVER_ONLY.exists(), reason="needs Linux")


@pytest.fixture(scope="module")
def cluster():
    needs("ray")
    with started_cluster(*NODES) as cluster:
        yield cluster


@pytest.fixture
def lone_head():
    needs("ray")
    with started_cluster("head") as cluster:
        yield cluster


@pytest.fixture
def agent_file(tmp_path):
    text = Path(__file__).with_name("gated_agent.py").read_text()
    (tmp_path / "gated.py").write_text(text.replace("MEETING_FOLDER", str(tmp_path)))
    return DRIVER_ONLY / "gated.py"


def without_timings(value):
    if isinstance(value, dict):
        return {name: without_timings(each) for name, each in value.items() if not is_timing(name)}
    return list(map(without_timings, value)) if isinstance(value, list) else value


def is_timing(name):
    return name.endswith("duration_ms") or name == "timestamp"


def results(folder):
    files = ("webshop-results.json", "webshop-detailed.json")
    return [without_timings(json.loads((folder / name).read_text())) for name in files]


def on_cluster(cluster, folder, *arguments, address=None, env=None, **options):
    flags = ["--ray", address or cluster.address, "--output", "ray"]
    return run_cli(*arguments, *flags, cwd=folder, env=cluster.env | (env or {}), timeout=900, **options)


def require_equal_to_local(folder, *arguments, **options):
    run_cli(*arguments, "--output", "local", cwd=folder, **options)
    assert results(folder / "ray") == results(folder / "local")


def empty_caches(cluster):
    for node in NODES:
        shutil.rmtree(cluster.folder / node / "cache" / "received", ignore_errors=True)


def begun(folder):
    path = folder / "begun"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_a_run_equals_a_local_one_though_a_worker_and_a_node_are_killed(lone_head, small, agent_file, tmp_path):
    cluster = lone_head
    agent = ["--agent", f"{agent_file}:Gated", "--timeout", "1000000"]
    run = ["run", "--protocol", "verl-agent", "--profile", small, *agent]
    with ThreadPoolExecutor() as threads:
        playing = threads.submit(on_cluster, cluster, tmp_path, *run)
        try:
            # A driver attaches to any node at its own address, and ends with it. So the second node joins later.
            wait_until(lambda: playing.done() or begun(tmp_path), "an episode on the head")
            cluster.start("second")
            wait_until(lambda: playing.done() or len(begun(tmp_path)) == 2, "an episode on each node")
            assert not playing.done(), playing.result()
            first = {node: (task, pid) for node, task, pid in begun(tmp_path)}
            cluster.kill("second")
            # A worker may outlive its node for long enough to hand in its episode.
            for _, pid in first.values():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        finally:
            (tmp_path / "open").touch()
        playing.result()
    plays = Counter(task for _, task, _ in begun(tmp_path))
    assert {task for task, count in plays.items() if count > 1} == {first["head"][0], first["second"][0]}
    assert len((tmp_path / "ray" / "episodes.jsonl").read_text().splitlines()) == 500
    require_equal_to_local(tmp_path, *run)
    for node in NODES:
        assert [path.read_bytes() for path in cluster.received("pack", node)] == [pack_path(small).read_bytes()]
        assert [path.name for path in cluster.received("agent", node)] == ["gated.py"]


def test_a_node_keeps_its_pack_and_replaces_a_damaged_one(cluster, small, tmp_path):
    run = ["run", "--profile", small, "--agent", "random", "--max-tasks", "60", "--trials", "2", "--concurrency", "4"]

    def copies_after(name):
        (tmp_path / name).mkdir()
        on_cluster(cluster, tmp_path / name, *run)
        return {path: path.stat() for path in cluster.received("pack")}

    before = copies_after("first")
    after = copies_after("again")
    assert before
    assert all(after[path].st_mtime_ns == before[path].st_mtime_ns for path in before)
    for path in after:
        path.write_bytes(path.read_bytes()[:-1000])
    assert pack_path(small).read_bytes() in [path.read_bytes() for path in copies_after("repaired")]
    require_equal_to_local(tmp_path / "repaired", *run)


def test_a_suite_without_a_pack_is_sent_and_each_worker_keeps_its_agent(cluster, tmp_path):
    shutil.copy(ROOT / "tests" / "toy_suite.py", tmp_path / "crates.py")
    suite = f"{DRIVER_ONLY}/crates.py:Crates"
    program = f"""
import shopfloor
class Counting:
    turns = 0
    def act(self, observation):
        import os
        self.turns += 1
        return f"{{os.getpid()}} {{self.turns}}"
shopfloor.evaluate(Counting(), suite={suite!r}, max_turns=1, ray={cluster.address!r}, output="ray")
"""
    run_python("-c", program, cwd=tmp_path, env=cluster.env)
    trajectories = list(RunFolder(tmp_path / "ray").read_trajectories())
    # An agent that was made anew for each batch would give each answer of its worker again.
    assert len({each.actions[0] for each in trajectories}) == len(trajectories) == 12
    assert {each.suite for each in trajectories} == {suite}
    assert cluster.received("suite")


HANDED_OVER = """
import shopfloor

class Mugs(shopfloor.Shop):
    def step(self, state, action):
        return super().step(state, "search[mug]")

class Agent:
    def act(self, observation):
        return "nonsense"
"""


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param("exec(open('mine.py').read()); agent, suite = Agent, Mugs", id="classes of the script"),
        pytest.param("import mine; agent, suite = mine.Agent(), mine.Mugs", id="from a module"),
        pytest.param("agent, suite = 'mine:Agent', 'mine:Mugs'", id="named by module"),
        pytest.param("agent, suite = 'mine.py:Agent', 'mine.py:Mugs'", id="named by file"),
    ],
)
def test_a_user_s_agent_and_suite_play_on_the_workers(arguments, cluster, tmp_path):
    (tmp_path / "mine.py").write_text(HANDED_OVER)
    program = f"""
import shopfloor
{arguments}
shopfloor.evaluate(agent, suite=suite, max_tasks=2, max_turns=1, ray={cluster.address!r}, output="ray")
"""
    run_python("-c", program, cwd=tmp_path, env=cluster.env)
    trajectories = RunFolder(tmp_path / "ray").read_trajectories()
    assert [(each.actions, each.steps[0].observation.kind) for each in trajectories] == [(["nonsense"], "results")] * 2


def test_what_cannot_be_sent_is_refused_with_the_remedy(cluster, tmp_path):
    program = f"""
exec(open({str(ROOT / "tests" / "toy_suite.py")!r}).read())
import shopfloor, threading
class Locked:
    lock = threading.Lock()
    def act(self, observation):
        return ""
for agent, suite in [("oracle", Crates), (Locked(), "classic")]:
    try:
        shopfloor.evaluate(agent, suite=suite, ray={cluster.address!r}, output=str(id(agent)), quiet=True)
    except shopfloor.ShopfloorError as error:
        print(error)
"""
    suite, agent = run_python("-c", program, cwd=tmp_path, env=cluster.env).stdout.splitlines()
    assert suite.startswith("The suite __main__:Crates cannot be sent")
    assert agent.startswith("The agent cannot be sent")
    assert "name it as file.py:Class" in suite


@pytest.mark.parametrize("method", ["rl", pytest.param("imitation", marks=slow)])
def test_a_training_equals_a_local_one(method, cluster, small, no_default_profile, tmp_path):
    needs("torch")
    train = ["train", method, "--protocol", "holdout", "--updates", "2"]
    on_cluster(cluster, tmp_path, *train)
    run_cli(*train, "--output", "local", cwd=tmp_path)
    assert (tmp_path / "ray" / POLICY_FILE).read_bytes() == (tmp_path / "local" / POLICY_FILE).read_bytes()


@slow
def test_a_checkpoint_is_sent_to_the_nodes(cluster, small, no_default_profile, tmp_path):
    needs("torch")
    run_cli("train", "rl", "--protocol", "holdout", "--updates", "1", "--output", "trained", cwd=tmp_path)
    policy = (tmp_path / "trained" / POLICY_FILE).read_bytes()
    run = ["run", "--protocol", "holdout", "--split", "eval", "--max-tasks", "10", "--agent", DRIVER_ONLY / "trained"]
    on_cluster(cluster, tmp_path, *run)
    require_equal_to_local(tmp_path, *run)
    assert policy in [path.read_bytes() for path in cluster.received("agent")]


def test_failed_tasks_are_played_again_and_announced_and_a_learner_is_refused(cluster, tmp_path):
    (tmp_path / "mine.py").write_text("class Learner:\n    act = on_episode_end = print\n")
    program = f"""
import shopfloor
for ray, output in [({cluster.address!r}, "ray"), (None, "local")]:
    rows = []
    plan = dict(max_tasks=6, trials=3, until_success=True, concurrency=4)
    run = shopfloor.evaluate("rule", **plan, ray=ray, output=output, on_episode=rows.append)
    assert sorted((row["task"], row["trial"]) for row in rows) == [(each.task, each.trial) for each in run.trajectories]
    assert run.complete and len(rows) > 6
try:
    shopfloor.evaluate("mine.py:Learner", ray={cluster.address!r}, output="learner")
except shopfloor.ShopfloorError as error:
    print(error)
"""
    assert "Leave out --ray" in run_python("-c", program, cwd=tmp_path, env=cluster.env).stdout
    assert results(tmp_path / "ray") == results(tmp_path / "local")


def test_an_error_on_a_node_ends_the_run_with_its_message(cluster, agent_file, tmp_path):
    done = on_cluster(cluster, tmp_path, "run", "--agent", f"{agent_file}:Absent", status=None)
    assert "On the Ray node" in done.stderr
    assert "cannot be loaded" in done.stderr


def test_a_node_with_another_version_does_no_work():
    calls = []
    refusal = _call_on_node("0.0.0", lambda *arguments: calls.append(arguments), None, {})
    assert ("Install one version" in str(refusal), calls) == (True, [])


def test_a_file_in_pieces_arrives_whole_or_not_at_all(cluster, tmp_path):
    (tmp_path / "source" / "inner").mkdir(parents=True)
    (tmp_path / "source" / "inner" / "large").write_bytes(content := os.urandom(20 << 20))
    program = """
import sys
from contextlib import suppress
from pathlib import Path
from shopfloor.errors import DataError
from shopfloor.integrations.ray.cluster import connect
from shopfloor.integrations.ray.cluster import receive, send
with connect(sys.argv[1]):
    (file,) = send(Path("source"))
    print(receive("whole", {"whole": [file]}))
    try:
        receive("damaged", {"damaged": [file._replace(pieces=file.pieces[::-1])]})
    except DataError as error:
        print(error)
"""
    env = cluster.env | {"SHOPFLOOR_HOME": tmp_path / "home"}
    folder, refusal = run_python("-c", program, cluster.address, cwd=tmp_path, env=env).stdout.splitlines()
    assert (Path(folder) / "inner" / "large").read_bytes() == content
    assert "inner/large arrived damaged" in refusal
    assert [path.name for path in Path(folder).parent.iterdir() if path.is_dir()] == ["whole"]


@pytest.mark.parametrize(
    ("address", "message"), [("127.0.0.1:{}", "No Ray cluster answers"), ("http://127.0.0.1:{}", "--ray takes")]
)
def test_a_wrong_address_is_refused_at_once(address, message, tmp_path):
    needs("ray")
    done = run_cli("run", "--ray", address.format(free_port()), "--output", tmp_path, status=None)
    assert message in done.stderr
    assert not RunFolder(tmp_path).exists()


@slow
def test_a_driver_outside_the_cluster(cluster, small, tmp_path):
    run = ["run", "--profile", small, "--suite", "cart", "--agent", "oracle", "--max-tasks", "30"]
    empty_caches(cluster)
    on_cluster(cluster, tmp_path, *run, address=cluster.client_address)
    require_equal_to_local(tmp_path, *run)


@slow
def test_an_agent_that_kills_its_worker_ends_the_run(cluster, agent_file, tmp_path):
    done = on_cluster(cluster, tmp_path, "run", "--agent", f"{agent_file}:Crashing", "--max-tasks", "1", status=None)
    assert "Ray lost the worker" in done.stderr


@slow
def test_the_tagger_goes_with_a_pack_that_has_titles_to_tag(cluster, small_files, tagger, tmp_path, monkeypatch):
    from shopfloor.data import build as builder
    from shopfloor.data.importer import import_files

    monkeypatch.setenv("SHOPFLOOR_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(builder, "FULLY_TAGGED_PRODUCTS", 10)
    pack = import_files("large", small_files, tagger=shutil.copytree(tagger, tmp_path / "tagger"))
    assert pack.info.tagged < len(pack)
    shutil.rmtree(tmp_path / "tagger")
    empty_caches(cluster)
    run, env = ["run", "--profile", "large", "--max-tasks", "20"], {"SHOPFLOOR_TAGGER": tagger}
    on_cluster(cluster, tmp_path, *run, env=env)
    require_equal_to_local(tmp_path, *run, env=env)
    assert cluster.received("tagger")


@slow
def test_32_actors_with_drop_in_envs_step_together(cluster, small, small_files, tagger):
    needs("gym")
    driver = Path(__file__).with_name("actor_envs.py")
    done = run_python(driver, cluster.address, *small_files[:2], tagger, env=cluster.env, timeout=900)
    # The result is not always the driver's last line of output.
    (output,) = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert (output["goals"], len(output["episodes"])) == (6910, 32)
    for episode in output["episodes"]:
        shop = shopfloor.load(small, seed=episode["seed"])
        state = shop.reset(episode["task"])
        for action, page, reward, done in episode["steps"]:
            state = shop.step(state, action)
            assert (reward, done) == (state.reward, state.done)
            assert page == shop.page(state).text
        assert state.done
    assert any(episode["steps"][-1][2] > 0 for episode in output["episodes"])

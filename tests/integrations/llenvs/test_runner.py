import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import shopfloor
from shopfloor.agents import AgentError, ServiceError, SetupError
from shopfloor.chat import Reply, TrajectoryRunner, environment_registry
from shopfloor.errors import UsageError
from tests.integrations.interfaces import right_purchase
from tests.support import needs, run_python


class Completions(BaseHTTPRequestHandler):
    """A model that plays the server's `plan` on its `instruction`, and dithers on any other."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], request))
        _, first, *turns = request["messages"]
        text = self.server.plan[len(turns) // 2] if self.server.instruction in first["content"] else "Let me think."
        answer = json.dumps({"choices": [{"message": {"role": "assistant", "content": text}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def model_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Completions) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_a_program_for_llenvs_runs_with_only_its_import_changed(model_server, sample_shop):
    needs("openai")
    shop = shopfloor.load("sample", goals="human", num_products=1000)
    model_server.instruction = instruction = shop.tasks[0].instruction
    model_server.plan = plan = right_purchase(shop, 0)
    program, address = Path(__file__).with_name("llenvs_program.py"), f"http://127.0.0.1:{model_server.server_port}/v1"
    done = run_python(program, address, *plan, env={"SHOPFLOOR_PROFILE": "sample"})
    registry, adapter, model = json.loads(done.stdout)

    assert registry.pop("prompt").split("\n\n") == [
        f"Instruction: {instruction}",
        shop.page(shop.reset(0)).text_rich.rstrip("\n"),
        "\nActions: search[keywords] or click[element]",
    ]
    assert registry == {
        "info": {"instruction": instruction, "task_index": 0, "session_id": "0"},
        "roles": ["assistant", "user"] * len(plan),
        "end": [True, False, True, True, 1.0],
        "hidden": [0, len(plan), "click[buy now]"],
    }

    said, observed = (message["content"] for message in adapter.pop("messages"))
    assert (said, "Use the tags.\n\nWebShop [SEP]" in observed) == ("[invalid action]", True)
    assert adapter == {
        "about": {"name": "webshop:text", "adapter": "webshop", "type": "multi_turn"},
        "end": [False, True, True, "__invalid_action_noop__"],
        "offered": ["search"],
    }

    assert model == {"one": [True, 1.0, len(plan)], "batch": [0.5, 0.5]}
    assert len(model_server.requests) == 2 * len(plan) + 15
    path, key, second = model_server.requests[1]
    assert (path, key) == ("/v1/chat/completions", "Bearer a key")
    assert [message["role"] for message in second.pop("messages")] == ["system", "user", "assistant", "user"]
    assert second == {"model": "shopper", "temperature": 0.5, "max_tokens": 64, "stream": False}


class Scripted:
    """Buys rightly on the first four tasks, but for those that are to fail."""

    def __init__(self, shop, failures=None):
        self.plans = {shop.tasks[task].instruction: (task, right_purchase(shop, task)) for task in range(4)}
        self.failures = failures or {}

    def complete(self, messages, params, tools=()):
        task, plan = self.plans[messages[0]["content"].partition("\n")[0].removeprefix("Instruction: ")]
        if task in self.failures and len(messages) > 1:
            raise self.failures[task]
        return Reply(plan[len(messages) // 2])


def runner_of(backend, **settings):
    return TrajectoryRunner(environment_registry.get(profile="sample", human_goals=False), backend, **settings)


def test_a_batch_keeps_the_order_and_equals_single_runs(sample_shop):
    runner = runner_of(Scripted(sample_shop))
    batch = runner.run_batch([3, 0, 2, 0], batch_size=3)
    assert batch.trajectory_results == list(map(runner.run_trajectory, [3, 0, 2, 0]))
    assert (batch.success_rate, batch.mean_reward, batch.unscored) == (1.0, 1.0, [])
    assert batch.trajectory_results[0].trajectory.current_state.metadata.is_terminal


def test_the_models_failure_scores_zero_and_the_services_leaves_no_metrics(sample_shop):
    runner = runner_of(Scripted(sample_shop, {1: AgentError("too long"), 2: ServiceError("down")}))
    with pytest.warns(UserWarning, match="failed on 1 of 3 tasks"):
        batch = runner.run_batch(range(3))
    assert (batch.success_rate, batch.mean_reward, batch.unscored) == (None, None, [(2, "down")])
    assert runner.run_batch(range(2)).success_rate == 0.5
    assert batch.trajectory_results[1].metadata == {"task_index": 1, "num_steps": 1, "error": "too long"}
    with pytest.raises(ServiceError, match="down"):
        runner.run_batch([2])


def test_a_wrong_key_stops_the_batch(sample_shop):
    with pytest.raises(SetupError, match="wrong key"):
        runner_of(Scripted(sample_shop, {0: SetupError("wrong key")})).run_batch(range(4))


@pytest.mark.parametrize(
    ("tasks", "settings", "cause"),
    [
        ([], {}, "one or more task indices"),
        (5, {}, "one or more task indices"),
        ([0, -1], {}, "from 0 to"),
        ([0, None], {}, "from 0 to"),
        ([0], {"batch_size": 0}, "whole number from 1"),
    ],
)
def test_a_bad_batch_is_refused_before_the_model_is_asked(tasks, settings, cause, sample_shop):
    with pytest.raises(UsageError, match=cause):
        runner_of(Scripted(sample_shop, {0: SetupError("asked")})).run_batch(tasks, **settings)


def test_a_bad_argument_says_what_is_allowed(sample_shop):
    with pytest.raises(UsageError, match=r"'prompt_template'.*environment, backend, sampling_params, system_prompt"):
        runner_of(Scripted(sample_shop), prompt_template="x")
    with pytest.raises(UsageError, match=r"complete\(messages, params\).*not a str"):
        runner_of("a model's name")
    with pytest.raises(UsageError, match="not a Shop"):
        TrajectoryRunner(sample_shop, Scripted(sample_shop))


def test_a_batch_outside_the_split_or_the_kinds_is_refused_before_the_model_is_asked(sample_shop):
    backend = Scripted(sample_shop, {0: SetupError("asked")})
    kind = sample_shop.describe(0).category
    other = next(task for task in range(50) if sample_shop.describe(task).category != kind)
    for settings, task, cause in [({"split": "test"}, 500, "chosen split"), ({"kinds": kind}, other, "of the kinds")]:
        runner = TrajectoryRunner(environment_registry.get(human_goals=False, **settings), backend)
        with pytest.raises(UsageError, match=cause):
            runner.run_batch([0, task])

"""The examples of agents that learn, against a loopback model."""

from shopfloor import open_run
from tests.agents.scripted_model import ScriptedModel
from tests.agents.services import Says, turn_of
from tests.support import ROOT, run_python


def run_example(name, service, folder, *flags):
    arguments = ["tiny", "--base-url", f"{service.address}/v1", "--max-tasks", 3, "--output", folder, *flags]
    return run_python(ROOT / "examples" / name, *arguments).stdout, open_run(folder)


def oracle_if(is_helped):
    """A model that solves a task if its system prompt helps, and otherwise runs out of turns."""
    suite = ScriptedModel("classic").suite

    def answer(request):
        system, first, *_ = (message["content"] for message in request.body["messages"])
        if "tell yourself" in request.body["messages"][-1]["content"]:
            return Says("Choose the options.")
        task = next(task for task in range(3) if suite.tasks[task].instruction in first)
        actions = suite.oracle(task) if is_helped(task, system) else ["search[zzz]"] * 20
        return Says(actions[turn_of(request) - 1])

    return answer


def test_reflexion_solves_a_task_once_it_has_advice(tmp_path, service):
    # Task n needs n pieces of advice.
    service.policy = oracle_if(lambda task, system: system.count("Choose the options.") >= task)
    printed, run = run_example("reflexion.py", service, tmp_path, "--trials", 2)
    assert "Trial 1: 33.3% solved\nTrial 2: 66.7% solved" in printed
    reflections = [
        each.body["messages"][-1]["content"] for each in service.requests if "tell yourself" in str(each.body)
    ]
    assert len(reflections) == 2
    assert all("Nothing was bought." in text for text in reflections)
    assert run.metrics["tokens"]["total"] == 12 * len(service.requests)


def test_a_memory_carries_a_success_to_later_tasks(tmp_path, service):
    service.policy = oracle_if(lambda task, system: system.count("You solved") == task)
    printed, run = run_example("memory.py", service, tmp_path)
    assert "Task 0: reward 1.00\nTask 1: reward 1.00\nTask 2: reward 1.00" in printed
    assert (run.success_rate, run.config.name, run.config.learns) == (1.0, "Memory", True)

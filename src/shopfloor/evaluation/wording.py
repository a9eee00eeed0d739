"""A run and its metrics in words and tables, for the terminal, the summary and the report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from shopfloor.evaluation.folder import Header

MEASURES = {"average_reward": "Score", "success_rate": "SR", "strict_success_rate": "Strict SR"}
_PARTS = {"r_type": "type", "r_att": "attributes", "r_option": "options", "r_price": "price"}


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def describe_run(header: Header) -> str:
    settings, plan, pack = header.settings, header.plan, header.pack
    catalogue = f" on {pack.name} ({pack.products:,} products)" if pack else ""
    parts = [f"Agent {settings.agent.label}{catalogue}", settings.shop.tasks_label]
    if settings.shop.reward not in (None, "classic"):
        parts.append(f"{settings.shop.reward} reward")
    if settings.protocol:
        parts.append(f"protocol {settings.protocol}")
    if plan:
        source = f"the {plan.split} split" if plan.split else "a list"
        parts.append(f"{counted(plan.task_count, 'task')} of {source}")
        parts += [f"{plan.trials} trials each"] * (plan.trials > 1)
    return ", ".join(parts)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def measure(name: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}.4f}" if name == "average_reward" else f"{value:{sign}.1%}"


def span(name: str, ends: list[float], sign: str = "") -> str:
    return " to ".join(measure(name, end, sign) for end in ends)


def headline(results: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """Each main measure's name, value and interval."""
    if not results["scored_trials"]:
        return [(label, "none", "no episode was scored") for label in MEASURES.values()]
    shown = [(label, name, results) for name, label in MEASURES.items()]
    if classic := results["classic"]:
        shown += [(f"Classic {MEASURES[name]}", name, classic) for name in ("average_reward", "success_rate")]
    return [
        (label, measure(name, scores[name]), f"95% interval {span(name, scores['intervals'][name])}")
        for label, name, scores in shown
    ]


def overview(results: Mapping[str, Any]) -> Table:
    tokens = results["tokens"]
    rows = {
        "Tasks": f"{results['total_tasks']:,}",
        "Trials": f"{results['total_trials']:,}",
        "Failures of the service": f"{results['service_failures']:,}",
        "Errors and timeouts of the agent": f"{results['agent_failures']:,}",
        "Average turns": f"{results['average_turns']:.2f}",
        "Average steps": f"{results['average_steps']:.2f}",
        "Average duration": f"{results['average_duration_ms']:,.0f} ms",
        "Invalid actions": f"{results['invalid_action_rate']:.1%}",
        "Tokens": f"{tokens['total']:,} ({tokens['prompt']:,} in, {tokens['completion']:,} out)",
        **{f"Reward part: {_PARTS[name]}": f"{value:.3f}" for name, value in results["reward_parts"].items()},
    }
    return Table("Metrics", ["Metric", "Value"], [list(row) for row in rows.items()])


def pass_rates(results: Mapping[str, Any]) -> Table:
    rows = [[k, f"{rate:.1%}", f"{results['pass_hat_k'][k]:.1%}"] for k, rate in results["pass_at_k"].items()]
    return Table("Repeated trials", ["k", "pass@k", "pass^k"], rows if len(rows) > 1 else [])


def failures(results: Mapping[str, Any]) -> Table:
    return _count_table("Why episodes failed", "Reason", results["failure_reasons"])


def strict_failures(results: Mapping[str, Any]) -> Table:
    return _count_table("Failed checks", "Check", results["strict_failures"])


def categories(results: Mapping[str, Any]) -> Table:
    return _group_table("Category", results["by_category"])


def levels(results: Mapping[str, Any]) -> Table:
    return _group_table("Level", results["by_level"])


def all_tables(results: Mapping[str, Any]) -> list[Table]:
    tables = (make(results) for make in (overview, pass_rates, failures, strict_failures, categories, levels))
    return [table for table in tables if table.rows]


def settings_table(results: Mapping[str, Any]) -> Table:
    """The system prompt is too long for a row, and is left to the caller."""
    settings = dict(results["settings"])
    pack = settings.pop("pack")
    settings |= {"system_prompt": None, "services": ", ".join(settings["services"]) or None}
    shown = {"pack": pack and f"{pack['name']} ({pack['products']:,} products)", **settings}
    rows = [[name.replace("_", " "), str(value)] for name, value in shown.items() if value is not None]
    return Table("Settings", ["Setting", "Value"], rows)


def comparison_table(comparison: Mapping[str, Any]) -> Table:
    pairs, rows = comparison["paired_tasks"], []
    for name, label in MEASURES.items():
        each = comparison[name]
        values = [measure(name, each["a"]), measure(name, each["b"]), measure(name, each["difference"], "+")]
        p_value = "-" if each["p_value"] is None else f"{each['p_value']:.2g}"
        tasks = [f"{each[key]:,}" if pairs else "-" for key in ("tasks_better", "tasks_worse")]
        rows.append([label, *values, span(name, each["interval"], "+"), p_value, *tasks])
    title = f"Paired on {counted(pairs, 'task')}" if pairs else "Not paired"
    return Table(title, ["Measure", "A", "B", "B - A", "95% interval", "p", "B better", "B worse"], rows)


def _count_table(title: str, column: str, counts: Mapping[str, int]) -> Table:
    return Table(title, [column, "Episodes"], [[name.replace("_", " "), f"{n:,}"] for name, n in counts.items()])


def _group_table(column: str, groups: Mapping[str, Any]) -> Table:
    rows = [
        [name or "(none)", f"{scores['scored_trials']:,}", *(measure(key, scores[key]) for key in MEASURES)]
        for name, scores in groups.items()
    ]
    return Table(f"By {column.lower()}", [column, "Episodes", *MEASURES.values()], rows)

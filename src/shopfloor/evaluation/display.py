"""A run and its metrics in words and tables, for the terminal, the summary and the report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shopfloor.evaluation.run_folder import RunHeader
from shopfloor.evaluation.tables import Table

MEASURES = {"average_reward": "Score", "success_rate": "SR", "strict_success_rate": "Strict SR"}
# The metrics that `headline` reads.
HEADLINE_KEYS = (
    "scored_trials",
    "missing_trials",
    *MEASURES,
    "intervals",
    "bounds",
    "classic",
    "sets",
    "flags",
    "ended_by",
)
_FAULTS = {"refusal": "a refusal", "timeout": "a timeout", "cut_off": "a cut-off reply"}
_PARTS = {"r_type": "type", "r_att": "attributes", "r_option": "options", "r_price": "price"}


def describe_run(header: RunHeader) -> str:
    """The agent, the shop and the tasks of a run, in one line."""
    config, pack = header.config, header.pack
    spec, tasks = config.episodes.spec, config.episodes.tasks
    catalogue = f" on {pack.name} ({pack.products:,} products)" if pack else ""
    parts = [f"Agent {config.agent.label}{catalogue}", spec.tasks_label]
    if spec.reward not in (None, "classic"):
        parts.append(f"{spec.reward} reward")
    if spec.protocol:
        parts.append(f"protocol {spec.protocol}")
    if spec.task_filter:
        parts.append(str(spec.task_filter))
    if not config.is_log:
        source = f"the {tasks.split} split" if tasks.split else "a list"
        parts.append(f"{counted(len(tasks.indices), 'task')} of {source}")
    if (config.trials or 1) > 1:
        parts.append(f"{config.trials} trials each")
    return ", ".join(parts)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def measure(name: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}.4f}" if name == "average_reward" else f"{value:{sign}.1%}"


def span(name: str, ends: list[float], sign: str = "") -> str:
    return " to ".join(measure(name, end, sign) for end in ends)


def headline(results: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """The main measures, and beside them the episodes that a fault ended: each a name, a value and a remark."""
    of_all = f"of {counted(results['scored_trials'], 'scored episode')}"
    faults = [
        (f"Ended by {_FAULTS[name]}", f"{count:,}", of_all) for name, count in results["ended_by"].items() if count
    ]
    return _measures(results) + faults


def usage(results: Mapping[str, Any]) -> dict[str, str]:
    """What the model's replies took, by name."""
    tokens, cost = results["tokens"], results["cost"]
    cached = f", of them {count:,} cached" if (count := results["cached_tokens"]) else ""
    reasoning = f", of them {count:,} reasoning" if (count := results["reasoning_tokens"]) else ""
    rows = {
        "Invalid actions": f"{results['invalid_action_rate']:.1%}",
        "Repaired actions": f"{results['repairs']:,}" if results["repairs"] else "",
        "Tokens": f"{tokens['total']:,} ({tokens['prompt']:,} in{cached}; {tokens['completion']:,} out{reasoning})",
        "Cost": "" if cost is None else f"${cost:,.{2 if cost >= 1 else 4}f}",
    }
    return {name: value for name, value in rows.items() if value}


def _measures(results: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """Each with its interval. An incomplete run has bounds in place of the value and the interval."""
    if not results["scored_trials"]:
        return [(label, "none", "no episode was scored") for label in MEASURES.values()]
    shown = [(label, name, results) for name, label in MEASURES.items()]
    if classic := results["classic"]:
        shown += [(f"Classic {MEASURES[name]}", name, classic) for name in ("average_reward", "success_rate")]
    if missing := results["missing_trials"]:
        remark = f"bounds, with {counted(missing, 'missing episode')} at 0 and at 1"
        return [(label, span(name, scores["bounds"][name]), remark) for label, name, scores in shown]
    rows = [(label, name, scores[name], scores["intervals"][name]) for label, name, scores in shown]
    rates = {"Sets passed whole": results["sets"]} | {_words(name): each for name, each in results["flags"].items()}
    rows += [(label.capitalize(), "rate", each["rate"], each["interval"]) for label, each in rates.items() if each]
    return [(label, measure(name, value), f"95% interval {span(name, ends)}") for label, name, value, ends in rows]


def overview(results: Mapping[str, Any]) -> Table:
    rows = {
        "Tasks": f"{results['total_tasks']:,}",
        "Trials": f"{results['total_trials']:,}",
        "Interrupted episodes": f"{results['service_failures']:,}",
        "Errors and timeouts of the agent": f"{results['agent_failures']:,}",
        "Average turns": f"{results['average_turns']:.2f}",
        "Average steps": f"{results['average_steps']:.2f}",
        "Average duration": f"{results['average_duration_ms']:,.0f} ms",
        **usage(results),
        **{f"Reward part: {_PARTS[name]}": f"{value:.3f}" for name, value in results["reward_parts"].items()},
    }
    return Table("Metrics", ["Metric", "Value"], [list(row) for row in rows.items()])


def pass_rates(results: Mapping[str, Any]) -> Table:
    rows = [[k, f"{rate:.1%}", f"{results['pass_hat_k'][k]:.1%}"] for k, rate in results["pass_at_k"].items()]
    return Table(_title("Repeated trials", results), ["k", "pass@k", "pass^k"], rows if len(rows) > 1 else [])


def failures(results: Mapping[str, Any]) -> Table:
    return _count_table("Why episodes failed", "Reason", results["failure_reasons"])


def strict_failures(results: Mapping[str, Any]) -> Table:
    return _count_table("Failed checks", "Check", results["strict_failures"])


def categories(results: Mapping[str, Any]) -> Table:
    return _group_table(_title("By category", results), "Category", results["by_category"])


def levels(results: Mapping[str, Any]) -> Table:
    return _group_table(_title("By level", results), "Level", results["by_level"])


def all_tables(results: Mapping[str, Any]) -> list[Table]:
    tables = (make(results) for make in (overview, pass_rates, failures, strict_failures, categories, levels))
    return [table for table in tables if table.rows]


def settings_table(results: Mapping[str, Any]) -> Table:
    """The system prompt is too long for a row, and is left to the caller."""
    settings = dict(results["settings"])
    pack = settings.pop("pack")
    settings |= {"system_prompt": None, "services": ", ".join(settings["services"]) or None}
    shown = {"pack": pack and f"{pack['name']} ({pack['products']:,} products)", **settings}
    rows = [[_words(name), str(value)] for name, value in shown.items() if value is not None]
    return Table("Settings", ["Setting", "Value"], rows)


def _words(name: str) -> str:
    return name.replace("_", " ")


def _title(title: str, results: Mapping[str, Any]) -> str:
    return f"{title}, of the scored episodes only" if results["missing_trials"] else title


def _count_table(title: str, column: str, counts: Mapping[str, int]) -> Table:
    return Table(title, [column, "Episodes"], [[_words(name), f"{n:,}"] for name, n in counts.items()])


def _group_table(title: str, column: str, groups: Mapping[str, Any]) -> Table:
    rows = [
        [name or "(none)", f"{scores['scored_trials']:,}", *(measure(key, scores[key]) for key in MEASURES)]
        for name, scores in groups.items()
    ]
    return Table(title, [column, "Episodes", *MEASURES.values()], rows)

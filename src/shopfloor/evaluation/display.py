"""A run and its metrics in words and tables, for the terminal, the summary and the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from shopfloor.evaluation.run_folder import RunHeader
from shopfloor.evaluation.tables import ResultTable
from shopfloor.storage.redaction import without_known_secrets
from shopfloor.wording import counted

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
    "extra_purchases",
)
_FAULTS = {"refusal": "a refusal", "timeout": "a timeout", "cut_off": "a cut-off reply"}
_PARTS = {"r_type": "type", "r_att": "attributes", "r_option": "options", "r_price": "price"}


def describe_agent(label: str, models: Sequence[str]) -> str:
    """An agent's label, with the models that it called."""
    return f"{label} with {' + '.join(models)}" if models else label


def describe_models(models: Sequence[str]) -> str:
    """The line that names the models which a run's agent called."""
    return f"Models called: {', '.join(models)}"


def describe_run(header: RunHeader, models: Sequence[str] = ()) -> str:
    """The agent with the models that it called, the shop and the tasks of a run, in one line."""
    config = header.config
    pack = header.pack
    spec = config.episodes.spec
    tasks = config.episodes.tasks
    catalogue = f" on {pack.name} ({counted(pack.products, 'product')})" if pack else ""
    parts = [f"Agent {describe_agent(config.agent.label, models)}{catalogue}", spec.tasks_label]
    if spec.reward not in (None, "classic"):
        parts.append(f"{spec.reward} reward")
    if spec.protocol:
        parts.append(f"protocol {spec.protocol}")
    if spec.task_filter:
        parts.append(str(spec.task_filter))
    if not config.is_log:
        source = describe_split(tasks.split) if tasks.split else "a list"
        parts.append(f"{counted(len(tasks.indices), 'task')} of {source}")
    if config.until_success:
        parts.append(f"each until it succeeds, in at most {counted(config.trials or 1, 'trial')}")
    elif (config.trials or 1) > 1:
        parts.append(f"{config.trials} trials each")
    if config.learns:
        parts.append("with feedback after each episode")
    name = f"{config.name}: " if config.name else ""
    return without_known_secrets(name + ", ".join(parts))


def describe_split(split: str) -> str:
    """A split as a sentence names it, such as `the test split`."""
    return "all splits" if split == "all" else f"the {split} split"


def measure(name: str, value: float, sign: str = "") -> str:
    """The value of a measure in print: Score with four decimals, and a rate as a percentage."""
    return f"{value:{sign}.4f}" if name == "average_reward" else f"{value:{sign}.1%}"


def span(name: str, ends: Sequence[float], sign: str = "") -> str:
    """The two ends of a measure's interval or bounds, in print."""
    return " to ".join(measure(name, end, sign) for end in ends)


def headline(results: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """The main measures, and beside them the faults and the extra purchases: each a name, a value and a remark."""
    of_all = f"of {counted(results['scored_trials'], 'scored episode')}"
    faults = [
        (f"Ended by {_FAULTS[name]}", f"{count:,}", of_all) for name, count in results["ended_by"].items() if count
    ]
    rows = _measures(results) + faults
    if extra := results["extra_purchases"]:
        rows.append(("Extra purchases", f"{extra:,}", "shown with their rewards, and not in the Score"))
    return rows


def usage(results: Mapping[str, Any]) -> dict[str, str]:
    """What the model's replies took, by name."""
    tokens = results["tokens"]
    sent = f"{tokens['prompt']:,} in"
    if cached := results["cached_tokens"]:
        sent += f", of them {cached:,} cached"
    received = f"{tokens['completion']:,} out"
    if reasoning := results["reasoning_tokens"]:
        received += f", of them {reasoning:,} reasoning"
    rows = {"Invalid actions": f"{results['invalid_action_rate']:.1%}"}
    if results["repairs"]:
        rows["Repaired actions"] = f"{results['repairs']:,}"
    rows["Tokens"] = f"{tokens['total']:,} ({sent}; {received})"
    if (cost := results["cost"]) is not None:
        rows["Cost"] = _dollars(cost)
    if probed := results["probe_tokens"]:
        price = "" if cost is None else f" and {_dollars(results['probe_cost'])}"
        rows["Context probes"] = f"{probed:,} of those tokens{price}"
    return rows


def _dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"


def _measures(results: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """The main measures with their intervals. An incomplete run has bounds in place of both."""
    if not results["scored_trials"]:
        return [(label, "none", "no episode was scored") for label in MEASURES.values()]
    shown = [(label, name, results) for name, label in MEASURES.items()]
    if classic := results["classic"]:
        shown += [(f"Classic {MEASURES[name]}", name, classic) for name in ("average_reward", "success_rate")]
    if missing := results["missing_trials"]:
        return [_bounds_row(label, name, scores["bounds"][name], missing) for label, name, scores in shown]
    rows = [_interval_row(label, name, scores[name], scores["intervals"][name]) for label, name, scores in shown]
    if results.get("until_success"):
        rows = [(label, value, f"of each task's last trial; {remark}") for label, value, remark in rows]
    if sets := results["sets"]:
        rows.append(_interval_row("Sets passed whole", "rate", sets["rate"], sets["interval"]))
    for name, flag in results["flags"].items():
        rows.append(_interval_row(_words(name).capitalize(), "rate", flag["rate"], flag["interval"]))
    return rows


def _interval_row(label: str, name: str, value: float, interval: Sequence[float] | None) -> tuple[str, str, str]:
    remark = f"95% interval {span(name, interval)}" if interval else "no interval, with no spread to measure"
    return label, measure(name, value), remark


def _bounds_row(label: str, name: str, bounds: Sequence[float] | None, missing: int) -> tuple[str, str, str]:
    episodes = counted(missing, "missing episode")
    if bounds is None:
        return label, "none", f"no bounds, with {episodes} and rewards outside 0 to 1"
    return label, span(name, bounds), f"bounds, with {episodes} at 0 and at 1"


def overview(results: Mapping[str, Any]) -> ResultTable:
    """The table of a run's counts, averages and usage."""
    rows = {
        "Tasks": f"{results['total_tasks']:,}",
        "Trials": f"{results['total_trials']:,}",
        "Interrupted episodes": f"{results['total_trials'] - results['scored_trials']:,}",
        "Scored errors and timeouts of the agent": f"{results['agent_failures']:,}",
        "Average turns": f"{results['average_turns']:.2f}",
        "Average steps": f"{results['average_steps']:.2f}",
        "Average duration": f"{results['average_duration_ms']:,.0f} ms",
        **({"Models called": ", ".join(results["models"])} if results["models"] else {}),
        **usage(results),
        **{f"Reward part: {_PARTS[name]}": f"{value:.3f}" for name, value in results["reward_parts"].items()},
    }
    return ResultTable("Metrics", ["Metric", "Value"], [list(row) for row in rows.items()])


def pass_rates(results: Mapping[str, Any]) -> ResultTable:
    """The table of pass@k and pass^k. It has no rows unless tasks were repeated."""
    rows = [[k, f"{rate:.1%}", f"{results['pass_hat_k'][k]:.1%}"] for k, rate in results["pass_at_k"].items()]
    return ResultTable(_title("Repeated trials", results), ["k", "pass@k", "pass^k"], rows if len(rows) > 1 else [])


def by_trial(results: Mapping[str, Any]) -> ResultTable:
    """The table of how a run stood after each trial. It has no rows unless trials depend on the earlier ones."""
    rows = [
        [
            str(each["trial"]),
            f"{each['episodes']:,}",
            *(measure(name, each[name]) for name in ("average_reward", "success_rate", "cumulative_success_rate")),
            span("success_rate", each["cumulative_interval"]),
        ]
        for each in results["by_trial"]
        if each["episodes"]
    ]
    columns = ["Trial", "Episodes", "Score", "SR", "Cumulative SR", "Its 95% interval"]
    return ResultTable("After each trial", columns, rows if results["settings"]["trials"] != 1 else [])


def failures(results: Mapping[str, Any]) -> ResultTable:
    """The table of the reasons why episodes failed."""
    return _count_table("Why episodes failed", "Reason", results["failure_reasons"])


def strict_failures(results: Mapping[str, Any]) -> ResultTable:
    """The table of the checks that episodes failed."""
    return _count_table("Failed checks", "Check", results["strict_failures"])


def categories(results: Mapping[str, Any]) -> ResultTable:
    """The table of the main measures by category."""
    return _group_table(_title("By category", results), "Category", results["by_category"])


def levels(results: Mapping[str, Any]) -> ResultTable:
    """The table of the main measures by level."""
    return _group_table(_title("By level", results), "Level", results["by_level"])


def all_tables(results: Mapping[str, Any]) -> list[ResultTable]:
    """Every table of metrics that has rows."""
    makers = (overview, pass_rates, by_trial, failures, strict_failures, categories, levels)
    tables = (make(results) for make in makers)
    return [table for table in tables if table.rows]


def settings_table(results: Mapping[str, Any]) -> ResultTable:
    """The table of a run's settings. The system prompt is too long for a row, and is left to the caller."""
    settings = dict(results["settings"])
    pack = settings.pop("pack")
    del settings["system_prompt"]
    settings["services"] = ", ".join(settings["services"]) or None
    shown = {"pack": pack and f"{pack['name']} ({counted(pack['products'], 'product')})", **settings}
    rows = [[_words(name), str(value)] for name, value in shown.items() if value is not None]
    return ResultTable("Settings", ["Setting", "Value"], rows)


def _words(name: str) -> str:
    return name.replace("_", " ")


def _title(title: str, results: Mapping[str, Any]) -> str:
    return f"{title}, of the scored episodes only" if results["missing_trials"] else title


def _count_table(title: str, column: str, counts: Mapping[str, int]) -> ResultTable:
    return ResultTable(title, [column, "Episodes"], [[_words(name), f"{n:,}"] for name, n in counts.items()])


def _group_table(title: str, column: str, groups: Mapping[str, Any]) -> ResultTable:
    rows = [
        [name or "(none)", f"{scores['scored_trials']:,}", *(measure(key, scores[key]) for key in MEASURES)]
        for name, scores in groups.items()
    ]
    return ResultTable(title, [column, "Episodes", *MEASURES.values()], rows)

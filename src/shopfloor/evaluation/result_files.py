"""The results that a run publishes: the metrics, the trials and a summary, in the three files of elizaOS."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from shopfloor.agents.bridge import page_type
from shopfloor.agents.prompts import available_actions
from shopfloor.errors import DataError
from shopfloor.evaluation import display
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.run_folder import RUN_VERSION
from shopfloor.evaluation.tables import ResultTable, markdown_lines, markdown_text
from shopfloor.evaluation.trajectory import Step, Trajectory
from shopfloor.storage.files import remove_drafts, replacing
from shopfloor.storage.json_lines import encode_json
from shopfloor.storage.unicode import well_formed
from shopfloor.storage.versions import require_version

RESULTS_FILE = "webshop-results.json"
DETAILS_FILE = "webshop-detailed.json"
SUMMARY_FILE = "webshop-summary.md"


def write_result_files(run: Run, *, details: bool = True) -> None:
    """Write the three files into the run's folder, or without `details` the two short ones."""
    folder = run.folder.path
    if details:
        _write(folder / DETAILS_FILE, _details(run))
    else:
        # One from before a resume would no longer agree with the other two.
        (folder / DETAILS_FILE).unlink(missing_ok=True)
    _write(folder / SUMMARY_FILE, (well_formed(line).encode() for line in _summary(run)))
    _write(folder / RESULTS_FILE, [json.dumps(run.metrics, indent=2).encode()])


def remove_result_files(folder: Path) -> None:
    """Delete the three files, which a change to a log has outdated."""
    for name in (RESULTS_FILE, DETAILS_FILE, SUMMARY_FILE):
        (folder / name).unlink(missing_ok=True)


def publish_log(run: Run) -> None:
    """Write a log's three files, unless its folder is read-only. Its writers do not, since that reads all episodes."""
    if os.access(run.path, os.W_OK):
        with run.folder.publishing():
            write_result_files(run)


def read_published_metrics(folder: Path) -> dict[str, float | None]:
    """The number of trials and the main measures in a run's results file. Empty if it has no such file."""
    path = folder / RESULTS_FILE
    if not path.exists():
        return {}
    try:
        saved = json.loads(path.read_bytes())
        require_version(path, saved["version"], RUN_VERSION)
        results = upgrade(saved)
        published = {name: results[name] for name in ("total_trials", *display.MEASURES)}
        msgspec.convert(published, dict[str, float | None])
    except (ValueError, TypeError, KeyError, RecursionError, msgspec.ValidationError) as error:
        raise DataError(
            f"{path} is damaged ({error!r}). Delete it; `shopfloor run --resume` writes it anew."
        ) from error
    return published


def upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    """The content of a results file of any release, with its measures as this one writes them."""
    if saved["version"] == 1 and not saved["scored_trials"]:
        # A mean of no episodes was written as 0.
        return saved | dict.fromkeys(display.MEASURES)
    if saved["version"] <= 2 and saved.get("complete") is False:
        # An incomplete run had the means of its scored episodes.
        return saved | dict.fromkeys(display.MEASURES)
    return saved


def _write(path: Path, lines: Iterable[bytes]) -> None:
    remove_drafts(path)
    with replacing(path) as file:
        file.writelines(line + b"\n" for line in lines)


def _details(run: Run) -> Iterator[bytes]:
    """The lines of the detailed file. Each trial is one, so that the whole is never in memory."""
    facts = f'"notices": {json.dumps(run.notices)}, "models": {json.dumps(run.models)}'
    yield f'{{"version": {RUN_VERSION}, {facts}, "results": ['.encode()
    for number, episode in enumerate(run.trajectories, 1):
        comma = b"," if number < len(run.trajectories) else b""
        yield encode_json(_trial(episode)) + comma
    yield b"]}"


def _trial(episode: Trajectory) -> dict[str, Any]:
    result = episode.result
    return {
        "task_id": episode.task_id,
        "trial_number": episode.trial,
        "success": result.success,
        "purchased_product_id": result.purchased,
        "reward": result.reward,
        "turns_used": episode.turns,
        "duration_ms": episode.duration_ms,
        "steps": [_step(step, result.parts if step.done else {}) for step in episode.steps],
        "final_response": _final_response(episode),
        "error": episode.error,
        "tokens_used": episode.tokens,
        "instruction": episode.instruction,
        "category": episode.category,
        "ended": episode.ended,
        "failure_reason": result.reason if episode.is_scored else None,
        "strict_success": result.strict,
        "strict_failures": result.failures,
    }


def _final_response(episode: Trajectory) -> str:
    if replies := episode.replies:
        return replies[-1].text
    return episode.steps[-1].action if episode.steps else ""


def _step(step: Step, parts: dict[str, Any]) -> dict[str, Any]:
    observation = step.observation
    page = {
        "page_type": page_type(observation.kind),
        "message": observation.text if observation.page_text is None else observation.page_text,
        "available_actions": available_actions(observation),
    }
    info = {"valid": observation.valid, **parts}
    if step.reply:
        info |= {"reply": step.reply.text, "tool_calls": step.reply.tool_calls, "finish": step.reply.finish_reason}
    return {"action": step.action, "observation": page, "reward": step.reward, "done": step.done, "info": info}


def _summary(run: Run) -> Iterator[str]:
    results = run.metrics
    yield f"# WebShop results\n\n{markdown_text(display.describe_run(run.header, run.models))}."
    yield from (f"\n> {markdown_text(notice)}" for notice in results["notices"])
    rows = [*map(list, display.headline(results)), ["Status", results["summary"]["status"], ""]]
    main = ResultTable("Result", ["Measure", "Value", "Interval"], rows)
    for table in (main, *display.all_tables(results), display.settings_table(results)):
        yield f"\n## {table.title}\n"
        yield from markdown_lines(table)
    if differences := results["protocol"]["differences"]:
        yield "\n## Differences from the published set-up\n"
        yield from (f"- {markdown_text(difference)}" for difference in differences)

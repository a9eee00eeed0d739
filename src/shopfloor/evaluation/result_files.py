"""elizaOS's three files."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from shopfloor.agents.bridge import page_type
from shopfloor.agents.prompts import available_actions
from shopfloor.evaluation import display as wording
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.run_folder import RUN_VERSION
from shopfloor.evaluation.tables import Table, markdown_lines, markdown_text
from shopfloor.evaluation.trajectory import Step, Trajectory
from shopfloor.storage.files import remove_drafts, replacing
from shopfloor.storage.json_lines import encode_json

RESULTS_FILE, DETAILS_FILE, SUMMARY_FILE = "webshop-results.json", "webshop-detailed.json", "webshop-summary.md"


def write_result_files(run: Run, *, details: bool = True) -> None:
    folder = run.folder.path
    if details:
        _write(folder / DETAILS_FILE, _details(run))
    else:
        # One from before a resume would no longer agree with the other two.
        (folder / DETAILS_FILE).unlink(missing_ok=True)
    _write(folder / SUMMARY_FILE, (line.encode(errors="backslashreplace") for line in _summary(run)))
    _write(folder / RESULTS_FILE, [json.dumps(run.metrics, indent=2).encode()])


def _write(path: Path, lines: Iterable[bytes]) -> None:
    remove_drafts(path)
    with replacing(path) as file:
        file.writelines(line + b"\n" for line in lines)


def _details(run: Run) -> Iterator[bytes]:
    """One trial a line, so that the whole is never in memory."""
    yield f'{{"version": {RUN_VERSION}, "notices": {json.dumps(run.notices)}, "results": ['.encode()
    for number, episode in enumerate(run.trajectories, 1):
        yield encode_json(_trial(episode)) + b"," * (number < len(run.trajectories))
    yield b"]}"


def _trial(episode: Trajectory) -> dict[str, Any]:
    result, replies = episode.result, episode.replies
    return {
        "task_id": episode.task_id,
        "trial_number": episode.trial,
        "success": result.success,
        "purchased_product_id": result.purchased,
        "reward": result.reward,
        "turns_used": episode.turns,
        "duration_ms": episode.duration_ms,
        "steps": [_step(step, result.parts if step.done else {}) for step in episode.steps],
        "final_response": replies[-1].text if replies else "".join(step.action for step in episode.steps[-1:]),
        "error": episode.error,
        "tokens_used": episode.tokens,
        "instruction": episode.instruction,
        "category": episode.category,
        "ended": episode.ended,
        "failure_reason": result.reason if episode.is_scored else None,
        "strict_success": result.strict,
        "strict_failures": result.failures,
    }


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
    yield f"# WebShop results\n\n{markdown_text(wording.describe_run(run.header))}."
    yield from (f"\n> {markdown_text(notice)}" for notice in results["notices"])
    rows = [*map(list, wording.headline(results)), ["Status", results["summary"]["status"], ""]]
    main = Table("Result", ["Measure", "Value", "Interval"], rows)
    for table in (main, *wording.all_tables(results), wording.settings_table(results)):
        yield f"\n## {table.title}\n"
        yield from markdown_lines(table)
    if differences := results["protocol"]["differences"]:
        yield "\n## Differences from the published set-up\n"
        yield from (f"- {markdown_text(difference)}" for difference in differences)

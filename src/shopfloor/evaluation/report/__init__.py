"""A run as one HTML file that needs no network."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from shopfloor.core.page import PageView
from shopfloor.evaluation import display as wording
from shopfloor.evaluation.report.plots import make_plots
from shopfloor.evaluation.report.sampling import listed_episodes
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.trajectory import Step, Trajectory

REPORT_FILE = "report.html"


def write_report(run: Run, path: Path | None, max_episodes: int | None = None) -> Path:
    path = path or run.folder.path / REPORT_FILE
    results, shown = run.metrics, listed_episodes(run.trajectories, max_episodes)
    script, style = _source("browser.js"), _source("report.css")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    html = environment.from_string(_source("report.html")).render(
        agent=run.config.agent.label,
        description=wording.describe_run(run.header),
        results=results,
        headline=wording.headline(results),
        plots=make_plots(run),
        tables=[wording.overview(results), wording.pass_rates(results)],
        groups=[wording.categories(results), wording.levels(results)],
        settings=wording.settings_table(results),
        shown=len(shown),
        # With no `<` in it, no text can end the element that holds it.
        episodes=json.dumps(_browsable(shown), separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        style=style,
        policy=f"default-src 'none'; img-src data:; script-src '{_digest(script)}'; style-src '{_digest(style)}'",
    )
    with run.folder.creating(path) as file:
        file.write(html.encode(errors="replace"))
    return path


def _source(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _browsable(episodes: Sequence[Trajectory]) -> dict[str, Any]:
    """Each page's text is stored once, since most are seen many times."""
    pages: dict[str, int] = {}

    def page(observation: PageView) -> int:
        return pages.setdefault(observation.text, len(pages))

    listed = [
        {
            **_facts(episode),
            "start": page(episode.start),
            "is_conversation": not episode.start.clickables,
            "steps": [{**_step(step), "page": page(step.observation)} for step in episode.steps],
        }
        for episode in episodes
    ]
    return {"episodes": listed, "pages": list(pages)}


def _facts(episode: Trajectory) -> dict[str, Any]:
    result = episode.result
    outcome = (result.reason or "success") if episode.is_scored else "interrupted"
    return {
        **{name: getattr(episode, name) for name in ("task_id", "task", "trial", "instruction", "category", "turns")},
        "reward": result.reward if episode.is_scored else None,
        "outcome": outcome.replace("_", " "),
        "failed": episode.is_scored and not result.success,
        "retry": episode.retry,
        "strict": result.strict,
        "ended": episode.ended.replace("_", " "),
        "error": episode.error,
        "tokens": episode.tokens,
        "misses": [failure.text for failure in result.failures],
        "explanation": result.explained().splitlines(),
    }


def _step(step: Step) -> dict[str, Any]:
    shown: dict[str, Any] = {"action": step.action, "valid": step.observation.valid, "kind": step.observation.kind}
    if step.inferred:
        shown["inferred"] = True
    if step.typed is not None and step.action != f"search[{step.typed}]":
        shown["typed"] = step.typed
    if reply := step.reply:
        calls = (f"{call.name}({call.arguments})" for call in reply.restored().tool_calls)
        shown |= {"reply": "\n".join([reply.text, *calls]).strip(), "finish": reply.finish_reason}
    return shown

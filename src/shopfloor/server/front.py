"""The pages for people: pick a task, and afterwards see its reward explained. These may show the target."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import jinja2
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from shopfloor.core.episode import Episode
from shopfloor.core.suite import SPLITS
from shopfloor.errors import UsageError
from shopfloor.server import models
from shopfloor.server.bodies import convert, html_reply, read_form
from shopfloor.server.episodes import Episodes
from shopfloor.server.refusal import RefusalError
from shopfloor.server.site import PERSON

_TASKS_SHOWN = 10
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("shopfloor.server"), autoescape=True, undefined=jinja2.StrictUndefined
)


@dataclass
class _Choice:
    """Without a task, one is drawn from the split."""

    task: int | None = None
    split: models.Split = "all"


class FrontPage:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite

    def routes(self) -> list[Route]:
        return [
            *(Route(path, self.tasks) for path in ("/", "/app", "/app/")),
            Route("/app/start", self.start, methods=["POST"]),
            Route("/app/result/{session}", self.result),
        ]

    async def tasks(self, request: Request) -> Response:
        asked = convert(request.query_params, models.TaskRange)
        indices = self._suite.split(asked.split)
        return self._page(
            "tasks.html",
            count=len(self._suite.tasks),
            splits=[name for name in SPLITS if self._has_split(name)],
            split=asked.split,
            tasks=[(i, self._suite.tasks[i].instruction) for i in indices[asked.offset :][:_TASKS_SHOWN]],
            previous=max(asked.offset - _TASKS_SHOWN, 0) if asked.offset else None,
            next=asked.offset + _TASKS_SHOWN if asked.offset + _TASKS_SHOWN < len(indices) else None,
            is_logged=self._episodes.settings.log is not None,
        )

    async def start(self, request: Request) -> Response:
        choice = await read_form(request, _Choice)
        task = self._episodes.pick_task(choice.task, choice.split)
        session = f"{secrets.token_hex(12)}_fixed_{task}"
        episode = Episode(self._suite, task, self._episodes.rules(), session=session)
        await self._episodes.start(PERSON, episode, id=session)
        return RedirectResponse(f"/{session}", 303)

    async def result(self, request: Request) -> Response:
        saved = self._episodes.store.find(PERSON, request.path_params["session"])
        if saved is None or not saved.episode.over:
            raise RefusalError(404, "Only a task that was started on the front page, and is over, has a result.")
        episode, state = saved.episode, saved.episode.state
        cut_off = [f"The task was cut off at its limit of {episode.steps} steps."]
        return self._page(
            "result.html",
            task=state.task,
            following=(state.task + 1) % len(self._suite.tasks),
            instruction=self._suite.tasks[state.task].instruction,
            reward=state.reward,
            steps=episode.steps,
            lines=cut_off if episode.truncated else episode.result().explanation,
            table=episode.result().table,
        )

    def _has_split(self, name: str) -> bool:
        try:
            return bool(self._suite.split(name))
        except UsageError:
            return False

    def _page(self, template: str, **values: Any) -> Response:
        shared = {"pack": self._suite.pack, "notice": " ".join(self._suite.notices)}
        return html_reply(_templates.get_template(template).render(values, **shared))


def error_page(status: int, message: str) -> Response:
    values = {"status": status, "phrase": HTTPStatus(status).phrase, "message": message, "notice": None}
    return html_reply(_templates.get_template("error.html").render(values), status)

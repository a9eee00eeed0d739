"""The pages for people: pick a task, shop, and see the reward explained. The result may show the target."""

from __future__ import annotations

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from shopfloor.core.actions import read_action
from shopfloor.core.episode import Episode, check_task
from shopfloor.core.splits import SPLITS
from shopfloor.errors import UsageError
from shopfloor.evaluation.run_log import LoggedAction
from shopfloor.server import models
from shopfloor.server.bodies import convert, read_form
from shopfloor.server.clicks import REFUSALS, Click, Clicks, Landing
from shopfloor.server.episodes import Episodes
from shopfloor.server.frame import Frame
from shopfloor.server.pages import render, session_path
from shopfloor.server.paths import checked_query, task_in_name
from shopfloor.server.refusal import RefusalError
from shopfloor.server.saved import PERSON, StoredEpisode
from shopfloor.server.verdicts import new_session, person_id, person_of

_TASKS_PER_PAGE = 10
_COOKIE = "shopfloor_person"
_COOKIE_SECONDS = 365 * 86_400
_MOST_CHOICES = 20


class _Start(Struct):
    """Without a task, one is drawn from the split."""

    task: int | None = None
    split: models.Split = "all"
    # For a browser that keeps no cookie.
    person: str | None = None


class People:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._clicks = Clicks(episodes)
        self._frame = Frame(episodes)

    def routes(self) -> list[Route]:
        return [
            *(Route(path, self.tasks) for path in ("/", "/app", "/app/")),
            Route("/app/start", self.start, methods=["POST"]),
            Route("/app/result/{session}", self.result),
        ]

    def find(self, session: str) -> StoredEpisode | None:
        store = self._episodes.store
        return store.find(PERSON, session) or store.verdicts.find(session)

    def owns(self, session: str) -> bool:
        # The sessions of a version 1 store have plain names.
        return bool(person_of(session) or self.find(session))

    async def tasks(self, request: Request) -> Response:
        asked = convert(request.query_params, models.TaskRange)
        indices = self._suite.split(asked.split)
        return render(
            "tasks.html",
            pack=self._suite.pack,
            footnotes=self._suite.notices,
            count=len(self._suite.tasks),
            splits=[name for name in SPLITS if self._has_split(name)],
            split=asked.split,
            tasks=[(i, self._suite.tasks[i].instruction) for i in indices[asked.offset :][:_TASKS_PER_PAGE]],
            previous=max(asked.offset - _TASKS_PER_PAGE, 0) if asked.offset else None,
            next=asked.offset + _TASKS_PER_PAGE if asked.offset + _TASKS_PER_PAGE < len(indices) else None,
            is_logged=self._episodes.settings.log is not None,
        )

    async def start(self, request: Request) -> Response:
        asked = await read_form(request, _Start)
        task = self._episodes.pick_task(asked.task, asked.split)
        person = person_id(request.cookies.get(_COOKIE) or asked.person)
        session = new_session(person, task)
        episode = Episode(self._suite, task, self._episodes.rules(), session=session)
        await self._episodes.start(PERSON, episode, id=session)
        reply = RedirectResponse(session_path(session), 303)
        reply.set_cookie(_COOKIE, person, _COOKIE_SECONDS, path="/app", httponly=True)
        return reply

    async def result(self, request: Request) -> Response:
        session = request.path_params["session"]
        saved = self.find(session)
        if saved is None and person_of(session):
            return self._expired(session)
        if saved is None or not saved.episode.over:
            way_on = ("Back to the task", session_path(session, saved.action_count)) if saved else None
            raise RefusalError(
                404, "Only a task that was started on the front page, and is over, has a result.", way_on
            )
        return self._result(saved)

    async def respond(self, request: Request, session: str) -> Response:
        """A page of a person's task, or a click on one."""
        is_post = request.method == "POST"
        click = await read_form(request, Click) if is_post else convert(request.query_params, Click)
        if not is_post and (request.method == "HEAD" or click.action is None):
            return self.page(session, click.at or 0, request.query_params.get("refusal"))
        if not (saved := self.find(session)):
            return RedirectResponse(session_path(session), 303)
        checked_query(click.search_query or "")
        logged = self._clicks.action_of(saved, click)
        if logged is None:
            raise RefusalError(422, "Post `search_query` or `action`.")
        if not (is_post or self._opens_a_product(logged.action)):
            raise RefusalError(422, "A link can only open a product. Post any other action.")
        for each in [*map(LoggedAction, click.choices.splitlines()[:_MOST_CHOICES]), logged]:
            at, refusal = await self._take(session, click, each)
            if refusal:
                break
        return RedirectResponse(session_path(session, at, refusal), 303)

    def page(self, session: str, at: int | None = None, refusal: str | None = None) -> Response:
        """By default the latest page."""
        if not (saved := self.find(session)):
            return self._expired(session)
        if saved.episode.truncated:
            return self._result(saved, refusal)
        return self._frame.page(saved, saved.action_count if at is None else at, refusal)

    async def _take(self, session: str, click: Click, logged: LoggedAction) -> Landing:
        while saved := self._episodes.store.find(PERSON, session):
            if landing := await self._clicks.take(saved, click, logged):
                return landing
        return Landing(0, "over")

    def _opens_a_product(self, action: str) -> bool:
        name, argument = read_action(action)
        pack = self._suite.pack
        return name == "click" and pack is not None and (argument in pack or argument.upper() in pack)

    def _result(self, saved: StoredEpisode, refusal: str | None = None) -> Response:
        episode, result = saved.episode, saved.episode.result()
        cut_off = [f"The task ended unfinished, because all of its {episode.steps} steps were used."]
        return render(
            "result.html",
            footnotes=self._suite.notices,
            warning=REFUSALS.get(refusal or ""),
            task=episode.task,
            person=person_of(saved.id),
            is_retry=self._episodes.store.verdicts.is_retry(saved),
            following=(episode.task + 1) % len(self._suite.tasks),
            instruction=episode.instruction,
            reward=result.reward,
            steps=episode.steps,
            lines=cut_off if episode.truncated else result.explanation or [each.text for each in result.failures],
            table=result.table,
        )

    def _expired(self, session: str) -> Response:
        task = check_task(self._suite, task_in_name(session))
        instruction = self._suite.tasks[task].instruction
        return render("expired.html", 410, task=task, person=person_of(session), instruction=instruction)

    def _has_split(self, name: str) -> bool:
        try:
            return bool(self._suite.split(name))
        except UsageError:
            return False

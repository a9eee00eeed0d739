"""The pages for people: pick a task, shop, and see the reward explained. The result may show the target."""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlencode

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from shopfloor.core.actions import read_action
from shopfloor.core.episode import Episode, check_task
from shopfloor.core.splits import SPLITS
from shopfloor.errors import UsageError
from shopfloor.evaluation.sessions import PERSON, new_person_session, person_id, person_of
from shopfloor.server.episodes import Episodes
from shopfloor.server.messages import RefusalError, convert, read_form
from shopfloor.server.schemas import NonNegative, SplitName
from shopfloor.server.site.addresses import checked_query, session_path, task_in_name
from shopfloor.server.site.clicks import REFUSALS, ClickForm, ClickResult, Clicks
from shopfloor.server.site.frame import TaskFrame
from shopfloor.server.site.pages import render
from shopfloor.server.store import StoredEpisode

_TASKS_PER_PAGE = 10
_COOKIE = "shopfloor_person"
_COOKIE_SECONDS = 365 * 86_400


class _FrontPageQuery(Struct):
    split: SplitName = "all"
    offset: NonNegative = 0


class _StartForm(Struct):
    # Without a task, one is drawn from the split.
    task: int | None = None
    split: SplitName = "all"
    # For a browser that keeps no cookie.
    person: str | None = None


class _Arrival(Struct):
    """What the address after a click says of it. The page's script takes this out, so that it is said once."""

    outcome: str | None = None
    # The episode's steps at that time. After more, the click is no longer the last.
    steps: NonNegative = 0


class PeoplePages:
    """The front page, the tasks that are started there, and their results."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._clicks = Clicks(episodes)
        self._frame = TaskFrame(episodes)

    def routes(self) -> list[Route]:
        """The named routes. A task's own pages are at /SESSION, from where `respond` is called."""
        return [
            *(Route(path, self.front_page) for path in ("/", "/app", "/app/")),
            Route("/app/start", self.start, methods=["POST"]),
            Route("/app/result/{session}", self.result),
        ]

    def find(self, session: str) -> StoredEpisode | None:
        """A person's episode, whether it is live or finished."""
        store = self._episodes.store
        return store.find(PERSON, session) or store.finished_tasks.find(session)

    def owns(self, session: str) -> bool:
        """Whether a session is a person's, by its name or by the store."""
        return bool(person_of(session) or self.find(session))

    async def front_page(self, request: Request) -> Response:
        """List some tasks of a split."""
        asked = convert(request.query_params, _FrontPageQuery)
        indices = self._episodes.tasks(asked.split)
        end = asked.offset + _TASKS_PER_PAGE
        return render(
            "tasks.html",
            pack=self._suite.pack,
            footnotes=self._suite.notices,
            count=len(self._episodes.tasks()),
            last_task=len(self._suite.tasks) - 1,
            splits=self._splits,
            split=asked.split,
            tasks=[(index, self._suite.tasks[index].instruction) for index in indices[asked.offset : end]],
            previous=max(asked.offset - _TASKS_PER_PAGE, 0) if asked.offset else None,
            next=end if end < len(indices) else None,
            is_logged=self._episodes.config.log is not None,
        )

    async def start(self, request: Request) -> Response:
        """Start a task, and send the person to its first page."""
        asked = await read_form(request, _StartForm)
        task = self._episodes.pick_task(asked.task, asked.split)
        person = person_id(request.cookies.get(_COOKIE) or asked.person)
        session = new_person_session(person, task)
        episode = Episode(self._suite, task, self._episodes.site_rules, session=session)
        await self._episodes.start(PERSON, episode, id=session)
        reply = RedirectResponse(session_path(session), 303)
        reply.set_cookie(_COOKIE, person, _COOKIE_SECONDS, path="/app", httponly=True)
        return reply

    async def result(self, request: Request) -> Response:
        """Explain the reward of a task that is over."""
        session = request.path_params["session"]
        stored = self.find(session)
        if stored is None and person_of(session):
            return self._expired_page(session)
        if stored is None or not stored.episode.over:
            link = ("Back to the task", session_path(session, stored.action_count)) if stored else None
            raise RefusalError(404, "Only a task that was started on the front page, and is over, has a result.", link)
        return self._result_page(stored)

    async def respond(self, request: Request, session: str) -> Response:
        """Show a page of a person's task, or carry out a click on one."""
        if request.method == "POST":
            return await self._click(session, await read_form(request, ClickForm), is_link=False)
        click = convert(request.query_params, ClickForm)
        if request.method == "GET" and click.action is not None:
            return await self._click(session, click, is_link=True)
        return self.page(session, click.at or 0, convert(request.query_params, _Arrival))

    def page(self, session: str, at: int | None = None, arrival: _Arrival | None = None) -> Response:
        """The page of a person's task after `at` steps, and by default the latest."""
        arrival = arrival or _Arrival()
        stored = self.find(session)
        if stored is None:
            return self._expired_page(session, arrival.outcome)
        outcome = arrival.outcome if arrival.steps == stored.action_count else None
        if stored.episode.truncated:
            return self._result_page(stored, outcome)
        return self._frame.page(stored, stored.action_count if at is None else at, outcome)

    async def _click(self, session: str, click: ClickForm, *, is_link: bool) -> Response:
        stored = self.find(session)
        if stored is None:
            return self._redirect(session, ClickResult(0, "expired"))
        checked_query(click.search_query or "")
        logged = self._clicks.action_of(stored, click)
        if logged is None:
            raise RefusalError(422, "Post `search_query` or `action`.")
        if is_link and not self._opens_a_product(logged.action):
            raise RefusalError(422, "A link can only open a product. Post any other action.")
        return self._redirect(session, await self._clicks.take(session, click, logged))

    def _redirect(self, session: str, result: ClickResult) -> Response:
        stored = self.find(session)
        query = {"at": result.at, "outcome": result.outcome, "steps": stored.action_count if stored else 0}
        return RedirectResponse(f"{session_path(session)}?{urlencode(query)}", 303)

    def _opens_a_product(self, action: str) -> bool:
        name, argument = read_action(action)
        pack = self._suite.pack
        if name != "click" or pack is None:
            return False
        return argument in pack or argument.upper() in pack

    def _result_page(self, stored: StoredEpisode, outcome: str | None = None) -> Response:
        episode = stored.episode
        result = episode.result()
        if episode.truncated:
            lines = [f"The task ended unfinished, because all of its {episode.steps} steps were used."]
        else:
            lines = result.explanation or [failure.text for failure in result.failures]
        return render(
            "result.html",
            footnotes=self._suite.notices,
            warning=REFUSALS.get(outcome or ""),
            task=episode.task,
            person=person_of(stored.id),
            is_retry=self._episodes.store.finished_tasks.is_retry(stored),
            next_task=self._task_after(episode.task),
            instruction=episode.instruction,
            reward=result.reward,
            steps=episode.steps,
            lines=lines,
            table=result.table,
        )

    def _expired_page(self, session: str, outcome: str | None = None) -> Response:
        task = check_task(self._suite, task_in_name(session))
        instruction = self._suite.tasks[task].instruction
        warning = REFUSALS["expired"] if outcome == "expired" else None
        return render(
            "expired.html", 410, task=task, person=person_of(session), instruction=instruction, warning=warning
        )

    def _task_after(self, task: int) -> int:
        """The next of the tasks that are served, and after the last one the first."""
        served = self._episodes.tasks()
        return served[bisect_right(served, task) % len(served)]

    @cached_property
    def _splits(self) -> list[str]:
        """The splits that have tasks under the server's protocol, levels and kinds."""
        names = []
        for name in SPLITS:
            with suppress(UsageError):
                self._episodes.tasks(name)
                names.append(name)
        return names

"""The original site's logs, and the actions that lead through the pages that they list."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from shopfloor.core.actions import MAX_ACTION_LENGTH, search_for
from shopfloor.errors import DataError, UsageError
from shopfloor.storage.text import read_text
from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.state import DONE, ITEM, RESULTS, START, SUB_PAGES
from shopfloor.suites.classic.suite import Shop

_VIEWS = {"index": START, "search_results": RESULTS, "item_page": ITEM, "item_sub_page": ITEM, "done": DONE}
_SUB_PAGE = re.compile(rf"/\d+/({'|'.join(SUB_PAGES)})/", re.IGNORECASE)
_LAST_PAGE = 1000


class LoggedGoal(NamedTuple):
    kind: str
    asin: str
    instruction: str
    attributes: tuple[str, ...]
    options: tuple[str, ...]


class Stop(NamedTuple):
    """A page that was served."""

    view: str
    query: str = ""
    page_number: int = 1
    asin: str | None = None
    options: tuple[tuple[str, str], ...] = ()


@dataclass
class Session:
    name: str
    # The file and the line where it starts.
    place: str
    goal: LoggedGoal
    stops: list[Stop] = field(default_factory=list)
    reward: float | None = None


def read_sessions(paths: Sequence[Path]) -> list[Session]:
    """A file may hold several sessions. Each ends with its purchase, or when its name gets another goal."""
    sessions: list[Session] = []
    for path in _files(paths):
        latest: dict[str, Session] = {}
        for place, name, goal, stop, reward in _entries(path):
            session = latest.get(name)
            is_over = session is not None and session.stops[-1].view == DONE
            if session is None or session.goal != goal or (is_over and stop.view == START):
                session = latest[name] = Session(name, place, goal)
                sessions.append(session)
            elif is_over:
                continue
            session.stops.append(stop)
            session.reward = reward
    if not sessions:
        raise DataError("There are no logged pages here. Name the site's .jsonl files, or a folder that holds them.")
    return sessions


def _files(paths: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no {path}. Name the site's .jsonl files, or a folder that holds them.")
        # An archive made on a Mac has a hidden file of the same ending beside each log.
        for file in sorted(path.rglob("[!.]*.jsonl")) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _entries(path: Path) -> Iterator[tuple[str, str, LoggedGoal, Stop, float | None]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            entry = json.loads(line)
            stop, reward = _stop(entry), entry.get("reward")
            yield place, _name(entry), _goal(entry["goal"]), stop, None if reward is None else float(reward)
        except (ValueError, TypeError, KeyError, AttributeError, SyntaxError, OverflowError, RecursionError) as error:
            fault = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:200]
            raise DataError(
                f"{place}, is not a page of the site's log ({fault}). Each line is one JSON object with page, url, "
                "goal and content. Fix or delete that line."
            ) from error


def _name(entry: dict[str, Any]) -> str:
    parts = urlsplit(entry["url"]).path.rstrip("/").split("/")
    return unquote(parts[parts.index(entry["page"]) + 1] if entry["page"] in parts[:-1] else parts[-1])


def _goal(goal: dict[str, Any]) -> LoggedGoal:
    options = goal.get("goal_options") or ()
    kind = "synthetic" if isinstance(goal.get("goal_options"), dict) else "human"
    values = options.values() if isinstance(options, dict) else options
    return LoggedGoal(
        kind, _text(goal["asin"]), _text(goal["instruction_text"]), tuple(goal.get("attributes") or ()), tuple(values)
    )


def _stop(entry: dict[str, Any]) -> Stop:
    if (page := entry["page"]) not in _VIEWS:
        raise ValueError(f"its page is {page!r}, not one of {', '.join(_VIEWS)}")
    if (view := _VIEWS[page]) == START:
        return Stop(START)
    content, query, number = entry["content"], "", 1
    if view != DONE:
        query, number = _query(content["keywords"]), int(content["page"])
        if not 1 <= number <= _LAST_PAGE:
            raise ValueError(f"its page of results is {number}, not from 1 to {_LAST_PAGE}")
    if view == RESULTS:
        return Stop(RESULTS, query, number)
    if page == "item_sub_page":
        if not (named := _SUB_PAGE.search(entry["url"])):
            raise ValueError("its url names no sub-page")
        view = named[1].lower()
    options = tuple((group, _text(value)) for group, value in _unprinted(content.get("options") or {}).items())
    return Stop(view, query, number, _text(content["asin"]), options)


def _query(keywords: Any) -> str:
    """Results have a list of words. Other pages have that list as Python prints it, or plain text."""
    if isinstance(keywords, str) and keywords.startswith(("['", '["', "[]")):
        keywords = _unprinted(keywords)
    return _text(keywords if isinstance(keywords, str) else " ".join(keywords)).lower()


def _unprinted(value: Any) -> Any:
    return ast.literal_eval(_text(value)) if isinstance(value, str) else value


def _text(value: Any) -> str:
    if not isinstance(value, str) or len(value) > MAX_ACTION_LENGTH:
        raise ValueError(f"{value!r:.40} is not a text of up to {MAX_ACTION_LENGTH:,} characters")
    return value


class LostError(Exception):
    """The logged pages cannot be reached in this shop."""


def infer_actions(shop: Shop, task: int, stops: Sequence[Stop]) -> list[str]:
    route = _Route(shop, task)
    opened_from: dict[str | None, Stop] = {}
    for stop in stops:
        if stop.view == START:
            route.to_start()
        elif stop.view == RESULTS:
            route.to_results(stop.query, stop.page_number)
        elif stop.view == DONE:
            # The done page does not log the search that led to it.
            if stop.asin not in opened_from:
                raise LostError(f"it buys {stop.asin} without having opened it")
            route.to_product_page(opened_from[stop.asin]._replace(view=ITEM, options=stop.options))
            route.click("buy now")
        else:
            opened_from[stop.asin] = stop
            route.to_product_page(stop)
    return route.actions


class _Route:
    def __init__(self, shop: Shop, task: int) -> None:
        self.actions: list[str] = []
        self._shop, self._state = shop, shop.reset(task)
        # As the log has them. The shop may spell a query otherwise, and put a value in another group that has it.
        self._query = ""
        self._options: dict[str, str] = {}

    def to_start(self) -> None:
        if self._state.view != START:
            self.click("back to search")

    def to_results(self, query: str, number: int) -> None:
        if self._state.view == START or query != self._query:
            self.to_start()
            self._take(search_for(query))
            self._query = query
        while self._state.view != RESULTS:
            self.click("< prev")
        while self._state.page_number != number:
            self.click("next >" if self._state.page_number < number else "< prev")

    def to_product_page(self, stop: Stop) -> None:
        options, state = dict(stop.options), self._state
        # A choice can be changed, but it is only undone by opening the product again.
        if (state.asin, self._query) != (stop.asin, stop.query) or not self._options.keys() <= options.keys():
            self.to_results(stop.query, self._page_that_lists(stop))
            self.click(stop.asin or "")
            self._options = {}
        changed = [value for group, value in options.items() if self._options.get(group) != value]
        if self._state.view in SUB_PAGES and (changed or self._state.view != stop.view):
            self.click("< prev")
        for value in changed:
            self.click(value)
        self._options = options
        if self._state.view != stop.view:
            self.click(stop.view)

    def click(self, name: str) -> None:
        self._take(f"click[{name.lower()}]")

    def _page_that_lists(self, stop: Stop) -> int:
        query = self._shop.step(self._shop.reset(self._state.task), search_for(stop.query)).query
        listed = [product.asin for product in self._shop.search(query)]
        if stop.asin not in listed:
            raise LostError(f"its search {stop.query[:80]!r} does not list {stop.asin} here")
        return listed.index(stop.asin) // RESULTS_PER_PAGE + 1

    def _take(self, action: str) -> None:
        was_done, self._state = self._state.done, self._shop.step(self._state, action)
        if was_done or not self._state.valid:
            raise LostError(f"the shop does not accept {action[:80]} there")
        self.actions.append(action)

"""Reading the original site's logs: one JSON object for each page that it served."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.errors import DataError, UsageError
from shopfloor.storage.text import read_text
from shopfloor.suites.classic.state import DONE, ITEM, RESULTS, START, SUB_PAGES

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

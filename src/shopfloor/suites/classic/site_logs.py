"""The original site's logs: reading them, finding each session's task, and the actions that lead through its pages."""

from __future__ import annotations

import ast
import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple
from urllib.parse import unquote, urlsplit

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from shopfloor.core.actions import MAX_ACTION_LENGTH, search_for
from shopfloor.core.suite import ShopSpec
from shopfloor.errors import DataError, UsageError
from shopfloor.storage.caches import Memo
from shopfloor.storage.files import encoding_of, open_bytes
from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.routes import BACK_TO_SEARCH, ClassicBrowsing, InferredEpisode
from shopfloor.storefront.state import DONE, ITEM, RESULTS, START, SUB_PAGES, State
from shopfloor.suites.classic.demonstrations import Demonstration, read_demonstration, replay_demonstrations
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.held_out import held_out_split
from shopfloor.suites.classic.storefront import Storefront

_VIEWS = {"index": START, "search_results": RESULTS, "item_page": ITEM, "item_sub_page": ITEM, "done": DONE}
_SUB_PAGE = re.compile(rf"/\d+/({'|'.join(SUB_PAGES)})/", re.IGNORECASE)
_LAST_PAGE = 1000
_CACHED_PRODUCTS = 512
_ZIP_MAGIC = b"PK\x03\x04"
# An archive made on a Mac has a hidden file of the same ending beside each log.
_LOG_NAMES = "[!.]*.jsonl"
_LONGEST_LINE = 64_000_000
_NAME_THE_FILES = "Name .jsonl files, or a folder or a zip archive that holds them."
# The original draws its price caps anew at each launch, so this ending does not tell a goal.
_PRICE_ENDING = re.compile(r", and price lower than [0-9.]+ dollars$")


class LoggedGoal(NamedTuple):
    """A goal as the log describes it. `kind` is `human` or `synthetic`."""

    kind: str
    asin: str
    instruction: str
    attributes: tuple[str, ...]
    options: tuple[str, ...]


class LoggedPage(NamedTuple):
    """A page that was served."""

    view: str
    query: str = ""
    page_number: int = 1
    asin: str | None = None
    options: tuple[tuple[str, str], ...] = ()


@dataclass
class LoggedSession:
    """The pages that were served to one person for one goal."""

    name: str
    # The file and the line where it starts.
    place: str
    goal: LoggedGoal
    pages: list[LoggedPage] = field(default_factory=list)
    reward: float | None = None

    @property
    def opens_attributes(self) -> bool:
        """Whether the person opened a product's Attributes page."""
        return any(page.view == "attributes" for page in self.pages)


class _Entry(NamedTuple):
    """One line of a site's log."""

    session: str
    goal: LoggedGoal
    page: LoggedPage
    reward: float | None


def read_sessions(paths: Sequence[Path]) -> list[LoggedSession | Demonstration]:
    """The sessions and demonstrations of files, zip archives and folders.

    A session ends with its purchase, or when its name gets another goal.
    """
    sessions: list[LoggedSession | Demonstration] = []
    latest: dict[tuple[str, str], LoggedSession] = {}
    for file, number, line in _lines(paths):
        place = f"{file}, line {number}"
        entry = _entry(line, place, number)
        if isinstance(entry, Demonstration):
            sessions.append(entry)
            continue
        session = latest.get((file, entry.session))
        is_over = session is not None and session.pages[-1].view == DONE
        if session is None or session.goal != entry.goal or (is_over and entry.page.view == START):
            session = latest[file, entry.session] = LoggedSession(entry.session, place, entry.goal)
            sessions.append(session)
        elif is_over:
            continue
        session.pages.append(entry.page)
        session.reward = entry.reward
    if not sessions:
        raise DataError(f"There are no logged pages or episodes here. {_NAME_THE_FILES}")
    return sessions


def _files(paths: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no {path}. {_NAME_THE_FILES}")
        for file in sorted(path.rglob(_LOG_NAMES)) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _lines(paths: Sequence[Path]) -> Iterator[tuple[str, int, str]]:
    """Each line that is not blank, after its file's name and its number. Nothing of an archive is unpacked to disk."""
    for path in _files(paths):
        with open_bytes(path) as file:
            is_archive = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
            file.seek(0)
            if not is_archive:
                yield from _lines_of(str(path), file)
                continue
            try:
                with zipfile.ZipFile(file) as archive:
                    for member in sorted(archive.namelist()):
                        if PurePosixPath(member).match(_LOG_NAMES):
                            yield from _lines_of(f"{path}/{member}", archive.open(member))
            # The second is for a password, and for a method of compression that Python lacks.
            except (zipfile.BadZipFile, RuntimeError) as error:
                raise DataError(f"{path} cannot be unzipped ({error}). Download it again, or unzip it.") from error


def _lines_of(name: str, file: IO[bytes]) -> Iterator[tuple[str, int, str]]:
    text = io.TextIOWrapper(file, encoding_of(file))
    try:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            if line.strip():
                yield name, number, line
    except UnicodeError as error:
        raise DataError(f"{name} is not text in {text.encoding} ({error}). Save it as UTF-8.") from error


def _entry(line: str, place: str, number: int) -> _Entry | Demonstration:
    try:
        entry = json.loads(line)
        if "states" in entry:
            return read_demonstration(entry, place, number)
        page = _page(entry)
        reward = entry.get("reward")
        return _Entry(_name(entry), _goal(entry["goal"]), page, None if reward is None else float(reward))
    except (ValueError, TypeError, KeyError, AttributeError, SyntaxError, OverflowError, RecursionError) as error:
        fault = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise DataError(
            f"{place}, is not a page of the site's log or a person's episode ({fault}). Each line is one JSON object "
            "with page, url, goal and content, or with states and actions. Fix or delete that line."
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


def _page(entry: dict[str, Any]) -> LoggedPage:
    if (page := entry["page"]) not in _VIEWS:
        raise ValueError(f"its page is {page!r}, not one of {', '.join(_VIEWS)}")
    if (view := _VIEWS[page]) == START:
        return LoggedPage(START)
    content = entry["content"]
    query = ""
    number = 1
    if view != DONE:
        query = _query(content["keywords"])
        number = int(content["page"])
        if not 1 <= number <= _LAST_PAGE:
            raise ValueError(f"its page of results is {number}, not from 1 to {_LAST_PAGE}")
    if view == RESULTS:
        return LoggedPage(RESULTS, query, number)
    if page == "item_sub_page":
        if not (named := _SUB_PAGE.search(entry["url"])):
            raise ValueError("its url names no sub-page")
        view = named[1].lower()
    options = tuple((group, _text(value)) for group, value in _unprinted(content.get("options") or {}).items())
    return LoggedPage(view, query, number, _text(content["asin"]), options)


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


def spec_of_sessions(spec: ShopSpec, sessions: Sequence[LoggedSession | Demonstration]) -> ShopSpec:
    """The spec with what the logs show of the site: its kind of goals, and whether it had the Attributes page."""
    if spec.goals is None and spec.protocol is None:
        first = sessions[0]
        spec = structs.replace(spec, goals="human" if isinstance(first, Demonstration) else first.goal.kind)
    # The site has that page only if it was started with --attrs.
    has_attributes = any(session.opens_attributes for session in sessions)
    return structs.replace(spec, show_attrs=spec.show_attrs or has_attributes)


def infer_episodes(shop: Storefront, sessions: Sequence[LoggedSession | Demonstration]) -> list[InferredEpisode]:
    """Each session's task and actions, or why it cannot be played in this shop."""
    goals_of = Memo(partial(_goals_by_wording, shop, shop.tasks.product_positions()), _CACHED_PRODUCTS)
    episodes = replay_demonstrations(shop, [each for each in sessions if isinstance(each, Demonstration)])
    for session in sessions:
        if isinstance(session, Demonstration):
            continue
        is_held_out = held_out_split(session.goal.instruction) is not None
        episode = InferredEpisode(session.name, session.place, None, (), session.reward, is_held_out=is_held_out)
        try:
            task = _find_task(shop, goals_of, session.goal)
            episode = episode._replace(task=task)
            episode = episode._replace(actions=_infer_actions(shop, task, session.pages))
        except _UnplayableError as obstacle:
            episode = episode._replace(obstacle=str(obstacle))
        episodes.append(episode)
    return episodes


class _UnplayableError(Exception):
    """A session's goal or pages cannot be reached in this shop."""


def _goals_by_wording(shop: Storefront, positions: NDArray[np.int32], asin: str) -> dict[str, list[Goal]]:
    goals: dict[str, list[Goal]] = {}
    for index in np.flatnonzero(positions == shop.pack.position(asin)).tolist():
        goal = shop.tasks[index]
        goals.setdefault(_wording(goal.instruction), []).append(goal)
    return goals


def _find_task(shop: Storefront, goals_of: Mapping[str, dict[str, list[Goal]]], logged: LoggedGoal) -> int:
    if logged.asin not in shop.pack:
        raise _UnplayableError(f"the pack lacks its goal's product, {logged.asin[:40]}")
    goals = goals_of[logged.asin].get(_wording(logged.instruction))
    if not goals:
        raise _UnplayableError(f"no {shop.spec.goals} goal of {logged.asin} has its instruction")
    # Two people may have written the same words for a product, and meant other options.
    return max(goals, key=lambda goal: (goal.options == logged.options, goal.attributes == logged.attributes)).index


def _wording(instruction: str) -> str:
    return " ".join(_PRICE_ENDING.sub("", instruction.strip()).lower().split()).strip(".")


def _infer_actions(shop: Storefront, task: int, pages: Sequence[LoggedPage]) -> list[str]:
    browsing = ClassicBrowsing(shop.step)
    start = here = shop.reset(task)
    actions: list[str] = []
    for page in _with_purchase_on_its_item(pages):
        route = browsing.route(here, _state_of(shop, start, page))
        if route is None:
            raise _UnplayableError(f"no actions lead to its {page.view} page of the search {page.query[:80]!r}")
        # Only the start page has a search bar, and these episodes are for agents to imitate.
        if route and route[0].startswith("search[") and here.view != START:
            route = [BACK_TO_SEARCH, *route]
        here = reduce(shop.step, route, here)
        actions += route
    if pages[-1].view == DONE:
        actions.append("click[buy now]")
    if not actions:
        raise _UnplayableError("it never leaves the start page")
    return actions


def _with_purchase_on_its_item(pages: Sequence[LoggedPage]) -> list[LoggedPage]:
    """The pages, with the item page from which the purchase was made in its place. The log omits its search."""
    *earlier, last = pages
    if last.view != DONE:
        return list(pages)
    for page in reversed(earlier):
        if page.asin == last.asin:
            return [*earlier, page._replace(view=ITEM, options=last.options)]
    raise _UnplayableError(f"it buys {last.asin} without having opened it")


def _state_of(shop: Storefront, start: State, page: LoggedPage) -> State:
    """The state that shows a logged page here. This shop may rank its product otherwise, or group a value otherwise."""
    if page.view == START:
        return start
    state = _after(shop, start, search_for(page.query))
    if page.view == RESULTS:
        return state._replace(page_number=page.page_number)
    listed = [shop.pack.asin_at(position) for position in shop.catalogue.results[state.query]]
    if page.asin not in listed:
        raise _UnplayableError(f"its search {page.query[:80]!r} does not list {page.asin} here")
    state = state._replace(view=ITEM, asin=page.asin, page_number=listed.index(page.asin) // RESULTS_PER_PAGE + 1)
    for _, value in page.options:
        state = _after(shop, state, f"click[{value.lower()}]")
    return state if page.view == ITEM else _after(shop, state, f"click[{page.view}]")


def _after(shop: Storefront, state: State, action: str) -> State:
    state = shop.step(state, action)
    if state.done or not state.valid:
        raise _UnplayableError(f"the shop does not accept {action[:80]} there")
    return state

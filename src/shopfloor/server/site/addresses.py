"""The site's addresses. WebShop's hold printed Python lists and dicts, which are read here by pattern, as data."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from urllib.parse import unquote

from shopfloor.server.config import MAX_OPTIONS, MAX_QUERY_LENGTH, MAX_SESSION_LENGTH
from shopfloor.server.messages import RefusalError
from shopfloor.storefront.state import DONE, ITEM, RESULTS, START, SUB_PAGES, State
from shopfloor.storefront.urls import path_part

# Clients escape nothing, so a query and the options may hold slashes. The options' brace shows where they begin.
_SESSION = "(?P<session>[^/]+)"
_ASIN = "(?P<asin>[^/]+)"
_PLACE = "(?P<query>.*?)/(?P<page>-?[0-9]{1,9})"
_OPTIONS = "(?P<options>(?:{|%7[Bb]).*)"
# By a route's name: its view, the pattern of the rest of its path, and that pattern in words.
_ROUTES = {
    "search_results": (RESULTS, f"{_SESSION}/{_PLACE}", "SESSION/QUERY/PAGE"),
    "item_page": (ITEM, f"{_SESSION}/{_ASIN}/{_PLACE}/{_OPTIONS}", "SESSION/ASIN/QUERY/PAGE/OPTIONS"),
    "item_sub_page": (
        ITEM,
        f"{_SESSION}/{_ASIN}/{_PLACE}/(?P<view>[^/]+)/{_OPTIONS}",
        "SESSION/ASIN/QUERY/PAGE/SUBPAGE/OPTIONS",
    ),
    "done": (DONE, f"{_SESSION}/{_ASIN}/{_OPTIONS}", "SESSION/ASIN/OPTIONS"),
}
_ESCAPE = r"""\\[\\'"abfnrtvxuU]"""
_STRING = rf"""'(?:[^'\\]|{_ESCAPE})*'|"(?:[^"\\]|{_ESCAPE})*\""""
_WORDS = re.compile(rf"\[ *(?:(?:{_STRING}) *(?:, *|(?=\])))*\]")
_PAIRS = re.compile(rf"\{{ *(?:(?:{_STRING}) *: *(?:{_STRING}) *(?:, *|(?=\}})))*\}}")
_NUMBERED_SESSION = re.compile(r"(?:.*fixed.*_)?([0-9]+)", re.DOTALL)


def session_path(session: str, at: int = 0) -> str:
    """The address of a session. Each page of a person's task has its own, so that Back leads to the one before."""
    path = f"/{path_part(session)}"
    return f"{path}?at={at}" if at else path


def result_path(session: str) -> str:
    """The address at which the reward of a person's task is explained."""
    return f"/app/result/{path_part(session)}"


def read_address(path: str, after_question_mark: str) -> State:
    """The state that a path, still percent-encoded, stands for. Its task is not yet looked up, nor its reward."""
    name, _, rest = path.strip("/").partition("/")
    if name in _ROUTES and after_question_mark:
        # A question mark in a client's query cuts the address in two.
        with suppress(RefusalError):
            return _read_route(name, f"{path.lstrip('/').partition('/')[2]}?{after_question_mark}")
    if name in _ROUTES:
        return _read_route(name, rest)
    if rest or name in ("", "api", "app"):
        raise RefusalError(404, "There is no such page. A session starts at /SESSION, as in /fixed_0.")
    return State(0, _session(name), START)


def task_in_name(session: str) -> int | None:
    """The task that a session names, if any. `fixed_3`, `anything_fixed_3`, `fixed_1001_3` and `3` name task 3."""
    numbered = _NUMBERED_SESSION.fullmatch(session)
    return int(numbered[1]) if numbered else None


def checked_query(text: str) -> str:
    """A query as a state holds it. One that is too long is refused."""
    if len(text) > MAX_QUERY_LENGTH:
        raise RefusalError(422, f"A query may have {MAX_QUERY_LENGTH:,} characters. Search for less.")
    return text.lower().replace("\n", " ")


def _decoded(part: str) -> str:
    try:
        return unquote(part, errors="surrogatepass")
    except UnicodeDecodeError as error:
        raise RefusalError(400, "The address is not percent-encoded UTF-8.") from error


def _read_route(name: str, rest: str) -> State:
    view, pattern, form = _ROUTES[name]
    found = re.fullmatch(pattern, rest)
    if not found:
        raise RefusalError(404, f"This route is /{name}/{form}. In its parts, write # as %23 and % as %25.")
    parts = {key: _decoded(value) for key, value in found.groupdict().items()}
    if "view" in parts and (view := parts["view"].lower()) not in SUB_PAGES:
        raise RefusalError(404, f"There is no such sub-page. Use one of: {', '.join(SUB_PAGES).title()}.")
    page_number = int(parts.get("page", 1))
    query = _query(parts.get("query", ""))
    options = _options(parts.get("options", "{}"))
    return State(0, _session(found["session"]), view, query, page_number, parts.get("asin"), options)


def _session(part: str) -> str:
    session = _decoded(part)
    if len(session) > MAX_SESSION_LENGTH or not session.isprintable():
        raise RefusalError(422, f"A session's name is up to {MAX_SESSION_LENGTH} printable characters.")
    return session


def _query(text: str) -> str:
    return checked_query(" ".join(_strings(text)) if _WORDS.fullmatch(text) else text)


def _options(text: str) -> tuple[tuple[str, str], ...]:
    if not _PAIRS.fullmatch(text):
        raise RefusalError(400, "OPTIONS is a dict of strings, such as {} or {'color': 'red'}. Write # as %23.")
    try:
        options: dict[str, str] = json.loads(text)
    except ValueError:
        strings = _strings(text)
        options = dict(zip(strings[::2], strings[1::2], strict=True))
    if len(options) > MAX_OPTIONS:
        raise RefusalError(422, f"OPTIONS may have {MAX_OPTIONS} entries.")
    return tuple(options.items())


def _strings(text: str) -> list[str]:
    quoted = re.findall(_STRING, text)
    try:
        return [each[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape") for each in quoted]
    except UnicodeDecodeError as error:
        raise RefusalError(400, f"A string in the address has a broken escape: {error.reason}.") from error

"""The server's own pages, their addresses, and errors as a page or as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import jinja2
from starlette.responses import Response

from shopfloor.server.bodies import html_reply, json_reply
from shopfloor.storefront.urls import path_part

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("shopfloor.server"), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
)


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    return html_reply(_templates.get_template(template).render(values), status)


def session_path(session: str, at: int = 0, refusal: str | None = None) -> str:
    """Each page of a person's task has an address of its own, so that Back leads to the one before."""
    query = f"?at={at}&refusal={refusal}" if refusal else f"?at={at}" if at else ""
    return f"/{path_part(session)}{query}"


def result_path(session: str) -> str:
    return f"/app/result/{path_part(session)}"


def error_reply(
    headers: Mapping[str, str], status: int, message: str, *, front_page: bool, way_on: tuple[str, str] | None = None
) -> Response:
    """A browser gets a page, with links that lead on. `way_on` is the label and the address of the first."""
    if "text/html" not in headers.get("accept", ""):
        return json_reply({"error": message}, status)
    links = [*([way_on] if way_on else []), ("All tasks", "/") if front_page else ("The first task", "/fixed_0")]
    return render("error.html", status, status=status, phrase=HTTPStatus(status).phrase, message=message, links=links)

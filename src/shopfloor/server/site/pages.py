"""The server's own pages, which come from templates, and errors as a page or as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import jinja2
from starlette.responses import Response

from shopfloor.server.config import ServerConfig
from shopfloor.server.messages import RefusalError, html_reply, json_reply

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("shopfloor.server.site"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    """A reply with a template's page."""
    return html_reply(_templates.get_template(template).render(values), status)


def error_reply(config: ServerConfig, request_headers: Mapping[str, str], error: RefusalError) -> Response:
    """The reply to a request that is refused: JSON, or for a browser a page with links that lead on."""
    if "text/html" not in request_headers.get("accept", ""):
        return json_reply({"error": str(error)}, error.status)
    links = [error.link] if error.link else []
    if config.front_page:
        links.append(("All tasks", "/"))
    else:
        links.append(("The first task", f"/fixed_{config.suite.split('all')[0]}"))
    phrase = HTTPStatus(error.status).phrase
    return render("error.html", error.status, status=error.status, phrase=phrase, message=str(error), links=links)

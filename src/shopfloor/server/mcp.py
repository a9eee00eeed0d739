"""One episode as an MCP server, whichever transport carries it and wherever the episode is kept."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from msgspec import structs

from shopfloor.agents.prompts import OVER, Prompting, system_prompt
from shopfloor.core.actions import NO_ACTION
from shopfloor.core.episode import Episode
from shopfloor.core.tools import Tool, Toolset
from shopfloor.errors import ShopfloorError, UsageError, require_extra
from shopfloor.server.config import MAX_BODY_BYTES
from shopfloor.storage.unicode import well_formed
from shopfloor.version import __version__

require_extra("mcp.server.context", "mcp")

from mcp import types  # noqa: E402
from mcp.server import Server  # noqa: E402
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager  # noqa: E402
from starlette.responses import JSONResponse  # noqa: E402
from starlette.types import Receive, Scope, Send  # noqa: E402

GET_TASK = Tool(
    "get_task",
    "Show the task and the current page again. This does not count as a turn.",
    {"type": "object", "properties": {}},
)
_LONGEST_PROBLEM = 300

# Takes an action, unless the episode is over, and gives the episode as it then stands.
_TakeAction = Callable[[str], Awaitable[Episode[Any]]]


class EpisodeServer:
    """The MCP server of one episode, with the suite's tools and `get_task`.

    A call is answered with the message that `shopfloor run` would send. `system` replaces the built-in system prompt.
    """

    def __init__(self, episode: Episode[Any], step: _TakeAction, system: str | None = None) -> None:
        suite = episode.suite
        rules = episode.rules
        if GET_TASK.name in suite.tools.tools:
            raise UsageError(f"The MCP server needs the name {GET_TASK.name} for itself. Give that tool another name.")
        if system is None:
            system = system_prompt(suite, "tools", rules.observation_mode, rules.max_steps)
        self._episode = episode
        self._step = step
        self._toolset = suite.tools
        self._prompting = Prompting(system, "tools", rules.observation_mode)
        # The task comes first, since some clients cut long instructions short.
        instructions = well_formed(f"Task: {episode.instruction}\n\n{system}".rstrip())
        self.server = Server(
            "shopfloor",
            version=__version__,
            instructions=instructions,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    @property
    def prompt(self) -> str:
        """All that an agent needs to begin: the system prompt, the task and the page."""
        return well_formed(f"{self._prompting.system}\n\n{self._task_and_page()}".lstrip())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one HTTP request. The address names the episode, so there is no session to keep."""
        if b"origin" in dict(scope["headers"]):
            refusal = JSONResponse({"error": "A web page may not call this address. Use an MCP client."}, 403)
            await refusal(scope, receive, send)
            return
        manager = StreamableHTTPSessionManager(
            self.server, json_response=True, stateless=True, max_request_body_size=MAX_BODY_BYTES
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async def _list_tools(self, context: object, params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=name, description=description, input_schema=dict(parameters))
            for name, description, parameters in (*self._toolset.tools.values(), GET_TASK)
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(self, context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name == GET_TASK.name:
            return _result(self._task_and_page())
        if self._episode.over:
            return _result(OVER)
        arguments = params.arguments or {}
        action = self._toolset.action(params.name, arguments)
        try:
            # As in every interface, a malformed call spends a turn.
            self._episode = await self._step(action or NO_ACTION)
        except ShopfloorError as error:
            return _result(str(error), is_error=True)
        if self._episode.observation.valid:
            return _result(self._page())
        if problem := _problem(self._toolset, params.name, arguments, action):
            return _result(f"{problem}\n\n{self._page()}", is_error=True)
        # A well-formed call that the page refuses is no tool error: frameworks give up after a few of those.
        return _result(self._page())

    def _page(self) -> str:
        # The last page is withheld, since a suite may show there what was wanted.
        return OVER if self._episode.over else self._prompting.page_message(self._episode.observation)

    def _task_and_page(self) -> str:
        episode = self._episode
        if episode.over:
            return f"Task: {episode.instruction}\n\n{OVER}"
        # The page itself, and not the answer to the last action.
        observation = Episode.restore(episode.suite, episode.state, episode.rules, episode.steps).observation
        page = self._prompting.page_message(structs.replace(observation, valid=True))
        return page if episode.instruction in page else f"Task: {episode.instruction}\n\n{page}"


def _problem(toolset: Toolset, name: str, arguments: Mapping[str, Any], action: str | None) -> str | None:
    """What is wrong with the form of a call, and how to fix it."""
    if name not in toolset.tools:
        return f"There is no tool {name[:_LONGEST_PROBLEM]!r}. Call one of: {', '.join(toolset.tools)}."
    jsonschema = require_extra("jsonschema", "mcp")
    schema = toolset.tools[name].parameters
    error = jsonschema.exceptions.best_match(jsonschema.Draft202012Validator(schema).iter_errors(arguments))
    if error is None and action:
        return None
    cause = f"{error.json_path}: {error.message}".removeprefix("$").lstrip(".: ") if error else "an argument is empty"
    return f"Bad arguments: {cause[:_LONGEST_PROBLEM]}. Call {name} with {_arguments_in_words(schema)}."


def _arguments_in_words(schema: Mapping[str, Any]) -> str:
    described = []
    for name, argument in schema.get("properties", {}).items():
        kind = argument.get("type", "any")
        is_required = name in schema.get("required", ())
        described.append(f"{name} ({kind}, required)" if is_required else f"{name} ({kind})")
    return ", ".join(described) or "no arguments"


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=well_formed(text))], is_error=is_error)

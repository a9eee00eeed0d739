"""A suite as an environment for TRL's `GRPOTrainer`."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from typing import Any, Literal

from shopfloor.core.tools import SHOP_TOOLS, Tool, Toolset
from shopfloor.errors import UsageError, require_choice, require_extra
from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.integrations.external import TRAINER, ExternalEpisode

__all__ = ["WebShopEnvironment"]

# A model here can only call tools, so it has no think action.
_TRL = TRAINER._replace(settings=[name for name in TRAINER.settings if name != "thoughts"], splits=("train",))
_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}


class WebShopEnvironment:
    """A suite as an environment of TRL. Give this class, or a `functools.partial` of it, as `environment_factory`.

    The keywords are the flags of `shopfloor run` that choose the shop, the tasks, the rules and the system prompt.
    Each of the suite's tools is a method.
    """

    # TRL offers every public method but `reset` and `get_reward` to the model, so all else is a property.

    def __init__(self, *, split: str | None = None, **settings: Any) -> None:
        require_choice("style for TRL", settings.pop("style", None) or "tools", ["tools"])
        self._config = EpisodeConfig.from_settings(_TRL, style="tools", split=split, **settings)
        self._episode: ExternalEpisode | None = None
        if self._config.suite.tools is not SHOP_TOOLS:
            # TRL looks for tools on the class, not on the object.
            self.__class__ = _with_tools(type(self), self._config.suite.tools)

    @property
    def dataset(self) -> Any:
        """A `datasets.Dataset` with a row for each task of the split: its `prompt` and its `task_index`."""
        system = self._config.prompting.system
        # TRL appends what `reset` returns to the last message.
        prompt = [{"role": "user", "content": ""}]
        if system:
            prompt.insert(0, {"role": "system", "content": system})
        tasks = list(self._config.tasks.indices)
        datasets = require_extra("datasets", "trl")
        return datasets.Dataset.from_dict({"prompt": [prompt] * len(tasks), "task_index": tasks})

    @property
    def actions(self) -> list[str]:
        """What has reached the shop in this episode."""
        return [step.action for step in self._begun().trajectory().steps]

    @property
    def success(self) -> bool:
        """Whether the episode has ended with the full reward."""
        return self._begun().trajectory().result.success

    @property
    def progress(self) -> list[dict[str, Any]]:
        """Under `progress=True`, the progress at the start and after each of the `actions`. It is otherwise empty."""
        return list(self._begun().progress_info.get("progress", ()))

    def reset(self, task_index: int | None = None, **row: Any) -> str:
        """Start the task of a data set's row, and give its first page.

        The row may be of any split, since TRL plays its training and its evaluation rows in the same environments.
        """
        if task_index is None:
            # A task drawn here would differ between the rollouts that GRPO compares.
            raise UsageError("Each row needs a task_index. Give this environment's `dataset` as train_dataset.")
        self._episode = ExternalEpisode(self._config, task_index)
        return self._episode.message

    def search(self, query: str) -> str:
        """Search the shop, and show the first page of results.

        Args:
            query: The words to search for.
        """
        return self._call("search", {"query": query})

    def click(self, target: str) -> str:
        """Click a button, a product id or an option on the current page.

        Args:
            target: The text of what to click, as the page shows it.
        """
        return self._call("click", {"target": target})

    def get_reward(self) -> float:
        """The episode's reward, or 0 if it was not finished."""
        return self._begun().trajectory().result.reward

    def _call(self, tool: str, arguments: Mapping[str, Any]) -> str:
        episode = self._begun()
        return episode.act(episode.action_of(tool, arguments))

    def _begun(self) -> ExternalEpisode:
        if self._episode is None:
            raise UsageError("No episode has begun. Call reset(task_index=...) first.")
        return self._episode


def _with_tools(base: type, toolset: Toolset) -> type[Any]:
    """A subclass that has these tools as methods, in place of `search` and `click`."""
    hidden = dict.fromkeys(SHOP_TOOLS.tools)
    if taken := [name for name in toolset.tools if name not in hidden and hasattr(WebShopEnvironment, name)]:
        raise UsageError(f"TRL's environment needs the name {taken[0]} for itself. Give that tool another name.")
    return type(base.__name__, (base,), hidden | {name: _method(tool) for name, tool in toolset.tools.items()})


def _method(tool: Tool) -> Callable[..., str]:
    """A tool as a method. TRL reads its schema from the signature, the type hints and the docstring."""

    def method(self: WebShopEnvironment, /, **arguments: Any) -> str:
        return self._call(tool.name, arguments)

    schemas = tool.parameters.get("properties", {})
    required = tool.parameters.get("required", ())
    hints = {name: _type_hint(schema) for name, schema in schemas.items()}
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, annotation=hint, default=Parameter.empty if name in required else None)
        for name, hint in hints.items()
    ]
    lines = [f"    {name}: {_description(name, schema)}" for name, schema in schemas.items()]
    method.__name__ = tool.name
    method.__annotations__ = hints
    method.__doc__ = "\n".join([tool.description, "", "Args:", *lines]) if lines else tool.description
    method.__signature__ = Signature([Parameter("self", Parameter.POSITIONAL_ONLY), *parameters])  # type: ignore[attr-defined]
    return method


def _type_hint(schema: Mapping[str, Any]) -> Any:
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    return _TYPES.get(str(schema.get("type")), Any)


def _description(name: str, schema: Mapping[str, Any]) -> str:
    """An argument's description, followed by the part of its schema that its type hint leaves out."""
    text = " ".join(schema.get("description", name).split())
    hinted = ("description",) if _type_hint(schema) is Any else ("description", "type", "enum")
    rest = {key: value for key, value in schema.items() if key not in hinted}
    return f"{text} {json.dumps(rest)}" if rest else text

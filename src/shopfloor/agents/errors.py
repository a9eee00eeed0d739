"""Whose fault it is when an agent gives no action."""

from __future__ import annotations

import traceback

from shopfloor.errors import ShopfloorError


class AgentError(ShopfloorError):
    """The agent gives up. The episode scores 0."""


class RefusedError(AgentError):
    """The service refused this episode's prompt, as when it outgrows the model's context."""


class OutOfTimeError(AgentError):
    """The episode's time ran out before the agent answered."""


class CrashError(ShopfloorError):
    """The agent failed in a way that it did not mean. Unless the run scores errors, the episode is not scored."""


class ServiceError(ShopfloorError):
    """The service failed. The episode is not scored, and a resumed run goes on with it."""


class SetupError(ShopfloorError):
    """No episode can succeed, as with a wrong key or model. The run stops."""


def describe_error(error: BaseException) -> str:
    """An agent's error in one line, with the place where it was raised."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {place.name}, line {place.lineno})"

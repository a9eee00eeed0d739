"""The reward and the protocol, from a keyword or, for code that cannot pass one, from the environment."""

from __future__ import annotations

import os
from collections.abc import Collection

from shopfloor.core.results import REWARDS
from shopfloor.core.splits import EvaluationProtocol
from shopfloor.data.pack import Pack
from shopfloor.data.verify import official_profile
from shopfloor.errors import UsageError, require_choice
from shopfloor.suites.classic.protocols import PROTOCOLS
from web_agent_site._notices import notice


def choose_reward(given: str | None) -> str:
    return _setting("reward", given, REWARDS) or "classic"


def choose_protocol(given: str | None) -> EvaluationProtocol | None:
    name = _setting("protocol", given, PROTOCOLS)
    return PROTOCOLS[name] if name else None


def choose_goals(human_goals: bool | int | None, protocol: EvaluationProtocol | None) -> str:
    asked = "human" if human_goals else "synthetic"
    if protocol and human_goals is not None and asked != protocol.goals:
        raise UsageError(
            f"The {protocol.name} protocol uses {protocol.goals} goals, but human_goals is {human_goals!r}. "
            "Change human_goals, or the protocol (protocol= or SHOPFLOOR_PROTOCOL)."
        )
    return protocol.goals if protocol else asked


def note_other_pack(protocol: EvaluationProtocol, pack: Pack) -> None:
    if official_profile(pack) not in protocol.profiles:
        notice(
            f"The {protocol.name} protocol is defined on WebShop's {' or '.join(protocol.profiles)} catalogue, so "
            f"results on the pack {pack.name} are not comparable with others."
        )


def _setting(name: str, given: str | None, allowed: Collection[str]) -> str | None:
    if given is not None:
        return require_choice(name, given, allowed)
    variable = f"SHOPFLOOR_{name.upper()}"
    value = os.environ.get(variable, "").strip()
    return require_choice(variable, value, allowed) if value else None

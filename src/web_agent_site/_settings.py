"""From the drop-in's keywords to a shop. Code that cannot pass a setting sets a variable."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Any

from shopfloor.core.results import REWARDS
from shopfloor.core.splits import EvaluationProtocol
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.verify import official_profile
from shopfloor.errors import UsageError, require_choice
from shopfloor.suites.classic.suite import Shop, load
from web_agent_site._notices import notice
from web_agent_site._packs import PathName, default_pack, named_pack


def choose_reward(given: str | None) -> str | None:
    """The reward's name: the given one, else that of `SHOPFLOOR_REWARD`, else None for the tasks' own."""
    return _setting("reward", given, REWARDS)


def choose_protocol(given: str | None) -> EvaluationProtocol | None:
    """The protocol of the given name, else that of `SHOPFLOOR_PROTOCOL`, else None."""
    protocols = Shop.traits.protocols
    name = _setting("protocol", given, protocols)
    return protocols[name] if name else None


def wants_progress() -> bool:
    """Whether `SHOPFLOOR_PROGRESS` asks for progress and the reward's parts in every info."""
    return _setting("progress", None, ("0", "1")) == "1"


def open_shop(
    file_path: PathName | None,
    attr_path: PathName | None,
    profile: PathName | None,
    *,
    human_goals: bool | int | None,
    seed: int | None,
    reward: str | None,
    protocol_name: str | None,
    **settings: Any,
) -> Shop:
    """The shop of the named files, else of `profile`, else of the protocol's pack, else of the default one."""
    reward = choose_reward(reward)
    protocol = choose_protocol(protocol_name)
    goals = _goals_asked(human_goals, protocol)
    needs_human_goals = (protocol.goals if protocol else goals) == "human"
    if (pack := named_pack(file_path, attr_path, human_goals=needs_human_goals)) is not None:
        profile = pack.path
    if protocol is None:
        seed = DEFAULT_SEED if seed is None else seed
        return load(profile or default_pack().path, goals=goals, seed=seed, reward=reward, **settings)
    # A protocol's goals are the same in every worker, whose own seed then decides only its draws.
    shop = load(profile, protocol=protocol.name, allow_other_pack=True, reward=reward, **settings)
    if official_profile(shop.pack) not in protocol.profiles:
        notice(
            f"The {protocol.name} protocol is defined on WebShop's {' or '.join(protocol.profiles)} catalogue, so "
            f"results on the pack {shop.pack.name} are not comparable with others."
        )
    return shop


def _goals_asked(human_goals: bool | int | None, protocol: EvaluationProtocol | None) -> str:
    asked = "human" if human_goals else "synthetic"
    # verl-agent always passes human_goals=False, which the natural tasks do not contradict.
    if protocol and human_goals is not None and bool(human_goals) != (protocol.goals == "human"):
        raise UsageError(
            f"The {protocol.name} protocol uses {protocol.goals} goals, but human_goals is {human_goals!r}. "
            "Change human_goals, or the protocol (protocol= or SHOPFLOOR_PROTOCOL)."
        )
    return asked


def _setting(name: str, given: str | None, allowed: Collection[str]) -> str | None:
    if given is not None:
        return require_choice(name, given, allowed)
    variable = f"SHOPFLOOR_{name.upper()}"
    value = os.environ.get(variable, "").strip()
    return require_choice(variable, value, allowed) if value else None

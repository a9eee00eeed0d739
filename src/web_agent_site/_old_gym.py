"""What the old `gym` needs of an env. This does not import it: it is slow to load, and often absent."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

OwnEnv = TypeVar("OwnEnv", bound="OldGymEnv")

_ENTRY_POINTS = {
    "WebAgentTextEnv-v0": "web_agent_site.envs:WebAgentTextEnv",
    "WebAgentSiteEnv-v0": "web_agent_site.envs:WebAgentSiteEnv",
}
_NO_WRAPPERS = {"order_enforce": False, "disable_env_checker": True}


class OldGymEnv:
    """What `gym.make` and gym's wrappers read of an env."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}
    reward_range = (0.0, 1.0)
    render_mode: str | None = None
    spec: Any = None
    action_space: Any = None
    observation_space: Any = None

    @property
    def unwrapped(self: OwnEnv) -> OwnEnv:
        """The env itself, which has no wrappers."""
        return self

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Gym 0.24's method, which changes no draw, here as in the original. The constructor's `seed` does."""
        return [seed]

    def close(self) -> None:
        """Free what the env holds, which for a text env is nothing."""

    def __enter__(self: OwnEnv) -> OwnEnv:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def register_envs(gym: Any) -> None:
    """Give the old `gym` the original's two ids."""
    # A folder of the user's, or Gymnasium under an alias, may go by the name too.
    if gym.__name__ != "gym" or not hasattr(gym, "register"):
        return
    # No wrappers: 0.26's expect five values from `step`, and `OrderEnforcing.reset` takes keywords only.
    known = gym.envs.registration.EnvSpec.__init__.__code__.co_varnames
    bare = {name: value for name, value in _NO_WRAPPERS.items() if name in known}
    for name, entry_point in _ENTRY_POINTS.items():
        gym.register(id=name, entry_point=entry_point, **bare)

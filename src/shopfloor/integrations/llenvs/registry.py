"""Getting a conversation environment by llenvs' names."""

from __future__ import annotations

from typing import Any

from msgspec import structs

from shopfloor.core.settings import refuse_unknown
from shopfloor.core.suite import SHOP_SETTINGS, ShopSpec
from shopfloor.errors import require_choice
from shopfloor.integrations.arguments import argument_names
from shopfloor.integrations.llenvs.environment import WebShopEnvironment

_ADAPTER = "webshop"
_DEFAULT_NAME = "webshop:text_rich"
_MODES = {"webshop:text": "text", _DEFAULT_NAME: "text_rich", "webshop:html": "html", _ADAPTER: "text_rich"}


class WebShopAdapter:
    name = _ADAPTER

    def list_environments(self) -> list[str]:
        return [name for name in _MODES if name != _ADAPTER]

    def get_environment_info(self, name: str = _ADAPTER) -> dict[str, str]:
        return {"name": require_choice("environment", name, _MODES), "adapter": self.name, "type": "multi_turn"}

    def get_environment(
        self,
        name: str = _DEFAULT_NAME,
        observation_mode: str | None = None,
        *,
        human_goals: bool = True,
        pure_step: bool = True,
        **settings: Any,
    ) -> WebShopEnvironment:
        """Other keywords are those of `WebShopEnvironment` and `ShopSpec`. Every step is pure."""
        allowed = [*argument_names(self.get_environment, WebShopEnvironment), *SHOP_SETTINGS]
        refuse_unknown("argument", settings, [each for each in allowed if each != "shop"])
        named_mode = _MODES[require_choice("environment", name, _MODES)]
        shop_settings = {each: settings.pop(each) for each in SHOP_SETTINGS if each in settings}
        spec = ShopSpec.from_settings(**shop_settings)
        taken = spec.suite_class.settings
        if "goals" in taken and spec.goals is None:
            spec = structs.replace(spec, goals="human" if human_goals else "synthetic")
        mode = named_mode if observation_mode is None else observation_mode
        return WebShopEnvironment(spec.open(), observation_mode=mode, **settings)


class EnvironmentRegistry:
    def get(self, name: str = _DEFAULT_NAME, adapter: str = _ADAPTER, **settings: Any) -> WebShopEnvironment:
        """Takes the keywords of `WebShopAdapter.get_environment`."""
        require_choice("adapter", adapter, [_ADAPTER])
        return WebShopAdapter().get_environment(name, **settings)


environment_registry = EnvironmentRegistry()

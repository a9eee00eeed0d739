"""WebShop, rebuilt: the same pages, rankings and rewards from a mapped catalogue and a pure step."""

from shopfloor.api import evaluate
from shopfloor.core.episode import Episode
from shopfloor.core.page import Page, TextPage
from shopfloor.core.results import Failure, Result, TaskInfo
from shopfloor.core.rules import Rules
from shopfloor.core.suite import ShopSpec, Suite, SuiteState
from shopfloor.errors import ShopfloorError
from shopfloor.integrations.gymnasium import register_envs as _register_envs
from shopfloor.integrations.import_hooks import when_imported as _when_imported
from shopfloor.storefront.state import State
from shopfloor.suites.classic.suite import Shop, load
from shopfloor.version import __version__

__all__ = [
    "Episode",
    "Failure",
    "Page",
    "Result",
    "Rules",
    "Shop",
    "ShopSpec",
    "ShopfloorError",
    "State",
    "Suite",
    "SuiteState",
    "TaskInfo",
    "TextPage",
    "__version__",
    "evaluate",
    "load",
]

_when_imported("gymnasium", _register_envs)

"""WebShop, rebuilt: the same pages, rankings and rewards from a mapped catalogue and a pure step."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from shopfloor.api import evaluate
from shopfloor.core.episode import Episode
from shopfloor.core.page import Page, TextPage
from shopfloor.core.progress import Progress
from shopfloor.core.results import Failure, Result, TaskInfo
from shopfloor.core.rules import Rules
from shopfloor.core.suite import ShopSpec, Suite, SuiteState
from shopfloor.errors import ShopfloorError
from shopfloor.integrations.gymnasium import register_envs as _register_envs
from shopfloor.integrations.import_hooks import when_imported as _when_imported
from shopfloor.storefront.state import State
from shopfloor.suites.classic.suite import Shop, load
from shopfloor.version import __version__

if TYPE_CHECKING:
    from shopfloor.evaluation.compare import compare
    from shopfloor.evaluation.recording import record
    from shopfloor.evaluation.run import open_run

__all__ = [
    "Episode",
    "Failure",
    "Page",
    "Progress",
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
    "compare",
    "evaluate",
    "load",
    "open_run",
    "record",
]

# Imported on use, so that a worker that only steps a shop starts quickly.
_MODULES_OF_LAZY_NAMES = {
    "compare": "shopfloor.evaluation.compare",
    "open_run": "shopfloor.evaluation.run",
    "record": "shopfloor.evaluation.recording",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES_OF_LAZY_NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_import_module(_MODULES_OF_LAZY_NAMES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES_OF_LAZY_NAMES})


_when_imported("gymnasium", _register_envs)

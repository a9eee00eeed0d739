"""Rules that hold for every module."""

import ast
import graphlib
import importlib
import pkgutil

import pytest

import shopfloor
from tests.support import ROOT

SOURCE = ROOT / "src" / "shopfloor"
LAYERS = [
    "errors progress version wording",
    "storage",
    "search",
    "data",
    "core",
    "storefront",
    "suites",
    "agents",
    "evaluation",
    "server training",
    "integrations",
    "api chat checks client hosts tools",
    "cli",
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
MODULES = [module.name for module in pkgutil.walk_packages(shopfloor.__path__, "shopfloor.") if "._" not in module.name]
EXTRAS = {
    "gymnasium", "httpx2", "inspect_ai", "mcp", "pydantic_ai", "ray", "safetensors", "torch", "transformers", "trl",
    "verifiers", "verl",
}  # fmt: skip


FILES = {
    ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in SOURCE.parent.rglob("*.py")
}
# Beside the drop-in, these alone may know a suite: public import paths, WebShop's routes and the learned baselines.
KNOW_SUITES = ("shopfloor.checks", "shopfloor.server.site.webshop", "shopfloor.training.")


def imported_by(module):
    """Imports inside a function or under TYPE_CHECKING count too."""
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            members = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (member if member in FILES else node.module for member in members)


IMPORTS = {module: set(imported_by(module)) for module in FILES}
OWN_IMPORTS = [
    (module, imported)
    for module in FILES
    if module.startswith("shopfloor.") and module != "shopfloor.__main__"
    for imported in sorted(IMPORTS[module])
    if imported.partition(".")[0] == "shopfloor"
]


def height(module):
    return HEIGHTS[f"{module}.api".split(".")[1]]


def suite_of(module):
    return module.split(".")[2] if module.startswith("shopfloor.suites.") else None


def test_imports_point_down_the_layout():
    assert [(module, imported) for module, imported in OWN_IMPORTS if height(imported) > height(module)] == []


def test_no_suite_imports_another_and_little_else_imports_one():
    outside = [
        (module, imported)
        for module, imported in OWN_IMPORTS
        if suite_of(imported) not in (None, suite_of(module)) and not module.startswith(KNOW_SUITES)
    ]
    assert outside == []


def test_no_two_packages_import_each_other():
    """This holds for sub-packages too, such as `agents.models` and `server.site`, with the files beside them."""
    graph = {}
    for module, imported in OWN_IMPORTS:
        ours, theirs = module.split("."), imported.split(".")
        # Where their paths part. A package's own `__init__` is above or below all that it holds.
        depth = next((n for n, (one, other) in enumerate(zip(ours, theirs, strict=False)) if one != other), None)
        if depth:
            graph.setdefault(".".join(ours[: depth + 1]), set()).add(".".join(theirs[: depth + 1]))
    # A circle raises a CycleError that lists its members.
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)


def test_no_imports_form_a_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) >= set(FILES)


@pytest.mark.parametrize("package", sorted(HEIGHTS))
def test_every_module_imports_but_for_its_extra(package):
    lacking = set()
    for name in MODULES:
        if name.split(".")[1] == package:
            try:
                importlib.import_module(name)
            except ImportError as error:
                lacking.add(((error.__cause__ or error).name or "").partition(".")[0])
    assert lacking <= EXTRAS

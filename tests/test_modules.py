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
    "errors progress version",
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


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("shopfloor."):
            yield node.module.split(".")[1]


def test_imports_point_down_the_layout():
    files = {file: file.relative_to(SOURCE).parts[0].removesuffix(".py") for file in SOURCE.rglob("*.py")}
    upward = [
        (str(file.relative_to(SOURCE)), imported)
        for file, package in files.items()
        if not package.startswith("_")
        for imported in imported_by(file)
        if HEIGHTS[imported] > HEIGHTS[package]
    ]
    assert upward == []


def test_no_imports_form_a_circle():
    """Imports inside a function or under TYPE_CHECKING count too."""
    files = {
        ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): file
        for file in SOURCE.parent.rglob("*.py")
    }
    graph = {module: set() for module in files}
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                members = [f"{node.module}.{alias.name}" for alias in node.names]
                graph[module] |= {member if member in files else node.module for member in members}
    # A circle raises a CycleError that lists its modules.
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(files)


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

"""The one loader of users' own code: agents, suites and checks, named as `module:Name` or `file.py:Name`."""

from __future__ import annotations

import ast
import hashlib
import importlib
import importlib.util
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from shopfloor.errors import UsageError


class _LoadedFile(NamedTuple):
    module: ModuleType
    # The source of the file itself, and of each module beside it that it imported.
    sources: dict[Path, bytes]
    neighbours: list[str]

    def is_edited(self) -> bool:
        return any(not path.exists() or path.read_bytes() != source for path, source in self.sources.items())


# Classes that were handed over directly. One that a function or a notebook defines cannot be imported by name.
_HANDED_OVER: dict[str, type] = {}
_LOADED_FILES: dict[Path, _LoadedFile] = {}
# The folders from which users' code has been loaded.
_FOLDERS: set[Path] = set()
_LOCK = threading.RLock()
_OWN_PACKAGE = "shopfloor"


def name_of(given: type) -> str:
    """A name under which `load_plugin` gives this class."""
    name = f"{given.__module__}:{given.__qualname__}"
    _HANDED_OVER[name] = given
    return name


def load_plugin(what: str, name: str) -> Any:
    """The class, function or object of this name. `what` says in a message what it should be, such as `agent`.

    A file is known by its path and its content, so two files of one name stay apart. An edit takes effect, also
    one in a module beside the file that it imports.
    """
    if name in _HANDED_OVER:
        return _HANDED_OVER[name]
    place, _, attribute = name.rpartition(":")
    if is_missing(name):
        raise UsageError(
            f"The {what} {name} cannot be loaded: there is no such file. Name it by its present path, as in "
            f"--{what} file.py:Name."
        )
    try:
        with _LOCK:
            module = _load_file(Path(place).expanduser().resolve()) if place.endswith(".py") else _load_module(place)
        return getattr(module, attribute)
    except Exception as error:
        raise UsageError(
            f"The {what} {name} cannot be loaded ({error!r}). Name it as module:Name or file.py:Name, with the "
            "module installed or in the current folder."
        ) from error


def is_missing(name: str) -> bool:
    """Whether a plug-in is named by a file that does not exist."""
    place = name.rpartition(":")[0]
    return place.endswith(".py") and not Path(place).expanduser().is_file()


def present_name(name: str, digests: dict[str, str]) -> str:
    """A stored plug-in's name. If its file has moved, that of the same code in the current folder, if there is any."""
    if not is_missing(name):
        return name
    here = short_name(name)
    if is_missing(here) or edited_files(digests, plugin_digests(here)):
        return name
    return absolute_name(here)


def absolute_name(name: str) -> str:
    """A plug-in's name as it holds in any working folder."""
    place, _, attribute = name.rpartition(":")
    path = Path(place).expanduser()
    if not place.endswith(".py") or not path.is_file():
        return name
    return f"{path if path.is_absolute() else path.resolve()}:{attribute}"


def short_name(name: str) -> str:
    """A plug-in's name without the folder of its file."""
    place, _, attribute = name.rpartition(":")
    return f"{Path(place).resolve().name}:{attribute}" if place.endswith(".py") else name


def plugin_digests(name: str) -> dict[str, str]:
    """The `source_digests` of a plug-in's file or module, which is not run. Empty if it has no file."""
    place = name.rpartition(":")[0]
    if place.endswith(".py"):
        return source_digests(Path(place).expanduser().resolve())
    package = place.partition(".")[0]
    with _LOCK, suppress(ImportError, ValueError):
        if module := sys.modules.get(place):
            file = getattr(module, "__file__", None)
        else:
            _search_first(Path.cwd())
            file = _file_of_module(place)
        if file and package != _OWN_PACKAGE:
            path = Path(file)
            folder = path.parents[place.count(".") + (path.name == "__init__.py")]
            return source_digests(path, folder, definitions_only=place == "__main__")
    return {}


def edited_files(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """The files whose digests have changed. One that is imported by a computed name may be unknown until it is run."""
    return [name for name, digest in before.items() if now.get(name, digest) != digest]


def source_digests(path: Path, folder: Path | None = None, *, definitions_only: bool = False) -> dict[str, str]:
    """By their paths in `folder`, the SHA-256 of a file and of the modules there that it imports, at any depth.

    `definitions_only` leaves out the file's own calls: a script that starts a run is edited in order to resume it.
    """
    folder = folder or path.parent
    # Among installed packages, the others are libraries.
    is_installed = folder.name in ("site-packages", "dist-packages")
    within = folder / path.relative_to(folder).parts[0] if is_installed else folder
    digests = {}
    waiting = [path, *(_LOADED_FILES[path].sources if path in _LOADED_FILES else ())]
    while waiting:
        file = waiting.pop()
        name = file.relative_to(folder).as_posix()
        if name in digests or not file.is_file() or not file.is_relative_to(within):
            continue
        source = file.read_bytes()
        with suppress(SyntaxError, ValueError):
            tree = ast.parse(source if file.suffix in (".py", "") else "")
            waiting += _imported_files(tree, file, folder)
            if definitions_only and file == path:
                source = "\n".join(map(ast.unparse, filter(_is_definition, tree.body))).encode(errors="replace")
        digests[name] = hashlib.sha256(source).hexdigest()
    return dict(sorted(digests.items()))


def _file_of_module(name: str) -> Path | None:
    """Found without importing the module's packages."""
    package, *inner = name.split(".")
    spec = importlib.util.find_spec(package)
    if spec is None or not inner:
        return Path(spec.origin) if spec and spec.has_location and spec.origin else None
    places = (Path(folder, *inner) for folder in spec.submodule_search_locations or ())
    return next((file for place in places for file in _module_files(place) if file.is_file()), None)


def _imported_files(tree: ast.Module, file: Path, folder: Path) -> Iterator[Path]:
    """The files that this one's imports would be in `folder`. Imports inside functions count too."""
    for node in ast.walk(tree):
        start = folder
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            if 0 < node.level < len(file.relative_to(folder).parts):
                start = file.parents[node.level - 1]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            names = [str(name.value) for name in node.args[:1] if isinstance(name, ast.Constant)]
            names = [name for name in names if name.replace(".", "_").isidentifier() and not name.startswith(".")]
        else:
            continue
        for parts in (name.split(".") for name in names if name.partition(".")[0] != _OWN_PACKAGE):
            for end in range(1, len(parts) + 1):
                yield from _module_files(start.joinpath(*parts[:end]))


def _module_files(place: Path) -> tuple[Path, Path]:
    return place.with_name(f"{place.name}.py"), place / "__init__.py"


def _is_definition(statement: ast.stmt) -> bool:
    """Whether it is a class, a function, or a constant such as a prompt."""
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return not any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return isinstance(statement, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)


def _load_module(name: str) -> ModuleType:
    # An installed command, unlike `python -m`, does not look in the current folder.
    _search_first(Path.cwd())
    return importlib.import_module(name)


def _load_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    _search_first(path.parent)
    if loaded := _LOADED_FILES.get(path):
        if not loaded.is_edited():
            return loaded.module
        for neighbour in loaded.neighbours:
            sys.modules.pop(neighbour, None)
    imported_before = set(sys.modules)
    # The same in every process, so that what the file defines can be pickled.
    name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Python's cache of bytecode would miss an edit that keeps the file's size within one second.
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    imported = sys.modules.keys() - imported_before - {name}
    neighbours = [each for each in imported if _holds(path.parent, each.partition(".")[0], sys.modules[each])]
    files = [Path(str(sys.modules[each].__file__)) for each in neighbours]
    _LOADED_FILES[path] = _LoadedFile(module, {path: source} | {file: file.read_bytes() for file in files}, neighbours)
    return module


def _search_first(folder: Path) -> None:
    """Let imports find this folder's modules, and not their namesakes beside code that was loaded earlier."""
    if others := _FOLDERS - {folder}:
        packages = {name.partition(".")[0] for name in list(sys.modules)}
        namesakes = {each for each in packages if (folder / each).is_dir() or (folder / f"{each}.py").exists()}
        for name, module in list(sys.modules.items()):
            package = name.partition(".")[0]
            if package in namesakes and any(_holds(other, package, module) for other in others):
                del sys.modules[name]
    _FOLDERS.add(folder)
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def _holds(folder: Path, package: str, module: ModuleType) -> bool:
    """Whether the module was imported from this folder, as `package` or a part of it."""
    # Not by attribute, which some libraries' lazy modules answer with an import.
    file = str(getattr(module, "__dict__", {}).get("__file__"))
    return package in file and (Path(file) == folder / f"{package}.py" or Path(file).is_relative_to(folder / package))

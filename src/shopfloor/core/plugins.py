"""The one loader of users' own code: agents, suites and checks, named as `module:Name` or `file.py:Name`."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import sys
import threading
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
    try:
        with _LOCK:
            module = _load_file(Path(place).expanduser().resolve()) if place.endswith(".py") else _load_module(place)
        return getattr(module, attribute)
    except Exception as error:
        raise UsageError(
            f"The {what} {name} cannot be loaded ({error!r}). Name it as module:Name or file.py:Name, with the "
            "module installed or in the current folder."
        ) from error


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
    for other in _FOLDERS - {folder}:
        for name, module in list(sys.modules.items()):
            package = name.partition(".")[0]
            if _holds(other, package, module) and ((folder / package).is_dir() or (folder / f"{package}.py").exists()):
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

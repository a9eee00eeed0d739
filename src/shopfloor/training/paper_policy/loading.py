"""What reading either of the paper's models has in common: its errors, and the check that weights fit a network."""

from __future__ import annotations

import pickle
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from shopfloor.errors import DataError, require_extra

transformers = require_extra("transformers", "local")
safetensors = require_extra("safetensors", "local")

_LOADING_ERRORS = (OSError, ValueError, RuntimeError, EOFError, LookupError, struct.error, safetensors.SafetensorError)
_WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth", ".pt")
_COPY_AGAIN = "For a name on the Hub, check it and the connection. For a file or a folder, copy it again."


def name_or_path(source: str) -> str:
    """A model's name on the Hub, or its path with `~` expanded. Raises for a path that does not exist."""
    path = Path(source).expanduser()
    if path.exists():
        return str(path)
    if path.is_absolute() or source.startswith(".") or path.suffix in _WEIGHT_SUFFIXES:
        raise DataError(f"There is no file or folder {source}. Check the path.")
    return source


@contextmanager
def loading(what: str, remedy: str = _COPY_AGAIN) -> Iterator[None]:
    """A block that reads a model. What goes wrong in it is said of `what`."""
    try:
        with quietly():
            yield
    except pickle.UnpicklingError as error:
        raise DataError(
            f"{what} holds more than weights, or is damaged, and loading it could run code. "
            "Save its weights alone, with torch.save(model.state_dict(), path)."
        ) from error
    except _LOADING_ERRORS as error:
        reason = str(error).partition("\n")[0] or "it is empty or cut short"
        raise DataError(f"{what} cannot be loaded ({reason}). {remedy}") from error


@contextmanager
def quietly() -> Iterator[None]:
    """A block without the progress bars of Transformers, which would break into a command's own."""
    logging = transformers.utils.logging
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if had_bars:
            logging.enable_progress_bar()


def describe_misfit(
    missing: Collection[str], unknown: Collection[str], misshapen: Collection[str], not_finite: Collection[str] = ()
) -> str | None:
    """How weights fail to be those of a network, in words, from the keys that are at fault."""
    faults = {
        "lacks": missing,
        "has the unknown": unknown,
        "has another shape for": misshapen,
        "has numbers that are not finite in": not_finite,
    }
    for fault, keys in faults.items():
        if keys:
            more = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
            return f"{fault} {min(keys)}{more}"
    return None

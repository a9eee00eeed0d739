"""The check that every stored format makes of its version."""

from __future__ import annotations

from shopfloor.errors import DataError, ShopfloorError


def require_version(what: object, version: object, newest: int, error: type[ShopfloorError] = DataError) -> int:
    """The version of a stored file or value, if this release reads it. `what` starts the message."""
    if not isinstance(version, int) or isinstance(version, bool) or version < 1:
        raise error(f"{what} has no valid version. A version is a whole number from 1 to {newest}.")
    if version > newest:
        raise error(f"{what} has version {version}, which is newer than this shopfloor reads. Upgrade shopfloor.")
    return version

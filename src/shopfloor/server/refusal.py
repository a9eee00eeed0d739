"""The error of a request that cannot be served."""

from __future__ import annotations

from shopfloor.errors import ShopfloorError, UsageError


class RefusalError(ShopfloorError):
    """`way_on` is the label and the address of a link for the error's page."""

    def __init__(self, status: int, message: str, way_on: tuple[str, str] | None = None) -> None:
        super().__init__(message)
        self.way_on = way_on
        self.status = status


def status_of(error: ShopfloorError) -> int:
    """What is not the request's fault, such as a full disk or a missing tagger, makes the server unavailable."""
    if isinstance(error, RefusalError):
        return error.status
    return 422 if isinstance(error, UsageError) else 503

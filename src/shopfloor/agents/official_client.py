"""Posting JSON through the `openai` or the `anthropic` client, which share one design."""

from __future__ import annotations

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from shopfloor.agents.backend import encodable
from shopfloor.agents.service import RequestError


class OfficialClient:
    """The plain `post` of a client library, with its errors as ours."""

    def __init__(self, library: ModuleType, class_name: str, key: str, address: str) -> None:
        self._library = library
        # The retries are ours, since they must end with the episode's time.
        self._client = getattr(library, class_name)(api_key=key, base_url=address, max_retries=0)

    def post(self, path: str, body: Mapping[str, Any], seconds: float) -> Any:
        library = self._library
        try:
            return self._client.post(path, cast_to=object, body=body, options={"timeout": seconds})
        except library.APIStatusError as error:
            raise RequestError(error.response.text, error.status_code, error.response.headers) from None
        except library.APITimeoutError:
            raise RequestError(f"timeout after {seconds:.3g} s") from None
        except library.APIConnectionError as error:
            cause = error.__cause__ or error
            raise RequestError(str(cause), reached=type(cause).__name__ != "ConnectError") from None
        except UnicodeEncodeError as error:
            if (sendable := encodable(body)) == body:
                raise RequestError(str(error)) from None
            return self.post(path, sendable, seconds)
        except (library.APIError, ValueError) as error:
            raise RequestError(f"its answer cannot be read: {error}") from None

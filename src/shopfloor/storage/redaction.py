"""Keeping keys out of all that is stored or printed.

A secret is known by its value, if a variable of the environment holds it or if it was noted here. In a message or a
setting it is also known by its place or its form. Pages, actions and replies must replay, and a variable such as
SORT_KEY may hold one of their words. So they lose only the known values that are surely secrets.
"""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import unquote, unquote_plus, urlsplit

HIDDEN = "[hidden]"

# A tokenizer's special tokens and a cache's key are no secrets.
_NAME = (
    r"(?:(?<!cache[_-])key|api[_-]?(?:keys|tokens)|(?<![eb]os_)(?<!pad_)(?<!stop_)token|secrets?|passw(?:or)?ds?"
    r"|credentials?)"
)
_SECRET_NAME = re.compile(rf"(?:{_NAME}|authorization|auth|cookie)(?:_\d+)?$", re.IGNORECASE)
# A name that only a secret has, unlike one that just ends in KEY or TOKEN.
_SURE_NAME = re.compile(r"api[_-]?(?:key|token)|(?:access|auth)[_-]?(?:key|token)|secret|passw", re.IGNORECASE)
_VALUE = r"""(?!\[hidden\])[^\s"'\\&@,;(){}]+"""
# After a colon or an HTTP scheme, a short word with no digit is more likely prose.
_NOT_A_WORD = r"(?=[\w.~+/-]*\d|[\w.~+/-]{12})(?=\S{5})"
_PLACES = (
    r"""authorization\\?["']?\s*[=:]\s*\\?["']?(?![a-z-]+ +\[hidden\])(?:[a-z-]+ +)?""",
    rf"""{_NAME}\\?["']?(?:=|\s*[=:]\s*\\?["'])""",
    rf"(?:{_NAME}\s*[=:]\s*|\b(?:Bearer|Basic) ){_NOT_A_WORD}",
    r"://[^/\s:@]*:(?=[^/\s]*@)",
)
_PLACED_SECRET = re.compile(rf"({'|'.join(_PLACES)})({_VALUE})", re.IGNORECASE)
# The prefixes that the makers of services give their keys.
_KEY_FORM = re.compile(r"(?<![\w-])(?:sk-[\w-]{8,}|(?:hf_|gsk_|xai-|gh[pousr]_|github_pat_|AIza)[\w-]{20,})", re.ASCII)
_RANDOM_WORD = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9]{32,}")
# Words and settings have no unbroken part this long that mixes digits or cases.
_RANDOM_PART = re.compile(r"(?=[A-Za-z]*\d|[A-Z0-9]*[a-z]+[A-Z])[A-Za-z0-9]{12,}")
# The fields of a query in which Azure's gateways take a key.
_SIGNATURE_FIELDS = ("code", "sig")
# Servers without keys are given placeholders such as `ollama`, which would blot out other text.
_SHORTEST_SECRET = 5
_SHORTEST_IN_DATA = 12

Value = TypeVar("Value")

# Each noted secret, and whether it surely is one.
_noted: dict[str, bool] = {}


def redacted(value: Value) -> Value:
    """A message or a setting, as text or as a JSON value, without all that is or looks like a secret."""
    secrets = _longest_first(_known_secrets())
    return _map_texts(value, lambda text, name: _hide_found(_hide(text, secrets), name, lambda secret: None))


def without_known_secrets(value: Value) -> Value:
    """Pages, prompts or replies, as text or as a JSON value, without the known values that are surely secrets."""
    secrets = _sure_secrets()
    return _map_texts(value, lambda text, name: _hide(text, secrets))


def line_without_known_secrets(line: bytes) -> bytes:
    """The same for a line of JSON, which is only decoded if it holds one."""
    if not any(json.dumps(secret)[1:-1].encode() in line for secret in _sure_secrets()):
        return line
    return json.dumps(without_known_secrets(json.loads(line)), separators=(",", ":")).encode()


def redacted_words(words: Sequence[str]) -> list[str]:
    """The words of a command without their secrets, which are noted, since the program may print them."""
    public = []
    for before, word in zip(("", *words), words, strict=False):
        is_flag = before.startswith("-") and "=" not in before
        follows_secret_flag = is_flag and _SECRET_NAME.search(before) and not word.startswith("-")
        follows_short_flag = before == "-k" and _could_be_secret(word) and not re.search(r"[/{ ]|^-", word)
        if follows_secret_flag or follows_short_flag or _RANDOM_WORD.fullmatch(word):
            note_secret(word)
            public.append(HIDDEN)
        else:
            note_secrets_in(word)
            public.append(redacted(word))
    return public


def note_secret(secret: str, *, is_sure: bool = False) -> None:
    """Have this value hidden from now on. `is_sure` says that it is a secret, whatever it looks like."""
    if _could_be_secret(secret):
        _noted[secret] = is_sure or _noted.get(secret, False)


def note_secrets_in(setting: object) -> None:
    """Note all that looks like a secret in a setting, which is text or a JSON value."""

    def note(text: str, name: str) -> str:
        return _hide_found(text, name, partial(note_secret, is_sure=bool(_SURE_NAME.search(name))))

    _map_texts(setting, note)


def note_keys_in(prose: str) -> None:
    """Note each key in a prompt that has the form which its maker gives it."""
    for key in _KEY_FORM.findall(prose):
        note_secret(key)


def note_secrets_of_address(address: str) -> None:
    """Note an address's login and the values of its query, as they are written and as they are meant."""
    parts = urlsplit(address)
    if login := parts.password or parts.username:
        as_sent = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode(errors="replace"))
        for secret in (login, unquote(login), as_sent.decode()):
            note_secret(secret, is_sure=True)
    for name, _, written in (field.partition("=") for field in parts.query.split("&")):
        for secret in (written, unquote_plus(written)):
            note_secret(secret, is_sure=_is_secret_name(name) or name in _SIGNATURE_FIELDS)


def _known_secrets() -> dict[str, bool]:
    """Each value that may be a secret, and whether its source says that it surely is one."""
    known = dict(_noted)
    for name in filter(_is_secret_name, os.environ):
        value = os.environ.get(name, "").strip()
        # Some such variables name a file that holds the secret.
        if _could_be_secret(value) and not os.path.exists(value):  # noqa: PTH110
            known[value] = known.get(value, False) or bool(_SURE_NAME.search(name))
    return known


def _sure_secrets() -> list[str]:
    """The known values that are secrets by their source or their form, and too long to be in a page by chance."""
    return _longest_first(
        secret
        for secret, is_sure in _known_secrets().items()
        if len(secret) >= _SHORTEST_IN_DATA and (is_sure or _KEY_FORM.search(secret) or _RANDOM_PART.search(secret))
    )


def _longest_first(secrets: Iterable[str]) -> list[str]:
    """In the order to hide them in, since one may be a part of another."""
    return sorted(secrets, key=len, reverse=True)


@cache
def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def _could_be_secret(text: str) -> bool:
    return len(text) >= (_SHORTEST_IN_DATA if text.isalpha() else _SHORTEST_SECRET) and text != HIDDEN


def _hide(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text


def _hide_found(text: str, name: str, found: Callable[[str], None]) -> str:
    """Hide what looks like a secret, and report each to `found`. `name` is the field that holds the text."""
    if text and _is_secret_name(name):
        # The last word follows any scheme, such as `Bearer`.
        found(text.rpartition(" ")[2])
        return HIDDEN
    for secret in (*_KEY_FORM.findall(text), *(value for _, value in _PLACED_SECRET.findall(text))):
        found(secret)
    return _PLACED_SECRET.sub(rf"\1{HIDDEN}", _KEY_FORM.sub(HIDDEN, text))


def _map_texts(value: Value, change: Callable[[str, str], str], name: str = "") -> Value:
    """A JSON value with each text changed, but no field's name. `change` also gets the name of the text's field."""
    result: Any = value
    if isinstance(value, str):
        result = change(value, name)
    elif isinstance(value, dict):
        result = {key: _map_texts(each, change, str(key)) for key, each in value.items()}
    elif isinstance(value, list | tuple):
        result = [_map_texts(each, change, name) for each in value]
    return result  # type: ignore[no-any-return]

"""The items of an RSS or Atom feed, streamed. No entity is expanded and nothing is fetched."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from shopfloor.errors import DataError
from shopfloor.storage.files import open_bytes, open_text

_ITEMS = ("item", "entry")
_BLOCK_CHARACTERS = 1 << 20
_DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding=[\"'](?!utf)([\w-]+)", re.IGNORECASE)
# The parts of this element are joined as a text feed joins them.
_DETAIL = "product_detail"
# The part of a structured title or description that says who wrote it.
_AUTHORSHIP = "digital_source_type"
_GOOGLE_NAMESPACE = "://base.google.com/ns/"

FeedItem = tuple[int, dict[str, list[str]]]


def feed_items(path: Path, encoding: str | None) -> Iterator[FeedItem]:
    """Each item's line, and the texts of its children by their names without a prefix.

    Of children that differ in their prefix, such as `title` and `g:title`, only Google's are given.
    """
    with open_bytes(path) as raw:
        declared = _DECLARED_ENCODING.match(raw.read(200))
    if declared and not encoding:
        encoding = declared[1].decode()
    reader = _FeedParser(path)
    with open_text(path, encoding) as file:
        try:
            block = file.read(_BLOCK_CHARACTERS).lstrip()
            while block:
                reader.parser.Parse(block)
                yield from reader.finished
                reader.finished.clear()
                block = file.read(_BLOCK_CHARACTERS)
            reader.parser.Parse("", True)
        except expat.ExpatError as error:
            raise DataError(f"{path} is not well-formed XML ({error}). Fix it, or export it again.") from error
    yield from reader.finished


class _FeedParser:
    """An XML parser that gathers in `finished` the items that it has read to their end."""

    def __init__(self, path: Path) -> None:
        self.finished: list[FeedItem] = []
        self._path = path
        self._line = 0
        # The texts of the item's children, by name and then by prefix.
        self._children: dict[str, dict[str, list[str]]] = {}
        # The best first.
        self._prefixes = ["g", ""]
        # Where the text of the innermost element starts.
        self._text_start = 0
        # The open elements, from the item down.
        self._open: list[str] = []
        self._text: list[str] = []
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text.append
        self.parser.EntityDeclHandler = self._refuse_entity
        self.parser.SkippedEntityHandler = self._refuse_entity

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(":")[2].lower()
        if len(self._open) < 2:
            self._text.clear()
        self._text_start = len(self._text)
        for attribute, value in attributes.items():
            if attribute.startswith("xmlns:") and _GOOGLE_NAMESPACE in value:
                self._prefixes[0] = attribute.removeprefix("xmlns:")
        if not self._open and name in _ITEMS:
            self._line = self.parser.CurrentLineNumber
            self._children = {}
        if self._open or name in _ITEMS:
            self._open.append(name)

    def _end(self, tag: str) -> None:
        if not self._open:
            return
        name = self._open.pop()
        if not self._open:
            self.finished.append((self._line, {name: self._best(texts) for name, texts in self._children.items()}))
        elif len(self._open) == 1:
            by_prefix = self._children.setdefault(name, {})
            if text := " ".join("".join(self._text).split()).removesuffix(":"):
                by_prefix.setdefault(tag.rpartition(":")[0], []).append(text)
        elif name == _AUTHORSHIP:
            del self._text[self._text_start :]
        else:
            self._text.append(":" if self._open[-1] == _DETAIL else " ")

    def _best(self, by_prefix: dict[str, list[str]]) -> list[str]:
        for prefix in (*self._prefixes, *by_prefix):
            if prefix in by_prefix:
                return by_prefix[prefix]
        return []

    def _refuse_entity(self, name: str, *_: object) -> NoReturn:
        raise DataError(
            f"{self._path}, line {self.parser.CurrentLineNumber}: the XML entity {name[:40]!r} is not expanded. "
            "Write its text in its place, and remove the DOCTYPE."
        )

"""Extractors, which find the action in a model's reply. Where there are several, the last one counts."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from shopfloor.errors import UsageError

# The action or None, and notes on the search for it.
Extraction = tuple[str | None, dict[str, Any]]

_FENCE = "```"
_LANGUAGE_LINE = re.compile(r"([\w+-]*)[ \t\r]*\n")


@runtime_checkable
class AnswerExtractor(Protocol):
    """What finds the action in a model's reply."""

    def extract(self, response: str) -> Extraction:
        """The action or None, and a dict of notes."""


@dataclass(frozen=True)
class TagBasedExtractor:
    """An extractor of what stands between `<answer>` and `</answer>`, in any case."""

    tag_name: str = "answer"

    def extract(self, response: str) -> Extraction:
        """The text in the last pair of tags, and notes."""
        found = None
        start = None
        # Tag by tag: one pattern for the pair takes quadratic time on a reply that repeats the opening tag.
        for tag in re.finditer(f"<(/?){re.escape(self.tag_name)}>", response, re.IGNORECASE):
            if not tag[1]:
                start = tag.end()
            elif start is not None:
                found = response[start : tag.start()]
                start = None
        return _extraction(found)


@dataclass(frozen=True)
class RegexExtractor:
    """An extractor of a group of a pattern, or of the whole match if it has no groups."""

    pattern: str | re.Pattern[str]
    group_index: int = 1
    flags: int = re.DOTALL

    def __post_init__(self) -> None:
        try:
            groups = self._compiled().groups
        except re.error as error:
            raise UsageError(f"{self.pattern!r} is not a regular expression ({error}). Fix the pattern.") from error
        if not 0 <= self.group_index <= max(groups, 1):
            raise UsageError(f"The pattern has no group {self.group_index}. Use a group_index from 0 to {groups}.")

    def extract(self, response: str) -> Extraction:
        """The last match, and notes."""
        pattern = self._compiled()
        last = deque(pattern.finditer(response), maxlen=1)
        return _extraction(last[0][min(self.group_index, pattern.groups)] if last else None)

    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self.flags) if isinstance(self.pattern, str) else self.pattern


@dataclass(frozen=True)
class CodeBlockExtractor:
    """An extractor of a fenced block. With `language`, it takes only one that is marked so."""

    language: str | None = None

    def extract(self, response: str) -> Extraction:
        """The text of the last such block, and notes."""
        blocks = [text for language, text in _code_blocks(response) if self.language in (None, language)]
        return _extraction(blocks[-1] if blocks else None)


@dataclass(frozen=True)
class LastLineExtractor:
    """An extractor of the last line that is not blank."""

    def extract(self, response: str) -> Extraction:
        """The last line, and notes."""
        return _extraction(response.rstrip().rpartition("\n")[2])


@dataclass(frozen=True)
class CompositeExtractor:
    """An extractor that tries several in order, until one finds an action."""

    extractors: Sequence[AnswerExtractor]

    def extract(self, response: str) -> Extraction:
        """The first answer, and notes."""
        answers = (extractor.extract(response) for extractor in self.extractors)
        return next((answer for answer in answers if answer[0] is not None), _extraction(None))


def _code_blocks(response: str) -> Iterator[tuple[str, str]]:
    for block in response.split(_FENCE)[1:-1:2]:
        marked = _LANGUAGE_LINE.match(block)
        yield (marked[1], block[marked.end() :]) if marked else ("", block)


def _extraction(found: str | None) -> Extraction:
    action = (found or "").strip() or None
    return action, {"found": action is not None}

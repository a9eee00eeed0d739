"""Reading a JSON or JSON Lines file of any size, one record at a time."""

from __future__ import annotations

import codecs
import gzip
import hashlib
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

from shopfloor.errors import DataError
from shopfloor.storage.files import GZIP_MAGIC

MAX_RECORD_CHARACTERS = 16_000_000
_BLOCK_BYTES = 1 << 22
_CUT_TOKEN = re.compile(r"[^\]}]{0,8}")
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
# Python's own decoder, since the original's files rely on what it accepts: bare NaN and lone surrogates.
_decode = json.JSONDecoder().raw_decode


@contextmanager
def open_json(path: Path, encoding: str | None = None) -> Iterator[JsonStream]:
    """A stream of the records in a file, which may be gzipped."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        yield JsonStream(path, file, encoding)


class JsonStream:
    """A reader of one file's records.

    It gives each both decoded and as source text, which is cheaper to keep or send.
    """

    def __init__(self, path: Path, file: BufferedReader, encoding: str | None = None) -> None:
        self.path = path
        self._encoding = encoding
        self._file = file
        self._content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
        self._decoder: codecs.IncrementalDecoder | None = None
        self._hash = hashlib.sha256()
        self._text = ""
        self._at = 0
        self._records = 0

    @property
    def bytes_read(self) -> int:
        """How much of the file has been read, before gzip."""
        return self._file.tell()

    @property
    def sha256(self) -> str:
        """The checksum of the content read so far, after gzip."""
        return self._hash.hexdigest()

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the file."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found.group()

    def items(self) -> Iterator[tuple[Any, str]]:
        """The elements of an array, or the lines of a JSON Lines file."""
        self._require_start()
        while self.peek():
            if self.peek() == "[":
                yield from self._array()
            else:
                yield self._value()
                self._records += 1

    def listed(self, key: str) -> Iterator[Any]:
        """The decoded records, as in `items`. An object with an array under `key` gives that array's elements."""
        self._require_start()
        while self.peek():
            if self.peek() != "{":
                yield from self._array_values()
                continue
            record = {}
            is_wrapper = False
            for _ in self._elements("{", "}"):
                name = self._key()
                if name == key and self.peek() == "[":
                    is_wrapper = True
                    yield from self._array_values()
                else:
                    record[name] = self._value()[0]
            if not is_wrapper:
                yield record
                self._records += 1

    def members(self) -> Iterator[tuple[str, Any, str]]:
        """The keys and values of an object, or of each object in a JSON Lines file."""
        self._require_start()
        while self.peek():
            for _ in self._elements("{", "}"):
                yield self._key(), *self._value()
                self._records += 1

    def _array(self) -> Iterator[tuple[Any, str]]:
        for _ in self._elements("[", "]"):
            yield self._value()
            self._records += 1

    def _array_values(self) -> Iterator[Any]:
        return (value for value, _ in self._array())

    def _key(self) -> str:
        self._expect('"')
        key: str = self._value()[0]
        self._take(":")
        return key

    def _require_start(self) -> None:
        if not self.peek():
            raise DataError(f"{self.path} is empty. Download or copy it again.")
        if self.peek() not in "[{":
            raise DataError(
                f"{self.path} is not JSON: it begins with {self._text[self._at : self._at + 30]!r}. "
                "If it is a failed download, fetch it again."
            )

    def _elements(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._take(closing)

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._malformed(f"expected {character!r} but found {self.peek()!r}", cut_off=not self.peek())

    def _take(self, character: str) -> None:
        self._expect(character)
        self._at += 1

    def _value(self) -> tuple[Any, str]:
        self.peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # A literal or an escape that a block's end cuts in two is reported at its start.
                cut_off = error.msg.startswith("Unterminated") or bool(_CUT_TOKEN.fullmatch(self._text, error.pos))
                near = self._text[max(error.pos - 30, self._at) : error.pos + 30]
                if cut_off and len(self._text) - self._at > MAX_RECORD_CHARACTERS:
                    raise DataError(
                        f"{self._place()}: it is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters. "
                        "Check that each file is given in its own slot."
                    ) from None
                if not (cut_off and self._read_more()):
                    raise self._malformed(f"{error.msg} near {near!r}", cut_off=cut_off) from None
            except (RecursionError, ValueError):
                raise self._malformed("a value is nested too deeply or is too long a number", cut_off=False) from None
            else:
                source = self._text[self._at : end]
                self._at = end
                return value, source

    def _read_more(self) -> bool:
        try:
            block = self._content.read(_BLOCK_BYTES)
            if self._decoder is None:
                encoding = self._encoding or json.detect_encoding(block)
                self._decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
            text = self._decoder.decode(block, final=not block)
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(f"{self.path} is truncated or damaged ({error}). Download or copy it again.") from error
        except UnicodeDecodeError as error:
            raise DataError(
                f"{self.path} is not JSON in UTF-8, UTF-16 or UTF-32 ({error.reason}). "
                "Save it as UTF-8; if it is a download, fetch it again."
            ) from error
        self._hash.update(block)
        self._text = self._text[self._at :] + text
        self._at = 0
        return bool(block)

    def _place(self) -> str:
        return f"{self.path}, record {self._records + 1}"

    def _malformed(self, cause: str, *, cut_off: bool) -> DataError:
        if cut_off:
            return DataError(f"{self._place()}: the file is truncated here ({cause}). Download or copy it again.")
        return DataError(f"{self._place()}: not valid JSON: {cause}. Fix the record, or download the file again.")

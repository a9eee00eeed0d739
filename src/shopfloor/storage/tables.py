"""Tables of byte strings in a container, read by position or found by value."""

from __future__ import annotations

import json
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from shopfloor.storage.container import Container, ContainerWriter

_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_decode_json = json.JSONDecoder().raw_decode


def to_bytes(text: str) -> bytes:
    """A text as a pack stores it: UTF-8 that also carries lone surrogates, which WebShop's files may hold."""
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes | memoryview) -> str:
    """The text that `to_bytes` stored."""
    return str(data, "utf-8", "surrogatepass")


def to_row(value: object) -> bytes:
    """A value as a table's row: compact JSON."""
    return to_bytes(_encode_json(value))


def from_row(row: bytes | memoryview) -> Any:
    """The value that `to_row` stored, with lists in place of tuples."""
    return _decode_json(to_text(row))[0]


class TableWriter:
    """A writer of a `ByteTable`. It collects the rows in `spool`, so that they need not fit in memory."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._sizes = array("I", [0])

    def extend(self, rows: list[bytes]) -> None:
        """Add rows at the end."""
        self._spool.write(b"".join(rows))
        self._sizes.extend(map(len, rows))

    def write(self, writer: ContainerWriter, name: str) -> None:
        """Write the table into a container, and close the spool."""
        writer.add(f"{name}.starts", np.cumsum(self._sizes, dtype=np.uint64))
        writer.add_file(f"{name}.bytes", self._spool)
        self._spool.close()


def write_table(writer: ContainerWriter, name: str, rows: list[bytes]) -> None:
    """Write a `ByteTable` whose rows are in memory."""
    writer.add(f"{name}.starts", np.cumsum([0, *map(len, rows)], dtype=np.uint64))
    writer.add(f"{name}.bytes", np.frombuffer(b"".join(rows), np.uint8))


def write_dictionary(writer: ContainerWriter, name: str, words: Iterable[str]) -> None:
    """Write a `Dictionary` of distinct words, which keep their order."""
    rows = [to_bytes(word) for word in words]
    hashes = np.fromiter(map(zlib.crc32, rows), np.uint32, len(rows))
    order = np.argsort(hashes, kind="stable")
    write_table(writer, name, rows)
    writer.add(f"{name}.hashes", hashes[order])
    writer.add(f"{name}.positions", order.astype(np.uint32))


class ByteTable:
    """A table of byte strings in a container, read by position."""

    def __init__(self, container: Container, name: str) -> None:
        self._starts = container.numbers(f"{name}.starts")
        self._bytes = container.numbers(f"{name}.bytes")

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, position: int) -> memoryview:
        return self._bytes[self._starts[position] : self._starts[position + 1]]


class Dictionary(ByteTable):
    """A table of distinct words that also finds a word's position."""

    def __init__(self, container: Container, name: str) -> None:
        super().__init__(container, name)
        self._hashes = container.numbers(f"{name}.hashes")
        self._positions = container.numbers(f"{name}.positions")

    def find(self, word: str) -> int | None:
        """The position of a word, or None if the table lacks it."""
        row = to_bytes(word)
        wanted = zlib.crc32(row)
        slot = bisect_left(self._hashes, wanted)
        while slot < len(self._hashes) and self._hashes[slot] == wanted:
            if self[self._positions[slot]] == row:
                return self._positions[slot]
            slot += 1
        return None

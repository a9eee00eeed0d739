"""One file of named, checksummed arrays and a JSON manifest, read by mapping it.

The file is a fixed header, the arrays (each aligned to 64 bytes), and then the manifest.
"""

from __future__ import annotations

import json
import mmap
import os
import struct
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from shopfloor.errors import PackError
from shopfloor.storage.versions import require_version

# The newest version that this release reads. `data/pack.py: upgrade` says how the versions differ.
FORMAT_VERSION = 2
_MAGIC = b"shopfloor pack\r\n"
# Magic, format version, the manifest's CRC-32, its offset and its size.
_HEADER = struct.Struct("<16sIIQQ")
_ALIGNMENT = 64
_BLOCK_BYTES = 1 << 22


class ContainerWriter:
    """A writer of a container: first its sections, and then the manifest."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._sections: dict[str, dict[str, Any]] = {}
        file.write(bytes(_HEADER.size))

    def add(self, name: str, array: NDArray[Any]) -> None:
        """Write an array as the section `name`."""
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        self.add_blocks(name, array.dtype, [content])

    def add_blocks(self, name: str, dtype: np.dtype[Any], blocks: Iterable[bytes | memoryview]) -> None:
        """Write a section piece by piece, so that it need not fit in memory."""
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        offset = self._file.tell()
        checksum = 0
        for block in blocks:
            self._file.write(block)
            checksum = zlib.crc32(block, checksum)
        size = self._file.tell() - offset
        self._sections[name] = {"dtype": dtype.str, "offset": offset, "bytes": size, "crc32": checksum}

    def add_file(self, name: str, source: IO[bytes]) -> None:
        """Write a file's whole content as a section of bytes."""
        source.seek(0)
        self.add_blocks(name, np.dtype(np.uint8), iter(lambda: source.read(_BLOCK_BYTES), b""))

    def finish(self, manifest: Mapping[str, Any], version: int) -> None:
        """Write the manifest and the header, and flush the file to disk."""
        encoded = json.dumps({**manifest, "sections": self._sections}, indent=1).encode()
        offset = self._file.tell()
        self._file.write(encoded)
        self._file.seek(0)
        self._file.write(_HEADER.pack(_MAGIC, version, zlib.crc32(encoded), offset, len(encoded)))
        self._file.flush()
        os.fsync(self._file.fileno())


class Container:
    """An open container: its version, its manifest, and its sections as read-only arrays."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self.size = os.fstat(file.fileno()).st_size
                self.version, self.manifest = self._read_version_and_manifest(file)
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise PackError(f"Cannot open the pack {path}: {error.strerror}. Check the path and its rights.") from error
        self.sections: dict[str, dict[str, Any]] = self.manifest.pop("sections")

    def _read_version_and_manifest(self, file: IO[bytes]) -> tuple[int, dict[str, Any]]:
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(_MAGIC):
            raise self.damaged("it does not begin as a pack does")
        _, version, checksum, offset, size = _HEADER.unpack(header)
        require_version(f"The pack {self.path}", version, FORMAT_VERSION, PackError)
        if offset + size != self.size:
            raise self.damaged(f"it has {self.size:,} bytes instead of {offset + size:,}")
        file.seek(offset)
        encoded = file.read(size)
        if zlib.crc32(encoded) != checksum:
            raise self.damaged("its manifest fails its checksum")
        return version, json.loads(encoded)

    def damaged(self, cause: str) -> PackError:
        """The error to raise for damage to this file."""
        return PackError(
            f"The pack {self.path} is damaged: {cause}. "
            "Copy it again, or build it again with `shopfloor data fetch` or `shopfloor data import`."
        )

    def array(self, name: str) -> NDArray[Any]:
        """A section as an array over the mapped file. Nothing is copied."""
        section = self.sections[name]
        dtype = np.dtype(section["dtype"])
        return np.frombuffer(self._map, dtype, section["bytes"] // dtype.itemsize, section["offset"])

    def numbers(self, name: str) -> memoryview:
        """An array as a memoryview, which gives single Python numbers several times faster than NumPy."""
        return self.array(name).data

    def blocks(self, name: str) -> Iterable[memoryview]:
        """A section's bytes, a few megabytes at a time."""
        data = self.array(name).view(np.uint8).data
        return (data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES))

    def check(self, name: str) -> None:
        """Raise a `PackError` if a section fails its checksum."""
        if zlib.crc32(self.array(name).view(np.uint8).data) != self.sections[name]["crc32"]:
            raise self.damaged(f"its section {name} fails its checksum")

"""The header, the checksum and the blob area around the metadata."""

import hashlib
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.errors import ModelError
from edgekit.files.mapped import release_pages

SIGNATURE = b"\x89EKM\r\n\x1a\n"
HEADER = struct.Struct("<8sIIQ")  # signature, checksum, size of the metadata, size of the file
CHECKED_FROM = 12
ALIGNMENT = 64

Bytes = bytes | bytearray | memoryview
Blob = Bytes | NDArray[Any]


def aligned(offset: int) -> int:
    return offset + -offset % ALIGNMENT


def contiguous(blob: Blob) -> memoryview:
    """Its bytes in order: where they lie, unless it is an array with gaps or in another order."""
    if isinstance(blob, np.ndarray):
        return np.ascontiguousarray(blob).reshape(-1).view(np.uint8).data
    return memoryview(blob).cast("B") if len(blob) else memoryview(b"")


class BlobArea:
    """Lays blobs out, equal ones once. It holds no copy of any."""

    def __init__(self) -> None:
        self.blobs: dict[str, tuple[int, Blob]] = {}
        """(offset, contents) by SHA-256, in order."""
        self.external: dict[str, Bytes] = {}
        """What the metadata names by SHA-256, and the file leaves out."""
        self.size_bytes = 0

    def add(self, blob: Blob, known_hash: str = "") -> tuple[int, int]:
        """Gives the offset and the size."""
        view = contiguous(blob)
        offset, _ = self.blobs.setdefault(
            known_hash or hashlib.sha256(view).hexdigest(), (aligned(self.size_bytes), blob)
        )
        self.size_bytes = max(self.size_bytes, offset + len(view))
        return offset, len(view)


@dataclass(frozen=True)
class Encoded:
    """A whole file, as pieces that still lie where they were."""

    metadata: bytes
    area: BlobArea

    @property
    def size_bytes(self) -> int:
        return aligned(HEADER.size + len(self.metadata)) + self.area.size_bytes

    @property
    def content_hash(self) -> str:
        """Equal only for equal files."""
        return hashlib.sha256(self.metadata + "".join(self.area.blobs).encode()).hexdigest()

    @cached_property
    def header(self) -> bytes:
        sizes = (len(self.metadata), self.size_bytes)
        checksum = zlib.crc32(HEADER.pack(SIGNATURE, 0, *sizes)[CHECKED_FROM:])
        for piece in self._body():
            checksum = zlib.crc32(piece, checksum)
        return HEADER.pack(SIGNATURE, checksum, *sizes)

    def pieces(self) -> Iterator[Bytes]:
        yield self.header
        yield from self._body()

    def _body(self) -> Iterator[Bytes]:
        yield self.metadata.ljust(aligned(HEADER.size + len(self.metadata)) - HEADER.size, b"\0")
        end = 0
        for offset, blob in self.area.blobs.values():
            contents = contiguous(blob)
            yield bytes(offset - end)
            yield contents
            release_pages(blob)
            end = offset + len(contents)


def split(file: memoryview) -> tuple[bytes, memoryview]:
    """The metadata and the blob area of a file that passes its checks."""
    if not file or not SIGNATURE.startswith(file[: len(SIGNATURE)]):
        raise ModelError("it is not an .ekm file")
    if len(file) < HEADER.size:
        raise ModelError("it is cut short inside its header")
    _, checksum, metadata_size, file_size = HEADER.unpack_from(file)
    if len(file) != file_size:
        fault = "cut short" if len(file) < file_size else "damaged"
        raise ModelError(f"it is {fault}: it has {len(file)} bytes, and its header says {file_size}")
    if zlib.crc32(file[CHECKED_FROM:]) != checksum:
        raise ModelError("it is damaged: its checksum does not match")
    release_pages(file)
    end = HEADER.size + metadata_size
    if aligned(end) > file_size:
        raise ModelError("it is damaged: its metadata runs past its end")
    return bytes(file[HEADER.size : end]), file[aligned(end) :]

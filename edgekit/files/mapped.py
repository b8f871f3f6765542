"""Weights in mapped files, whose pages the system can take back. So a device's copy need not be a second one."""

import mmap
import tempfile
import weakref
from contextlib import suppress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

SPILL_FILE_BYTES = 2**28
ALIGNMENT = 64


def _close(stream: IO[bytes]) -> None:
    with suppress(OSError):  # what a full disk left in its buffer
        stream.close()


class SpillFile:
    """A temporary file with no name. What it gives out stays valid after it is gone."""

    def __init__(self, least_bytes: int) -> None:
        self.room_bytes = max(least_bytes, SPILL_FILE_BYTES)
        self._stream = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _close, self._stream)
        self._stream.truncate(self.room_bytes)
        self._mapping = mmap.mmap(self._stream.fileno(), self.room_bytes, access=mmap.ACCESS_READ)

    def add(self, contents: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A read-only copy. It is written, not stored through the mapping, so that a full disk is an OSError."""
        offset = len(self._mapping) - self.room_bytes
        self.room_bytes -= contents.size + -contents.size % ALIGNMENT
        self._stream.seek(offset)
        self._stream.write(contents.data)
        self._stream.flush()
        return np.frombuffer(self._mapping, np.uint8, contents.size, offset)


def release_pages(contents: bytes | bytearray | memoryview | NDArray[Any] | None) -> None:
    """If these bytes lie in a read-only mapping, they leave the process's memory until they are next read."""
    owner: Any = contents
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if not isinstance(owner, mmap.mmap) or not hasattr(owner, "madvise") or not memoryview(owner).readonly:
        return
    base = np.frombuffer(owner, np.uint8).ctypes.data
    start, stop = (address - base for address in np.lib.array_utils.byte_bounds(np.asarray(contents)))
    start -= start % mmap.PAGESIZE
    if start < stop:
        owner.madvise(getattr(mmap, "MADV_DONTNEED"), start, stop - start)  # noqa: B009

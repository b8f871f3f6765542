"""Keeps one copy of each weight for all the graphs that are converted from one source."""

import hashlib
import os
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from edgekit.files.mapped import SpillFile
from edgekit.ir import Array, Graph, Value
from edgekit.ir.operators.base import require

SMALLEST_SHARED_BYTES = 512
MOST_UNMAPPED_BYTES = 2**27  # while the pool has more than this, further weights go into temporary files
SMALLEST_MAPPED_BYTES = 2**16


class WeightPool:
    """It holds nothing itself: a weight that no graph uses any more, such as one that a pass has scaled, is freed."""

    def __init__(self) -> None:
        self._read: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()
        self._computed: WeakValueDictionary[bytes, Array] = WeakValueDictionary()
        self._known: WeakValueDictionary[int, Array] = WeakValueDictionary()
        """The arrays of both, by identity."""
        self._views: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()
        self._spill: SpillFile | None = None

    def read(self, path: Path, offset: int, size_bytes: int) -> Array:
        """Bytes of a file, aligned and read-only. They are a copy, since a model outlives changes to its source."""
        with path.open("rb") as stream:
            status = os.fstat(stream.fileno())
            key = (path, status.st_ino, status.st_size, status.st_mtime_ns, offset, size_bytes)
            if (array := self._read.get(key)) is None:
                array = np.empty(size_bytes, np.uint8)
                stream.seek(offset)
                require(stream.readinto(array.data) == size_bytes, f"{path} changed while it was read")
                array.flags.writeable = False
                array = self._spilled(array)
                self._read[key] = self._known[id(array)] = array
        return array

    def share(self, graph: Graph) -> Graph:
        """The same graph. Where an earlier one has a constant with the same contents, both now use one array."""
        constants = {value: _with_owner(value.data) for value in graph.values if value.data is not None}
        owners = {id(owner): owner for _, owner in constants.values() if owner.nbytes >= SMALLEST_SHARED_BYTES}
        firsts = {identity: self._first_like(owner) for identity, owner in owners.items()}
        shared = {}
        for value, (array, owner) in constants.items():
            if id(owner) in firsts:
                array = self._view(firsts[id(owner)], array, array.ctypes.data - owner.ctypes.data)
            shared[value] = Value.constant(array)
        return graph.with_values(shared)

    def _first_like(self, owner: Array) -> Array:
        if id(owner) not in self._known:
            digest = hashlib.sha256(_memory(owner).data).digest()
            first = self._computed.get(digest)
            owner = self._computed[digest] = self._spilled(owner) if first is None else first
            self._known[id(owner)] = owner
        return owner

    def _spilled(self, owner: Array) -> Array:
        """Itself, or in a large model its bytes in a mapped file. Without room on the disk it only costs memory."""
        held = (each.nbytes for each in self._known.values())
        if owner.nbytes >= SMALLEST_MAPPED_BYTES and owner.nbytes + sum(held) > MOST_UNMAPPED_BYTES:
            with suppress(OSError):
                if not self._spill or self._spill.room_bytes < owner.nbytes:
                    self._spill = SpillFile(owner.nbytes)
                return self._spill.add(_memory(owner))
        return owner

    def _view(self, owner: Array, like: Array, offset: int) -> Array:
        view = np.ndarray(like.shape, like.dtype, _memory(owner), offset, like.strides)
        view.flags.writeable = False
        return self._views.setdefault((id(owner), like.shape, like.dtype, offset, like.strides), view)


def _with_owner(array: Array) -> tuple[Array, Array]:
    """The array or a copy, and the array without gaps whose memory that is a view of."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    is_dense = owner.transpose(np.argsort(owner.strides)[::-1]).flags.c_contiguous
    return (array, owner) if is_dense else _with_owner(array.copy())


def _memory(dense: Array) -> Array:
    return dense.ravel(order="K").view(np.uint8)

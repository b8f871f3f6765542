"""Parses a `.tflite` file, and leaves its weights in it until they are asked for."""

import mmap
from pathlib import Path

import numpy as np

from edgekit.frontends.weight_pool import WeightPool
from edgekit.ir import Array
from edgekit.ir.operators.base import require
from edgekit.oracles import tflite_file


class ModelReader:
    """The arrays in `model` are views of the mapped file, so a graph must not keep them."""

    def __init__(self, path: Path, pool: WeightPool | None = None) -> None:
        require(path.stat().st_size, f"{path} is damaged or cut short: it is empty")
        with path.open("rb") as stream:
            content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self.model = tflite_file.parse_model(content, path)
        self._address = np.frombuffer(content, np.uint8).ctypes.data
        self._path, self._pool = path, pool or WeightPool()

    def buffer(self, index: int) -> Array:
        mapped = self.model.buffers[index].data
        if mapped is None or not len(mapped):
            return np.zeros(0, np.uint8)
        return self._pool.read(self._path, mapped.ctypes.data - self._address, len(mapped))

"""Finds and reads a program's weights: all in one file, in the order of their names, or each in a file of its own.

A tensor is a uint32 version; a uint64 count of offset tables, each a uint64 size and its bytes; a uint32 version; an
int32 size and a Tensor message; then its elements. Nothing in the file names it.
"""

import math
import struct
from io import SEEK_CUR, BufferedReader
from pathlib import Path

import numpy as np

from edgekit.errors import ModelError
from edgekit.frontends.paddle import messages
from edgekit.frontends.paddle.program import Declaration, Program, numpy_type
from edgekit.frontends.weight_pool import WeightPool
from edgekit.ir import Array
from edgekit.ir.operators.base import require
from edgekit.ir.values import format_shape

OLD_NAMES = ("__params__", "params")
PICKLE = b"\x80"
LFS_POINTER = b"version https://git-lfs"


def find_files(program_file: Path, program: Program) -> list[Path]:
    if not program.weights:
        return []
    folder, expected = program_file.parent, program_file.with_suffix(".pdiparams")
    present = {file.name for file in folder.iterdir() if file.is_file()}
    for name in (expected.name, *OLD_NAMES):
        if name in present:
            return [folder / name]
    if missing := sorted(set(program.weights) - present):
        if len(missing) < len(program.weights):
            raise ModelError(f"{len(missing)} of the weight files of {program_file} are missing, such as {missing[0]}")
        others = sorted(name for name in present if name.endswith(".pdiparams"))
        remedy = f"If {others[0]} belongs to it, rename that" if others else "Put it beside the program"
        raise ModelError(f"the weights of {program_file} are missing: there is no {expected.name}. {remedy}")
    return [folder / name for name in sorted(program.weights)]


def read(program_file: Path, program: Program, pool: WeightPool) -> dict[str, Array]:
    files, names = find_files(program_file, program), sorted(program.weights)
    weights: dict[str, Array] = {}
    for file, held in zip(files, [names] if len(files) == 1 else [[name] for name in names], strict=True):
        try:
            with file.open("rb") as opened:
                weights |= _tensors(_Stream(file, opened, pool), held, program)
        except OSError as error:
            raise ModelError(f"cannot read {file}: {error.strerror}") from error
        except ModelError as error:
            remedy = "Use the two files of one export"
            raise type(error)(f"{file} does not hold the weights of {program_file.name}: {error}. {remedy}") from error
    return weights


def _tensors(stream: "_Stream", names: list[str], program: Program) -> dict[str, Array]:
    require(not stream.head.startswith(PICKLE), "it is a pickled training checkpoint, which edgekit never unpickles")
    require(
        not stream.head.startswith(LFS_POINTER), "it is a Git LFS pointer, which `git lfs pull` replaces with the file"
    )
    tensors: dict[str, Array] = {}
    for name in names:
        require(stream.left, f"it has {len(tensors)} tensors where the program needs {len(names)}")
        array, declared = stream.tensor(), program.types[name]
        found, wanted = (f"{each.dtype} {format_shape(each.shape)}" for each in (array, declared))
        require(_fits(array, declared), f"{name!r} is {found} in it, not {wanted}")
        tensors[name] = array
    require(not stream.left, f"it has more than the program's {len(names)} tensors")
    return tensors


def _fits(array: Array, declared: Declaration) -> bool:
    """Paddle checks nothing. Its quantisers store int8 under a float declaration, and scales with extra axes of 1."""
    stored, wanted = ([size for size in each.shape if size != 1] for each in (array, declared))
    same_type = array.dtype == declared.dtype or (array.dtype == np.int8 and declared.dtype.kind == "f")
    return (same_type or not stored) and (stored == wanted or min(wanted, default=0) < 0)


class _Stream:
    def __init__(self, path: Path, file: BufferedReader, pool: WeightPool) -> None:
        self.head = file.peek(len(LFS_POINTER))
        self.left = path.stat().st_size
        self._path, self._file, self._pool = path, file, pool

    def tensor(self) -> Array:
        require(self._number("<I") == 0, "it is not a file of Paddle tensors")
        for _ in range(self._number("<Q")):
            self._take(self._number("<Q"))
        require(self._number("<I") == 0, "it is not a file of Paddle tensors")
        described = messages.decode("Tensor", self._take(self._number("<I")))
        dtype, shape = numpy_type(described.data_type), tuple(described.dims)
        require(len(shape) <= 32 and all(0 <= size < 2**31 for size in shape), "it is damaged")
        size_bytes = self._count(math.prod(shape) * dtype.itemsize)
        elements = self._pool.read(self._path, self._file.tell(), size_bytes)
        self._file.seek(size_bytes, SEEK_CUR)
        require(math.prod(filter(None, shape)) < 2**48, "it is damaged")
        return elements.view(dtype).reshape(shape)

    def _number(self, layout: str) -> int:
        return int(struct.unpack(layout, self._take(struct.calcsize(layout)))[0])

    def _take(self, size_bytes: int) -> bytes:
        return self._file.read(self._count(size_bytes))

    def _count(self, size_bytes: int) -> int:
        require(size_bytes <= self.left, "it is cut short")
        self.left -= size_bytes
        return size_bytes

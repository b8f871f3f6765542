"""The bytes of constants, shared by every plan that needs them, so that host memory follows the weights."""

import hashlib
from weakref import WeakValueDictionary

import numpy as np

from edgekit.ir import Array, DType

_copies: WeakValueDictionary[tuple[bytes, DType, DType], Array] = WeakValueDictionary()
"""By the original's hash and type, and the stored type. A copy lasts as long as a plan has it."""


def stored_bytes(data: Array, dtype: DType) -> memoryview:
    """Row-major and in that type: a view of the array if it is so already, or else a copy that is made once."""
    dense = np.ascontiguousarray(data)
    if data.dtype != dtype or not data.flags.c_contiguous:
        key = (hashlib.sha256(_bytes(dense)).digest(), data.dtype, dtype)
        if (copy := _copies.get(key)) is None:
            with np.errstate(over="ignore"):  # verification reports what does not fit in half
                copy = _copies[key] = dense.astype(dtype, copy=False)
        dense = copy
    return _bytes(dense)


def _bytes(dense: Array) -> memoryview:
    return dense.reshape(-1).view(np.uint8).data

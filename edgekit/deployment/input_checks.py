"""Checks what a caller gives against what a graph takes."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from edgekit.errors import InputError
from edgekit.ir import Array, DType, Graph, Port
from edgekit.ir.values import format_shape

Inputs = Mapping[str, ArrayLike] | ArrayLike
"""Arrays by name, or one array for a model that needs only one."""


def checked_inputs(graph: Graph, inputs: Inputs) -> dict[str, Array]:
    """Row-major arrays of the types that the source model takes, in its order. Raises InputError."""
    given = named(inputs, [port.name for port in graph.inputs], carried_names(graph))
    return {port.name: _checked(port, given[port.name]) for port in graph.inputs if port.name in given}


def carried_names(graph: Graph) -> set[str]:
    carried = {state.current for state in graph.states}
    return {port.name for port in graph.inputs if port.value in carried}


def named(inputs: Inputs, names: Collection[str], optional: Collection[str]) -> Mapping[str, ArrayLike]:
    required = [name for name in names if name not in optional]
    takes = f"The model takes {', '.join(map(repr, names)) or 'no input'}"
    if not isinstance(inputs, Mapping):
        if len(required) != 1:
            raise InputError(f"give the inputs as a dict from name to array. {takes}")
        return {required[0]: inputs}
    if unknown := [name for name in inputs if name not in names]:
        raise InputError(f"the model has no input {', '.join(map(repr, unknown))}. {takes}")
    if missing := [name for name in required if name not in inputs]:
        raise InputError(f"input {', '.join(map(repr, missing))} is missing. {takes}")
    return inputs


def as_array(name: str, given: ArrayLike) -> Array:
    try:
        array = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"input {name!r} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"input {name!r} must hold real numbers, not {array.dtype}")
    return array


def _checked(port: Port, given: ArrayLike) -> Array:
    array, wanted = as_array(port.name, given), port.value.shape
    if array.shape != wanted:
        shapes = f"{format_shape(array.shape)}, and the model takes {format_shape(wanted)}"
        raise InputError(f"input {port.name!r} has the shape {shapes}{_shape_hint(array.shape, wanted)}")
    # Python's own numbers have no type to get wrong. An integer array is usually pixels that were never normalised.
    if port.dtype.kind == "f" and array.dtype.kind != "f" and hasattr(given, "dtype"):
        raise InputError(f"input {port.name!r} is {array.dtype}, and the model takes {port.dtype}. Convert it first")
    if port.source_dtype is not None:
        _converted(port.name, array, port.value.dtype)
    return _converted(port.name, array, port.dtype)


def _converted(name: str, array: Array, dtype: DType) -> Array:
    """Floats may round. Nothing may overflow or lose a fraction."""
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, order="C", copy=False)
    if not np.can_cast(array.dtype, dtype):
        kept = np.isfinite(converted) == np.isfinite(array) if dtype.kind == "f" else converted == array
        if not kept.all():
            raise InputError(f"input {name!r} ({array.dtype}) holds {array[~kept].flat[0]}, which {dtype} cannot hold")
    return converted


def _shape_hint(given: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    if (1, *given) == wanted:
        return ". Add the batch axis"
    if len(given) == 4 and (given[0], given[3], *given[1:3]) == wanted:
        return ". That is NHWC for NCHW: transpose it by (0, 3, 1, 2)"
    if len(given) == 4 and (given[0], *given[2:], given[1]) == wanted:
        return ". That is NCHW for NHWC: transpose it by (0, 2, 3, 1)"
    return ""

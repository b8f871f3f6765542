"""Checks the shapes and constants that a user gives against the inputs that a model declares, and fills in the rest."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgekit.errors import InputError, UsageError
from edgekit.frontends.request import DeclaredInput
from edgekit.ir import Array, DType, Shape, limits
from edgekit.ir.values import format_shape

Shapes = Mapping[str, Sequence[int] | Sequence[Sequence[int]]]
"""For each input a shape, or a list of them: one for each entry. The name "" stands for the only input."""

EXAMPLE_EXTENT = 224
BATCH = re.compile(r"(?i)batch|^(n|b|bs)$")
NOT_BATCH = re.compile(r"(?i)seq|time|len|frame|token|sample|height|width")


class OpenShapeError(UsageError):
    """An input has a dimension that neither the model nor the user fixed."""


def split_entries(shapes: Shapes | None, inputs: Collection[str]) -> list[dict[str, Shape]]:
    """The shapes of each entry, by the names of the inputs. An input with one shape has it in all of them."""
    listed: dict[str, list[Shape]] = {}
    for name, given in (shapes or {}).items():
        listed.setdefault(input_name(name, inputs), []).extend(_shape_list(name, given))
    count = max(map(len, listed.values()), default=1)
    if any(len(each) not in (1, count) for each in listed.values()):
        counts = ", ".join(f"{len(each)} for '{name}'" for name, each in listed.items())
        raise UsageError(f"give each input one shape, or one for each entry, not {counts}")
    entries = [{name: each[index % len(each)] for name, each in listed.items()} for index in range(count)]
    distinct = list({tuple(entry.values()): entry for entry in entries}.values())
    if len(distinct) > limits.MAX_ENTRIES:
        raise UsageError(
            f"these shapes make {len(distinct)} entries, and the limit is {limits.MAX_ENTRIES}. "
            "Give fewer, and pad each input to the next of them"
        )
    return distinct


def _shape_list(name: str, given: Any) -> list[Shape]:
    shapes = list(given) if np.iterable(given) and any(map(np.iterable, given)) else [given]
    for shape in shapes:
        if not np.iterable(shape) or not all(isinstance(size, int | np.integer) and size >= 0 for size in shape):
            raise UsageError(f"the shape of '{name}' must be whole numbers such as (1, 3, 224, 224), not {given!r}")
    return [tuple(map(int, shape)) for shape in shapes]


def input_name(name: str, names: Iterable[str]) -> str:
    """The input that a user means. No name means the only one."""
    known = list(names)
    if not name and len(known) == 1:
        return known[0]
    if name not in known:
        problem = f"the model has no input '{name}'" if name else "say which input you mean, as NAME=..."
        raise InputError(f"{problem}. Its inputs: {', '.join(known) or 'none'}")
    return name


def bind_shapes(
    inputs: Sequence[DeclaredInput], given: Mapping[str, Shape], carried: Collection[str] = ()
) -> dict[str, Shape]:
    """A shape for every input. An open dimension takes the extent given for its name elsewhere; a batch takes 1.

    A `carried` state has its batch on any axis, so there an open dimension without a name counts as one.
    """
    given = {input_name(name, (each.name for each in inputs)): shape for name, shape in given.items()}
    extents: dict[int | str, int] = {}
    for declared in inputs:
        if declared.name in given:
            _check_fit(declared, given[declared.name])
            extents.update(zip(declared.shape or (), given[declared.name], strict=False))
    for declared in inputs:
        for axis, size in enumerate(declared.shape or ()):
            if isinstance(size, str) and _is_batch(declared, axis):
                extents.setdefault(size, 1)

    def extent(declared: DeclaredInput, axis: int, size: int | str) -> int | None:
        if isinstance(size, int):
            return size
        if size and (declared.shape or ()).count(size) == 1:  # some exporters call every open dimension "?"
            return extents.get(size)
        return 1 if _is_batch(declared, axis) or declared.name in carried else None

    shapes, flags = dict(given), {}
    for declared in inputs:
        if declared.name not in given:
            found = [extent(declared, axis, size) for axis, size in enumerate(declared.shape or ())]
            shapes[declared.name] = tuple(EXAMPLE_EXTENT if size is None else size for size in found)
            if declared.shape is None or None in found:
                example = format_shape(shapes[declared.name]) if found else "1x3x224x224"
                flags[declared] = f"--shape {shlex.quote(f'{declared.name}={example}')}"
    if flags:
        described = " and ".join(f"'{declared.name}' ({describe_shape(declared)})" for declared in flags)
        raise OpenShapeError(
            f"the shape of input {described} is open. Give the sizes that you need, as in {' '.join(flags.values())}"
        )
    return {declared.name: shapes[declared.name] for declared in inputs}


def _is_batch(declared: DeclaredInput, axis: int) -> bool:
    shape = declared.shape or ()
    name = str(shape[axis])
    named_so = BATCH.search(name) is not None and shape.count(name) == 1
    return named_so or (axis == 0 and len(shape) > 1 and not NOT_BATCH.search(name))


def is_open(declared: DeclaredInput) -> bool:
    return declared.shape is None or any(isinstance(size, str) for size in declared.shape)


def describe_shape(declared: DeclaredInput) -> str:
    if declared.shape is None:
        return "any rank"
    return " x ".join("?" if size == "" else str(size) for size in declared.shape) or "scalar"


def _check_fit(declared: DeclaredInput, shape: Shape) -> None:
    def fits(candidate: Shape) -> bool:
        if declared.shape is None:
            return True
        pairs = zip(declared.shape, candidate, strict=False)
        return len(candidate) == len(declared.shape) and all(isinstance(a, str) or a == b for a, b in pairs)

    if not fits(shape):
        raise InputError(
            f"input '{declared.name}' is {describe_shape(declared)}, not {format_shape(shape)}{shape_hint(shape, fits)}"
        )


def shape_hint(given: Shape, fits: Callable[[Shape], bool]) -> str:
    """A last sentence for an error, when a shape is wrong in one of the usual ways."""
    if fits((1, *given)):
        return ". Add the batch axis"
    if len(given) == 4 and fits((given[0], given[3], *given[1:3])):
        return ". That is NHWC for NCHW: transpose it by (0, 3, 1, 2)"
    if len(given) == 4 and fits((given[0], *given[2:], given[1])):
        return ". That is NCHW for NHWC: transpose it by (0, 2, 3, 1)"
    return ""


def bind_constants(inputs: Sequence[DeclaredInput], given: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """Each value in its input's type. A single number fills the declared shape."""
    declared = {each.name: each for each in inputs}
    named = {input_name(name, declared): value for name, value in given.items()}
    return {name: _constant(declared[name], np.asarray(value)) for name, value in named.items()}


def _constant(declared: DeclaredInput, value: Array) -> Array:
    if value.dtype.kind not in "biuf":
        raise InputError(f"the constant for '{declared.name}' must be numbers, not {value.dtype}")
    converted = in_type(declared.name, value, declared.dtype).copy()
    if converted.ndim == 0 and declared.shape:
        converted = np.full([size if isinstance(size, int) else 1 for size in declared.shape], converted)
    _check_fit(declared, converted.shape)
    return converted


def in_type(name: str, array: Array, dtype: DType) -> Array:
    """An input as a row-major array of this type. Floats may round. Nothing may overflow or lose a fraction."""
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, order="C", copy=False)
    if not np.can_cast(array.dtype, dtype):
        kept = np.isfinite(converted) == np.isfinite(array) if dtype.kind == "f" else converted == array
        if not kept.all():
            raise InputError(f"input {name!r} ({array.dtype}) holds {array[~kept].flat[0]}, which {dtype} cannot hold")
    return converted

"""`edgekit.compare`."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgekit import numerics
from edgekit.api.options import AnyPath, public
from edgekit.api.results import FAILED, Document
from edgekit.choices import ATOL, RTOL
from edgekit.errors import UsageError
from edgekit.files import user_path
from edgekit.inputs import read_tensors
from edgekit.ir import Array
from edgekit.ir.values import format_shape

Arrays = AnyPath | Mapping[str, ArrayLike] | ArrayLike


@dataclass(frozen=True)
class ComparedOutput:
    name: str
    comparison: numerics.Comparison | None
    problem: str = ""
    """Why there is no comparison."""

    @property
    def passed(self) -> bool:
        return bool(self.comparison)

    def _json(self) -> dict[str, Any]:
        found = {"problem": self.problem} if self.comparison is None else asdict(self.comparison)
        return {"name": self.name, "passed": self.passed, **found}


@dataclass(frozen=True)
class CompareReport(Document):
    """It is true when every array passed."""

    outputs: tuple[ComparedOutput, ...]

    @property
    def passed(self) -> bool:
        return all(each.passed for each in self.outputs)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def exit_status(self) -> int:
        return 0 if self.passed else FAILED

    def _json(self) -> dict[str, Any]:
        return {"passed": self.passed, "outputs": [each._json() for each in self.outputs]}


@public
def compare(
    actual: Arrays, expected: Arrays, *, rtol: float = RTOL, atol: float = ATOL, equal_nan: bool = False
) -> CompareReport:
    """Compares two files or dicts of arrays, name by name, by the rule of `edgekit.testing.compare`."""
    (got_from, got), (wanted_from, wanted) = _read(actual, "actual"), _read(expected, "expected")
    if not got and not wanted:
        raise UsageError("there are no arrays to compare")
    if len(got) == len(wanted) == 1:  # with one array on each side, names do not matter
        name = next(iter(wanted)) or next(iter(got)) or user_path(got_from).name
        got, wanted = ({name: next(iter(each.values()))} for each in (got, wanted))

    def compared(name: str) -> ComparedOutput:
        if name not in got or name not in wanted:
            return ComparedOutput(name, None, f"only {got_from if name in got else wanted_from} has it")
        if problem := _mismatch(got[name], wanted[name]):
            return ComparedOutput(name, None, problem)
        return ComparedOutput(name, numerics.compare(got[name], wanted[name], rtol, atol, equal_nan))

    return CompareReport(tuple(map(compared, {**wanted, **got})))


def _read(given: Arrays, side: str) -> tuple[str, Mapping[str, Array]]:
    if isinstance(given, str | os.PathLike):
        return os.fspath(given), read_tensors(user_path(given))
    arrays = given if isinstance(given, Mapping) else {"": given}
    return side, {name: np.asarray(array) for name, array in arrays.items()}


def _mismatch(actual: Array, expected: Array) -> str:
    """Widths may differ, as between a result and a float64 reference. Kinds of number may not."""
    kinds = {array.dtype.kind.replace("u", "i") for array in (actual, expected)}
    if actual.shape == expected.shape and len(kinds) == 1:
        return ""
    got, wanted = (f"{array.dtype} {format_shape(array.shape)}" for array in (actual, expected))
    return f"the {'types' if actual.shape == expected.shape else 'shapes'} differ: actual {got}, expected {wanted}"

"""`edgekit compare`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from edgekit.cli import printing
from edgekit.cli.running import FAILED, Outcome
from edgekit.inputs import read_tensors
from edgekit.ir import Array
from edgekit.ir.values import format_shape
from edgekit.numerics import compare


def run(actual: Path, expected: Path, rtol: float, atol: float, equal_nan: bool) -> Outcome:
    got, wanted = read_tensors(actual), read_tensors(expected)
    if len(got) == len(wanted) == 1:  # with one array on each side, names do not matter
        name = next(iter(wanted)) or next(iter(got)) or actual.name
        got, wanted = ({name: next(iter(each.values()))} for each in (got, wanted))
    results: list[dict[str, Any]] = []
    for name in {**wanted, **got}:
        if name not in got or name not in wanted:
            problem = f"only {actual if name in got else expected} has it"
        else:
            problem = _mismatch(got[name], wanted[name])
        if problem:
            results.append({"name": name, "passed": False, "problem": problem})
            printing.show(printing.verdict(False, f"{name or 'the unnamed array'}: {problem}"))
            continue
        found = compare(got[name], wanted[name], rtol, atol, equal_nan)
        results.append({"name": name, "passed": found.passed, **asdict(found)})
        within = f": largest error {found.max_abs_error:.3g} (rtol {rtol:g}, atol {atol:g})"
        printing.show(printing.verdict(found.passed, name + within * found.passed))
        if not found.passed:
            printing.show(str(found), indent=2)
    passed = all(result["passed"] for result in results)
    return Outcome({"passed": passed, "outputs": results}, 0 if passed else FAILED)


def _mismatch(actual: Array, expected: Array) -> str:
    """Widths may differ, as between a result and a float64 reference. Kinds of number may not."""
    kinds = {array.dtype.kind.replace("u", "i") for array in (actual, expected)}
    if actual.shape == expected.shape and len(kinds) == 1:
        return ""
    got, wanted = (f"{array.dtype} {format_shape(array.shape)}" for array in (actual, expected))
    return f"the {'types' if actual.shape == expected.shape else 'shapes'} differ: actual {got}, expected {wanted}"

"""Compares two arrays, and says how they differ."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgekit.numerics.arguments import require

MARGIN = 1 + 1e-9  # a tolerance that was solved for could fall short by the rounding of the rule itself


@dataclass(frozen=True)
class Comparison:
    """The evidence of one comparison. Errors, `cosine` and `snr_db` cover elements that are finite on both sides."""

    rtol: float
    atol: float
    count: int
    mismatches: int
    worst_index: tuple[int, ...] | None
    """The element that is furthest outside its tolerance, or else has the largest error. None for empty arrays."""
    worst_actual: float | None
    worst_expected: float | None
    max_abs_error: float
    mean_abs_error: float
    max_rel_error: float
    """Over the elements where something else than zero is expected."""
    cosine: float
    snr_db: float
    """The expected values' power over the error's. Infinite when there is no error."""
    actual_nans: int
    expected_nans: int
    actual_infinities: int
    expected_infinities: int
    passing_atol: float
    """The smallest `atol` that passes with this `rtol`. Infinite when none does."""
    passing_rtol: float
    """The smallest `rtol` that passes with this `atol`. Infinite when none does."""

    @property
    def passed(self) -> bool:
        """Empty arrays prove nothing, so they do not pass."""
        return self.count > 0 and not self.mismatches

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        if not self.count:
            return "the arrays are empty, so nothing was compared"
        lines = [
            f"{self.mismatches} of {self.count} elements differ (rtol {self.rtol:.3g}, atol {self.atol:.3g})",
            f"worst at {list(self.worst_index or ())}: actual {self.worst_actual}, expected {self.worst_expected}",
            f"largest error {self.max_abs_error:.3g} absolute, {self.max_rel_error:.3g} relative",
            f"cosine {self.cosine:.6f}, SNR {self.snr_db:.1f} dB",
        ]
        if self.actual_nans or self.expected_nans:
            lines.append(f"NaN: {self.actual_nans} actual, {self.expected_nans} expected")
        if self.actual_infinities or self.expected_infinities:
            lines.append(f"infinities: {self.actual_infinities} actual, {self.expected_infinities} expected")
        if self.mismatches:
            needs = {"atol": self.passing_atol, "rtol": self.passing_rtol}
            options = [f"{name} {_round_up(need):.3g}" for name, need in needs.items() if math.isfinite(need)]
            lines.append(f"it would pass with {' or '.join(options)}" if options else "no tolerance would pass")
        return "\n".join(lines)


def _round_up(number: float) -> float:
    """Far enough above `number` that its three printed digits are not below it."""
    return number * 1.005


def _operands(actual: ArrayLike, expected: ArrayLike, rtol: float, atol: float) -> tuple[NDArray[Any], NDArray[Any]]:
    require(rtol >= 0 and atol >= 0, f"tolerances must be 0 or more, not rtol {rtol} and atol {atol}")
    a, e = np.asarray(actual), np.asarray(expected)
    require(a.shape == e.shape, f"the shapes differ: actual {a.shape}, expected {e.shape}")
    require(
        {a.dtype.kind, e.dtype.kind} <= set("biuf"), f"only real numbers can be compared, not {a.dtype} with {e.dtype}"
    )
    return a, e


def _distance(a: NDArray[Any], e: NDArray[Any]) -> NDArray[np.float64]:
    """abs(a - e). float64 cannot hold a 64-bit integer, so its low bits are subtracted apart from the rest."""

    def split(x: NDArray[Any]) -> tuple[Any, Any]:
        low = x & 0xFFF if x.dtype.kind in "iu" and x.itemsize == 8 else x.dtype.type(0)
        return (x - low if low.ndim else x).astype(np.float64), low.astype(np.float64)

    (a_high, a_low), (e_high, e_low) = split(a), split(e)
    return np.asarray(np.abs((a_high - e_high) + (a_low - e_low)))


def _close(
    a: NDArray[Any], e: NDArray[Any], error: NDArray[np.float64], rtol: float, atol: float, equal_nan: bool
) -> Any:
    within = (error <= atol + rtol * np.abs(e.astype(np.float64))) | (error == 0)
    return np.where(np.isfinite(a) & np.isfinite(e), within, (a == e) | (np.isnan(a) & np.isnan(e) & equal_nan))


@np.errstate(all="ignore")
def allclose(
    actual: ArrayLike, expected: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether every `abs(actual - expected) <= atol + rtol * abs(expected)`, in float64.

    An infinity matches only the same infinity. NaN matches only NaN, and only with `equal_nan`. Integers lose no bits.
    Different shapes raise a ValueError. Empty arrays are not close, since they prove nothing.
    """
    a, e = (x.ravel() for x in _operands(actual, expected, rtol, atol))
    return bool(a.size and _close(a, e, _distance(a, e), rtol, atol, equal_nan).all())


@np.errstate(all="ignore")
def compare(
    actual: ArrayLike, expected: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Comparison:
    """The rule of `allclose`, with evidence."""
    shaped = _operands(actual, expected, rtol, atol)
    a, e = (x.ravel() for x in shaped)
    distance = _distance(a, e)
    close = _close(a, e, distance, rtol, atol, equal_nan)
    finite = np.isfinite(a) & np.isfinite(e)
    error, got, wanted = (np.where(finite, x, 0).astype(np.float64, copy=False) for x in (distance, a, e))
    magnitude = np.abs(wanted)
    excess = np.where(finite, error - rtol * magnitude, np.where(close, 0, np.inf))
    hopeless = np.inf if (~finite & ~close).any() else 0.0
    worst = int(np.argmax(error if close.all() else np.where(close, -np.inf, excess))) if a.size else None
    return Comparison(
        rtol=rtol,
        atol=atol,
        count=a.size,
        mismatches=int(np.count_nonzero(~close)),
        worst_index=None if worst is None else tuple(map(int, np.unravel_index(worst, shaped[0].shape))),
        worst_actual=None if worst is None else a[worst].item(),
        worst_expected=None if worst is None else e[worst].item(),
        max_abs_error=float(error.max(initial=0)),
        mean_abs_error=float(error.sum()) / max(int(finite.sum()), 1),
        max_rel_error=float((error / magnitude).max(initial=0, where=magnitude > 0)),
        cosine=_cosine(got, wanted),
        snr_db=float(20 * np.log10(_norm(wanted) / _norm(error))) if error.any() else math.inf,
        actual_nans=int(np.isnan(a).sum()),
        expected_nans=int(np.isnan(e).sum()),
        actual_infinities=int(np.isinf(a).sum()),
        expected_infinities=int(np.isinf(e).sum()),
        passing_atol=float(excess.max(initial=0)) * MARGIN,
        passing_rtol=float(((error - atol) / magnitude).max(initial=hopeless, where=error > atol)) * MARGIN,
    )


def _norm(x: NDArray[np.float64]) -> Any:
    peak = np.abs(x).max(initial=0)
    return peak * np.linalg.norm(x / peak) if peak else peak


def _cosine(a: NDArray[np.float64], e: NDArray[np.float64]) -> float:
    """1 for two arrays of zeros, and 0 when only one is."""
    a_norm, e_norm = _norm(a), _norm(e)
    return float(np.clip((a / a_norm) @ (e / e_norm), -1, 1)) if a_norm and e_norm else float(a_norm == e_norm)


def assert_close(
    actual: ArrayLike, expected: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> None:
    """Raises an AssertionError that holds the evidence, unless `allclose` is true."""
    __tracebackhide__ = True  # pytest then points at the caller
    comparison = compare(actual, expected, rtol, atol, equal_nan)
    if not comparison.passed:
        raise AssertionError(str(comparison))

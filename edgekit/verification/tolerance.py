"""The stated part of an output's allowance. `outputs.spread` measures the rest."""

import math
from dataclasses import dataclass

from edgekit.numerics.arguments import require
from edgekit.plan import Precision


@dataclass(frozen=True)
class Scaled:
    """Errors up to a share of each element's local scale.

    The scale of probabilities is the largest of them, and never below `probability_floor`: correct engines disagree
    freely about how small a tiny probability is.
    """

    share: float
    probability_floor: float

    def __str__(self) -> str:
        return f"{self.share:g} of each value's local scale, plus rounding spread"


@dataclass(frozen=True)
class Plain:
    """The rule of `allclose`, with nothing added."""

    rtol: float = 1e-5
    atol: float = 1e-8

    def __post_init__(self) -> None:
        require(
            0 <= self.rtol < math.inf and 0 <= self.atol < math.inf, f"tolerances must be finite and 0 or more: {self}"
        )

    def __str__(self) -> str:
        return f"rtol {self.rtol:g}, atol {self.atol:g}"


FLOAT = Scaled(1e-4, probability_floor=1e-2)
HALF = Scaled(5e-2, probability_floor=1.0)


def budget(precision: Precision) -> Scaled:
    return FLOAT if precision == "fp32" else HALF

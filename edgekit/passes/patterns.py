"""Arithmetic that several passes look for, however it is spelled."""

from collections import defaultdict
from dataclasses import dataclass

from edgekit.ir import Value
from edgekit.ir import operators as op
from edgekit.passes.rewriter import Origin, Rewriter

MAX_FACTOR_DEPTH = 5  # no pattern is deeper, and the bound keeps a sweep linear


def scalar(value: Value) -> float | None:
    """The number in a constant of one element, broadcast or not."""
    if value.data is None or not value.size or (value.size > 1 and any(value.data.strides)):
        return None
    return float(value.data.flat[0])


@dataclass(frozen=True)
class Product:
    """A coefficient times powers of values."""

    coefficient: float
    exponents: dict[Value, float]


def as_product(graph: Rewriter, origin: Origin) -> Product | None:
    """Flattens multiplications, divisions and powers, as far as their results are read only once."""
    coefficient = 1.0
    exponents: defaultdict[Value, float] = defaultdict(float)
    pending = [(value, exponent, 1) for value, exponent in _factors(origin)]
    if not pending:
        return None
    for value, exponent, depth in pending:
        number = scalar(value)
        # A root is not taken apart further: sqrt(x * x) is not x.
        inner = _factors(graph.sole_origin(value)) if abs(exponent) == 1 and depth < MAX_FACTOR_DEPTH else []
        if number and abs(exponent) == 1:
            coefficient *= number**exponent
        elif inner:
            pending += [(factor, exponent * power, depth + 1) for factor, power in inner]
        elif exponents[value] * exponent < 0:
            return None  # x / x is not 1 everywhere
        else:
            exponents[value] += exponent
    return Product(coefficient, dict(exponents))


def _factors(origin: Origin) -> list[tuple[Value, float]]:
    match origin:
        case op.Binary("multiply" | "divide" as kind), Value() as a, Value() as b if a.is_float:
            return [(a, 1), (b, 1 if kind == "multiply" else -1)]
        case op.Binary("power"), Value() as base, Value() as power if base.is_float and (exponent := scalar(power)):
            return [(base, exponent)]
        case op.Unary("sqrt"), Value() as x:
            return [(x, 0.5)]
    return []


def as_scaled(graph: Rewriter, value: Value) -> tuple[Value, float]:
    """(x, c) where the value is c * x and read only once; otherwise the value and 1."""
    match graph.sole_origin(value):
        case op.Binary("multiply" | "divide" as kind), x, factor if x.shape == value.shape and (c := scalar(factor)):
            return x, c if kind == "multiply" else 1 / c
    return value, 1.0

"""What a compilation can be asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from edgekit.compiler.targets import named_target
from edgekit.errors import UsageError
from edgekit.plan import Precision, Schedule


@dataclass(frozen=True)
class CompileOptions:
    target: str | None = None
    """None picks the device's own."""
    precision: Precision = "fp32"
    float_values: frozenset[int] = frozenset()
    """Positions in `Graph.values` of tensors and weights that stay float below fp32."""
    tuning: Mapping[str, Schedule] = field(default_factory=dict)
    """By `Layer.task`. A schedule that is not among the layer's alternatives is ignored."""
    signature: str = ""
    """The source model's signature that the graph came from. Its graphs share the states that have no name."""


def check_options(precision: Precision, target: str | None) -> None:
    if precision not in get_args(Precision):
        raise UsageError(f"unknown precision {precision!r}. Choose from {', '.join(get_args(Precision))}")
    if target is not None:
        named_target(target)

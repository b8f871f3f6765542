"""The table from operators to the functions that lower them."""

from collections.abc import Callable
from typing import Any, TypeVar

from edgekit.ir.operators import Operator

Lowering = TypeVar("Lowering", bound=Callable[..., None])
LOWERINGS: dict[type[Operator], Any] = {}


def lowers(operator: type[Operator]) -> Callable[[Lowering], Lowering]:
    """The function takes the context, the fusion group, the anchor's operator and then the anchor's inputs."""

    def register(function: Lowering) -> Lowering:
        LOWERINGS[operator] = function
        return function

    return register

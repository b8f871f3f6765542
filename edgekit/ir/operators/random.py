"""Random numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from edgekit.ir.operators.base import Operator, require
from edgekit.ir.values import FLOAT32, INT32, Shape, TensorType, Value


@dataclass(frozen=True)
class Random(Operator):
    """(draw, an int32 scalar) -> float32 values, standard normal or uniform in [0, 1).

    Elements 4i to 4i+3 come from the four words w of Philox4x32-10 with the counter (i, 0, draw, 0) and the key
    (low, high 32 bits of `seed`). Uniform: (w >> 8) / 2**24. Normal, for each pair of words (a, b):
    r = sqrt(-2 log(((a >> 8) + 1) / 2**24)) and t = 2 pi (b >> 8) / 2**24 give r cos t, then r sin t.
    A constant `draw` repeats the values; a state that counts predictions draws anew.
    """

    distribution: Literal["normal", "uniform"]
    shape: Shape
    seed: int

    def infer(self, inputs: Sequence[Value]) -> list[TensorType]:
        (draw,) = inputs
        require(draw.dtype == INT32 and draw.rank == 0, "its draw must be an int32 scalar")
        require(0 <= self.seed < 2**63, "its seed must fit 63 bits")
        return [TensorType(FLOAT32, self.shape)]

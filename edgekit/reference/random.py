"""Random numbers."""

from edgekit.ir import Array
from edgekit.ir import operators as op
from edgekit.numerics import philox
from edgekit.reference.definitions import defines


@defines(op.Random)
def random(operator: op.Random, draw: Array) -> Array:
    generate = philox.normal if operator.distribution == "normal" else philox.uniform
    return generate(operator.shape, operator.seed, int(draw))

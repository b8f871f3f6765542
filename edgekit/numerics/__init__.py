"""Comparison with evidence, and seeded generators of test data."""

from edgekit.numerics.comparison import Comparison, allclose, assert_close, compare
from edgekit.numerics.generators import RandomSource, conv_sizes, gaussian

__all__ = ["Comparison", "RandomSource", "allclose", "assert_close", "compare", "conv_sizes", "gaussian"]

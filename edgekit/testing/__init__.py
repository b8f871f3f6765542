"""Public helpers for numerical tests: strict comparisons and seeded data. docs/testing.md describes them."""

from edgekit.numerics import Comparison, RandomSource, allclose, assert_close, compare, conv_sizes, gaussian

__all__ = ["Comparison", "RandomSource", "allclose", "assert_close", "compare", "conv_sizes", "gaussian"]

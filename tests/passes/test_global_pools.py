import pytest

from edgekit.ir import operators as op
from edgekit.passes import reduce_global_pools
from tests.passes.harness import kinds


@pytest.mark.parametrize(
    ("kind", "window", "pad", "left"),
    [
        ("average", (4, 5), 0, "mean"),
        ("max", (4, 5), 0, "maximum"),
        ("max", (4, 4), 0, "max"),
        ("max", (4, 5), 1, "max"),
    ],
)
def test_only_a_window_over_the_whole_image_is_a_reduction(net, kind, window, pad, left):
    y = net.apply(op.Pool((4, 4), (1, 1), (pad, 0), (0, 0), kind, window, (0, 0)), net.x(2, 3, 4, 5))
    assert kinds(net.check(reduce_global_pools, y)) == left

import pytest


@pytest.mark.parametrize(("peak_axis", "left"), [(None, "Softmax"), (0, "Softmax"), (1, "maximum subtract Softmax")])
def test_exponentials_over_their_sum_are_a_softmax(net, peak_axis, left):
    x = net.x(4, 5)
    powers = net.unary("exp", x if peak_axis is None else net.subtract(x, net.reduce("maximum", x, [peak_axis])))
    assert net.optimized(net.divide(powers, net.reduce("sum", powers, [0]))) == left

import math

import pytest


def erf_gate(net, x, divisor=1.4142135):
    return net.add(net.unary("erf", net.divide(x, divisor)), 1)


def tanh_gate(net, x, cube):
    return net.add(1, net.unary("tanh", net.multiply(math.sqrt(2 / math.pi), net.add(x, net.multiply(0.044715, cube)))))


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("gelu", lambda net, x: net.multiply(net.multiply(x, erf_gate(net, x)), 0.5)),
        ("gelu", lambda net, x: net.multiply(net.multiply(0.5, x), erf_gate(net, x))),
        ("gelu", lambda net, x: net.multiply(x, net.divide(erf_gate(net, x), 2))),
        ("gelu_tanh", lambda net, x: net.multiply(net.divide(x, 2), tanh_gate(net, x, net.binary("power", x, 3)))),
        (
            "gelu_tanh",
            lambda net, x: net.multiply(0.5, net.multiply(x, tanh_gate(net, x, net.multiply(x, net.multiply(x, x))))),
        ),
        ("silu", lambda net, x: net.multiply(net.unary("sigmoid", x), x)),
        ("silu", lambda net, x: net.divide(x, net.add(1, net.unary("exp", net.unary("negate", x))))),
        ("hard_swish", lambda net, x: net.divide(net.multiply(x, net.clip(net.add(x, 3), 0, 6)), 6)),
        ("hard_swish", lambda net, x: net.multiply(x, net.clip(net.add(net.multiply(x, 0.1666667), 0.5), 0, 1))),
    ],
)
def test_each_spelling_becomes_one_node_between_its_neighbours(net, kind, spell):
    y = net.multiply(spell(net, net.multiply(net.x(50), 3)), 2)
    assert net.optimized(y) == f"multiply {kind} multiply"


@pytest.mark.parametrize(
    "spell",
    [
        lambda net, x: net.multiply(net.multiply(x, erf_gate(net, x, 1.414)), 0.5),
        lambda net, x: net.multiply(x, net.unary("sigmoid", net.multiply(x, 1.702))),
        lambda net, x: net.multiply(net.x(50), net.unary("sigmoid", x)),
        lambda net, x: net.multiply(x, net.clip(net.add(net.multiply(x, 0.2), 0.5), 0, 1)),
        lambda net, x: net.multiply(net.minimum(x, 1e4), net.clip(net.add(net.divide(x, 6), 0.5), 0, 1)),
    ],
)
def test_a_similar_function_is_left_alone(net, spell):
    assert not {"gelu", "silu", "hard_swish"} & set(net.optimized(spell(net, net.x(50))).split())

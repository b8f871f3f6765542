import pytest


def mean(net, x, axis=2):
    return net.reduce("mean", x, [axis])


def root(net, variance):
    return net.unary("sqrt", net.add(variance, 1e-2))


def pytorch(net, x, variance_axis=2):
    centered = net.subtract(x, mean(net, x))
    return net.divide(centered, root(net, mean(net, net.binary("power", centered, 2), variance_axis)))


def rms(net, x):
    return net.multiply(net.weights(8), net.multiply(x, net.divide(1, root(net, mean(net, net.multiply(x, x))))))


def keras(net, x):
    centered = net.subtract(x, mean(net, x))
    factor = net.multiply(net.divide(1, root(net, mean(net, net.multiply(centered, centered)))), net.weights(8))
    return net.add(net.multiply(x, factor), net.subtract(net.weights(8), net.multiply(mean(net, x), factor)))


def flax(net, x):
    variance = net.maximum(0, net.subtract(mean(net, net.multiply(x, x)), net.binary("power", mean(net, x), 2)))
    factor = net.multiply(net.binary("power", net.add(variance, 1e-2), -0.5), net.weights(8))
    return net.multiply(net.subtract(x, mean(net, x)), factor)


def keras_3(net, x):
    centered = net.subtract(x, mean(net, x))
    square, rest = mean(net, net.multiply(centered, centered)), mean(net, centered)
    factor = net.divide(1, root(net, net.maximum(net.subtract(square, net.multiply(rest, rest)), 0)))
    return net.multiply(centered, net.broadcast(factor, x.shape))


def litert_torch(net, x):
    deviation = net.unary("sqrt", net.reshape(net.add(mean(net, net.multiply(x, x)), 1e-2), (16,)))
    return net.multiply(x, net.divide(1, net.reshape(deviation, (2, 8, 1))))


@pytest.mark.parametrize(
    ("spell", "left"),
    [
        (pytorch, "Normalize"),
        (keras_3, "Normalize"),
        (litert_torch, "Normalize"),
        (rms, "Normalize multiply"),
        (keras, "Normalize multiply add"),
        (flax, "Normalize multiply"),
    ],
)
def test_each_spelling_becomes_a_normalize(net, spell, left):
    assert net.optimized(spell(net, net.multiply(net.x(2, 8, 8), 0.5))) == f"multiply {left}"


def test_statistics_of_different_axes_are_not_one_centered_normalization(net):
    assert net.optimized(pytorch(net, net.x(2, 8, 8), variance_axis=1)) == "mean subtract Normalize"


def test_the_deviation_of_another_tensor_is_no_normalization(net):
    x = net.x(2, 8, 8)
    assert "Normalize" not in net.optimized(net.divide(net.x(2, 8, 8), root(net, mean(net, net.multiply(x, x)))))

import numpy as np
import pytest

from edgekit import passes
from edgekit.ir import operators as op
from tests.passes.harness import counts


def squeeze_and_excite(net, x):
    pooled = net.reshape(net.reduce("mean", x, [1, 2], keep_axes=False), (1, 1, 1, 4))
    return net.multiply(x, net.unary("sigmoid", net.conv_channels_last(pooled, 4, 1)))


def upsample(net, x):
    table = [net.constant(np.arange(2 * x.shape[1])[:, None] // 2, np.int32), net.weights(2 * x.shape[1], 1)]
    return net.apply(op.Resample((1,)), x, *table)


def repeat(net, x):
    rows = net.reshape(net.broadcast(net.reshape(x, (1, 5, 1, 6, 4)), (1, 5, 2, 6, 4)), (1, 10, 6, 1, 4))
    return net.reshape(net.broadcast(rows, (1, 10, 6, 3, 4)), (1, 10, 18, 4))


def requantize(net, x):
    parameters = net.constant([0.5, 0.25, 1, 2]), net.constant([0, 1, 2, 3], np.int8)
    return net.apply(op.Dequantize(), net.apply(op.Quantize(), x, *parameters), *parameters)


BLOCKS = {
    "residual": lambda net, x: net.add(x, net.maximum(net.conv_channels_last(x, 4), 0)),
    "concat": lambda net, x: net.concat([x, net.conv_channels_last(x, 3)], 3),
    "channel pad": lambda net, x: net.pad(x, (0, 0, 0, 0), (0, 1, 0, 2)),
    "split": lambda net, x: net.slice(x, {3: slice(1, 3), 1: slice(None, None, 2)}),
    "reflection": lambda net, x: net.gather(x, [1, 0, 1, 2, 3, 4, 3], 1),
    "softmax": lambda net, x: net.apply(op.Softmax(3), x),
    "instance norm": lambda net, x: net.apply(op.Normalize((1, 2), 1e-3), x),
    "sequence": lambda net, x: net.reshape(net.unary("abs", net.reshape(x, (1, 30, 4))), (1, 1, 30, 4)),
    "squeeze and excite": squeeze_and_excite,
    "upsample": upsample,
    "repeat": repeat,
    "requantize": requantize,
}


@pytest.mark.parametrize("block", BLOCKS)
def test_a_channels_last_network_keeps_transpositions_only_at_its_ends(net, block):
    y = net.conv_channels_last(BLOCKS[block](net, net.conv_channels_last(net.x(1, 5, 6, 3), 4)), 2)
    first, *inside, last = net.optimized(y).split()
    assert first == last == "Transpose"
    assert "Transpose" not in inside


def test_a_channel_shuffle_keeps_only_its_own_transposition(net):
    x = net.conv_channels_last(net.x(1, 5, 7, 3), 6)
    shuffled = net.reshape(net.transpose(net.reshape(x, (1, 5, 7, 2, 3)), (0, 1, 2, 4, 3)), (1, 5, 7, 6))
    assert net.optimized(net.conv_channels_last(shuffled, 2)).split()[1:-1].count("Transpose") == 1


@pytest.mark.parametrize("quantized", [False, True])
def test_a_dense_layer_takes_the_order_of_the_flattening_into_its_weights(net, quantized):
    y = net.reshape(net.conv_channels_last(net.x(2, 5, 6, 3), 4), (2, 120))
    weights = net.quantized_weights((120, 7), (7,)) if quantized else net.weights(120, 7)
    assert net.optimized(net.matmul(y, weights)) == f"Transpose Conv add Reshape {'Dequantize ' * quantized}MatMul"


def test_a_residual_stream_stays_as_its_matmuls_read_it(net):
    x = net.transpose(net.reshape(net.conv(net.x(1, 3, 4, 4), 8), (1, 8, 16)), (0, 2, 1))
    for _ in range(2):
        x = net.add(x, net.matmul(net.apply(op.Normalize((2,), 1e-5), x), net.weights(8, 8)))
    assert counts(net.check(passes.optimize, x))["Transpose"] == 1

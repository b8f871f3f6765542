"""Random chains, dense in what the passes look for, give the same results after all of them."""

import math
import os

import numpy as np
import pytest

from edgekit import passes
from edgekit.ir import operators as op
from tests.passes.harness import Net

GRAPHS_PER_TEST = int(os.environ.get("EDGEKIT_TEST_GRAPHS", "100"))


def random_shape(random, size):
    shape = [1] * random.uniform_int(2, 4)
    for prime in range(2, size + 1):
        while size % prime == 0:
            shape[random.uniform_int(0, len(shape) - 1)] *= prime
            size //= prime
    return shape


def grow(net, x, earlier):
    random = net.random
    axis = random.uniform_int(0, x.rank - 1)
    thinner = [random.choice([1, size]) for size in x.shape][random.uniform_int(0, x.rank) :]
    twin = random.choice([each for each in earlier if each.shape == x.shape])
    spatial = [0, 0, *(random.uniform_int(0, 1) for _ in x.shape[2:])]
    steps = [
        *[lambda: net.transpose(x, np.argsort(random.fill(x.rank, np.float32)))] * 5,
        *[lambda: net.reshape(x, random_shape(random, x.size))] * 3,
        lambda: net.slice(x, {axis: slice(None, None, random.choice([-1, 2, -2]))}),
        lambda: net.binary(random.choice(["add", "multiply", "subtract"]), x, net.weights(*thinner)),
        lambda: net.binary(random.choice(["add", "multiply", "subtract"]), net.x(*thinner), x),
        lambda: net.binary(random.choice(["add", "multiply", "maximum"]), x, random.choice([0, 1, 0.5, twin])),
        lambda: net.concat([x, twin], axis),
        lambda: net.pad(x, spatial, spatial, random.choice([0, 1])),
        lambda: net.reduce(random.choice(["mean", "maximum"]), x, [axis]),
        lambda: net.broadcast(x, [random.choice([1, 2]) if size == 1 else size for size in x.shape]),
        lambda: net.gather(x, random.fill(2, np.int32, -2, 2), axis),
        lambda: net.apply(op.Softmax(axis), net.unary("tanh", x)),
        lambda: net.apply(op.Cumulative("sum", axis), x),
        lambda: net.apply_all(op.TopK(axis, math.ceil(x.shape[axis] / 2)), x)[0],
        lambda: net.multiply(x, net.unary("sigmoid", x)),
        lambda: net.matmul(x, net.weights(x.shape[-1], 3)),
        *[lambda: net.conv(x, 2, random.choice([1, 3])) if x.rank > 2 else x] * 2,
    ]
    return random.choice(steps)()


@pytest.mark.parametrize("batch", range(4))
def test_optimizing_keeps_the_results(batch):
    for seed in range(batch * GRAPHS_PER_TEST, (batch + 1) * GRAPHS_PER_TEST):
        print("seed", seed)
        net = Net(seed)
        values = [net.x(*random_shape(net.random, net.random.choice([12, 24, 60, 72])))]
        for _ in range(net.random.uniform_int(3, 20)):
            values.append(grow(net, net.random.choice(values[-1:] * 3 + values[-3:]), values))
        net.check(passes.optimize, values[-1], net.random.choice(values))

"""The tolerance of one layer, against results that are computed in another way than the interpreter's."""

import numpy as np
import pytest

from edgekit.ir import Builder
from edgekit.ir import operators as op
from edgekit.verification.layers.check import LayerCheck
from tests.verification.networks import normal


def judge(build, x, actual, half_weights=False, half_math=False):
    builder = Builder()
    given = builder.input("x", x.dtype, x.shape)
    graph = builder.finish({"y": build(builder, given)})
    found = LayerCheck(list(graph.nodes), {given: x}, half_weights, half_math).judge(graph.results[0], actual)
    return found and found[0]


def product(weights):
    return lambda graph, x: graph.matmul(x, graph.constant(weights))


def test_half_weights_may_lose_more_where_terms_cancel():
    x, weights = normal(16, 256) + 300, normal(256, 8)
    weights -= weights.mean(axis=0)
    actual = x @ weights.astype(np.float16).astype(np.float32)
    assert np.abs(actual - x @ weights).max() > 1e-2 * np.abs(actual).max()
    assert judge(product(weights), x, actual, half_weights=True) is None
    assert judge(product(weights), x, actual) == "kernel"


@pytest.mark.parametrize("half_math", [False, True])
def test_half_noise_passes_and_a_one_percent_scale_does_not(half_math):
    x, weights = normal(64, 512), normal(512, 64)
    terms = x[:, :, None].astype(np.float16 if half_math else np.float32) * weights.astype(np.float16)
    partial_sums = np.cumsum(terms.reshape(64, 64, 8, 64), axis=2)[:, :, -1]
    actual = partial_sums.sum(axis=1, dtype=np.float32)
    assert judge(product(weights), x, actual.astype(np.float16), True, half_math) is None
    assert judge(product(weights), x, (actual * 1.01).astype(np.float16), True, half_math) == "kernel"


def test_half_may_round_toward_zero_and_lose_denormals():
    x = normal(4096) * np.float32(10) ** np.linspace(-7, 3, 4096, dtype=np.float32)
    truncated = ((-x).view(np.uint32) & 0xFFFFE000).view(np.float32)
    actual = np.where(np.abs(x) < 2**-14, 0, truncated).astype(np.float16)
    assert judge(lambda graph, x: graph.unary("negate", x), x, actual) is None


def test_large_elements_do_not_hide_errors_in_small_ones():
    x = np.float32([640, 320, 0.5, 0.25])
    assert judge(lambda graph, x: graph.multiply(x, 2), x, np.float32([1280, 640, 1.001, 0.5])) == "kernel"


def test_a_quantised_value_may_flip_only_beside_a_boundary():
    def requantise(graph, x):
        return graph.apply(op.Quantize(), graph.multiply(x, 0.5), graph.constant(1.0), graph.constant(0, np.int8))

    x = np.float32([4.999999, 4.4, -200])
    assert judge(requantise, x, np.int8([2, 2, -100])) is None
    assert judge(requantise, x, np.int8([3, 2, -100])) is None
    assert judge(requantise, x, np.int8([4, 2, -100])) == "kernel"
    assert judge(requantise, x, np.int8([2, 3, -100])) == "kernel"


def test_an_index_must_be_exact_on_the_devices_own_scores():
    def best(graph, x):
        return graph.apply(op.ArgReduce(0), x)

    x = np.float32([1, 1.0000001, 0])
    assert judge(best, x, np.int64([1])) is None
    assert judge(best, x, np.int64([0])) == "kernel"


@pytest.mark.parametrize("wrong", [np.nan, np.inf])
def test_no_slack_covers_nan_or_infinity(wrong):
    x = np.float32([88.7, 1])
    assert judge(lambda graph, x: graph.unary("exp", x), x, np.float32([wrong, np.e])) == "kernel"


@pytest.mark.parametrize("size", [1e-6, 1e-12, 1e-20, 1e-30, 1e-39])
def test_a_channel_whose_weights_have_decayed_may_be_lost_in_half(size):
    x, weights = normal(4, 32, scale=100), normal(32, 8) * np.float32([size, *[1] * 7])
    flushed = np.where(np.abs(weights) < 2**-14, 0, weights).astype(np.float16).astype(np.float32)
    assert judge(product(weights), x, x @ flushed, half_weights=True) is None

"""Kinds of faults that users report against other engines: each with its reported case and with random ones."""

import numpy as np
import pytest

from edgekit.compiler import TARGETS
from edgekit.numerics import RandomSource
from tests.frontends.onnx.harness import assert_matches_runtime, floats, normal, one_node

REPORTED = {
    "gelu_large_arguments": one_node("Gelu", floats(-13.24, 13.24, -100, 100), opset=20, approximate="tanh"),
    "mean_whose_sum_passes_half_range": one_node("GlobalAveragePool", np.full((1, 32, 112, 112), 6, np.float32)),
    "conv_two_groups": one_node("Conv", normal(1, 6, 8, 8), normal(6, 3, 3, 3), group=2, pads=[1] * 4),
    "conv_uneven_pads": one_node("Conv", normal(1, 3, 8, 8), normal(4, 3, 3, 3), strides=[2, 2], pads=[0, 0, 1, 1]),
    "conv_batch_of_five": one_node("Conv", normal(5, 3, 24, 24), normal(3, 3, 3, 3)),
    "conv_wider_than_an_image": one_node("Conv", normal(1, 8, 2, 18560), normal(8, 8, 1, 3)),
    "deconv_same_with_output_padding": one_node(
        "ConvTranspose",
        normal(1, 2, 3, 3),
        normal(2, 1, 3, 3),
        strides=[2, 2],
        auto_pad="SAME_UPPER",
        output_padding=[1, 1],
    ),
    "deconv_two_groups": one_node("ConvTranspose", normal(1, 8, 1, 1), normal(8, 4, 1, 1), group=2),
    "maxpool_ceil_drops_last_window": one_node(
        "MaxPool", normal(4, 4, 12, 12), kernel_shape=[1, 1], strides=[2, 2], ceil_mode=1
    ),
    "avgpool_ceil_with_pads": one_node(
        "AveragePool",
        normal(1, 3, 2, 2),
        kernel_shape=[3, 3],
        strides=[3, 3],
        pads=[1] * 4,
        ceil_mode=1,
        count_include_pad=1,
    ),
    "resize_floor_before_first_pixel": one_node(
        "Resize", normal(1, 1, 4, 4), None, floats(1, 1, 2, 2), nearest_mode="floor"
    ),
    "resize_opset11_empty_roi": one_node("Resize", normal(1, 3, 4, 4), floats(), floats(1, 1, 2, 2), opset=11),
    "first_operand_broadcast": one_node("Mul", normal(1, 10, 1), normal(1, 10, 3), fed=2),
    "concat_odd_channels": one_node(
        "Concat", normal(1, 3, 4, 4), normal(1, 5, 4, 4), normal(1, 2, 4, 4), fed=3, axis=1
    ),
    "softmax_three_channels": one_node("Softmax", normal(1, 3, 4, 4), axis=1),
    "softmax_opset11_flattens": one_node("Softmax", normal(2, 3, 4), opset=11, axis=1),
    "matmul_width_off_the_work_group": one_node("MatMul", normal(1, 1024), normal(1024, 1000)),
}


def sizes(random, count, low=1, high=9):
    return [random.uniform_int(low, high) for _ in range(count)]


def activation_of_large_arguments(random):
    operator, attributes = random.choice(
        [("Gelu", {"approximate": "tanh"}), ("Gelu", {}), ("Sigmoid", {}), ("Tanh", {}), ("Softplus", {}), ("Mish", {})]
    )
    magnitudes = np.geomspace(0.1, 10 ** random.uniform_int(1, 6), 24, dtype=np.float32)
    return one_node(operator, np.stack([magnitudes, -magnitudes]), opset=20, **attributes)


def mean_of_a_large_sum(random):
    return one_node("GlobalAveragePool", normal(1, random.uniform_int(1, 9), *sizes(random, 2, 40, 120)) + 60)


def conv_with_groups_pads_and_batch(random):
    (groups, inputs, outputs, batch), window = sizes(random, 4, high=5), sizes(random, 2, high=3)
    x, weights = normal(batch, groups * inputs, *sizes(random, 2, 5, 12)), normal(groups * outputs, inputs, *window)
    return one_node(
        "Conv",
        x,
        weights,
        group=groups,
        pads=sizes(random, 4, 0, 2),
        strides=sizes(random, 2, high=3),
        dilations=sizes(random, 2, high=2),
    )


def conv_longer_than_an_image(random):
    channels, order = random.uniform_int(1, 6), random.choice([1, -1])
    extents, window = [2, random.uniform_int(16385, 19000)][::order], [1, 3][::order]
    return one_node("Conv", normal(1, channels, *extents), normal(5, channels, *window))


def deconv_with_groups_and_output_padding(random):
    (groups, inputs, outputs), strides = sizes(random, 3, high=4), sizes(random, 2, high=3)
    padding = random.choice([{"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"pads": sizes(random, 4, 0, 1)}])
    x, weights = (
        normal(2, groups * inputs, *sizes(random, 2, 3, 6)),
        normal(groups * inputs, outputs, *sizes(random, 2, high=4)),
    )
    extra = [random.uniform_int(0, stride - 1) for stride in strides]
    return one_node("ConvTranspose", x, weights, group=groups, strides=strides, output_padding=extra, **padding)


def pool_in_ceil_mode(random):
    window = sizes(random, 2, high=4)
    operator, attributes = random.choice(
        [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})]
    )
    pads, x = (
        [random.uniform_int(0, size - 1) for size in window * 2],
        normal(*sizes(random, 2, high=5), *sizes(random, 2, 4, 12)),
    )
    return one_node(
        operator, x, kernel_shape=window, strides=sizes(random, 2, high=4), pads=pads, ceil_mode=1, **attributes
    )


def resize_at_the_edges(random):
    return one_node(
        "Resize",
        normal(*sizes(random, 2, high=5), *sizes(random, 2, 3, 9)),
        floats(),
        floats(1, 1, *(random.choice([0.5, 0.7, 1.5, 2, 3]) for _ in range(2))),
        opset=random.choice([11, 13, 19]),
        mode=random.choice(["nearest", "nearest", "linear", "cubic"]),
        nearest_mode=random.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        coordinate_transformation_mode=random.choice(
            ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
        ),
    )


def either_operand_broadcast(random):
    shape = sizes(random, random.uniform_int(1, 5), high=6)
    a, b = ([random.choice([1, size]) for size in shape[random.uniform_int(0, 1) :]] for _ in range(2))
    return one_node(random.choice(["Mul", "Sub", "Div", "Max"]), normal(*a) + 1, normal(*b), fed=2)


def concat_of_odd_channels(random):
    extents, counts = sizes(random, 2), sizes(random, random.uniform_int(2, 4))
    return one_node(
        "Concat", *(normal(2, count, *extents) + at for at, count in enumerate(counts)), fed=len(counts), axis=1
    )


def softmax_on_any_axis_and_opset(random):
    shape = sizes(random, random.uniform_int(2, 4))
    return one_node(
        "Softmax", normal(*shape), opset=random.choice([11, 13]), axis=random.uniform_int(-len(shape), len(shape) - 1)
    )


def matmul_off_the_work_group(random):
    rows, depth, columns = (
        random.choice([1, 16, 64, 256]) + random.uniform_int(0, 2) * random.uniform_int(0, 7) for _ in range(3)
    )
    return one_node("MatMul", normal(rows, depth), normal(depth, columns), fed=random.uniform_int(1, 2))


KINDS = [
    activation_of_large_arguments,
    mean_of_a_large_sum,
    conv_with_groups_pads_and_batch,
    conv_longer_than_an_image,
    deconv_with_groups_and_output_padding,
    pool_in_ceil_mode,
    resize_at_the_edges,
    either_operand_broadcast,
    concat_of_odd_channels,
    softmax_on_any_axis_and_opset,
    matmul_off_the_work_group,
]


def drawn(kinds, seeds):
    return {f"{kind.__name__}(RandomSource({seed}))": kind(RandomSource(seed)) for kind in kinds for seed in seeds}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_imported_right(kind):
    assert_matches_runtime(drawn([kind], range(30)))


@pytest.mark.parametrize("target", TARGETS)
def test_reported_cases_and_each_kind_run_right_on_every_target(local_device, target):
    seed = 100 + list(TARGETS).index(target)
    assert_matches_runtime(REPORTED | drawn(KINDS, [seed]), local_device, target)

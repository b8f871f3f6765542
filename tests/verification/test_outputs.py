import numpy as np
import pytest

from edgekit.ir import Builder
from edgekit.verification.outputs.comparison import compare_output, is_excusable, worse
from edgekit.verification.report.results import Agreement
from edgekit.verification.tolerance import FLOAT, HALF, Plain


def compared(actual, expected, tolerance=FLOAT, build=lambda graph, x: x):
    builder = Builder()
    graph = builder.finish({"y": build(builder, builder.input("x", expected.dtype, expected.shape))})
    output = compare_output(graph, graph.outputs[0], actual, expected, tolerance)
    return output, is_excusable(graph.outputs[0], output)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_the_tolerance_follows_the_tensors_magnitude(scale):
    expected = np.float32([1, 0, -0.5]) * np.float32(scale)
    assert compared(expected + np.float32(5e-5 * scale), expected)[0].passed
    assert not compared(expected + np.float32(2e-4 * scale), expected)[0].passed


@pytest.mark.parametrize("tolerance", [FLOAT, HALF, Plain(1e9, 1e9)])
@pytest.mark.parametrize(
    "actual",
    [
        np.float32([1, np.nan]),
        np.float32([1, -np.inf]),
        np.float32([[1, -3e38]]),
        np.float64([1, -3e38]),
        np.float32([]),
    ],
)
def test_nan_infinity_and_a_wrong_shape_or_type_are_beyond_excuse(actual, tolerance):
    output, excusable = compared(actual, np.float32([1, -3e38]), tolerance)
    assert (output.passed, excusable) == (False, False)


def test_a_mask_does_not_widen_the_tolerance():
    assert not compared(np.float32([1.5, -1e9]), np.float32([1, -1e9]))[0].passed


def test_integers_lose_no_bits():
    assert not compared(np.int64([2**60 + 1]), np.int64([2**60]))[0].passed


def test_boxes_do_not_hide_errors_in_the_scores_beside_them():
    def head(graph, x):
        return graph.concat(
            [graph.slice(x, {0: slice(2)}), graph.unary("sigmoid", graph.slice(x, {0: slice(2, 4)}))], 0
        )

    expected = np.float32([640, 20, 0.9, 0.1])
    assert compared(np.float32([640, 21, 0.9, 0.1]), expected, HALF, head)[0].passed
    assert not compared(np.float32([640, 20, 0.9, 0.3]), expected, HALF, head)[0].passed


@pytest.mark.parametrize(("moved_to", "passes"), [(0.86, True), (0.84, False)])
def test_in_half_every_pixel_of_a_probability_map_is_held_to_the_tolerance(moved_to, passes):
    expected = np.full(10_000, 0.9, np.float32)
    actual = np.where(np.arange(expected.size) == 0, np.float32(moved_to), expected)
    assert compared(actual, expected, HALF, lambda graph, x: graph.unary("sigmoid", x))[0].passed == passes
    assert not compared(actual, expected, FLOAT, lambda graph, x: graph.unary("sigmoid", x))[0].passed


def test_agreement_counts_where_the_references_best_class_ranks():
    expected = np.float32([np.arange(8)] * 3)
    actual = expected.copy()
    actual[1, 7], actual[2, 7] = 4.5, -1
    first, second = compared(actual, expected)[0], compared(expected, expected)[0]
    assert first.agreement == Agreement(count=3, top1=1, top5=2)
    assert (worse(second, first).passed, worse(second, first).agreement) == (False, Agreement(6, 4, 5))

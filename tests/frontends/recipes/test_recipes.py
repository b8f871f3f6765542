"""What the recipes promise beyond any one format. Each frontend's tests compare them with its runtime."""

import numpy as np
import pytest

from edgekit import reference
from edgekit.errors import ModelError, UnsupportedModelError
from edgekit.frontends import recipes
from edgekit.ir import Builder

TABLE = np.arange(1, 13, dtype=np.float32).reshape(3, 4)


def compute(recipe, *arguments, **options):
    """Arrays become inputs of the graph."""
    graph = Builder(reference.evaluate)
    feed = {str(index): each for index, each in enumerate(arguments) if isinstance(each, np.ndarray)}
    values = [
        graph.input(str(index), each.dtype, each.shape) if str(index) in feed else each
        for index, each in enumerate(arguments)
    ]
    return reference.run(graph.finish({"y": recipe(graph, *values, **options)}), feed)["y"]


def test_a_coordinate_out_of_range_reads_zero_and_not_another_row():
    indices = np.array([[0, 4], [1, -5], [-1, -1], [2**62, 0]])
    assert compute(recipes.gather_nd, TABLE, indices).tolist() == [0, 0, 12, 0]


def test_a_coordinate_out_of_range_does_not_reach_another_batch():
    assert compute(recipes.gather_nd, TABLE, np.array([[4], [-1], [-5]]), 1).tolist() == [0, 8, 0]


def test_a_coordinate_out_of_range_writes_nothing():
    result = compute(recipes.scatter_nd, TABLE, np.array([[0, 4], [-1, 0]]), np.float32([50, 60]), "add")
    assert np.argwhere(result != TABLE).tolist() == [[2, 0]] and result[2, 0] == 69


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric", "edge", "wrap"])
def test_negative_pads_crop_and_pads_may_be_wider_than_the_input(mode, dtype):
    x = TABLE.astype(dtype)
    expected = np.pad(x[1:, :-1], [(0, 1), (7, 0)], mode)
    np.testing.assert_array_equal(compute(recipes.pad, x, [-1, 7], [1, -1], mode), expected, strict=True)


def test_nearest_resizing_keeps_every_bit_of_an_integer():
    x = np.array([2**62 + 1, 3])
    assert compute(recipes.resize, x, {0: 4}, recipes.Sampling("nearest")).tolist() == [2**62 + 1] * 2 + [3] * 2


def test_adaptive_pooling_overlaps_its_uneven_windows():
    x = np.float32([1, 2, 4, 8, 16])
    np.testing.assert_allclose(compute(recipes.adaptive_average_pool, x, {0: 3}), [1.5, 14 / 3, 12], rtol=1e-6)


@pytest.mark.parametrize(("keep_empty", "extent"), [(False, 3), (True, 4)])
def test_ceil_mode_drops_a_window_that_starts_in_the_padding_unless_asked(keep_empty, extent):
    def pool(graph, x):
        return recipes.pool(graph, "max", x, [2], strides=[2], pads=([1], [1]), ceil_mode=True, keep_empty=keep_empty)

    assert compute(pool, np.zeros((1, 1, 5), np.float32)).shape == (1, 1, extent)


def test_a_huge_resize_is_refused_before_its_tables_are_made():
    with pytest.raises(UnsupportedModelError, match="limit"):
        compute(recipes.resize, TABLE, {1: 2**40}, recipes.Sampling("cubic"))


def test_sizes_that_do_not_add_up_are_refused():
    with pytest.raises(ModelError, match="cannot split"):
        compute(recipes.split, TABLE, [1, 2], 1)

import numpy as np
import pytest

from edgekit.compiler.tensors import Tensor, memory_order, merge_axes


def contents(x):
    data = x.storage.data.ravel()
    return np.ndarray(x.shape, data.dtype, data, x.offset * data.itemsize, [step * data.itemsize for step in x.strides])


def random_view(random):
    """A tensor and the NumPy array that it should equal."""
    shape = random.integers(1, 5, random.integers(1, 5))
    array = np.arange(shape.prod(), dtype=np.int32).reshape(shape)
    order = random.permutation(array.ndim).tolist()
    tensor, array = Tensor.constant(array).arrange(order), array.transpose(order)
    axis, step = int(random.integers(array.ndim)), int(random.choice([1, 1, 2, -1]))
    taken = range(array.shape[axis])[::step]
    return tensor.slice(axis, taken.start, len(taken), step), array[(slice(None),) * axis + (slice(None, None, step),)]


@pytest.mark.parametrize("seed", range(4))
def test_a_reshape_is_a_view_exactly_when_it_is_one_in_numpy(seed):
    random = np.random.default_rng(seed)
    for _ in range(200):
        tensor, array = random_view(random)
        first = random.choice([size for size in range(1, array.size + 1) if array.size % size == 0])
        shape = (int(first), 1, array.size // int(first))
        view = tensor.reshape(shape)
        assert (view is not None) == np.shares_memory(array.reshape(shape), array)
        if view:
            np.testing.assert_array_equal(contents(view), array.reshape(shape))


def test_merged_axes_visit_the_same_elements_in_step():
    random = np.random.default_rng(0)
    for _ in range(300):
        tensor, array = random_view(random)
        other = np.arange(array.size, dtype=np.int32).reshape(array.shape)
        order = memory_order(tensor)
        merged, (shape,) = merge_axes([tensor, Tensor.constant(other)], order)
        assert len(shape) <= array.ndim
        for actual, expected in zip(merged, (array, other), strict=True):
            np.testing.assert_array_equal(contents(actual).ravel(), expected.transpose(order).ravel())


def test_a_broadcast_constant_is_stored_once():
    assert Tensor.constant(np.broadcast_to(np.ones((3, 1), np.float32), (1000, 3, 1000))).storage.size == 3

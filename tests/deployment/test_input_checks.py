import numpy as np
import pytest

from edgekit.deployment import checked_inputs
from edgekit.errors import InputError
from edgekit.ir import Builder


def graph_taking(**inputs):
    graph = Builder()
    return graph.finish({name: graph.input(name, *kind) for name, kind in inputs.items()})


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        (np.array([[1, 2], [3, 4]], ">f8", order="F"), "float32"),
        ([[1, 2], [3, 4]], "float16"),
        (np.array([[1, 2], [3, 4]], "int64"), "uint8"),
        (np.array([[1.0, 2.0], [3.0, 4.0]]), "int32"),
        (np.array([[1, 2], [3, 4]], "float32"), "float64"),
    ],
)
def test_what_loses_nothing_but_rounding_is_converted(given, dtype):
    (array,) = checked_inputs(graph_taking(x=(dtype, (2, 2))), given).values()
    assert array.dtype == dtype and array.flags.c_contiguous and array.tolist() == [[1, 2], [3, 4]]


def test_infinity_and_nan_pass():
    given = np.array([np.inf, np.nan])
    np.testing.assert_array_equal(checked_inputs(graph_taking(x=("float32", (2,))), given)["x"], given)


@pytest.mark.parametrize(
    ("given", "dtype", "complaint"),
    [
        (np.uint8([1]), "float32", "is uint8, and the model takes float32"),
        ([1e39], "float32", "float32 cannot hold"),
        ([1e39], "float64", "float32 cannot hold"),
        ([0.5], "int64", "holds 0.5"),
        ([np.nan], "int32", "holds nan"),
        ([-1], "uint64", "holds -1"),
        ([256], "uint8", "holds 256"),
        ([2], "bool", "holds 2"),
        (["a"], "float32", "real numbers"),
        ([1j], "float32", "real numbers"),
        (None, "float32", "real numbers"),
        ([[1], [2, 3]], "float32", "not an array"),
    ],
)
def test_a_wrong_type_or_a_value_that_does_not_fit_is_refused(given, dtype, complaint):
    with pytest.raises(InputError, match=complaint):
        checked_inputs(graph_taking(x=(dtype, (1,))), {"x": given})


@pytest.mark.parametrize(
    ("shape", "complaint"), [((3, 4, 5), "batch axis"), ((1, 4, 5, 3), "NHWC for NCHW"), ((60,), "60, and .* 1x3x4x5")]
)
def test_a_wrong_shape_is_explained(shape, complaint):
    with pytest.raises(InputError, match=complaint):
        checked_inputs(graph_taking(x=("float32", (1, 3, 4, 5))), np.zeros(shape))


@pytest.mark.parametrize(
    ("given", "complaint"), [({"a": 1}, "'b' is missing"), ({"a": 1, "c": 1}, "no input 'c'"), (1, "as a dict")]
)
def test_a_wrong_name_lists_the_right_ones(given, complaint):
    with pytest.raises(InputError, match=f"{complaint}.*takes 'a', 'b'"):
        checked_inputs(graph_taking(a=("int32", ()), b=("int32", ())), given)

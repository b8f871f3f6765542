"""Tensor arrays, against Paddle itself."""

import pytest

from edgekit.conversion import convert
from edgekit.errors import UnsupportedModelError
from edgekit.frontends.paddle import legacy, pir
from tests.frontends.paddle.programs import check_against_paddle, integers, normal, paddle, write_function

ARRAY_OPERATORS = {
    "create_array", "array_write", "array_read", "array_length", "array_pop", "array_to_tensor", "assign_array",
    "slice_array", "slice_array_dense",
}  # fmt: skip
OLD_ARRAY_OPERATORS = {"write_to_array", "read_from_array", "lod_array_length", "tensor_array_to_tensor"}
arrays = paddle.tensor.array
join = paddle.tensor.manipulation.tensor_array_to_tensor


def place(number):
    return paddle.full([1], number, "int64")


def filled(x):
    array = arrays.create_array("float32")
    for factor, number in enumerate([0, 1, 2, 1], 2):
        arrays.array_write(paddle.scale(x, factor), place(number), array)
    return array


def common_uses(array):
    copy = paddle.assign(array)
    joined = [join(copy, 1, use_stack=stacks)[0] for stacks in (True, False)]
    return [*joined, arrays.array_read(array, place(2)), arrays.array_length(array)]


def test_arrays_of_a_json_program_give_paddles_result(tmp_path):
    def function(x):
        array = filled(x)
        results = [*common_uses(array), array[-1], join(array[1:3], 0)[0]]
        return [*results, paddle._pir_ops.array_pop(array, 0), join(array, 0)[0]]

    path, feed = write_function(function, [normal(2, 3)], tmp_path)
    assert {each.kind for each in pir.parse(path.read_bytes()).operations} >= ARRAY_OPERATORS
    check_against_paddle(path, feed)


def test_arrays_of_an_old_program_give_paddles_result(tmp_path):
    def function(x):
        array = filled(x)
        return [*common_uses(array), array[1]]

    path, feed = write_function(function, [normal(2, 3)], tmp_path, legacy=True)
    spellings = {each.spelling for each in legacy.parse(path.read_bytes()).operations}
    assert spellings >= {*OLD_ARRAY_OPERATORS, "slice", "assign"}
    check_against_paddle(path, feed)


def test_place_that_depends_on_the_data_is_refused_by_name(tmp_path):
    path, _ = write_function(lambda x, i: arrays.array_read(filled(x), i), [normal(2), integers(0, 2, 1)], tmp_path)
    with pytest.raises(UnsupportedModelError, match=r"array_read +'array_read_\d+' +its 'i': it depends on the data"):
        convert(path)

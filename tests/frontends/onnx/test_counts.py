"""What may follow NonMaxSuppression."""

import numpy as np
import pytest

from edgekit.errors import UnsupportedModelError
from tests.frontends.onnx.harness import assert_matches_runtime, normal, text_case

DETECTOR = """g (float[2, 12, 4] boxes, float[2, 3, 12] scores) => ({output}) <
    int64[1] most = {{5}}, float[1] overlap = {{0.4}}, float[1] least = {{{least}}}, int64 two = {{2}},
    int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] four = {{4}}, int64[1] back = {{-1}},
    int64[2] pair = {{0, 2}}, int64[2] table_shape = {{24, 4}}, int64[2] sideways = {{1, 30}}
> {{
    rows = NonMaxSuppression(boxes, scores, most, overlap, least)
    places = Gather<axis = 1>(rows, pair)
    chosen = GatherND(boxes, places)
    {tail}
}}"""

ROW_WISE = {
    "joined": """confidence = GatherND(scores, rows) column = Unsqueeze(confidence, one)
        label = Slice(rows, one, back, one) number = Cast<to = 1>(label)
        y = Concat<axis = 1>(chosen, column, number)""",
    "reduced_across_columns": "wide = Mul(chosen, overlap) y = ReduceMax(wide, one)",
    "transposed": "y = Transpose(chosen)",
    "first_rows": "y = Slice(chosen, zero, four, zero)",
    "first_rows_of_two_tensors": """places_kept = Slice(places, zero, four, zero) kept = Slice(chosen, zero, four, zero)
        numbers = Cast<to = 1>(places_kept) y = Concat<axis = 1>(kept, numbers)""",
    "appended": """others = NonMaxSuppression(boxes, scores, one, overlap) other_places = Gather<axis = 1>(others, pair)
        more = GatherND(boxes, other_places) table = Reshape(boxes, table_shape)
        left = Concat<axis = 0>(chosen, table, more)
        negated = Neg(chosen) right = Concat<axis = 0>(negated, table, more)
        y = Concat<axis = 1>(left, right)""",
    "reshaped_by_its_own_shape": """index = Gather<axis = 1>(rows, two) table = Reshape(boxes, table_shape)
        picked = Gather(table, index) length = Shape(index) shape = Concat<axis = 0>(length, one, four)
        deep = Reshape(picked, shape) y = Squeeze(deep, one)""",
    "filled_to_its_own_shape": """shape = Shape(chosen) length = Gather(shape, zero)
        column = Concat<axis = 0>(length, one)
        filled = ConstantOfShape<value = float[1] {3}>(column) doubled = Add(filled, filled)
        y = Concat<axis = 1>(doubled, chosen)""",
    "counted": "shape = Shape(chosen) number = Cast<to = 1>(shape) y = Unsqueeze(number, zero)",
}

MIXING = {
    "ReduceSum": "y = ReduceSum(chosen, zero)",
    "Softmax": "y = Softmax<axis = 0>(chosen)",
    "Concat": "turned = Transpose(chosen) table = ConstantOfShape(sideways) y = Concat<axis = 0>(turned, table)",
    "Slice": "y = Slice(chosen, zero, back, zero)",
    "Flatten": "y = Flatten<axis = 0>(chosen)",
    "Gather": "y = Gather(chosen, back)",
    "MatMul": "turned = Transpose(chosen) y = MatMul(turned, chosen)",
    "Size": "size = Size(chosen) y = Cast<to = 1>(size)",
    "Tile": "y = Tile(chosen, table_shape)",
}


def detector(tail, least=0.3):
    corners = np.abs(normal(2, 12, 2))
    boxes = np.concatenate([corners, corners + 2], 2)
    return text_case(
        DETECTOR.format(output="float[?, ?] y", tail=tail, least=least), boxes=boxes, scores=normal(2, 3, 12)
    )


@pytest.mark.parametrize("least", [0.3, 99.0])
@pytest.mark.parametrize("name", ROW_WISE)
def test_rows_come_back_trimmed(name, least):
    assert_matches_runtime(detector(ROW_WISE[name], least))


def test_rows_come_back_trimmed_from_the_device(local_device):
    assert_matches_runtime({name: detector(ROW_WISE[name]) for name in ("joined", "appended")}, local_device)


@pytest.mark.parametrize("operator", MIXING)
def test_operator_that_would_mix_the_padding_in_is_refused(operator):
    with pytest.raises(UnsupportedModelError, match=rf"{operator} .* across the rows of a NonMaxSuppression"):
        detector(MIXING[operator]).imported()

"""Every operator against Paddle itself, in both kinds of program file."""

from pathlib import Path

import numpy as np
import pytest

from edgekit import reference
from edgekit.conversion import convert
from edgekit.errors import UnsupportedModelError
from edgekit.frontends.paddle import pir
from edgekit.frontends.paddle.legacy_names import OPERATORS
from edgekit.frontends.paddle.table import CONVERTERS
from tests.frontends.paddle.cases import CASES, FUNCTIONS, IMAGE, SYNONYMS
from tests.frontends.paddle.programs import (
    assert_same,
    case,
    check_against_paddle,
    edited,
    in_paddle,
    normal,
    paddle,
    write_case,
    write_function,
)
from tests.frontends.paddle.test_arrays import ARRAY_OPERATORS, OLD_ARRAY_OPERATORS


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.operator)
def test_operator_gives_paddles_result_in_both_formats(case, tmp_path):
    paths, feed = write_case(case, tmp_path)
    for path in paths:
        check_against_paddle(path, feed)


@pytest.mark.parametrize("operator", FUNCTIONS)
def test_what_paddle_3_writes_for_a_function_gives_its_result(operator, tmp_path):
    function, *inputs = FUNCTIONS[operator]
    path, feed = write_function(function, inputs, tmp_path, open_axes=[0])
    assert operator in {each.kind for outer in pir.parse(path.read_bytes()).operations for each in outer.nested()}
    check_against_paddle(path, feed)


@pytest.mark.parametrize(("old", "current"), SYNONYMS.items())
def test_operator_that_paddle_cannot_run_gives_its_synonyms_result(old, current, tmp_path):
    (path, *_), feed = write_case(next(each for each in CASES if each.operator == current), tmp_path)
    source, _ = check_against_paddle(path, feed)
    expected = in_paddle(source).run(feed)
    with edited(path) as operations:
        next(each for each in operations if each.type == current).type = old
    assert_same(reference.run(convert(path).entry().graph, feed), expected)


@pytest.mark.parametrize(("division", "cuts"), [({"num": 3}, [3, 6]), ({"sections": [2, -1, 1]}, [2, 8])])
def test_split_counts_a_negative_axis_from_the_end(division, cuts, tmp_path):
    """Paddle's API never writes one, and its kernel indexes a shape with it: that fails, or gives other elements."""
    paths, feed = write_case(case("split", {"Out": 3}, X=IMAGE, axis=-1, **division), tmp_path)
    for path in paths:
        parts = reference.run(convert(path).entry().graph, feed).values()
        for part, expected in zip(parts, np.split(IMAGE, cuts, -1), strict=True):
            np.testing.assert_array_equal(part, expected)


POOL = {"X": IMAGE, "ksize": [2, 2], "strides": [2, 2]}


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        # Paddle 3.3 ignores `adaptive` here, and slides a window of that size.
        (case("pool2d", **POOL, pooling_type="max", adaptive=True), "versions disagree"),
        (case("pool2d", **POOL, pooling_type="avg", paddings=[1, 1], ceil_mode=True), "NaN"),
        (case("affine_grid", Theta=normal(1, 2, 3), output_shape=[1, 1, 1, 4], align_corners=True), "NaN"),
    ],
)
def test_operation_for_which_paddle_has_no_sound_result_is_refused_by_name(case, reason, tmp_path):
    for path in write_case(case, tmp_path)[0]:
        with pytest.raises(UnsupportedModelError, match=rf"{case.operator} +'\w+' .*{reason}"):
            convert(path)


def test_every_converter_and_every_old_name_has_a_case():
    old_names = {each.operator for each in CASES} | set(SYNONYMS) | OLD_ARRAY_OPERATORS
    tested = {OPERATORS.get(name, [name])[0] for name in old_names} | set(FUNCTIONS) | ARRAY_OPERATORS
    assert set(CONVERTERS) - tested == set()
    # An old operator's parameters may have other names, so the same converter's case in JSON does not vouch for it.
    known_to_paddle = paddle.base.framework.OpProtoHolder.instance().op_proto_map
    convertible = {name for name in {*known_to_paddle, *OPERATORS} if OPERATORS.get(name, [name])[0] in CONVERTERS}
    assert convertible - old_names == {"full_int_array"}  # which Paddle registers there, and crashes on


def test_the_manual_lists_the_operators():
    page = (Path(__file__).parents[3] / "docs" / "paddle.md").read_text()
    rows = page.split("| Kind | Operators |")[1].split("\n\n")[0].splitlines()[2:]
    listed = {name for row in rows for name in row.split("|")[2].replace(",", " ").split()}
    older = {"flatten2", "legacy_matmul", "lookup_table", "matmul_with_flatten", "mean_all", "shuffle_channel"}
    assert listed == set(CONVERTERS) - older

"""Every operator against Paddle itself, in both kinds of program file."""

import pytest

from edgekit import reference
from edgekit.conversion import convert
from edgekit.frontends.paddle import pir
from edgekit.frontends.paddle.legacy_names import OPERATORS
from edgekit.frontends.paddle.table import CONVERTERS
from tests.frontends.paddle.cases import CASES, FUNCTIONS, SYNONYMS
from tests.frontends.paddle.programs import (
    assert_same,
    check_against_paddle,
    edited,
    paddle,
    write_case,
    write_function,
)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.operator)
def test_operator_gives_paddles_result_in_both_formats(case, tmp_path):
    paths, feed = write_case(case, tmp_path)
    for path in paths:
        check_against_paddle(path, feed)


@pytest.mark.parametrize("operator", FUNCTIONS)
def test_what_paddle_3_writes_for_a_function_gives_its_result(operator, tmp_path):
    function, *inputs = FUNCTIONS[operator]
    path, feed = write_function(function, inputs, tmp_path, open_axes=[0])
    assert operator in {each.kind for each in pir.parse(path.read_bytes()).operations}
    check_against_paddle(path, feed)


@pytest.mark.parametrize(("old", "current"), SYNONYMS.items())
def test_operator_that_paddle_cannot_run_gives_its_synonyms_result(old, current, tmp_path):
    (path, *_), feed = write_case(next(each for each in CASES if each.operator == current), tmp_path)
    source, entry = check_against_paddle(path, feed)
    expected = source.oracle(entry).run(feed)
    with edited(path) as operations:
        next(each for each in operations if each.type == current).type = old
    assert_same(reference.run(convert(path).entry().graph, feed), expected)


def test_every_converter_and_every_old_name_has_a_case():
    old_names = {each.operator for each in CASES} | set(SYNONYMS)
    assert set(CONVERTERS) - {OPERATORS.get(name, [name])[0] for name in old_names} - set(FUNCTIONS) == set()
    # An old operator's parameters may have other names, so the same converter's case in JSON does not vouch for it.
    known_to_paddle = paddle.base.framework.OpProtoHolder.instance().op_proto_map
    convertible = {name for name in {*known_to_paddle, *OPERATORS} if OPERATORS.get(name, [name])[0] in CONVERTERS}
    assert convertible - old_names == {"full_int_array"}  # which Paddle registers there, and crashes on

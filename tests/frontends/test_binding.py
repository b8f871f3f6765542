from dataclasses import replace

import pytest

from edgekit.errors import ModelError, UnsupportedModelError
from edgekit.frontends.binding import Binder
from edgekit.frontends.registry import Converter

BINDER = Binder(lambda parameter, item: item and item.upper(), lambda name, value: name == "hint")


def layer(graph, x: str, bias: str | None, scale: str = "one", *, axis: int, opset: int = 0):
    return x, bias, scale, axis, opset


def call(inputs, binder=BINDER, function=layer, **attributes):
    return binder.call(Converter(function), None, inputs.items(), attributes, opset=7, output_count=2)


def test_inputs_go_by_position_or_name_and_absent_ones_take_their_defaults():
    assert call({0: "x", 1: None, 2: None}, axis=1, hint=5) == ("X", None, "one", 1, 7)
    assert call({"scale": "s", 0: "x"}, axis=1) == ("X", None, "S", 1, 7)
    assert call({0: "x", 2: None}, axis=1, scale="two") == ("X", None, "two", 1, 7)


def test_further_inputs_and_attributes_reach_a_converter_that_takes_them():
    def variadic(graph, first: str = "none", *rest: str, **others):
        return first, rest, others

    assert call({0: None, 1: "a", 2: None}, function=variadic, hint=1, mode=2) == ("none", ("A", None), {"mode": 2})


@pytest.mark.parametrize(
    ("inputs", "attributes", "error", "complaint"),
    [
        ({0: None}, {"axis": 1}, ModelError, "its input 'x' is missing"),
        ({0: "x"}, {}, ModelError, "its attribute 'axis' is missing"),
        ({0: "x", 2: "s"}, {"axis": 1, "scale": "t"}, ModelError, "its 'scale' is given twice"),
        ({0: "x", 3: "y"}, {"axis": 1}, UnsupportedModelError, "its input 3 is not supported"),
        ({0: "x", "mask": "y"}, {"axis": 1}, UnsupportedModelError, "its input 'mask' is not supported"),
        ({0: "x"}, {"axis": 1, "mode": 0}, UnsupportedModelError, "its attribute 'mode' is not supported"),
    ],
)
def test_a_node_that_does_not_fit_is_refused(inputs, attributes, error, complaint):
    with pytest.raises(error, match=complaint):
        call(inputs, **attributes)


def test_a_format_may_let_an_input_override_an_attribute():
    assert call({0: "x", 2: "s"}, replace(BINDER, inputs_override=True), axis=1, scale="t")[2] == "S"


def test_a_converters_own_type_error_is_not_blamed_on_the_model():
    with pytest.raises(TypeError):
        call({0: "x"}, function=lambda graph, x: x + 1)

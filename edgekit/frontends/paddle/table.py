"""The converters of Paddle's operators, and how they are called.

A converter is `function(graph, *operands, **attributes)`, with Paddle 3's order and names. What is an operand in one
version of Paddle is an attribute in another, so the parameter's annotation says how it arrives: `Value`, `Values` and
`TensorArray` as tensors, `Number` as a tensor unless it is constant, and anything else as Python values, which must be
constant. A converter returns one result or a tuple of them, each a `Result`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from typing import Any, get_args

from edgekit.errors import ModelError, UnsupportedModelError
from edgekit.frontends.binding import Binder, is_optional
from edgekit.frontends.float64 import source_data
from edgekit.frontends.paddle.attributes import is_harmless
from edgekit.frontends.paddle.program import numpy_type
from edgekit.frontends.registry import Registry
from edgekit.ir import DType, Value, limits

CONVERTERS = Registry()
converts = CONVERTERS.converts

Values = list[Value]
Ints = list[int]
Floats = list[float]
Number = Value | float

NO_TYPE = (-1, "undefined", "Undefined(ALL_DTYPE)")


@dataclass(frozen=True)
class Counted:
    """A result of which only the first `count` rows, an int32 scalar, mean anything."""

    rows: Value
    count: Value


@dataclass(frozen=True)
class TensorArray:
    members: tuple[Value, ...]


Item = Value | TensorArray
"""What a name of a program stands for."""
Result = Item | Values | Counted


def binder_for(kind: str) -> Binder:
    return Binder(_argument, partial(is_harmless, kind), _argument, inputs_override=True)


def _argument(parameter: Parameter, given: Any) -> Any:
    name, annotation = parameter.name, parameter.annotation
    if is_optional(parameter):
        if annotation == DType | None and given in NO_TYPE:
            return None
        annotation = Number if annotation == Number | None else get_args(annotation)[0]
    try:
        return READERS[annotation](given)
    except UnsupportedModelError as error:
        raise UnsupportedModelError(f"its {name!r}: {error}") from None
    except (ArithmeticError, TypeError, ValueError):
        raise ModelError(f"its {name!r} is not of the kind that the operator takes") from None


def _tensors(given: Any) -> Values:
    if isinstance(given, list) and any(isinstance(each, TensorArray) for each in given):
        raise UnsupportedModelError("it is a tensor array, which this operator does not take")
    if not isinstance(given, list) or not given or not all(isinstance(each, Value) for each in given):
        raise TypeError
    return given


def _array(given: Any) -> TensorArray:
    (array,) = given
    if not isinstance(array, TensorArray):
        raise TypeError
    return array


def _numbers(given: Any) -> Floats:
    """The elements of an attribute, of a constant tensor or of a list of those. Integers stay integers."""
    if isinstance(given, list):
        return [number for each in given for number in _numbers(each)]
    if isinstance(given, Value):
        if given.data is None or given.size > limits.MAX_NODES:
            raise UnsupportedModelError("it depends on the data, and must be known at conversion")
        return list(source_data(given).ravel().tolist())
    return [float(given) if isinstance(given, str) else given + 0]  # old programs write tolerances as text


def _only(items: list[Any]) -> Any:
    (item,) = items
    return item


def _number_or_tensor(given: Any) -> Number:
    item = _only(given) if isinstance(given, list) else given
    is_tensor = isinstance(item, Value) and (item.data is None or item.size != 1)
    return item if is_tensor else _only(_numbers(item))  # type: ignore[no-any-return]


READERS: dict[Any, Callable[[Any], Any]] = {
    Value: lambda given: _only(_tensors(given)),
    Values: _tensors,
    TensorArray: _array,
    Number: _number_or_tensor,
    Floats: _numbers,
    Ints: lambda given: list(map(int, _numbers(given))),
    float: lambda given: float(_only(_numbers(given))),
    int: lambda given: int(_only(_numbers(given))),
    bool: lambda given: bool(_only(_numbers(given))),
    str: str,
    DType: numpy_type,
}

"""Binds a node's inputs and attributes to the parameters of its converter, for every format."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from inspect import Parameter
from types import NoneType
from typing import Any, get_args

from edgekit.errors import UnsupportedModelError
from edgekit.frontends.registry import Converter
from edgekit.ir import Builder
from edgekit.ir.operators.base import require

Read = Callable[[Parameter, Any], Any]
"""Gives an input or an attribute the form that a parameter asks for."""


@dataclass(frozen=True)
class Binder:
    """What differs between the formats. Whatever does not fit is a ModelError before the converter runs, so any other
    exception from `call` is edgekit's own.
    """

    read_input: Read
    is_harmless: Callable[[str, Any], bool]
    """Whether an attribute that the converter does not name leaves the result as it is. Any other is refused."""
    read_attribute: Read = lambda parameter, value: value
    inputs_override: bool = False
    """Whether a node may give a parameter as an attribute and as an input. The input then counts."""

    def call(
        self,
        converter: Converter,
        graph: Builder,
        inputs: Iterable[tuple[int | str, Any]],
        attributes: Mapping[str, Any],
        **offered: Any,
    ) -> Any:
        """An input goes by its position or its name, and is None when absent. Of `offered`, it passes what is named."""
        parameters = converter.parameters
        others = {name: value for name, value in attributes.items() if name not in parameters}
        others = self.checked(others, allowed=converter.takes_any_keyword)
        given, rest = self._inputs(converter, inputs)
        for name, parameter in parameters.items():
            if name in offered:
                given[name] = offered[name]
            elif name in given:
                require(self.inputs_override or name not in attributes, f"its {name!r} is given twice")
            elif name in attributes:
                given[name] = self.read_attribute(parameter, attributes[name])
            elif parameter.default is not Parameter.empty:
                given[name] = parameter.default
            else:
                kind = "input" if parameter in converter.inputs else "attribute"
                require(is_optional(parameter), f"its {kind} {name!r} is missing")
                given[name] = None
        positional = [given.pop(parameter.name) for parameter in converter.inputs]
        return converter.function(graph, *positional, *rest, **given, **others)

    def checked(self, attributes: Mapping[str, Any], allowed: bool = False) -> dict[str, Any]:
        """Those of these unnamed attributes that may change the result, which are refused unless they are `allowed`."""
        weighty = {name: value for name, value in attributes.items() if not self.is_harmless(name, value)}
        if weighty and not allowed:
            raise UnsupportedModelError(f"its attribute {min(weighty)!r} is not supported")
        return weighty

    def _inputs(
        self, converter: Converter, inputs: Iterable[tuple[int | str, Any]]
    ) -> tuple[dict[str, Any], list[Any]]:
        named, rest = {}, []
        for key, item in inputs:
            parameter = converter.parameter_at(key)
            if parameter and parameter.kind is Parameter.VAR_POSITIONAL:
                rest.append(self.read_input(parameter, item))
            elif item is not None:
                if parameter is None:
                    raise UnsupportedModelError(f"its input {key!r} is not supported")
                named[parameter.name] = self.read_input(parameter, item)
        return named, rest


def is_optional(parameter: Parameter) -> bool:
    return NoneType in get_args(parameter.annotation)

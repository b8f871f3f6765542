"""The table from a format's operator names to the functions that convert them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import Parameter, signature
from typing import Any, TypeVar

from edgekit.errors import UnsupportedModelError

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Converter:
    """`function(graph, *inputs, **attributes)`, whose signature says what the operator takes."""

    function: Callable[..., Any]

    @cached_property
    def _declared(self) -> list[Parameter]:
        return list(signature(self.function).parameters.values())[1:]

    @cached_property
    def parameters(self) -> Mapping[str, Parameter]:
        """Those after `graph` that can be given by name."""
        named = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        return {each.name: each for each in self._declared if each.kind in named}

    @cached_property
    def inputs(self) -> tuple[Parameter, ...]:
        """Those of them that can be given by position."""
        return tuple(each for each in self._declared if each.kind is each.POSITIONAL_OR_KEYWORD)

    @cached_property
    def takes_any_keyword(self) -> bool:
        return any(each.kind is each.VAR_KEYWORD for each in self._declared)

    def parameter_at(self, key: int | str) -> Parameter | None:
        """The one that takes the input at this position, or of this name."""
        if isinstance(key, str):
            return self.parameters.get(key)
        rest = next((each for each in self._declared if each.kind is each.VAR_POSITIONAL), None)
        return self.inputs[key] if key < len(self.inputs) else rest


class Registry(dict[str, Converter]):
    """Looking up an operator that has no converter raises UnsupportedModelError."""

    def converts(self, *operators: str, **fixed: Any) -> Callable[[Function], Function]:
        """Registers a function. Stacked with different `fixed` keywords, one function serves a family."""

        def register(function: Function) -> Function:
            for operator in operators:
                assert operator not in self, f"{operator} has two converters"
                self[operator] = Converter(partial(function, **fixed))
            return function

        return register

    def __missing__(self, operator: str) -> Converter:
        raise UnsupportedModelError("this operator is not supported")

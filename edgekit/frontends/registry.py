"""The table from a format's operator names to the functions that convert them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from edgekit.errors import ModelError, UnsupportedModelError

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Converter:
    """`function(graph, *inputs, **attributes)`, whose signature says what the operator takes."""

    function: Callable[..., Any]

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(self.signature.parameters.values())[1:]

    @cached_property
    def inputs(self) -> tuple[inspect.Parameter, ...]:
        """The parameters after `graph` that can be given by position."""
        return tuple(each for each in self._parameters if each.kind is each.POSITIONAL_OR_KEYWORD)

    @cached_property
    def keywords(self) -> frozenset[str]:
        """The parameters that can be given by name."""
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        return frozenset(each.name for each in self._parameters if each.kind in named)

    @cached_property
    def takes_any_keyword(self) -> bool:
        return any(each.kind is each.VAR_KEYWORD for each in self._parameters)

    def check_call(self, *arguments: Any, **keywords: Any) -> None:
        try:
            self.signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise ModelError(f"its inputs or attributes are not valid for this operator: {error}") from None

    def wanted(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the attributes that the function names."""
        return {name: value for name, value in attributes.items() if name in self.keywords}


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

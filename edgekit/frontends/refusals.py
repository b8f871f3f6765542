"""Collects the nodes that cannot be converted, so that one message lists them all with the cut that avoids them."""

import shlex
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from edgekit.errors import ModelError, UnsupportedModelError

Tensor = TypeVar("Tensor", bound=Hashable)
MOST_LINES = 30
MOST_CUTS = 8


@dataclass(frozen=True)
class Refusal:
    operator: str
    node: str
    error: ModelError


class Refusals(Generic[Tensor]):
    """Tensors are whatever the format knows them by. For each node, in order:

    with refusals.node(operator, name, inputs, outputs) as ready:
        converter = CONVERTERS[operator]  # also when not ready, so that every unknown operator is listed
        if ready:
            ...
    """

    def __init__(self, model_name: str, node_count: int) -> None:
        self._model_name = model_name
        self._node_count = node_count
        self._refused: list[Refusal] = []
        self._lost: set[Tensor] = set()
        self._before_refused: list[Tensor] = []
        self._before_skipped: list[Tensor] = []

    @contextmanager
    def node(self, operator: str, name: str, inputs: Sequence[Tensor], outputs: Iterable[Tensor]) -> Iterator[bool]:
        """Records a ModelError raised inside. Yields False when an input comes from a refused node."""
        ready = self._lost.isdisjoint(inputs)
        if not ready:
            self._before_skipped += (tensor for tensor in inputs if tensor not in self._lost)
        try:
            yield ready
        except ModelError as error:
            self._refused.append(Refusal(operator, name, error.with_traceback(None)))
            self._before_refused += inputs if ready else ()
            ready = False
        if not ready:
            self._lost.update(outputs)

    def raise_if_any(self, cut_name: Callable[[Tensor], str | None]) -> None:
        """`cut_name` gives a tensor's name for --output-tensor, or None for a constant or an input of the model."""
        if not self._refused:
            return
        shown = self._refused[:MOST_LINES]
        operator_width = max(len(each.operator) for each in shown)
        node_width = max(len(repr(each.node)) for each in shown)
        lines = [f"cannot convert {len(self._refused)} of {self._node_count} nodes in {self._model_name}"]
        lines += [f"  {each.operator:{operator_width}}  {each.node!r:{node_width}}  {each.error}" for each in shown]
        if rest := self._refused[MOST_LINES:]:
            lines.append(f"  and {len(rest)} more: {', '.join(sorted({each.operator for each in rest}))}")
        # The whole frontier keeps all that was computed; when it is wide, the refused nodes' own inputs say enough.
        for tensors in (self._before_refused + self._before_skipped, self._before_refused):
            cuts = [name for name in map(cut_name, dict.fromkeys(tensors)) if name]
            if 0 < len(cuts) <= MOST_CUTS:
                flags = " ".join(f"--output-tensor {shlex.quote(name)}" for name in cuts)
                lines.append(f"Cut the graph before {'them' if len(shown) > 1 else 'it'} with {flags}.")
                break
        unsupported = any(isinstance(each.error, UnsupportedModelError) for each in self._refused)
        raise (UnsupportedModelError if unsupported else ModelError)("\n".join(lines))

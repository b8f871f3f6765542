"""Finds the variables through which one signature of a model reaches another, before any is imported."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from edgekit.frontends.tflite.variables import Handle
from edgekit.oracles import tflite_file
from edgekit.oracles.tflite_file import text

DEEPEST = 32


@dataclass
class Uses:
    """What one signature, with all that it calls, does with variables."""

    inherited: dict[Handle, Any] = field(default_factory=dict)
    """Those that it may read before it assigns them, each with a tensor that it is read into."""
    assigned: set[Handle] = field(default_factory=set)
    initialized: dict[Handle, Any] = field(default_factory=dict)
    """With the CALL_ONCE that gives each its first value."""


def shared_variables(model: Any, subgraph: int) -> Uses:
    """Of the variables that the signature of this subgraph uses and some signature inherits, what all do with them."""
    walk = _Walk(model)
    uses = {each.subgraph: walk.uses(each.subgraph) for each in tflite_file.boundaries(model)}
    own, shared = uses[subgraph].assigned.union(uses[subgraph].inherited), Uses()
    for each in reversed(uses.values()):
        shared.inherited |= {handle: tensor for handle, tensor in each.inherited.items() if handle in own}
    for each in reversed(uses.values()):
        shared.assigned |= each.assigned.intersection(shared.inherited)
        shared.initialized |= {handle: call for handle, call in each.initialized.items() if handle in shared.inherited}
    return shared


class _Walk:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._known: dict[tuple[int, tuple[Handle | None, ...]], tuple[Uses, list[Handle | None]]] = {}

    def uses(self, subgraph: int) -> Uses:
        return self._call(subgraph, (), 0)[0]

    def _call(self, index: int, arguments: tuple[Handle | None, ...], depth: int) -> tuple[Uses, list[Handle | None]]:
        """Its uses, and the handles among its outputs. The import refuses the calls that are passed over here."""
        if (index, arguments) not in self._known:
            self._known[index, arguments] = Uses(), []
            if depth <= DEEPEST and 0 <= index < len(self._model.subgraphs):
                self._known[index, arguments] = self._follow(self._model.subgraphs[index], arguments, depth)
        return self._known[index, arguments]

    def _follow(
        self, subgraph: Any, arguments: Sequence[Handle | None], depth: int
    ) -> tuple[Uses, list[Handle | None]]:
        uses, overwritten = Uses(), set[Handle]()
        handles = dict(zip(subgraph.inputs, arguments, strict=False))
        for operator in subgraph.operators:
            kind, options = tflite_file.operator_name(self._model, operator), operator.builtinOptions
            given = tuple(map(handles.get, operator.inputs))
            handle = given[0] if given else None
            if kind == "VAR_HANDLE" and hasattr(options, "sharedName"):
                handles |= dict.fromkeys(operator.outputs, Handle(text(options.container), text(options.sharedName)))
            elif kind == "READ_VARIABLE" and handle and handle not in overwritten and operator.outputs:
                uses.inherited.setdefault(handle, subgraph.tensors[operator.outputs[0]])
            elif kind == "ASSIGN_VARIABLE" and handle:
                overwritten.add(handle)
            for called in tflite_file.called_subgraphs(operator):
                inner, results = self._call(called, given[1:] if kind == "IF" else given, depth + 1)
                if kind == "CALL_ONCE":
                    uses.initialized |= dict.fromkeys(inner.assigned, operator)
                    continue
                uses.inherited |= {each: inner.inherited[each] for each in inner.inherited if each not in overwritten}
                uses.assigned |= inner.assigned
                handles |= {output: each for output, each in zip(operator.outputs, results, strict=False) if each}
        uses.assigned |= overwritten
        return uses, list(map(handles.get, subgraph.outputs))

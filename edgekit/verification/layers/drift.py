"""Follows a device's values beside the interpreter's, to say where and why they part although each layer is sound."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from edgekit.ir import Array, Graph, Node, Value
from edgekit.ir.values import FLOAT16
from edgekit.plan import Plan
from edgekit.reference.interpreter import contents
from edgekit.verification.analysis import decides, run_segment
from edgekit.verification.layers.check import LayerCheck
from edgekit.verification.layers.rounding import HALF_SMALLEST
from edgekit.verification.report.results import Fault, layer_fault
from edgekit.verification.tolerance import HALF, agrees, largest, relative_error

FEW_ELEMENTS = 4  # so few can all be near zero by chance, which makes any error look large


@dataclass(frozen=True)
class Onset:
    """A layer at which the device's values leave the interpreter's by more than any precision may."""

    fault: Fault
    excuse: str = ""
    """Why that is no fault after all."""


class Drift:
    def __init__(self, graph: Graph, plan: Plan, exact: Mapping[Value, Array]) -> None:
        self.onsets: defaultdict[Value, set[Onset]] = defaultdict(set)
        """For each value that is far from the interpreter's, where that began."""
        self.writers: dict[Value, int] = {}
        self._graph, self._plan, self._exact = graph, plan, exact
        self._first_overflow: int | None = None

    def onsets_of(self, values: Iterable[Value]) -> set[Onset]:
        return {onset for value in values for onset in self.onsets[value]}

    def follow(self, index: int, check: LayerCheck, value: Value, array: Array) -> None:
        """Takes in what the layer at this position wrote."""
        exact = contents(value, self._exact)
        if self._first_overflow is None and array.dtype == FLOAT16 and (np.isinf(array) & np.isfinite(exact)).any():
            self._first_overflow = index
        if not agrees(HALF, self._graph, value, array, exact):
            self.onsets[value] = self.onsets_of(check.given) or {self._onset(index, check, value, array, exact)}
        self.writers[value] = index

    def _onset(self, index: int, check: LayerCheck, value: Value, array: Array, exact: Array) -> Onset:
        plan, finite = self._plan, np.isfinite(array).all()
        amount = f"{relative_error(array, exact):.1%} of its largest value"
        fault = layer_fault(plan, index, "drift", f"every layer is sound, but rounding adds up to {amount} here")
        if self._is_tie(check, value):
            return Onset(fault, f"layer {index} decided a near tie the other way")
        if not finite and self._first_overflow is not None:
            lost = f"in half its mask becomes minus infinity, which layer {index} cannot take"
            return Onset(layer_fault(plan, self._first_overflow, "overflow", lost))
        if tiny := check.tiny_tensor(array, exact):
            return Onset(layer_fault(plan, index, "underflow", tiny))
        if (small := self._underflowed_input(check, value)) in self.writers:
            lost = f"half loses its smallest values, on which layer {index} depends"
            return Onset(layer_fault(plan, self.writers[small], "underflow", lost))
        if (
            finite
            and value.size <= FEW_ELEMENTS
            and largest(exact) < max(map(largest, check.given.values()), default=0) / 4
        ):
            return Onset(fault, f"the terms of layer {index} nearly cancel")
        return Onset(fault)

    def _is_tie(self, check: LayerCheck, value: Value) -> bool:
        """Whether the value would be right, had the layer's decisions gone as in the interpreter's own run."""
        decisions = {each: self._exact[each] for node in check.nodes if decides(node) for each in node.outputs}
        smooth = [node for node in check.nodes if not decides(node)]
        return bool(decisions) and self._comes_right(value, smooth, {**check.given, **decisions})

    def _underflowed_input(self, check: LayerCheck, value: Value) -> Value | None:
        """The input whose smallest elements, had half not lost them, would make the value right."""
        for each, array in check.given.items():
            if array.dtype == FLOAT16:
                exact = contents(each, self._exact)
                mended = np.where(np.abs(exact) < HALF_SMALLEST, exact, array)
                if self._comes_right(value, check.nodes, {**check.given, each: mended}):
                    return each
        return None

    def _comes_right(self, value: Value, nodes: list[Node], known: dict[Value, Array]) -> bool:
        result = contents(value, known | run_segment(nodes, known))
        return agrees(HALF, self._graph, value, result, contents(value, self._exact))

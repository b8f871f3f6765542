"""Runs the production plan a layer at a time, reading each tensor before its memory is reused."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from edgekit.devices.interface import Contents, Session
from edgekit.ir import Array, Graph, Value
from edgekit.ir.values import format_shape
from edgekit.plan import Layer, Placement, Plan
from edgekit.reference.interpreter import contents
from edgekit.verification.analysis import boundary, run_segment, segment
from edgekit.verification.layers.check import LayerCheck, storage_error
from edgekit.verification.layers.drift import Drift
from edgekit.verification.report.results import Fault, Kind, LayerResult, layer_fault
from edgekit.verification.running.memories import (
    has_clean_padding,
    poison,
    read_padded,
    result_placements,
    without_padding,
)
from edgekit.verification.tolerance import beyond, distance, largest, relative_error


def same(a: Array, b: Array) -> bool:
    return a.shape == b.shape and np.array_equal(a, b, equal_nan=a.dtype.kind == "f")


class Walk:
    """One prediction, stepped through. `exact` holds the interpreter's values for the same inputs."""

    def __init__(self, graph: Graph, plan: Plan, session: Session, exact: Mapping[Value, Array]) -> None:
        self.graph, self.plan, self.session, self.exact = graph, plan, session, exact
        self.values: dict[Value, Array] = {}
        """What the device holds, or held."""
        self.results: dict[Value, Array] = {}
        """The outputs and their counts, where the caller reads them."""
        self.layers: list[LayerResult] = []
        self.faults: list[Fault] = []
        self.drift = Drift(graph, plan, exact)
        self._copies: defaultdict[Value, list[Array]] = defaultdict(list)  # a value can lie in several types
        self._written: list[list[Array]] = []

    def run(self, inputs: Mapping[str, Array], memories: Mapping[int, Contents], previous: "Walk | None") -> None:
        """`memories` is what the inputs' and the state's memories held when the prediction began."""
        self._restore(memories)
        given = {port.value for port in self.graph.inputs if port.name in inputs}
        for state in self.graph.states:
            if previous and state.current not in given:
                for array in previous._copies[state.following] or [previous._derive(state.following)]:
                    self._note(state.current, array)
                self.drift.onsets[state.current] = previous.drift.onsets[state.following]
        for value in self.graph.arguments:
            if value not in self.values:
                self._note(value, self.exact[value])
        for index, layer in enumerate(self.plan.layers):
            self._step(index, layer)
        for placement in result_placements(self.graph, self.plan):
            self.results[self.graph.values[placement.value]] = self._read_input(len(self.plan.layers), placement)

    @property
    def fault(self) -> Fault | None:
        return min(self.faults, key=lambda fault: fault.layer or 0, default=None)

    def first_unsteady_layer(self, memories: Mapping[int, Contents]) -> int | None:
        """The first layer that gives another result when the plan runs up to it without a pause."""
        for index, (layer, written) in enumerate(zip(self.plan.layers, self._written, strict=True)):
            self._restore(memories)
            self.session.run(0, layer.stop)
            if not all(map(same, self._read_outputs(layer), written)):
                return index
        return None

    def _restore(self, memories: Mapping[int, Contents]) -> None:
        for memory, held in memories.items():
            self.session.write(memory, held)

    def _step(self, index: int, layer: Layer) -> None:
        given = {self.graph.values[each.value]: self._read_input(index, each) for each in layer.inputs}
        outputs = [self.graph.values[each.value] for each in layer.outputs]
        in_place = {each.memory for each in layer.inputs} & {each.memory for each in layer.outputs}
        repeatable = layer.stop > layer.start and not in_place
        padded = self._launch(layer, poisoned=repeatable)
        written = list(map(without_padding, padded, layer.outputs))
        check = self._check(layer, given, outputs)
        found = next(filter(None, map(check.judge, outputs, written)), None)
        if not found and not all(map(has_clean_padding, padded, layer.outputs)):
            found = "kernel", "the padding channels of its output are not zero"
        if found and repeatable and not all(map(same, padded, self._launch(layer, poisoned=True))):
            found = "varying", f"it gives other results each time that it runs. Once, {found[1]}"
        if found:
            self.faults.append(layer_fault(self.plan, index, *found))
        self._written.append(padded)
        self.layers.append(
            self._row(index, check, dict(zip(outputs, written, strict=True)), found[0] if found else None)
        )
        for value, array in zip(outputs, written, strict=True):
            self.drift.follow(index, check, value, array)
            self._note(value, array)

    def _launch(self, layer: Layer, poisoned: bool) -> list[Array]:
        """Poison shows what goes unwritten, where old contents could pass for new."""
        for placement in layer.outputs if poisoned else ():
            poison(self.session, self.plan, placement)
        if layer.stop > layer.start:
            self.session.run(layer.start, layer.stop)
        return self._read_outputs(layer)

    def _read_outputs(self, layer: Layer) -> list[Array]:
        return [read_padded(self.session, self.plan, each) for each in layer.outputs]

    def _read_input(self, index: int, placement: Placement) -> Array:
        """Reads a tensor, which must still be what was written."""
        value = self.graph.values[placement.value]
        array = without_padding(read_padded(self.session, self.plan, placement), placement)
        if copies := self._copies[value]:
            intact = any(same(array, copy) for copy in copies)
        else:
            expected = self._derive(value)
            intact = not beyond(distance(array, expected), storage_error(array, expected)).any()
            self._note(value, array)
        if not intact:
            self.faults.append(self._memory_fault(index, value, placement.memory))
        return array

    def _derive(self, value: Value) -> Array:
        """A value that no layer wrote: a constant, or another view of what earlier layers wrote."""
        nodes = segment(self.graph, [value], self.values.__contains__)
        self.drift.onsets[value] = self.drift.onsets_of(boundary(nodes))
        return contents(value, run_segment(nodes, self.values))

    def _memory_fault(self, reader: int, value: Value, memory: int) -> Fault:
        """Blames the first layer since the writer that was given the memory, but not to read it; else the reader."""
        layers, writer = self.plan.layers, self.drift.writers.get(value, -1)
        victim = f"the output of layer {writer}" if writer >= 0 else "an input or the carried state"
        for index in range(writer + 1, reader):
            dispatches = self.plan.dispatches[layers[index].start : layers[index].stop]
            reads = any(each.memory == memory for each in layers[index].inputs)
            if not reads and any(memory in dispatch.arguments for dispatch in dispatches):
                return layer_fault(self.plan, index, "memory", f"it overwrites {victim}, which is needed later")
        changed = f"{victim} has changed by the time it is read"
        return layer_fault(self.plan, reader, "memory", changed) if reader < len(layers) else Fault("memory", changed)

    def _check(self, layer: Layer, given: dict[Value, Array], outputs: list[Value]) -> LayerCheck:
        """The nodes come from the graph, not from the layer's own list, which a faulty compiler could cut short."""
        inner = {value for position in layer.nodes for value in self.graph.nodes[position].outputs} - given.keys()
        nodes = segment(self.graph, outputs, lambda value: value in self.values and value not in inner)
        known = {value: self.values[value] for value in [*boundary(nodes), *outputs] if value in self.values} | given
        return LayerCheck(nodes, known, self.plan.precision != "fp32", layer.half_math)

    def _note(self, value: Value, array: Array) -> None:
        self.values[value] = array
        self._copies[value].append(array)

    def _row(self, index: int, check: LayerCheck, written: Mapping[Value, Array], fault: Kind | None) -> LayerResult:
        def error_against(values: Mapping[Value, Array]) -> float:
            return max((relative_error(array, contents(value, values)) for value, array in written.items()), default=0)

        layer = self.plan.layers[index]
        described = ", ".join(f"{array.dtype} {format_shape(array.shape)}" for array in written.values())
        peak = max((largest(contents(value, self.exact)) for value in written), default=0)
        errors = error_against(check.values), error_against(self.exact)
        return LayerResult(index, layer.sources, layer.kernel, described, peak, *errors, fault)

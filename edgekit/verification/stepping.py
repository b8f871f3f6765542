"""Runs the production plan a layer at a time, reading each tensor before its memory is reused."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from edgekit.devices.interface import Contents, Session
from edgekit.ir import Array, Graph, Value
from edgekit.ir.values import FLOAT16, INT32, format_shape
from edgekit.plan import Layer, Placement, Plan
from edgekit.reference.interpreter import contents
from edgekit.verification.analysis import boundary, run_segment, segment
from edgekit.verification.layer_check import POISON, LayerCheck, storage_error
from edgekit.verification.report import Fault, Kind, LayerResult
from edgekit.verification.rounding import HALF_LARGEST
from edgekit.verification.tolerance import HALF, agrees, beyond, distance, largest, relative_error

FEW_ELEMENTS = 4  # so few can all be near zero by chance, which makes any error look large


@dataclass(frozen=True)
class Onset:
    """A sound layer at which the device's values leave the interpreter's by more than any precision may."""

    fault: Fault
    excuse: str = ""
    """Why that is no fault after all."""


def layer_fault(plan: Plan, index: int, kind: Kind, explanation: str) -> Fault:
    layer = plan.layers[index]
    return Fault(kind, explanation, layer.sources, index, layer.kernel)


def same(a: Array, b: Array) -> bool:
    return a.shape == b.shape and np.array_equal(a, b, equal_nan=a.dtype.kind == "f")


class Walk:
    """One prediction, stepped through. `exact` holds the interpreter's values for the same inputs."""

    def __init__(self, graph: Graph, plan: Plan, session: Session, exact: Mapping[Value, Array]) -> None:
        self.graph, self.plan, self.session, self.exact = graph, plan, session, exact
        self.values: dict[Value, Array] = {}
        """What the device holds, or held."""
        self.layers: list[LayerResult] = []
        self.faults: list[Fault] = []
        self.onsets: defaultdict[Value, set[Onset]] = defaultdict(set)
        """For each value that is far from the interpreter's, where that began."""
        self.results: dict[Value, Array] = {}
        """The outputs and their counts, where the caller reads them."""
        self._copies: defaultdict[Value, list[Array]] = defaultdict(list)
        self._writers: dict[Value, int] = {}
        self._written: list[list[Array]] = []

    def run(self, inputs: Mapping[str, Array], memories: Mapping[int, Contents], previous: "Walk | None") -> None:
        """`memories` is what the inputs' and the state's memories held when the prediction began."""
        self._restore(memories)
        given = {port.value for port in self.graph.inputs if port.name in inputs}
        for state in self.graph.states:
            if previous and state.current not in given:
                for array in previous._copies[state.following] or [previous._derive(state.following)]:
                    self._note(state.current, array)
                self.onsets[state.current] = previous.onsets[state.following]
        for value in self.graph.arguments:
            if value not in self.values:
                self._note(value, self.exact[value])
        for index, layer in enumerate(self.plan.layers):
            self._step(index, layer)
        for placement in self._results():
            self.results[self.graph.values[placement.value]] = self._read_input(len(self.plan.layers), placement)

    @property
    def fault(self) -> Fault | None:
        return min(self.faults, key=lambda fault: fault.layer or 0, default=None)

    def first_unsteady_layer(self, memories: Mapping[int, Contents]) -> int | None:
        """The first layer that gives another result when the plan runs up to it without a pause."""
        for index, (layer, written) in enumerate(zip(self.plan.layers, self._written, strict=True)):
            self._restore(memories)
            self.session.run(0, layer.stop)
            if not all(map(same, map(self._read, layer.outputs), written)):
                return index
        return None

    def _restore(self, memories: Mapping[int, Contents]) -> None:
        for memory, held in memories.items():
            self.session.write(memory, held)

    def _step(self, index: int, layer: Layer) -> None:
        given = {self.graph.values[each.value]: self._read_input(index, each) for each in layer.inputs}
        outputs = [self.graph.values[each.value] for each in layer.outputs]
        repeatable = layer.stop > layer.start and {each.memory for each in layer.inputs}.isdisjoint(
            each.memory for each in layer.outputs
        )
        padded = self._launch(layer, poison=repeatable)
        written = [
            array[:, : each.shape[1]] if each.padding else array
            for array, each in zip(padded, layer.outputs, strict=True)
        ]
        check = self._check(layer, given, outputs)
        found = next(filter(None, map(check.judge, outputs, written)), None)
        if any(
            each.padding and array[:, each.shape[1] :].any() for array, each in zip(padded, layer.outputs, strict=True)
        ):
            found = found or ("kernel", "the padding channels of its output are not zero")
        if found and repeatable and not all(map(same, padded, self._launch(layer, poison=True))):
            found = "varying", f"it gives other results each time that it runs. Once, {found[1]}"
        if found:
            self.faults.append(layer_fault(self.plan, index, *found))
        self._written.append(written)
        self._record(index, check, dict(zip(outputs, written, strict=True)), found[0] if found else None)

    def _launch(self, layer: Layer, poison: bool) -> list[Array]:
        """The outputs with their padding. Poison shows what goes unwritten, where old contents could pass for new."""
        for placement in layer.outputs if poison else ():
            held = self._memory(placement)
            view = placement.view(held, padded=True)
            view.view(f"u{view.itemsize}")[...] = int.from_bytes(bytes([POISON] * view.itemsize))
            self.session.write(placement.memory, held)
        if layer.stop > layer.start:
            self.session.run(layer.start, layer.stop)
        return [each.view(self._memory(each), padded=True).copy() for each in layer.outputs]

    def _memory(self, placement: Placement) -> bytearray:
        memory = self.plan.memories[placement.memory]
        extents = [size + placement.padding * (axis == 1) for axis, size in enumerate(placement.shape)]
        last = placement.offset + sum(
            max((size - 1) * step, 0) for size, step in zip(extents, placement.strides, strict=True)
        )
        needed = min((last + 1) * placement.dtype.itemsize, memory.size_bytes)
        return self.session.read(placement.memory, None if memory.image else needed)

    def _read(self, placement: Placement) -> Array:
        return placement.view(self._memory(placement)).copy()

    def _read_input(self, index: int, placement: Placement) -> Array:
        """Reads a tensor, which must still be what was written."""
        value, array = self.graph.values[placement.value], self._read(placement)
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
        nodes = segment(self.graph, [value], self.values)
        self.onsets[value].update(*(self.onsets[each] for each in boundary(nodes)))
        return contents(value, run_segment(nodes, self.values))

    def _memory_fault(self, reader: int, value: Value, memory: int) -> Fault:
        layers, writer = self.plan.layers, self._writers.get(value, -1)
        victim = f"the output of layer {writer}" if writer >= 0 else "an input or the carried state"
        for index in range(writer + 1, reader):
            dispatches = self.plan.dispatches[layers[index].start : layers[index].stop]
            reads = any(each.memory == memory for each in layers[index].inputs)
            if not reads and any(memory in dispatch.arguments for dispatch in dispatches):
                return layer_fault(self.plan, index, "memory", f"it overwrites {victim}, which is needed later")
        if not layers:
            return Fault("memory", "an output does not hold the input or the constant that it should")
        return layer_fault(
            self.plan, min(reader, len(layers) - 1), "memory", f"{victim} has changed by the time it is read"
        )

    def _results(self) -> list[Placement]:
        positions = {value: index for index, value in enumerate(self.graph.values)}
        placements = []
        for port, binding in zip(self.graph.outputs, self.plan.outputs, strict=True):
            strides = tuple(math.prod(binding.shape[axis + 1 :]) for axis in range(len(binding.shape)))
            placements.append(Placement(positions[port.value], binding.memory, binding.dtype, binding.shape, strides))
            if port.trim and binding.count_memory is not None:
                placements.append(Placement(positions[port.trim.count], binding.count_memory, INT32, (), ()))
        return placements

    def _check(self, layer: Layer, given: dict[Value, Array], outputs: list[Value]) -> LayerCheck:
        """The nodes come from the graph, not from the layer's own list, which a faulty compiler could cut short."""
        inner = {value for position in layer.nodes for value in self.graph.nodes[position].outputs}
        nodes = segment(self.graph, outputs, given.keys() | (self.values.keys() - inner))
        known = {value: self.values[value] for value in [*boundary(nodes), *outputs] if value in self.values} | given
        return LayerCheck(self.graph, nodes, known, self.plan.precision != "fp32", layer.half_math)

    def _note(self, value: Value, array: Array) -> None:
        self.values[value] = array
        self._copies[value].append(array)

    def _record(self, index: int, check: LayerCheck, written: Mapping[Value, Array], fault: Kind | None) -> None:
        layer = self.plan.layers[index]
        described = ", ".join(f"{array.dtype} {format_shape(array.shape)}" for array in written.values())
        row = LayerResult(index, layer.sources, layer.kernel, described, 0.0, 0.0, 0.0, fault)
        inherited = set().union(*(self.onsets[value] for value in check.given))
        for value, array in written.items():
            exact = contents(value, self.exact)
            row = replace(
                row,
                largest=max(row.largest, largest(exact)),
                local_error=max(row.local_error, relative_error(array, contents(value, check.values))),
                cumulative_error=max(row.cumulative_error, relative_error(array, exact)),
            )
            if not agrees(HALF, self.graph, value, array, exact):
                self.onsets[value] = inherited or {self._onset(index, check, value, array)}
            self._note(value, array)
            self._writers[value] = index
        self.layers.append(row)

    def _onset(self, index: int, check: LayerCheck, value: Value, array: Array) -> Onset:
        exact = {each: contents(each, self.exact) for each in (*check.values, value)}
        drift = f"{relative_error(array, exact[value]):.1%} of its largest value"
        fault = layer_fault(self.plan, index, "drift", f"every layer is sound, but rounding adds up to {drift} here")
        if check.is_tie(value, exact):
            return Onset(fault, f"layer {index} decided a near tie the other way")
        if not np.isfinite(array).all() and (masked := self._first_overflow()) is not None:
            lost = f"its mask passes {-HALF_LARGEST:.0f} and becomes minus infinity, which layer {index} cannot take"
            return Onset(layer_fault(self.plan, masked, "overflow", lost))
        if tiny := check.tiny_tensor(array, exact[value]):
            return Onset(layer_fault(self.plan, index, "underflow", tiny))
        if (small := check.underflowed_input(value, exact)) in self._writers:
            lost = f"half loses its smallest values, on which layer {index} depends"
            return Onset(layer_fault(self.plan, self._writers[small], "underflow", lost))
        if value.size <= FEW_ELEMENTS and np.isfinite(array).all() and largest(exact[value]) < _typical(check) / 4:
            return Onset(fault, f"the terms of layer {index} nearly cancel")
        return Onset(fault)

    def _first_overflow(self) -> int | None:
        for value, index in self._writers.items():
            array = self.values[value]
            if array.dtype == FLOAT16 and (np.isinf(array) & np.isfinite(contents(value, self.exact))).any():
                return index
        return None


def _typical(check: LayerCheck) -> float:
    return max(map(largest, check.given.values()), default=0.0)

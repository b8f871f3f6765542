"""What an entry of a model should give. It is worked out once on the host, for all devices."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from edgekit import passes
from edgekit.conversion import Model, Source
from edgekit.errors import UsageError
from edgekit.ir import Array, Graph, Port, Value
from edgekit.modelfile import Entry
from edgekit.oracles.interface import NoReferenceError, Oracle
from edgekit.reference import Interpreter, run_nodes
from edgekit.reference.interpreter import port_output
from edgekit.verification import analysis
from edgekit.verification.report.results import Fault
from edgekit.verification.source import imports as source_check
from edgekit.verification.source import passes as pass_check
from edgekit.verification.tolerance import (
    HALF,
    MAGNIFIED,
    Scaled,
    agrees,
    default_tolerance,
    distance,
    largest,
    relative_error,
)

FLAT_SHARE = 1e-3


class Reference:
    """The source model's runtime where there is one, else the interpreter. It carries state from case to case."""

    def __init__(self, model: Model, entry: Entry) -> None:
        self.model, self.entry = model, entry
        self.source = source = model.source
        self.is_foreign = source is not None and source.hash != model.contents.source_hash
        """Whether the model was converted from another file than the one that it is checked against."""
        self.graph = entry.graph if model.contents.has_weights else self.fresh
        """With its weights."""
        self.knows_layers = self.graph is entry.graph or source_check.same_structure(entry.graph, self.graph)
        self.quantised = analysis.quantised_values(self.graph)
        self.random = analysis.random_values(self.graph)
        self.decided = analysis.downstream(self.graph, analysis.decides)
        self.ports = {port.name: port for port in self.graph.outputs}
        self._runtime: Oracle | Interpreter = (
            source.oracle(entry) if source and source.has_runtime else Interpreter(self.raw if source else self.graph)
        )
        self.name = "interpreter" if isinstance(self._runtime, Interpreter) else self._runtime.name
        self._unchecked = ""
        """Why the source's runtime, though installed, is not the reference."""
        self._state: dict[Value, Array] = {}
        self._count = 0
        self._first: Mapping[str, Array] = {}
        self._varied: set[str] = set()
        self._uneven: set[str] = set()
        self._not_finite: set[str] = set()

    @cached_property
    def raw(self) -> Graph:
        return self._source.import_raw(self.entry)

    @cached_property
    def fresh(self) -> Graph:
        """What converting the source gives now."""
        return passes.optimize(self.raw)

    @cached_property
    def tracer(self) -> Oracle | None:
        """A runtime of its own, so that tracing leaves the reference's state alone."""
        return self._source.oracle(self.entry) if self._source.has_runtime and not self._unchecked else None

    @property
    def _source(self) -> Source:
        if self.source is None:
            raise UsageError("an exported file holds no weights to check against. Name its source with --reference")
        return self.source

    def case(self, inputs: Mapping[str, Array]) -> "Case":
        try:
            outputs = self._runtime.run(inputs)
        except NoReferenceError as error:
            self._runtime, self.name, self._unchecked = Interpreter(self.raw), "interpreter", str(error)
            outputs = self._runtime.run(inputs)
        if missing := [port.name for port in self.entry.graph.outputs if port.name not in outputs]:
            raise UsageError(f"the reference is another model: it gives {', '.join(outputs)}, not {', '.join(missing)}")
        case = Case(self, self._count, inputs, analysis.arguments(self.graph, inputs, self._state), outputs)
        if self.graph.states:
            self._state = analysis.following_state(self.graph, case.exact)
        self._count += 1
        self._first = self._first or case.expected
        for name, port in self.ports.items():
            expected, first = case.expected[name], self._first[name]
            if not case.is_flat(name):
                self._uneven.add(name)
            if first.shape != expected.shape or distance(expected, first).max(initial=0) > self.flat_limit(port, first):
                self._varied.add(name)
            if not np.isfinite(expected).all():
                self._not_finite.add(name)
        return case

    def flat_limit(self, port: Port, expected: Array) -> float:
        if expected.dtype.kind != "f":
            return 0.0
        return FLAT_SHARE * (1.0 if analysis.probabilities(self.graph, port.value).all() else largest(expected))

    def warnings(self) -> list[str]:
        found = list(self.graph.notices)
        if self.source and not self.source.has_runtime:
            extra = f"pip install 'edgekit[{self.source.format}]'"
            found.append(f"the import itself went unchecked: the source's own runtime is missing ({extra})")
        if self._unchecked:
            found.append(f"the import itself went unchecked: {self._unchecked}")
        if not isinstance(self._runtime, Interpreter):
            found += self._runtime.notices
        if self.is_foreign:
            found.append(f"the model was not converted from this very {self._source.path.name}")
        if not self.knows_layers:
            found.append("layers went unchecked: the reference converts to another graph than the exported file has")
        for name, port in self.ports.items():
            unmoved = self._count > 1 and name not in self._varied and bool(self.graph.inputs) and not self.random
            if port.value.data is None and (name not in self._uneven or unmoved):
                found.append(
                    f"output {name!r} is nearly constant on these inputs and proves little: give real ones with -i"
                )
            if name in self._not_finite:
                found.append(f"the reference has NaN or infinity in output {name!r}: the inputs may not suit the model")
        return found


class Case:
    """One set of inputs. Devices share it, and its costly parts are computed when the first of them asks."""

    def __init__(
        self,
        reference: Reference,
        index: int,
        inputs: Mapping[str, Array],
        arguments: Mapping[Value, Array],
        outputs: Mapping[str, Array],
    ) -> None:
        self.index = index
        self.inputs = inputs
        self._reference = reference
        self._arguments = arguments
        self._outputs = outputs
        self._lock = threading.RLock()
        drawn = [port for port in reference.graph.outputs if port.value in reference.random]
        self.expected = {**outputs, **{port.name: port_output(port, self.exact) for port in drawn}}
        """Random numbers are the interpreter's: no other runtime draws the same ones."""

    @property
    def exact(self) -> Mapping[Value, Array]:
        """Every value of the graph, by the interpreter."""
        with self._lock:
            return self._exact

    @property
    def source_fault(self) -> Fault | None:
        with self._lock:
            return self._source_fault

    @property
    def proves_little(self) -> bool:
        """Whether equal outputs could hide a fault."""
        reference = self._reference
        return bool(reference.quantised or reference.random) or any(map(self.is_flat, reference.ports))

    def magnified(self, port: Port) -> Scaled:
        """How far float rounding may move an output. The two engines on the host show whether it goes far."""
        ours, theirs = port_output(port, self.exact), self.expected[port.name]
        apart = relative_error(ours, theirs) if ours.shape == theirs.shape else 0.0
        return replace(MAGNIFIED, share=min(max(MAGNIFIED.share, 10 * apart), HALF.share))

    def is_flat(self, name: str) -> bool:
        expected, port = self.expected[name], self._reference.ports[name]
        finite = expected[np.isfinite(expected)].astype(np.float64)
        return not finite.size or (expected.size > 1 and np.ptp(finite) <= self._reference.flat_limit(port, expected))

    @cached_property
    def _exact(self) -> dict[Value, Array]:
        return run_nodes(self._reference.graph.nodes, self._arguments)

    @cached_property
    def _source_fault(self) -> Fault | None:
        reference, graph = self._reference, self._reference.graph
        doubtful = self.index == 0 and (self.proves_little or reference.is_foreign)
        if reference.source is None or (not doubtful and self._interpreter_agrees(default_tolerance(graph))):
            return None
        comparable = reference.is_foreign and source_check.same_structure(reference.entry.graph, reference.fresh)
        if comparable and (fault := source_check.weight_fault(reference.entry.graph, reference.fresh)):
            return fault
        if self.index and not {port.value for port in graph.inputs}.issuperset(graph.arguments):
            # A runtime cannot be given the state that it hides, so only the first prediction can be traced.
            if reference.quantised or self._interpreter_agrees(HALF):
                return None
            return Fault("import", f"the model carries its state otherwise than {reference.name} does")
        inputs = {port.name: self._arguments[port.value].astype(port.dtype) for port in graph.inputs}
        if reference.tracer and (
            fault := source_check.import_fault(reference.raw, reference.tracer, inputs, self._outputs)
        ):
            return fault
        return pass_check.pass_fault(reference.raw, graph, inputs)

    def _interpreter_agrees(self, tolerance: Scaled) -> bool:
        graph = self._reference.graph
        return all(
            agrees(tolerance, graph, port.value, port_output(port, self.exact), self.expected[port.name])
            for port in graph.outputs
        )

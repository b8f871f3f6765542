"""Runs an entry of a model on the host: in the source's own runtime, and in the interpreter."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from edgekit import passes
from edgekit.conversion import Model, Source
from edgekit.errors import UsageError
from edgekit.ir import Array, Graph, Value
from edgekit.modelfile import Entry
from edgekit.oracles.interface import NoReferenceError, Oracle
from edgekit.reference import Interpreter, check_indices, run_nodes
from edgekit.reference.interpreter import port_output
from edgekit.verification import analysis
from edgekit.verification.running.nudging import NudgedRuns


@dataclass(frozen=True)
class HostRecord:
    """One input set, run on the host."""

    inputs: Mapping[str, Array]
    values: Mapping[Value, Array]
    """Every value of the graph, by the interpreter."""
    outputs: Mapping[str, Array]
    """By the reference."""
    expected: Mapping[str, Array]
    """The same, but random numbers are the interpreter's: no other runtime draws the same ones."""
    is_traceable: bool
    """A runtime cannot be given the state that it hides, so only its first prediction can be run again."""


class Reference:
    """The source model's runtime where there is one, else the interpreter. It carries state from run to run."""

    def __init__(self, model: Model, entry: Entry) -> None:
        self.model, self.entry = model, entry
        self.source = source = model.source
        self.is_foreign = source is not None and source.hash != model.contents.source_hash
        """Whether the model was converted from another file than the one that it is checked against."""
        self.graph = entry.graph if model.contents.has_weights else self.fresh
        """With its weights."""
        self.knows_layers = self.graph is entry.graph or analysis.same_structure(entry.graph, self.graph)
        self.random = analysis.random_values(self.graph)
        self.nudged = NudgedRuns(self.graph)
        self._runtime: Oracle | Interpreter = (
            source.oracle(entry) if source and source.has_runtime else Interpreter(self.raw if source else self.graph)
        )
        self._unchecked = ""
        """Why the source's runtime, though installed, is not the reference."""
        self._state: dict[Value, Array] = {}
        self._latest: Mapping[str, Array] | None = None

    @property
    def name(self) -> str:
        return "interpreter" if isinstance(self._runtime, Interpreter) else self._runtime.name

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
        return None if isinstance(self._runtime, Interpreter) else self._source.oracle(self.entry)

    @property
    def _source(self) -> Source:
        if self.source is None:
            raise UsageError("an exported file holds no weights to check against. Name its source with --reference")
        return self.source

    def run(self, inputs: Mapping[str, Array]) -> HostRecord:
        graph, is_first = self.graph, self._latest is None
        values = run_nodes(graph.nodes, analysis.arguments(graph, inputs, self._state))
        check_indices(graph, values)  # before a runtime that would refuse them in its own words, or crash
        try:
            outputs = self._runtime.run(inputs)
        except NoReferenceError as error:
            self._runtime, self._unchecked = Interpreter(self.raw), str(error)
            outputs = self._runtime.run(inputs)
        if missing := [port.name for port in self.entry.graph.outputs if port.name not in outputs]:
            raise UsageError(f"the reference is another model: it gives {', '.join(outputs)}, not {', '.join(missing)}")
        if self._latest is not None:
            self.nudged.advance(self._latest)
        self._latest, self._state = inputs if graph.states else {}, analysis.following_state(graph, values)
        drawn = {port.name: port_output(port, values) for port in graph.outputs if port.value in self.random}
        shows_state = {port.value for port in graph.inputs}.issuperset(graph.arguments)
        return HostRecord(inputs, values, outputs, {**outputs, **drawn}, is_first or shows_state)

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
        return found

"""The verdict on one entry on one device, built up over a sequence of input sets."""

from collections.abc import Mapping
from dataclasses import replace

from edgekit.deployment import Loaded
from edgekit.devices.interface import Contents
from edgekit.ir import Array
from edgekit.reference.interpreter import port_output
from edgekit.verification.analysis import port_values
from edgekit.verification.layers.sequence import Walk, same
from edgekit.verification.outputs.comparison import compare_output, is_excusable, worse
from edgekit.verification.report.results import Fault, LayerResult, OutputResult, Result, layer_fault
from edgekit.verification.running.reference import Case, Reference
from edgekit.verification.tolerance import HALF, Plain, agrees, default_tolerance

STEPPED_SETS = 3  # how many input sets are stepped through unasked, besides any whose outputs differ


class Examination:
    def __init__(self, loaded: Loaded, reference: Reference, plain: Plain | None, layers: bool) -> None:
        self.loaded = loaded
        self.reference = reference
        self.tolerance = plain or default_tolerance(reference.graph, self.loaded.plan.precision)
        self.fault: Fault | None = None
        self.walk: Walk | None = None
        """The latest, which after a fault is the one that showed it."""
        self.failing_case: Case | None = None
        self._always_steps = layers or bool(reference.graph.states)  # a fault in one step would be blamed on the next
        self._outputs: dict[str, OutputResult] = {}
        self._layers: list[LayerResult] = []
        self._count = 0

    def check(self, case: Case) -> None:
        loaded, reference = self.loaded, self.reference
        states = [index for index, memory in enumerate(loaded.plan.memories) if memory.role == "state"]
        memories: dict[int, Contents] = {index: loaded.session.read(index) for index in states}
        memories |= loaded.writes(case.inputs)
        actual = loaded.predict(case.inputs)
        outputs = [
            compare_output(reference.graph, reference.ports[name], array, case.expected[name], self.tolerance)
            for name, array in actual.items()
        ]
        differs = not all(output.passed for output in outputs)
        steady = case.index > 0 or bool(states) or _same_outputs(actual, loaded.predict(case.inputs))
        if not self.fault and reference.knows_layers and (differs or not steady or self._needs_steps(case)):
            walk = self._step(case, memories)
            self.fault = self._blamed(walk.fault) or self._unsteadiness(walk, actual, steady, memories)
            # Whoever names another model as the reference and gives a tolerance knows that the two differ.
            if not self.fault and (differs or not (reference.is_foreign and isinstance(self.tolerance, Plain))):
                self.fault = case.source_fault
            if not self.fault:
                outputs = [output if output.passed else self._explain(walk, case, output) for output in outputs]
            self.failing_case = case if self.fault else None
        for output in outputs:
            self._outputs[output.name] = worse(self._outputs[output.name], output) if self._count else output
        self._count += 1

    def fill(self, result: Result) -> Result:
        loaded, fault = self.loaded, self.fault and self._located(self.fault)
        return replace(
            result,
            device_name=loaded.device.description.name,
            target=loaded.plan.target,
            precision=loaded.plan.precision,
            tolerance=self.tolerance,
            input_sets=self._count,
            outputs=tuple(self._outputs.values()),
            layers=tuple(
                replace(each, fault=fault.kind) if fault and fault.layer == each.index else each
                for each in self._layers
            ),
            fault=fault,
            pushed_bytes=loaded.session.pushed_bytes,
            programs_compiled=loaded.session.programs_compiled,
        )

    def _needs_steps(self, case: Case) -> bool:
        noisy = default_tolerance(self.reference.graph, self.loaded.plan.precision) == HALF
        doubtful = noisy or case.proves_little or self.reference.is_foreign
        return self._always_steps or (doubtful and case.index < STEPPED_SETS)

    def _step(self, case: Case, memories: Mapping[int, Contents]) -> Walk:
        previous = self.walk if self.reference.graph.states else None
        self.walk = walk = Walk(self.reference.graph, self.loaded.plan, self.loaded.session, case.exact)
        walk.run(case.inputs, memories, previous)
        self._layers = list(map(_worst_of, walk.layers, self._layers or walk.layers))
        return walk

    def _blamed(self, fault: Fault | None) -> Fault | None:
        """An exported file's layers are checked with the reference's weights, which in another file may be others."""
        reference = self.reference
        if fault and fault.kind == "kernel" and reference.is_foreign and not reference.model.contents.has_weights:
            stale = "the file was exported from another model, whose weights seem to differ here: export it again"
            return replace(fault, kind="import", explanation=stale)
        return fault

    def _unsteadiness(
        self, walk: Walk, actual: Mapping[str, Array], steady: bool, memories: Mapping[int, Contents]
    ) -> Fault | None:
        """Stepping proves nothing about a prediction that gave other outputs than the steps."""
        stepped = {port.name: port_output(port, walk.results) for port in walk.graph.outputs}
        if steady and _same_outputs(actual, stepped):
            return None
        explanation = "every layer is right by itself, but whole predictions on the same inputs give other results"
        index = walk.first_unsteady_layer(memories)
        return Fault("varying", explanation) if index is None else layer_fault(walk.plan, index, "varying", explanation)

    def _explain(self, walk: Walk, case: Case, output: OutputResult) -> OutputResult:
        """An output is outside its tolerance although every layer, the import and the passes are right."""
        reference, port = self.reference, self.reference.ports[output.name]
        onsets = sorted(walk.drift.onsets_of(port_values(port)), key=lambda onset: (onset.fault.layer, onset.excuse))
        faults = [onset.fault for onset in onsets if not onset.excuse]
        if isinstance(self.tolerance, Plain) or not is_excusable(port, output):
            excuse = ""
        elif port.value in reference.quantised:
            excuse = "rounding flips of quantised values add up"
        elif onsets:
            excuse = "" if faults else onsets[0].excuse
        elif agrees(case.magnified(port), reference.graph, port.value, output.actual, output.expected):
            excuse = "the model magnifies float rounding"
        else:
            excuse = f"{reference.name} decided a near tie the other way" if port.value in reference.decided else ""
        if excuse:
            return replace(output, passed=True, note=f"{excuse}; every layer is right on its own inputs")
        rounding = Fault("drift", "every layer is right on its own inputs, and rounding alone exceeds the tolerance")
        self.fault = self.fault or next(iter(faults), rounding)
        return output

    def _located(self, fault: Fault) -> Fault:
        """A fault of the import or of a pass, with the layer that computes its nodes."""
        layers = enumerate(self.loaded.plan.layers if fault.layer is None else ())
        index = next((index for index, layer in layers if not set(fault.nodes).isdisjoint(layer.sources)), None)
        return fault if index is None else replace(fault, layer=index, kernel=self.loaded.plan.layers[index].kernel)


def _same_outputs(a: Mapping[str, Array], b: Mapping[str, Array]) -> bool:
    return all(same(array, b[name]) for name, array in a.items())


def _worst_of(latest: LayerResult, earlier: LayerResult) -> LayerResult:
    return replace(
        latest,
        largest=max(latest.largest, earlier.largest),
        local_error=max(latest.local_error, earlier.local_error),
        cumulative_error=max(latest.cumulative_error, earlier.cumulative_error),
    )

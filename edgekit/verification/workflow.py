"""Verifies a model on several devices at once, in one pass over the inputs."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from edgekit.compiler.options import check_options
from edgekit.conversion import Model
from edgekit.deployment import Predictor, deploy
from edgekit.deployment.input_checks import Inputs, route
from edgekit.devices import Device, in_parallel, open_device
from edgekit.errors import DeviceError, EdgekitError, InputError
from edgekit.ir import Array
from edgekit.modelfile import Entry
from edgekit.plan import Precision
from edgekit.verification.calibration import Calibration, calibrate
from edgekit.verification.generation import generate_inputs
from edgekit.verification.report.results import Report, Result
from edgekit.verification.repro import write_repro
from edgekit.verification.running.reference import Case, Reference
from edgekit.verification.tolerance import Plain
from edgekit.verification.verdict import Examination

Measure = Callable[[Predictor], Mapping[str, Any]]

CALIBRATION_SETS = 16  # of the inputs to verify on, which are held meanwhile


@dataclass(frozen=True)
class Request:
    model: Model
    precision: Precision
    target: str | None
    plain: Plain | None
    layers: bool
    seed: int
    measure: Measure | None


def verify(
    model: Model,
    devices: Sequence[str | Device],
    *,
    inputs: Iterable[Inputs] | None = None,
    precision: Precision = "fp32",
    target: str | None = None,
    layers: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    calibration: Iterable[Inputs] | None = None,
    repro: str | os.PathLike[str] | None = None,
    measure: Measure | None = None,
) -> Report:
    """Checks every entry on each device. A device that fails does not stop the others.

    `inputs` is consumed one set at a time, each by the entry that it fits; for a model with state it is a sequence.
    `measure` is called with each predictor once it has been checked, and its findings join the result.
    """
    check_options(precision, target)
    given = {name: number for name, number in (("rtol", rtol), ("atol", atol)) if number is not None}
    plain = Plain(**given) if given else None
    calibrated: Calibration | None = None
    if calibration is not None or model.lacks_choice(precision):
        if calibration is None and inputs is not None:
            rest = iter(inputs)
            calibration = list(itertools.islice(rest, CALIBRATION_SETS))
            inputs = itertools.chain(calibration, rest)
        calibrated = calibrate(model, calibration, seed)
        model = calibrated.model

    request = Request(model, precision, target, plain, layers, seed, measure)
    references: dict[str, Reference] = {}
    with ExitStack() as stack:
        benches = [Bench(device, request, stack.enter_context(ExitStack())) for device in devices]
        for chosen, arrays in _input_sets(model, inputs, seed):
            if chosen.name not in references:
                references[chosen.name] = Reference(model, chosen)
            reference = references[chosen.name]
            _on_each(benches, partial(Bench.check, reference=reference, case=reference.case(arrays)))
            if all(bench.error for bench in benches):
                break
        if not references:
            raise InputError("there are no inputs to verify on")
        _on_each(benches, Bench.measure)
        results = [bench.result(reference) for bench in benches for reference in references.values()]
        if repro is not None:
            results = _with_repros(results, benches, Path(repro))

    warnings = [*(calibrated.warnings if calibrated else ())]
    warnings += [warning for reference in references.values() for warning in reference.warnings()]
    if not all(bench.error for bench in benches):
        warnings += [
            f"entry {name!r} went unchecked: no input fits it" for name in model.entries if name not in references
        ]
    name = model.source.path.name if model.source else "model"
    return Report(name, tuple(results), tuple(dict.fromkeys(warnings)), calibrated)


class Bench:
    """One device, with an examination for each entry that has had inputs."""

    def __init__(self, device: str | Device, request: Request, owned: ExitStack) -> None:
        self.name = device if isinstance(device, str) else device.name
        self.error: DeviceError | None = None
        self.examinations: dict[str, Examination] = {}
        self._device = device
        self._request = request
        self._owned = owned
        self._predictors: dict[str, Predictor] = {}
        self._measurements: dict[str, Mapping[str, Any]] = {}

    def check(self, reference: Reference, case: Case) -> None:
        request, entry = self._request, reference.entry.name
        if isinstance(self._device, str):
            self._device = self._owned.enter_context(open_device(self._device))
        if entry not in self.examinations:
            predictor = deploy(
                request.model, self._device, precision=request.precision, target=request.target, entry=entry
            )
            self._predictors[entry] = self._owned.enter_context(predictor)
            self.examinations[entry] = Examination(predictor.loaded, reference, request.plain, request.layers)
        self.examinations[entry].check(case)

    def measure(self) -> None:
        if measure := self._request.measure:
            self._measurements = {name: measure(predictor) for name, predictor in self._predictors.items()}

    def result(self, reference: Reference) -> Result:
        request, entry = self._request, reference.entry.name
        result = Result(self.name, entry, reference.name, request.precision, request.seed, error=self.error)
        result = replace(result, measurements=self._measurements.get(entry, {}))
        return self.examinations[entry].fill(result) if entry in self.examinations else result


def _on_each(benches: Sequence[Bench], job: Callable[[Bench], None]) -> None:
    """Trouble with a device ends only that device's part. Any other error would be the same on all of them."""
    working = [bench for bench in benches if not bench.error]
    for bench, outcome in zip(working, in_parallel(job, working), strict=True):
        if isinstance(outcome, DeviceError):
            bench.error = outcome
        elif isinstance(outcome, EdgekitError):
            raise outcome


def _input_sets(
    model: Model, inputs: Iterable[Inputs] | None, seed: int
) -> Iterator[tuple[Entry, Mapping[str, Array]]]:
    entries = model.contents.entries
    if inputs is None:
        return ((entry, arrays) for entry in entries for arrays in generate_inputs(entry.graph, seed))
    return route(entries, inputs)


def _with_repros(results: list[Result], benches: Sequence[Bench], folder: Path) -> list[Result]:
    """Several failures get a subfolder each."""
    examinations = {(bench.name, entry): each for bench in benches for entry, each in bench.examinations.items()}
    failed = [index for index, result in enumerate(results) if result.fault and not result.error]
    for number, index in enumerate(failed, 1):
        result = results[index]
        place = folder / f"{number}-{re.sub(r'[^A-Za-z0-9_.-]', '_', result.device)}" if len(failed) > 1 else folder
        write_repro(place, examinations[result.device, result.entry], result)
        results[index] = replace(result, repro=place)
    return results

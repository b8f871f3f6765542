"""The public functions."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Unpack

from numpy.typing import ArrayLike

from edgekit import deployment, verification
from edgekit.api.arguments import AnyPath, ConvertOptions, InputSets, Sets, converted, listed, opened_with_shapes
from edgekit.conversion import ImageInput, Model, Shapes, Source, choose_precision, load
from edgekit.deployment import Predictor
from edgekit.deployment.input_checks import Inputs
from edgekit.devices import resolve_names
from edgekit.errors import UsageError
from edgekit.files import guarded
from edgekit.files.guard import files_read
from edgekit.modelfile import Entry, ModelFile
from edgekit.plan import Precision
from edgekit.verification import Report
from edgekit.verification.repro import will_write_repro

__all__ = ["ImageInput", "Model", "Predictor", "Report", "convert", "deploy", "export", "load", "verify"]


def convert(
    path: AnyPath,
    *,
    shapes: Shapes | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    outputs: Sequence[str] | None = None,
    state: Mapping[str, str] | None = None,
    entry: str | None = None,
    image_input: ImageInput | None = None,
    calibration: InputSets | None = None,
) -> Model:
    """Converts an ONNX, TFLite or Paddle model. The path "example" is the bundled one.

    `shapes` fixes open dimensions, and a list of shapes for an input makes an entry for each. `constants` freezes
    inputs. `outputs` cuts the graph at those tensors. `state` maps an output to the input that it feeds on the next
    prediction. `entry` picks a TFLite signature. `image_input` makes the model take uint8 NHWC pixels. `calibration`
    holds real inputs, on which the model chooses and stores what `auto` precision keeps in float.
    """
    options = ConvertOptions(shapes=shapes, constants=constants, outputs=outputs, state=state, image_input=image_input)
    opened, shapes = opened_with_shapes(path, entry, options)
    return _ready(opened, shapes, entry, "fp32", Sets(calibration), stored=True)


def deploy(
    model: Model | AnyPath,
    device: str | None = None,
    *,
    precision: Precision | None = None,
    target: str | None = None,
    entry: str | None = None,
    calibration: InputSets | None = None,
    **options: Unpack[ConvertOptions],
) -> Predictor:
    """Loads a model on a device, without verifying it.

    Given a path with open dimensions and no `shapes`, the predictor takes shapes from its inputs and keeps a plan for
    each. Here and below, a path may come with the `shapes`, `constants`, `outputs`, `state` and `image_input` of
    `convert`, and `precision` is "fp32", or "auto" with `calibration`, or that of an exported file.
    """
    if not isinstance(device, str | None):
        raise UsageError(f"deploy takes the name of one device, not {device!r}")
    (opened, shapes), sets = opened_with_shapes(model, entry, options), Sets(calibration)
    chosen = choose_precision(opened, precision, calibration is not None)
    if (
        isinstance(opened, Model)
        or shapes
        or not opened.has_open_shapes
        or entry not in (None, opened.signatures[0].name)
    ):
        return deployment.deploy(_ready(opened, shapes, entry, chosen, sets), device, precision=chosen, target=target)
    found = None if calibration is None else verification.calibrate(converted(opened, None, entry, sets), sets.all)

    def prepare(late: Entry) -> Entry:
        _warn(late.graph.notices)
        return _calibrated(Model(ModelFile((found.applied_to(late) if found else late,))), chosen, None).entry()

    return deployment.deploy(opened, device, precision=chosen, target=target, prepare=prepare)


@guarded()
def verify(
    model: Model | AnyPath,
    device: str | Sequence[str] | None = None,
    *,
    inputs: InputSets | None = None,
    precision: Precision | None = None,
    target: str | None = None,
    entry: str | None = None,
    calibration: InputSets | None = None,
    layers: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    reference: AnyPath | None = None,
    repro: AnyPath | None = None,
    **options: Unpack[ConvertOptions],
) -> Report:
    """Runs a model on one device or several, and compares it with the source model's own runtime.

    Without `inputs` they are generated from `seed`. `layers` adds a table of layers to the report's text. `rtol` and
    `atol` replace the default tolerance. `reference` is the source of an `.ekm`. `repro` is a folder for a reproducer
    of a failure. A device that fails is in the report; DeviceError is raised when all of them do.
    """
    will_write_repro(repro)
    opened, shapes = opened_with_shapes(model, entry, options)
    chosen = choose_precision(opened, precision, calibration is not None)
    input_sets, calibration_sets = Sets(inputs), Sets(calibration)
    checked = converted(opened, shapes, entry, input_sets, calibration_sets)
    report = verification.verify(
        checked if reference is None else checked.with_reference(reference),
        resolve_names(listed(device)),
        inputs=input_sets.all,
        precision=chosen,
        target=target,
        layers=layers,
        rtol=rtol,
        atol=atol,
        seed=seed,
        calibration=calibration_sets.all,
        repro=repro,
    )
    errors = [result.error for result in report.results if result.error]
    if len(errors) == len(report.results):
        raise errors[0]
    return replace(report, read=files_read())


def export(
    model: Model | AnyPath,
    path: AnyPath,
    device: str | Sequence[str] | None = None,
    *,
    precision: Precision | None = None,
    target: str | Sequence[str] | None = None,
    entry: str | None = None,
    calibration: InputSets | None = None,
    **options: Unpack[ConvertOptions],
) -> Model:
    """Writes the `.ekm` that an app ships, and gives the model that it holds.

    Each device adds a plan with its kernel binaries, and a phone one for its family of GPU; it runs them once first.
    Without a device, each target adds a plan for any device of its kind. With neither, the default device is used. A
    portable plan is always there.
    """
    with guarded(path):
        opened, shapes = opened_with_shapes(model, entry, options)
        chosen = choose_precision(opened, precision, calibration is not None)
        ready = _ready(opened, shapes, entry, chosen, Sets(calibration), stored=True)
        devices = resolve_names(listed(device)) if device or not target else []
        return deployment.export(ready, path, devices, targets=listed(target), precision=chosen)


def _ready(
    opened: Source | Model,
    shapes: Shapes | None,
    entry: str | None,
    precision: Precision,
    calibration: Sets,
    stored: bool = False,
) -> Model:
    model = converted(opened, shapes, entry, calibration)
    if isinstance(opened, Source):
        _warn(notice for each in model.contents.entries for notice in each.graph.notices)
    return _calibrated(model, precision, calibration.all, stored)


def _calibrated(
    model: Model, precision: Precision, calibration: Iterable[Inputs] | None, stored: bool = False
) -> Model:
    """Unchanged when there is nothing to calibrate on, and no need."""
    if calibration is None and not model.lacks_choice(precision):
        return model
    result = verification.calibrate(model, calibration, stored=stored)
    _warn(result.warnings)
    return result.model


def _warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, stacklevel=4)

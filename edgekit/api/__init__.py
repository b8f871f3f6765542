"""The public functions."""

import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Unpack, cast

from numpy.typing import ArrayLike

from edgekit import conversion, deployment, verification
from edgekit.conversion import ImageInput, Model, Shapes, Source, load
from edgekit.deployment import Predictor
from edgekit.deployment.input_checks import Inputs, as_array, named
from edgekit.devices import resolve_names
from edgekit.errors import InputError, UsageError
from edgekit.inputs import shapes_with_inputs
from edgekit.ir import Array
from edgekit.modelfile import Entry, ModelFile
from edgekit.plan import Precision
from edgekit.verification import Report

__all__ = ["ImageInput", "Model", "Predictor", "Report", "convert", "deploy", "export", "load", "verify"]

AnyPath = str | os.PathLike[str]
InputSets = Inputs | Iterable[Inputs]
"""One set of inputs (a dict, or an array for the only input), or a list or iterator of them."""


class ConvertOptions(conversion.Options, total=False):
    """Those of `convert` that the other functions take along with a path."""

    shapes: Shapes | None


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
    opened = conversion.open_model(
        path, entry, constants=constants, outputs=outputs, state=state, image_input=image_input
    )
    model = _converted(opened, shapes, entry)
    return model if calibration is None else _calibrated(model, calibration)


def deploy(
    model: Model | AnyPath,
    device: str | None = None,
    *,
    precision: Precision = "fp32",
    target: str | None = None,
    entry: str | None = None,
    calibration: InputSets | None = None,
    **options: Unpack[ConvertOptions],
) -> Predictor:
    """Loads a model on a device, without verifying it.

    Given a path with open dimensions and no `shapes`, the predictor takes shapes from its inputs and keeps a plan for
    each. Here and below, a path may come with the `shapes`, `constants`, `outputs`, `state` and `image_input` of
    `convert`.
    """
    _check_calibration(precision, calibration)
    opened, shapes = _open(model, entry, options)
    if isinstance(opened, Model) or shapes or not opened.has_open_shapes:
        ready = _for_precision(_converted(opened, shapes, entry), precision, calibration)
        return deployment.deploy(ready, device, precision=precision, target=target)
    sets = [_arrays(opened, each) for each in _sets(calibration) or ()]
    for arrays in sets:
        opened.bind({name: array.shape for name, array in arrays.items()})
    return deployment.deploy(
        opened, device, precision=precision, target=target, prepare=partial(_prepare, precision, sets)
    )


def verify(
    model: Model | AnyPath,
    device: str | Sequence[str] | None = None,
    *,
    inputs: InputSets | None = None,
    precision: Precision = "fp32",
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

    Without `inputs` they are generated from `seed`. `layers` checks every layer too. `rtol` and `atol` replace the
    default tolerance. `reference` is the source of an `.ekm`. `repro` is a folder for a reproducer of a failure. A
    device that fails is in the report; DeviceError is raised when all of them do.
    """
    _check_calibration(precision, calibration)
    (opened, shapes), sets = _open(model, entry, options), _sets(inputs)
    if sets is not None and isinstance(opened, Source) and opened.has_open_shapes:
        seen = sets
        if isinstance(sets, Iterator):  # it may be endless, so its first set alone gives the shapes
            seen = list(itertools.islice(sets, 1))
            sets = itertools.chain(seen, sets)
        shapes = shapes_with_inputs(opened, shapes, (_arrays(opened, each) for each in seen))
    converted = conversion.at_shapes(opened, shapes, entry)
    report = verification.verify(
        converted if reference is None else converted.with_reference(reference),
        resolve_names(_listed(device)),
        inputs=sets,
        precision=precision,
        target=target,
        layers=layers,
        rtol=rtol,
        atol=atol,
        seed=seed,
        calibration=_sets(calibration),
        repro=repro,
    )
    errors = [result.error for result in report.results if result.error]
    if len(errors) == len(report.results):
        raise errors[0]
    return report


def export(
    model: Model | AnyPath,
    path: AnyPath,
    device: str | Sequence[str] | None = None,
    *,
    precision: Precision = "fp32",
    target: str | Sequence[str] | None = None,
    entry: str | None = None,
    calibration: InputSets | None = None,
    **options: Unpack[ConvertOptions],
) -> Model:
    """Writes the `.ekm` that an app ships, and gives the model that it holds.

    Each device adds a plan with its kernel binaries. Without a device, each target adds a plan for any device of its
    kind. With neither, the default device is used. A portable plan is always there.
    """
    _check_calibration(precision, calibration)
    ready = _for_precision(_converted(*_open(model, entry, options), entry), precision, calibration)
    devices = resolve_names(_listed(device)) if device or not target else []
    return deployment.export(ready, path, devices, targets=_listed(target), precision=precision)


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _sets(given: Any) -> Iterable[Inputs] | None:
    if given is None:
        return None
    return [given] if isinstance(given, Mapping) or hasattr(given, "shape") else given


def _arrays(source: Source, inputs: Inputs) -> dict[str, Array]:
    given = named(inputs, source.inputs(), source.conversion.state.values())
    return {name: as_array(name, array) for name, array in given.items()}


def _open(model: Model | AnyPath, entry: str | None, options: ConvertOptions) -> tuple[Source | Model, Shapes | None]:
    if not isinstance(model, Model):
        shapes = options.pop("shapes", None)
        return conversion.open_model(model, entry, **cast(conversion.Options, options)), shapes
    if options:
        raise UsageError(f"the model is already converted. Give {' and '.join(options)} to edgekit.convert")
    return model, None


def _converted(opened: Source | Model, shapes: Shapes | None, entry: str | None) -> Model:
    model = conversion.at_shapes(opened, shapes, entry)
    if isinstance(opened, Source):
        _warn(notice for each in model.contents.entries for notice in each.graph.notices)
    return model


def _check_calibration(precision: Precision, calibration: InputSets | None) -> None:
    if calibration is not None and precision != "auto":
        raise UsageError(f"calibration is for precision='auto', not {precision!r}")


def _for_precision(model: Model, precision: Precision, calibration: InputSets | None) -> Model:
    return _calibrated(model, calibration) if calibration is not None or model.lacks_choice(precision) else model


def _calibrated(model: Model, calibration: InputSets | None) -> Model:
    result = verification.calibrate(model, _sets(calibration))
    _warn(result.warnings)
    return result.model


def _prepare(precision: Precision, calibration: Sequence[Inputs], entry: Entry, inputs: Inputs | None) -> Entry:
    """For one of a source's many shapes. `auto` calibrates on the sets of that shape, else on the first inputs."""

    def fits(given: Inputs) -> bool:
        try:
            deployment.checked_inputs(entry.graph, given)
        except InputError:
            return False
        return True

    _warn(entry.graph.notices)
    if precision != "auto":
        return entry
    sets = list(filter(fits, calibration)) or ([] if inputs is None else [inputs])
    return _calibrated(Model(ModelFile((entry,))), sets).entry()


def _warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, stacklevel=4)

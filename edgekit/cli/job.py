"""From the options that commands share to a converted model and its inputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from edgekit import conversion, verification
from edgekit.cli import printing
from edgekit.cli.printing import log
from edgekit.conversion import ImageInput, Model, Shapes, Source, resolve_path
from edgekit.deployment.input_checks import checked_inputs, route
from edgekit.errors import InputError, UsageError
from edgekit.inputs import (
    Preprocessing,
    Samples,
    Slot,
    notation,
    shapes_with_inputs,
    slots_of_model,
    slots_of_source,
)
from edgekit.inputs.images import is_picture
from edgekit.ir import Array
from edgekit.modelfile import Entry
from edgekit.plan import Precision
from edgekit.verification import Calibration

PICTURE_FLAGS = "--mean, --std, --bgr, --fit and --preset"


@dataclass(frozen=True)
class Job:
    """The fields are the options as they were typed."""

    path: str
    shapes: Sequence[str]
    constants: Sequence[str]
    outputs: Sequence[str]
    state: Sequence[str]
    entry: str | None
    asked_precision: Precision | None
    inputs: Sequence[str] = ()
    calibrate: Sequence[str] = ()
    mean: str | None = None
    std: str | None = None
    bgr: bool = False
    fit: str = "stretch"
    preset: str | None = None
    image_input: bool = False
    image_name: str = ""
    stores: bool = False
    """Whether the command writes the model to a file."""
    _noted: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        if self.image_name and not self.image_input:
            raise UsageError("--image-name is for --image-input. Give that too")
        if not (self.inputs or self.calibrate):
            if self.fit != "stretch":
                raise UsageError(
                    "--fit is for the pictures of -i, and is not stored in a file. Give it along with them"
                )
            if self.preprocessing != Preprocessing() and not self.image_input:
                raise UsageError(f"{PICTURE_FLAGS} are for pictures, and none is given with -i")

    @property
    def name(self) -> str:
        return resolve_path(self.path).absolute().name

    @cached_property
    def preprocessing(self) -> Preprocessing:
        mean, std = notation.parse_numbers("--mean", self.mean), notation.parse_numbers("--std", self.std)
        asked = Preprocessing(mean, std, self.bgr, self.fit)
        return asked.with_imagenet() if self.preset else asked

    @cached_property
    def opened(self) -> Source | Model:
        asked = self.preprocessing
        image = ImageInput(name=self.image_name, mean=asked.mean, std=asked.std, bgr=asked.bgr)
        return conversion.open_model(
            self.path,
            self.entry,
            constants=notation.parse_constants(self.constants),
            outputs=self.outputs,
            state=notation.parse_pairs("--state", "OUTPUT=INPUT", self.state),
            image_input=image if self.image_input else None,
        )

    @property
    def precision(self) -> Precision:
        return conversion.choose_precision(self.opened, self.asked_precision, bool(self.calibrate))

    @property
    def source(self) -> Source | None:
        """None for an `.ekm`."""
        return self.opened if isinstance(self.opened, Source) else None

    @cached_property
    def model(self) -> Model:
        """Converted, at the shapes of `--shape` and of the inputs."""
        shapes: Shapes | None = notation.parse_shapes(self.shapes)
        if source := self.source:
            slots, frozen = slots_of_source(source, shapes), source.conversion.constants
            given = [self._samples(each, slots, frozen) for each in (self.inputs, self.calibrate) if each]
            shapes = shapes_with_inputs(source, shapes, (sample.arrays for samples in given for sample in samples))
        with printing.working(f"converting {self.name}"):
            model = conversion.at_shapes(self.opened, shapes, self.entry)
        for each in () if source else filter(None, (self.inputs, self.calibrate)):  # listing the files guards them
            Samples(each, slots_of_model(model), model.contents.conversion.constants, Preprocessing())
        for entry in model.contents.entries:
            takes = ", ".join(f"{port.name} ({port.value})" for port in entry.graph.inputs)
            log.info("entry %s has %d operators and takes %s", entry.name, len(entry.graph.nodes), takes)
        return model

    @cached_property
    def calibration(self) -> Calibration | None:
        if not self.calibrate and not self.model.lacks_choice(self.precision):
            return None
        model, sets = self.model, self.input_sets(self.calibrate or self.inputs)
        with printing.working("calibrating"):
            return verification.calibrate(model, sets, stored=self.stores)

    def ready(self) -> Model:
        """The model, calibrated if the precision needs it, with what the user should know of it printed."""
        notices = [notice for entry in self.model.contents.entries for notice in entry.graph.notices]
        self.announce([*notices, *(self.calibration.warnings if self.calibration else ())])
        return self.calibration.model if self.calibration else self.model

    def announce(self, warnings: Sequence[str]) -> None:
        """Each once, however many entries have it."""
        for warning in warnings:
            self._note_once(warning, "warning: ")

    def samples(self, arguments: Sequence[str]) -> Samples:
        """Read for the converted model."""
        stored = self.model.contents.conversion
        if stored.image_input and not self.image_input and self.preprocessing != Preprocessing(fit=self.fit):
            raise UsageError(f"{self.path} normalises pictures itself. Leave out --mean, --std, --bgr and --preset")
        return self._samples(arguments, slots_of_model(self.model), stored.constants)

    def source_samples(self, source: Source) -> Samples:
        """Those of `-i`, each in its own shape."""
        return self._samples(self.inputs, slots_of_source(source), source.conversion.constants)

    def input_sets(self, arguments: Sequence[str]) -> Iterator[Mapping[str, Array]] | None:
        """Checked against the model, so that an error can name the file. None when there are no arguments."""

        def checked(samples: Samples) -> Iterator[Mapping[str, Array]]:
            for sample in samples:
                try:
                    _, arrays = next(route(self.model.contents.entries, [sample.arrays]))
                except InputError as error:
                    raise InputError(f"{sample.path}: {error}") from None
                yield arrays

        return checked(self.samples(arguments)) if arguments else None

    def timing_inputs(self, entry: Entry) -> Mapping[str, Array]:
        """The first set of `-i` that fits the entry, or else a generated one."""
        for arrays in self.input_sets(self.inputs) or ():
            with suppress(InputError):
                return checked_inputs(entry.graph, arrays)
        return next(verification.generate_inputs(entry.graph))

    def _samples(self, arguments: Sequence[str], slots: Mapping[str, Slot], frozen: Mapping[str, Array]) -> Samples:
        preprocessing = Preprocessing(fit=self.fit) if self.image_input else self.preprocessing
        samples = Samples(arguments, slots, frozen, preprocessing, self._note_once)
        if preprocessing != Preprocessing() and not any(map(is_picture, samples.files)):
            self._note_once(f"none of the inputs is a picture, so {PICTURE_FLAGS} change nothing")
        return samples

    def _note_once(self, message: str, label: str = "preprocessing: ") -> None:
        if message not in self._noted:
            self._noted.add(message)
            printing.note(message, label)

"""From the options that commands share to a converted model and its inputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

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
    precision: Precision
    inputs: Sequence[str] = ()
    calibrate: Sequence[str] = ()
    mean: str | None = None
    std: str | None = None
    bgr: bool = False
    fit: str = "stretch"
    preset: str | None = None
    image_input: bool = False
    _noted: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        if self.calibrate and self.precision != "auto":
            raise UsageError("--calibrate is for --precision auto. Give that too")
        if self.preprocessing != Preprocessing() and not (self.image_input or self.inputs or self.calibrate):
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
        return conversion.open_model(
            self.path,
            self.entry,
            constants=notation.parse_constants(self.constants),
            outputs=self.outputs,
            state=notation.parse_pairs("--state", "OUTPUT=INPUT", self.state),
            image_input=ImageInput("", asked.mean, asked.std, asked.bgr) if self.image_input else None,
        )

    @property
    def source(self) -> Source | None:
        """None for an `.ekm`."""
        return self.opened if isinstance(self.opened, Source) else None

    @cached_property
    def model(self) -> Model:
        """Converted, at the shapes of `--shape` and of the inputs."""
        shapes: Shapes | None = notation.parse_shapes(self.shapes)
        if (given := self.inputs or self.calibrate) and self.source and not self.image_input:
            samples = self._samples(given, slots_of_source(self.source, shapes), self.source.conversion.constants)
            shapes = shapes_with_inputs(self.source, shapes, (sample.arrays for sample in samples))
        with printing.working(f"converting {self.name}"):
            model = conversion.at_shapes(self.opened, shapes, self.entry)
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
            return verification.calibrate(model, sets)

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

    def protect(self, *destinations: Path | None) -> None:
        """Refuses to write over the model."""
        model = resolve_path(self.path)
        for path in filter(None, destinations):
            if path.exists() and model.exists() and path.samefile(model):
                raise UsageError(f"{path} is the model itself. Write to another file")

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

"""`edgekit predict`."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from edgekit import deployment
from edgekit.cli import printing
from edgekit.cli.job import Job
from edgekit.cli.running import Outcome
from edgekit.cli.summaries import show_summaries, summarize
from edgekit.conversion import EXAMPLE, Model, Source, resolve_path
from edgekit.deployment import Predictor
from edgekit.errors import HalfRangeWarning, InputError, UsageError
from edgekit.files import atomic_file, atomic_files, guard, will_read, will_write
from edgekit.files.cleanup import afterwards
from edgekit.inputs import Labels, Samples, slots_of_source, write_npz
from edgekit.ir import Array
from edgekit.modelfile import Entry

Outputs = Mapping[str, Array]


def run(
    device: str | None, output: Path | None, top: int | None, labels: Path | None, target: str | None, **options: Any
) -> Outcome:
    job = Job(**options)
    if output and _is_folder(output) and output.suffix and not output.is_dir():
        raise UsageError(f"-o takes an .npz file, an .npy file or a folder, not {output}")
    if not labels and not job.outputs and resolve_path(job.path).parent == EXAMPLE:
        labels = EXAMPLE / "labels.txt"
    classes = Labels.read(labels) if labels else None
    model, samples = _prepare(job)
    paths = samples.paths() or [Path(job.name)]
    predictions: list[dict[str, Any]] = []
    names = _file_names(paths)
    will_read({file.parent for file in samples.files}, guard.INPUTS)  # or the next run would take outputs for inputs
    if output and _is_folder(output):
        will_write(output / f"{name}.npz" for name in names)

    def shown(predictor: Predictor) -> Iterator[Outputs]:
        for path, outputs in zip(paths, _stream(predictor, samples), strict=True):
            cautions = [str(each.message) for each in caught]
            caught.clear()
            printing.warn(f"{path}: {caution}" for caution in cautions)
            summaries = summarize(outputs, top, classes)
            if printing.quiet:  # only --json keeps anything, so that memory does not grow with the inputs
                predictions.append({"input": str(path), "outputs": summaries, "warnings": cautions})
            if len(paths) > 1:
                printing.show(printing.styled(str(path), "bold"))
            show_summaries(summaries, indent=2 * (len(paths) > 1))
            yield outputs

    def announce(entry: Entry) -> Entry:
        job.announce(entry.graph.notices)
        return entry

    with deployment.deploy(model, device, precision=job.precision, target=target, prepare=announce) as predictor:
        with warnings.catch_warnings(record=True, action="always", category=HalfRangeWarning) as caught:
            _save(output, names, shown(predictor))
        name = predictor.loaded.device.name
    if output:
        printing.show(f"wrote {output}")
    return Outcome({"model": job.name, "device": name, "predictions": predictions, "output": output and str(output)})


def _prepare(job: Job) -> tuple[Source | Model, Samples]:
    """Many inputs may have many shapes, so their model is left for the predictor to convert for each."""
    if job.source and not job.shapes and job.precision != "auto":
        samples = job.source_samples(job.source)
        if len(samples) > 1:
            return job.source, samples
    slots = slots_of_source(job.source) if job.source else {}
    if not job.inputs and (takes := [name for name, slot in slots.items() if not slot.carried]):
        raise InputError(f"give the inputs with -i [NAME=]FILE. The model takes {', '.join(takes)}")
    next(job.input_sets(job.inputs) or iter(()), None)  # a bad file is refused before any kernel is built
    return job.ready(), job.samples(job.inputs)


def _stream(predictor: Predictor, samples: Samples) -> Iterator[Outputs]:
    """An input that the predictor refuses is the oldest that has no outputs yet."""
    unanswered: deque[str] = deque()

    def arrays() -> Iterator[Outputs]:
        for sample in samples:
            unanswered.append(f"{sample.path}: ")
            yield sample.arrays

    try:
        for outputs in predictor.stream(arrays() if len(samples) else [{}]):
            if unanswered:
                unanswered.popleft()
            yield outputs
    except InputError as error:
        raise InputError(f"{unanswered[0] if unanswered else ''}{error}") from None


def _is_folder(output: Path) -> bool:
    return output.suffix.lower() not in (".npz", ".npy")


def _file_names(paths: Sequence[Path]) -> list[str]:
    stems = [path.stem for path in paths]
    return stems if len({stem.lower() for stem in stems}) == len(stems) else [f"{i}-{s}" for i, s in enumerate(stems)]


def _save(output: Path | None, names: Sequence[str], predictions: Iterator[Outputs]) -> None:
    """Takes one prediction at a time. Nothing appears at `output` unless all of them succeed."""
    named = zip(names, predictions, strict=True)
    if output is None:
        for _ in named:
            pass
    elif output.suffix.lower() == ".npy":
        (array, *others) = next(predictions).values()
        if others or len(names) > 1:
            raise UsageError(f"{output} can hold only one array. Write to an .npz file or a folder")
        with atomic_file(output) as stream:
            np.save(stream, array)
    elif output.suffix.lower() == ".npz":
        prefixed = ((f"{name}/" * (len(names) > 1), outputs) for name, outputs in named)
        write_npz(output, ((prefix + key, array) for prefix, outputs in prefixed for key, array in outputs.items()))
    else:
        try:
            _save_in_folder(output, named)
        except BrokenPipeError:  # from printing the predictions
            raise
        except OSError as error:
            raise UsageError(f"cannot write {output}: {error.strerror}") from None


def _save_in_folder(folder: Path, named: Iterable[tuple[str, Outputs]]) -> None:
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    with ExitStack() as made:
        for each in reversed(missing):
            made.enter_context(afterwards(each.rmdir))  # which leaves a folder that has got its files
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_files() as create:
            for name, outputs in named:
                write_npz(folder / f"{name}.npz", outputs.items(), create)

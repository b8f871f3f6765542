"""Writes predictions as they come. Nothing appears at the destination unless all of them succeed."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from edgekit.errors import UsageError
from edgekit.files import atomic_file, atomic_files, will_write
from edgekit.files.cleanup import afterwards
from edgekit.inputs import write_npz
from edgekit.ir import Array

Outputs = Mapping[str, Array]


class Saver:
    """`paths` are those of the input sets, or None when their number is not known yet."""

    def __init__(self, output: Path, paths: Sequence[Path | None] | None) -> None:
        self._output, self._suffix = output, output.suffix.lower()
        self._names = map(str, itertools.count()) if paths is None else _file_names(paths)
        self._is_single = paths is not None and len(paths) == 1
        if self._suffix not in (".npz", ".npy"):
            if self._suffix and not output.is_dir():
                raise UsageError(f"-o takes an .npz file, an .npy file or a folder, not {output}")
            if paths is not None:
                will_write(output / f"{name}.npz" for name in self._names)

    def save(self, predictions: Iterator[Outputs]) -> None:
        output, named = self._output, zip(predictions, self._names, strict=False)
        if self._suffix == ".npy":
            (array, *others) = next(predictions).values()
            if others or not self._is_single:
                raise UsageError(f"{output} can hold only one array. Write to an .npz file or a folder")
            with atomic_file(output) as stream:
                np.save(stream, array)
        elif self._suffix == ".npz":
            prefixed = (("" if self._is_single else f"{name}/", outputs) for outputs, name in named)
            write_npz(output, ((prefix + key, array) for prefix, outputs in prefixed for key, array in outputs.items()))
        else:
            _save_in_folder(output, named)


def _file_names(paths: Sequence[Path | None]) -> list[str]:
    stems = [path.stem if path else str(index) for index, path in enumerate(paths)]
    return stems if len({stem.lower() for stem in stems}) == len(stems) else [f"{i}-{s}" for i, s in enumerate(stems)]


def _save_in_folder(folder: Path, named: Iterable[tuple[Outputs, str]]) -> None:
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    with ExitStack() as made:
        for each in reversed(missing):
            made.enter_context(afterwards(each.rmdir))  # which leaves a folder that has got its files
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot write {folder}: {error.strerror}") from None
        with atomic_files() as create:
            for outputs, name in named:
                write_npz(folder / f"{name}.npz", outputs.items(), create)

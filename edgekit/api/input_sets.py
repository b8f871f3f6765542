"""The `inputs` or `calibration` of a call: arrays, files and folders, alone or in lists, dicts and iterators."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgekit.api.options import listed
from edgekit.deployment.input_checks import Inputs
from edgekit.errors import UsageError
from edgekit.files import guard, will_read
from edgekit.inputs import Argument, Samples, Slot

Reader = Callable[[Sequence[Argument]], Samples]
"""Knows the model's inputs, and how pictures are prepared for them."""


class InputSet(NamedTuple):
    arrays: Inputs
    path: Path | None = None
    """What it was read from."""


@dataclass
class _Files:
    """Any number of sets, each of which also gets the `arrays` that stood beside the paths in a dict."""

    arguments: Sequence[Argument]
    arrays: Mapping[str, Any] = field(default_factory=dict)
    _samples: Samples | None = None

    def samples(self, reader: Reader) -> Samples:
        """Listed once, so that a folder that grows meanwhile cannot put names and outputs out of step."""
        if self._samples is None:
            self._samples = reader(self.arguments)
        return self._samples


class InputSets:
    """An iterator may be endless, so only its first set can be looked at ahead of its use."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, Mapping) or hasattr(given, "shape") or _is_path(given):
            given = [given]
        if not np.iterable(given):
            raise UsageError(f"inputs are arrays or paths, or a dict, list or iterator of them, not {given!r}")
        self._known: list[Any] = []
        """The items that can be looked at without reading any: all of a list, or the first of an iterator."""
        if isinstance(given, Iterator):
            self._known = list(itertools.islice(given, 1))
            given = itertools.chain(self._known, given)
        if isinstance(given, list | tuple | Set | ValuesView) or _are_paths(self._known):  # as from Path.glob
            items = list(given)
            given = self._known = [_Files(items)] if _are_paths(items) else [_as_files(each) or each for each in items]
        self._items: Iterable[Any] = given
        will_read((file for item in self._known for file in _files_behind(item)), guard.INPUTS)

    @property
    def is_iterator(self) -> bool:
        """Whether it can be read only once."""
        return isinstance(self._items, Iterator)

    @property
    def is_empty(self) -> bool:
        return not any(True for _ in self._ahead)

    def read(self, reader: Reader, slots: Mapping[str, Slot] | None, ahead: bool = False) -> Iterator[InputSet]:
        """One set at a time, for `slots` if they say more than the reader knew. Looking `ahead` uses nothing up."""
        for item in self._ahead if ahead else self._items:
            if files := _as_files(item):
                samples = files.samples(reader).for_slots(slots)
                yield from (InputSet({**each.arrays, **files.arrays}, each.path) for each in samples)
            else:
                yield InputSet(item)

    def files(self, reader: Reader) -> list[Path]:
        """Listing them refuses a missing one, and keeps outputs off them."""
        return [file for files in map(_as_files, self._known) if files for file in files.samples(reader).files]

    def paths(self, reader: Reader) -> list[Path | None] | None:
        """Each set's `path`, or None when only reading them would tell how many there are."""
        if self._known is not self._items:
            return None
        each_item = (files.samples(reader).paths() if files else [None] for files in map(_as_files, self._items))
        return [path for paths in each_item for path in paths]

    @property
    def _ahead(self) -> Iterable[Any]:
        return self._known if self.is_iterator else self._items


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _are_paths(given: Any) -> bool:
    return isinstance(given, list | tuple) and bool(given) and all(map(_is_path, given))


def _as_files(item: Any) -> _Files | None:
    if _is_path(item):
        return _Files([item])
    if isinstance(item, Mapping) and not isinstance(item, np.lib.npyio.NpzFile):
        paths = {name: listed(each) for name, each in item.items() if _is_path(each) or _are_paths(each)}
        arrays = {name: each for name, each in item.items() if name not in paths}
        return _Files([(name, path) for name in paths for path in paths[name]], arrays) if paths else None
    return item if isinstance(item, _Files) else None


def _files_behind(item: Any) -> list[Path]:
    """`numpy.load` gives archives and mapped arrays that are read only as they are used."""
    if isinstance(item, np.lib.npyio.NpzFile):
        names = [item.zip and item.zip.filename]
    else:
        item = item.arrays if isinstance(item, _Files) else item
        arrays = item.values() if isinstance(item, dict) else [item]
        names = [array.filename for array in arrays if isinstance(array, np.memmap)]
    return [Path(name) for name in names if isinstance(name, str | os.PathLike)]

"""Input sets that can be read many times, although memory holds one at a time."""

import pickle
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from edgekit.devices.interface import Closing
from edgekit.ir import Array


class Spool(Closing, Sequence[Mapping[str, Array]]):
    """In a temporary file without a name, which no other process can open."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self._offsets = [0]

    def append(self, arrays: Mapping[str, Array]) -> None:
        self._file.seek(self._offsets[-1])
        pickle.dump(dict(arrays), self._file)
        self._offsets.append(self._file.tell())

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        self._file.seek(self._offsets[range(len(self))[index]])
        return pickle.load(self._file)

    def close(self) -> None:
        self._file.close()

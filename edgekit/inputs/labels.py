"""Label files: the name of one class on each line."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edgekit.errors import InputError
from edgekit.files import guard, will_read
from edgekit.inputs.tensors import head_of, reading

PLACEHOLDER_CLASSES = ("background", "__background__", "dummy", "???")


@dataclass(frozen=True)
class Labels:
    path: Path
    names: tuple[str, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        will_read([path], guard.LABELS)
        head_of(path)
        with reading(path):
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text or "\N{REPLACEMENT CHARACTER}" in text:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, with one label on each line")
        return cls(path, tuple(line.strip() for line in text.rstrip().split("\n")))

    def for_classes(self, count: int) -> tuple[str, ...] | None:
        """None when they are another model's. TensorFlow's lists begin with a class that other models do not have."""
        if len(self.names) == count + 1 and self.names[0].lower() in PLACEHOLDER_CLASSES:
            return self.names[1:]
        return self.names if len(self.names) == count else None

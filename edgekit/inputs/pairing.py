"""Which files of several inputs belong to one prediction."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from edgekit.errors import InputError

ONNX_INPUT = re.compile(r"input_([0-9]+)\.pb")
WORD = re.compile(r"[0-9]+|[^\W0-9_]+")
REMEDY = "Files of several inputs are paired by name. Rename them, or give each as NAME=FILE to pair them in that order"


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str
    """The input that it is for. Empty when the file itself says."""
    argument: int
    """Which of the arguments gave it."""
    was_listed: bool
    """Whether a folder or a pattern put it in its place. Files that are typed one by one are in the order meant."""


Column = Sequence[InputFile]


def paired(columns: Mapping[str, Column]) -> dict[str, Column]:
    """Reordered so that the files of a row belong together. A column of one file serves every row."""
    listed = {name: files for name, files in columns.items() if all(file.was_listed for file in files)}
    for name, files in listed.items():
        if len(files) == 1 and not is_named_after(name, files[0].path):
            _require_no_series(name, files[0].path, listed)
    result = dict(columns)
    several = [name for name, files in listed.items() if len(files) > 1]
    for name in several[1:]:
        result[name] = _in_order_of(several[0], columns[several[0]], name, columns[name])
    if len({len(files) for files in columns.values()} - {1}) > 1:
        counts = ", ".join(f"{len(files)} for {name or 'the rest'}" for name, files in columns.items())
        raise InputError(f"give each input one file, or the same number as the others, not {counts}")
    return result


def is_named_after(name: str, path: Path) -> bool:
    return path.stem == name or ONNX_INPUT.fullmatch(path.name) is not None


def _in_order_of(first_name: str, first: Column, name: str, files: Column) -> Column:
    attempts = [(keys(first), keys(files)) for keys in KEYS]
    for wanted, held in attempts:
        if set(wanted) == set(held) and len(set(held)) == len(files) == len(first):
            by_key = dict(zip(held, files, strict=True))
            return [by_key[key] for key in wanted]
    wanted, held = max(attempts, key=lambda keys: len(set(keys[0]) & set(keys[1])))
    problems = []
    for column, own, other, other_name in ((first, wanted, held, name), (files, held, wanted, first_name)):
        ours, theirs = Counter(own), Counter(other)
        if alone := [file.path for file, key in zip(column, own, strict=True) if (ours[key], theirs[key]) != (1, 1)]:
            more = f" and {len(alone) - 3} more" * (len(alone) > 3)
            problems.append(f"{_whose(other_name)} has no single match for {', '.join(map(str, alone[:3]))}{more}")
    raise InputError(f"{'; '.join(problems)}. {REMEDY}")


def _require_no_series(name: str, only: Path, listed: Mapping[str, Column]) -> None:
    """A folder with only `s1.npy`, beside one with `s1.npy` and `s2.npy`, lacks a file. It does not serve both."""
    series = re.sub(r"[0-9]+", "0", only.stem).casefold()
    for other, files in listed.items():
        alike = any(re.sub(r"[0-9]+", "0", file.path.stem).casefold() == series for file in files)
        if alike and (alone := [file.path for file in files if _words(file.path.stem) != _words(only.stem)]):
            raise InputError(
                f"{_whose(name)} has only {only}, and no match for {alone[0]} of {_whose(other)}. {REMEDY}"
            )


def _whose(name: str) -> str:
    return f"input {name!r}" if name else "the rest"


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.lstrip("0") for word in WORD.findall(text.casefold()))


def _distinguishing(texts: Sequence[str]) -> list[Hashable]:
    """Without the words that all start or end with: of `left_01_rgb` and `left_02_rgb`, 1 and 2."""
    rows = [_words(text) for text in texts]
    for _ in ("start", "end"):
        shared = sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, zip(*rows, strict=False)))
        rows = [row[shared:][::-1] for row in rows]
    return list(rows)


def _by_argument(files: Column) -> list[Hashable]:
    """For several folders that each have the same names, or a folder with both `a.png` and `a.jpg`."""
    places = sorted({file.argument for file in files})
    stems = Counter((file.argument, file.path.stem) for file in files)
    return [
        (places.index(file.argument), file.path.name if stems[file.argument, file.path.stem] > 1 else file.path.stem)
        for file in files
    ]


KEYS: tuple[Callable[[Column], list[Hashable]], ...] = (
    lambda files: [file.path.stem for file in files],
    lambda files: _distinguishing([str(file.path.with_suffix("")) for file in files]),
    lambda files: _distinguishing([file.path.stem for file in files]),
    _by_argument,
)
"""Ways to know a file by its name. The first that pairs every file counts."""

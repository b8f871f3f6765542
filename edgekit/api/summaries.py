"""What `predict` says of a model's outputs: statistics of each, and the top classes of those that are scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.errors import InputError
from edgekit.inputs import Labels
from edgekit.ir import Array, Shape

DEFAULT_TOP = 5
MOST_VALUES = 8


@dataclass(frozen=True)
class Score:
    index: int
    label: str | None
    score: float


@dataclass(frozen=True)
class Summary:
    """One output. `min`, `max` and `mean` are of its finite elements, if it has any."""

    name: str
    dtype: str
    shape: Shape
    values: list[float] | None
    """All of them, when there are few."""
    min: float | None
    max: float | None
    mean: float | None
    not_finite: int
    top: list[list[Score]] | None
    """For each row of class scores, the best first."""


def summarize(outputs: Mapping[str, Array], top: int | None, labels: Labels | None) -> list[Summary]:
    """Unasked, only a model's one output of one row is taken for scores."""
    scores = {name: rows for name, array in outputs.items() if (rows := _rows(array)) is not None}
    names = {name: labels.for_classes(rows.shape[1]) if labels else None for name, rows in scores.items()}
    if labels:
        if not any(names.values()):
            has = ", ".join(f"{name!r} has {rows.shape[1]} classes" for name, rows in scores.items())
            raise InputError(f"{labels.path} has {len(labels.names)} lines, but {has or 'no output has class scores'}")
        scores = {name: rows for name, rows in scores.items() if names[name]}
    elif top:  # beside an output of one row, a map or a list of boxes is not what is meant
        scores = {name: rows for name, rows in scores.items() if len(rows) == min(map(len, scores.values()))}
    else:
        scores = {name: rows for name, rows in scores.items() if len(outputs) == len(rows) == 1}
    best = {name: [_best(row, top or DEFAULT_TOP, names[name]) for row in rows] for name, rows in scores.items()}
    return [_summary(name, array, best.get(name)) for name, array in outputs.items()]


def _rows(array: Array) -> Array | None:
    """As (rows, classes). Some classifiers end in N x C x 1 x 1."""
    shape = array.shape[:2] if array.shape[2:] == (1, 1) else array.shape
    is_scores = array.dtype.kind == "f" or (array.dtype.kind in "iu" and array.itemsize <= 2)
    return array.reshape(-1, shape[-1]) if is_scores and array.size and shape and shape[-1] > 1 else None


def _summary(name: str, array: Array, top: list[list[Score]] | None) -> Summary:
    finite = array[np.isfinite(array)]
    return Summary(
        name=name,
        dtype=str(array.dtype),
        shape=array.shape,
        values=array.ravel().tolist() if array.size <= MOST_VALUES else None,
        min=finite.min().item() if finite.size else None,
        max=finite.max().item() if finite.size else None,
        mean=float(finite.mean(dtype=np.float64)) if finite.size else None,
        not_finite=array.size - finite.size,
        top=top,
    )


def _best(row: Array, top: int, names: Sequence[str] | None) -> list[Score]:
    order = np.argsort(-row.astype(np.float64), kind="stable")[:top].tolist()
    return [Score(index, names[index] if names else None, row[index].item()) for index in order]

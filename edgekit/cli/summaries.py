"""What `predict` says of a model's outputs: a line on each, and the top classes of those that are scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgekit.cli import printing
from edgekit.errors import InputError
from edgekit.inputs import Labels
from edgekit.ir import Array
from edgekit.ir.values import format_shape

DEFAULT_TOP = 5
MOST_VALUES = 8
MOST_ROWS_SHOWN = 16


def summarize(outputs: Mapping[str, Array], top: int | None, labels: Labels | None) -> list[dict[str, Any]]:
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
    return [
        {"name": name, **_statistics(array)}
        | ({"top": [_best(row, top or DEFAULT_TOP, names[name]) for row in scores[name]]} if name in scores else {})
        for name, array in outputs.items()
    ]


def _rows(array: Array) -> Array | None:
    """As (rows, classes). Some classifiers end in N x C x 1 x 1."""
    shape = array.shape[:2] if array.shape[2:] == (1, 1) else array.shape
    is_scores = array.dtype.kind == "f" or (array.dtype.kind in "iu" and array.itemsize <= 2)
    return array.reshape(-1, shape[-1]) if is_scores and array.size and shape and shape[-1] > 1 else None


def _statistics(array: Array) -> dict[str, Any]:
    found: dict[str, Any] = {"dtype": str(array.dtype), "shape": array.shape}
    finite = array[np.isfinite(array)]
    if array.size <= MOST_VALUES:
        found["values"] = array.ravel().tolist()
    if finite.size:
        found |= {"min": finite.min().item(), "max": finite.max().item(), "mean": float(finite.mean(dtype=np.float64))}
    return found | {"not_finite": array.size - finite.size}


def _best(row: Array, top: int, names: Sequence[str] | None) -> list[dict[str, Any]]:
    order = np.argsort(-row.astype(np.float64), kind="stable")[:top].tolist()
    return [{"index": index, "label": names and names[index], "score": row[index].item()} for index in order]


def show_summaries(summaries: Sequence[Mapping[str, Any]], indent: int) -> None:
    for summary in summaries:
        if "values" in summary:
            facts = [f"[{', '.join(map(_number, summary['values']))}]"]
        else:
            facts = [f"{key} {_number(summary[key])}" for key in ("min", "max", "mean") if key in summary]
            facts += [f"{summary['not_finite']} NaN or infinite"] * bool(summary["not_finite"])
        described = f": {summary['dtype']} {format_shape(summary['shape'])}, {', '.join(facts)}"
        printing.show(printing.titled(summary["name"], described), indent=indent)
        if rows := summary.get("top"):
            _show_classes(rows, indent + 2)


def _show_classes(rows: Sequence[Sequence[Mapping[str, Any]]], indent: int) -> None:
    cells = [
        [str(number) * (not rank), str(each["index"]), _number(each["score"]), each["label"] or ""]
        for number, row in enumerate(rows[:MOST_ROWS_SHOWN])
        for rank, each in enumerate(row)
    ]
    columns = slice(len(rows) == 1, 4 if rows[0][0]["label"] is not None else 3)
    headers = [">row", ">class", ">score", "label"]
    printing.show(printing.table(headers[columns], [each[columns] for each in cells]), indent=indent)
    if len(rows) > MOST_ROWS_SHOWN:
        printing.show(f"and {len(rows) - MOST_ROWS_SHOWN} more rows, which --json lists", indent=indent)


def _number(value: float) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)

"""`edgekit predict`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from edgekit.api.formatting import format_shape
from edgekit.api.predict import Prediction, PredictReport, predict
from edgekit.api.summaries import Score, Summary
from edgekit.cli import printing

MOST_ROWS_SHOWN = 16


def run(**options: Any) -> PredictReport:
    kept: list[Prediction] = []

    def keep(prediction: Prediction) -> None:
        kept.append(replace(prediction, outputs={}))  # JSON has no arrays, so they need no memory

    report = predict(on_prediction=keep if printing.quiet else _show, **options)
    if report.output:
        printing.show(f"wrote {report.output}")
    return replace(report, predictions=tuple(kept))


def _show(prediction: Prediction) -> None:
    indent = 0 if prediction.is_alone else 2
    if indent:
        printing.show(printing.styled(prediction.input, "bold"))
    for summary in prediction.summaries:
        described = f": {summary.dtype} {format_shape(summary.shape)}, {_facts(summary)}"
        printing.show(printing.titled(summary.name, described), indent=indent)
        if summary.top:
            _show_classes(summary.top, indent + 2)


def _facts(summary: Summary) -> str:
    if summary.values is not None:
        return f"[{', '.join(map(_number, summary.values))}]"
    figures = {"min": summary.min, "max": summary.max, "mean": summary.mean}
    facts = [f"{name} {_number(figure)}" for name, figure in figures.items() if figure is not None]
    return ", ".join(facts + [f"{summary.not_finite} NaN or infinite"] * bool(summary.not_finite))


def _show_classes(rows: Sequence[Sequence[Score]], indent: int) -> None:
    cells = [
        [str(number) * (not rank), str(each.index), _number(each.score), each.label or ""]
        for number, row in enumerate(rows[:MOST_ROWS_SHOWN])
        for rank, each in enumerate(row)
    ]
    columns = slice(len(rows) == 1, 4 if rows[0][0].label is not None else 3)
    headers = [">row", ">class", ">score", "label"]
    printing.show(printing.table(headers[columns], [each[columns] for each in cells]), indent=indent)
    if len(rows) > MOST_ROWS_SHOWN:
        printing.show(f"and {len(rows) - MOST_ROWS_SHOWN} more rows, which --json lists", indent=indent)


def _number(value: float) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)

"""Einstein summation, as transposes, sums and matrix products."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edgekit.ir import Builder, Value
from edgekit.ir.operators.base import require


class Term(NamedTuple):
    """An operand of Einsum, with one character for each axis."""

    value: Value
    labels: str

    def sizes(self, labels: Iterable[str]) -> list[int]:
        return [self.value.shape[self.labels.index(label)] for label in labels]


def einsum(graph: Builder, equation: str, operands: Sequence[Value]) -> Value:
    """Contracts the operands from the left, one matrix product for each."""
    terms, result = _parse_equation(equation, operands)
    left = _diagonal(graph, terms[0])
    for at in range(1, len(terms)):
        needed = result + "".join(term.labels for term in terms[at + 1 :])
        left = _contract(graph, left, _diagonal(graph, terms[at]), needed)
    return _arranged(graph, left, result)


def _parse_equation(equation: str, operands: Sequence[Value]) -> tuple[list[Term], str]:
    """The axes under an ellipsis get digits as labels, counted from the last."""
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    written = inputs.split(",")
    require(len(written) == len(operands), f"{equation!r} does not have {len(operands)} operands")
    terms = []
    for labels, value in zip(written, operands, strict=True):
        hidden = "".join(map(str, range(value.rank - len(labels) + 3)))[::-1]
        terms.append(Term(value, labels.replace("...", hidden)))
        require(len(terms[-1].labels) == value.rank, f"{labels!r} does not fit a tensor of {value}")
    used = "".join(term.labels for term in terms)
    if not arrow:
        result = "..." + "".join(sorted(label for label in used if label.isalpha() and used.count(label) == 1))
    return terms, result.replace("...", "".join(sorted(set(filter(str.isdigit, used)), reverse=True)))


def _diagonal(graph: Builder, term: Term) -> Term:
    """Leaves each label once."""
    value, labels = term
    for first, label in enumerate(labels):
        if (second := labels.find(label, first + 1)) > 0:
            others = [axis for axis in range(value.rank) if axis not in (first, second)]
            moved, size = graph.transpose(value, [*others, first, second]), value.shape[first]
            squares = graph.reshape(moved, (*moved.shape[:-2], size * size))
            diagonal = graph.slice(squares, {-1: slice(None, None, size + 1)})
            return _diagonal(graph, Term(diagonal, "".join(labels[axis] for axis in others) + label))
    return term


def _arranged(graph: Builder, term: Term, labels: Sequence[str]) -> Value:
    """Has these labels' axes, in this order. The others are summed."""
    kept = [label for label in term.labels if label in labels]
    summed = [axis for axis, label in enumerate(term.labels) if label not in labels]
    return graph.transpose(graph.reduce("sum", term.value, summed, keep_axes=False), list(map(kept.index, labels)))


def _contract(graph: Builder, a: Term, b: Term, needed: str) -> Term:
    shared = [label for label in a.labels if label in b.labels]
    batch = [label for label in shared if label in needed]
    # A summed axis that one side broadcasts is summed in the other beforehand.
    inner = [label for label in shared if label not in needed and a.sizes(label) == b.sizes(label)]
    for label in shared:
        require(
            a.sizes(label) == b.sizes(label) or 1 in a.sizes(label) + b.sizes(label), f"axis {label!r} has two sizes"
        )
    rows, columns = ([label for label in term.labels if label in needed and label not in shared] for term in (a, b))

    def matrices(term: Term, first: list[str], second: list[str]) -> Value:
        shape = (*term.sizes(batch), math.prod(term.sizes(first)), math.prod(term.sizes(second)))
        return graph.reshape(_arranged(graph, term, batch + first + second), shape)

    y = graph.matmul(matrices(a, rows, inner), matrices(b, inner, columns))
    return Term(graph.reshape(y, (*y.shape[:-2], *a.sizes(rows), *b.sizes(columns))), "".join(batch + rows + columns))

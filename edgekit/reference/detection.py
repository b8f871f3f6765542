"""Operators on boxes."""

import itertools
from collections.abc import Iterator

import numpy as np

from edgekit.ir import Array
from edgekit.ir import operators as op
from edgekit.ir.operators.detection import MAX_ROI_SAMPLES
from edgekit.reference.definitions import defines


@defines(op.NonMaxSuppression)
def non_max_suppression(operator: op.NonMaxSuppression, boxes: Array, scores: Array) -> tuple[Array, Array]:
    batches, classes, count = scores.shape
    taken = [
        (batch, label, box)
        for batch, label in np.ndindex(batches, classes)
        for box in itertools.islice(
            _survivors(operator, boxes[batch], scores[batch, label]), min(operator.per_class, count)
        )
    ]
    rows = np.zeros((batches * classes * min(operator.per_class, count), 3), np.int64)
    rows[: len(taken)] = np.reshape(taken, (-1, 3))
    return rows, np.array(len(taken))


def _survivors(operator: op.NonMaxSuppression, boxes: Array, scores: Array) -> Iterator[int]:
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(axis=1)
    order = np.argsort(-scores, stable=True)
    waiting = order[scores[order] > operator.score_threshold]
    while waiting.size:
        best, waiting = waiting[0], waiting[1:]
        yield int(best)
        sides = np.minimum(high[best], high[waiting]) - np.maximum(low[best], low[waiting])
        overlap = np.maximum(sides, 0).prod(axis=1)
        ratio = np.where(overlap > 0, overlap / (areas[best] + areas[waiting] - overlap), 0)
        waiting = waiting[~(ratio > operator.iou_threshold)]


@defines(op.RoiAlign)
def roi_align(operator: op.RoiAlign, x: Array, regions: Array, batches: Array) -> Array:
    y = np.zeros((len(regions), x.shape[1], operator.height, operator.width), x.dtype)
    corners = regions * operator.spatial_scale - 0.5 * operator.half_pixel
    for pooled, (left, top, right, bottom), batch in zip(y, corners, batches, strict=True):
        rows, row_weights = _samples(operator, top, bottom, operator.height, x.shape[2])
        columns, column_weights = _samples(operator, left, right, operator.width, x.shape[3])
        if not (0 <= batch < len(x) and rows.size and columns.size and x.size):
            continue
        # Each is (channels, height, width, two neighbours of each sample along a row).
        weighted = (
            x[batch][:, row[:, None, None], columns] * (weight[:, None, None] * column_weights)
            for row, weight in zip(rows.T, row_weights.T, strict=True)
        )
        if operator.kind == "max":
            pooled[...] = np.max([each.max(axis=-1) for each in weighted], axis=0)
        else:
            pooled[...] = sum(each.sum(axis=-1) for each in weighted) / (rows.shape[1] * columns.shape[1] // 4)
    return y


def _samples(operator: op.RoiAlign, start: Array, end: Array, bins: int, extent: int) -> tuple[Array, Array]:
    """Along one axis, positions and weights of (bins, two neighbours of each sample)."""
    size = (end - start if operator.half_pixel else np.maximum(end - start, 1)) / bins
    count = operator.samples or int(np.clip(np.nan_to_num(np.ceil(size)), 0, MAX_ROI_SAMPLES))
    within_bin = (np.arange(count, dtype=np.float32) + 0.5) * size / count
    places = start + np.arange(bins, dtype=np.float32)[:, None] * size + within_bin
    inside = (places >= -1) & (places <= extent)
    places = np.clip(np.where(inside, places, 0), 0, extent - 1)
    low = np.floor(places)
    positions = np.concatenate([low, np.minimum(low + 1, extent - 1)], axis=1).astype(np.intp)
    return positions, np.concatenate([(1 - (places - low)) * inside, (places - low) * inside], axis=1)

"""Operators on boxes."""

from typing import Any

import numpy as np

from edgekit.conformance.case import Sample, case
from edgekit.ir import Value
from edgekit.ir import operators as op


@case(exact=True)
def non_max_suppression(sample: Sample) -> list[Value]:
    """Whole corners in any order, so that some boxes have no area, and scores that tie."""
    count = sample.size(60, 200, least=20)
    boxes = sample.given(sample.random.fill((2, count, 4), np.int32, 0, 9), np.float32)
    scores = sample.given(sample.random.fill((2, 3, count), np.int32, 0, 16) / 16, np.float32)
    settings = [(4, 0.3137, 0.25), (count + 5, 0.0, 0.5), (3, 0.5137, 1.0), (0, 0.5, 0.0)]
    return [y for each in settings for y in sample.apply_all(op.NonMaxSuppression(*each), boxes, scores)]


@case(exact=True)
def suppression_of_many_boxes(sample: Sample) -> list[Value]:
    """A GPU takes these in blocks. Many pairs overlap by exactly the threshold."""
    count = 540 + sample.size(20, 99)
    corners = sample.random.fill((2, count, 2), np.int32, 0, 40)
    boxes = np.concatenate([corners, corners + sample.random.fill(corners.shape, np.int32, 0, 14)], axis=-1)
    scores = sample.given(sample.random.fill((2, 1, count), np.int32, 0, 64) / 64, np.float32)
    operands, settings = (sample.given(boxes, np.float32), scores), [(count, 0.5, 0), (40, 0.25, 0.8), (40, 0.5, 1)]
    return [y for each in settings for y in sample.apply_all(op.NonMaxSuppression(*each), *operands)]


@case(exact=True)
def overlaps_at_the_threshold(sample: Sample) -> list[Value]:
    """In each pair one box is exactly half of the other, which is not yet too much."""
    pairs = [[[row, 0, row + 1, width], [row, 0, row + 1, 2 * width]] for row, width in enumerate(range(1, 61))]
    operands = sample.given(np.reshape(pairs, (1, -1, 4)), np.float32), sample.tensor(1, 1, 120)
    thresholds = (0.5, float(np.nextafter(np.float32(0.5), np.float32(0))))
    return [y for each in thresholds for y in sample.apply_all(op.NonMaxSuppression(120, each, -9), *operands)]


@case(exact=True)
def roi_align_of_whole_bins(sample: Sample) -> Value:
    """A bin of exactly n pixels has n samples, and a sample exactly on the edge of the map counts."""
    x = sample.given(sample.random.fill((1, 2, 40, 40), np.int32, -99, 99), np.float32)
    regions = sample.given([[-2, 1, 7 * n - 2, 7 * n + 1] for n in range(1, 9)], np.float32)
    return sample.apply(op.RoiAlign("average", 7, 7, 0, 1.0, True), x, regions, sample.given([0] * 8, np.int32))


@case("average", "max")
def roi_align(sample: Sample, kind: Any) -> list[Value]:
    """Regions inside, across and outside the image, of no size, and of a batch that is not there."""
    x = sample.packed(2, sample.edge(4), 9, 11)
    regions = [
        [1.3, 2.1, 14.7, 12.9],
        [-7.1, -5.3, 30.2, 9.4],
        [50, 50, 60.3, 60.3],
        [4.2, 4.2, 4.2, 4.2],
        [0, 0, 9, 9.5],
    ]
    inputs = x, sample.given(regions, np.float32), sample.given([1, 0, 1, 0, 2], np.int64)
    return [sample.apply(op.RoiAlign(kind, 3, 2, samples, 0.5, samples == 0), *inputs) for samples in (0, 2)]

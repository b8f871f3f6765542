from itertools import combinations

import numpy as np
import pytest

from edgekit.compiler.memory import Need, share


@pytest.mark.parametrize("seed", range(5))
def test_needs_that_share_a_block_fit_it_and_never_meet(seed):
    random = np.random.default_rng(seed)
    lives = np.sort(random.integers(0, 60, (80, 2))).tolist()
    needs = [Need(*random.integers(1, 50, 2).tolist(), *life) for life in lives]
    blocks, chosen = share(needs, largest_bytes=2401)
    assert len(blocks) < len(needs)
    for need, number in zip(needs, chosen, strict=True):
        assert blocks[number].width >= need.width
        assert blocks[number].height >= need.height
    for (a, first), (b, second) in combinations(zip(needs, chosen, strict=True), 2):
        assert first != second or a.last < b.first or b.last < a.first


def test_a_chain_needs_two_blocks():
    blocks, _ = share([Need(100, 1, step, step + 1) for step in range(50)], largest_bytes=100)
    assert len(blocks) == 2


def test_a_shared_image_does_not_grow_past_the_largest_allocation():
    blocks, _ = share([Need(10, 9, 0, 0), Need(9, 10, 1, 1)], largest_bytes=95)
    assert [(block.width, block.height) for block in blocks] == [(10, 9), (9, 10)]

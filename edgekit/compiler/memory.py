"""Shares memory objects among storage whose lives do not overlap. It knows no graph."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Need(NamedTuple):
    """A rectangle of bytes, from its first use to its last. A buffer has a height of 1."""

    width: int
    height: int
    first: int
    last: int


@dataclass
class Block:
    width: int
    height: int
    lives: list[tuple[int, int]] = field(default_factory=list)

    def is_free(self, need: Need) -> bool:
        later = bisect_left(self.lives, (need.first, need.first))
        before_ends = later == 0 or self.lives[later - 1][1] < need.first
        return before_ends and (later == len(self.lives) or self.lives[later][0] > need.last)

    def area_with(self, need: Need) -> int:
        return max(self.width, need.width) * max(self.height, need.height)

    def growth(self, need: Need) -> int:
        return self.area_with(need) - self.width * self.height


def share(needs: Sequence[Need], largest_bytes: int) -> tuple[list[Block], list[int]]:
    """The blocks, and each need's block. Largest first, each goes to the free block that grows least."""
    blocks: list[Block] = []
    chosen = [0] * len(needs)
    for index, need in sorted(enumerate(needs), key=lambda item: -item[1].width * item[1].height):
        usable = (
            (block.growth(need), block.area_with(need), number)
            for number, block in enumerate(blocks)
            if block.is_free(need)
        )
        growth, area, number = min(usable, default=(0, 0, len(blocks)))
        if number == len(blocks) or growth >= need.width * need.height or area > largest_bytes:
            number = len(blocks)
            blocks.append(Block(0, 0))
        block = blocks[number]
        block.width, block.height = max(block.width, need.width), max(block.height, need.height)
        insort(block.lives, (need.first, need.last))
        chosen[index] = number
    return blocks, chosen

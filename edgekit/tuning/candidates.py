"""Which schedule to try next for each task, given what has been measured."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from edgekit.plan import Layer, Schedule

CLEAR_GAIN = 0.95
"""A schedule replaces the best so far only below this share of its time. Less is noise."""


@dataclass
class Task:
    """The search among the alternatives of the layers that do one kind of work."""

    layer: Layer
    seconds: float
    """Of all those layers, under the incumbent schedule."""
    best: Schedule
    best_ratio: float = 1.0
    tried: set[Schedule] = field(default_factory=set)

    def untried(self) -> Iterator[Schedule]:
        """Other tiles take turns with other groups and storage. Each changes the best so far in that one way."""
        best, alternatives = self.best, self.layer.alternatives
        tiles = [replace(best, variant=each.variant, tile=each.tile) for each in alternatives]
        storages = [replace(best, storage=each.storage) for each in alternatives if each.storage]
        groups = [replace(best, local_size=each.local_size) for each in alternatives if each.local_size]
        mixed = chain.from_iterable(zip_longest(tiles, [*groups[:3], *storages, *groups[3:]]))
        return (each for each in mixed if each and each not in self.tried and each != self.layer.schedule)

    def note(self, schedule: Schedule, ratio: float) -> None:
        if ratio < CLEAR_GAIN * self.best_ratio:
            self.best, self.best_ratio = schedule, ratio


def next_round(tasks: Mapping[str, Task]) -> dict[str, Schedule]:
    """One new schedule for each task that has any left, but for the cheapest that share a twentieth of the time."""
    chosen, left = {}, 0.95 * sum(task.seconds for task in tasks.values())
    for key, task in sorted(tasks.items(), key=lambda item: -item[1].seconds):
        if left > 0 and (schedule := next(task.untried(), None)):
            chosen[key] = schedule
            task.tried.add(schedule)
        left -= task.seconds
    return chosen

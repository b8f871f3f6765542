"""What an `.ekm` file holds."""

from dataclasses import dataclass, field

from edgekit.ir import Graph
from edgekit.plan import Plan


@dataclass(frozen=True)
class StoredPlan:
    plan: Plan
    device_key: str = ""
    """The device that it was compiled for; empty for any device of its target."""
    binaries: tuple[bytes, ...] = field(default=(), repr=False)
    """That device's binary of each program, or none."""


@dataclass(frozen=True)
class Entry:
    """The model at one set of input shapes, or one of its signatures."""

    name: str
    graph: Graph
    plans: tuple[StoredPlan, ...] = ()
    float_values: frozenset[int] | None = None
    """What `auto` precision keeps in float, as positions in `graph.values`. None before calibration."""


@dataclass(frozen=True)
class ModelFile:
    entries: tuple[Entry, ...]
    source_hash: str = ""
    """SHA-256 of the source model, in hexadecimal."""
    has_weights: bool = True
    """False for an exported file: its graphs' large constants have no data, since the plans hold them packed."""

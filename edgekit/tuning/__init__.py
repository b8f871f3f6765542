"""Measuring a deployed model, and searching for faster schedules on the device."""

from edgekit.tuning.layer_times import LayerTime, Profile, profile
from edgekit.tuning.search import TuningResult, tune
from edgekit.tuning.timing import Benchmark, benchmark, brief_latency, latency

__all__ = [
    "Benchmark",
    "LayerTime",
    "Profile",
    "TuningResult",
    "benchmark",
    "brief_latency",
    "latency",
    "profile",
    "tune",
]

"""Channels-last tensors, for the operators whose IR form is channels-first."""

from edgekit.frontends.recipes.axes import channels_first, channels_last
from edgekit.ir import Builder, Value

CHANNELS_LAST = ("NWC", "NLC", "NHWC", "NDHWC")


def channel_axis(x: Value, data_format: str) -> int:
    return x.rank - 1 if data_format in CHANNELS_LAST else min(1, x.rank - 1)


def spatial_axes(x: Value, data_format: str) -> range:
    return range(1, x.rank - 1) if data_format in CHANNELS_LAST else range(2, x.rank)


def to_channels_first(graph: Builder, x: Value, data_format: str) -> Value:
    return channels_first(graph, x) if data_format in CHANNELS_LAST else x


def from_channels_first(graph: Builder, x: Value, data_format: str) -> Value:
    return channels_last(graph, x) if data_format in CHANNELS_LAST else x

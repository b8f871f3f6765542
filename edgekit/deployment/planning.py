"""Compiles an entry for a device."""

from edgekit import compiler
from edgekit.compiler.options import CompileOptions, check_options
from edgekit.deployment import plan_cache, tuning_store
from edgekit.errors import UsageError
from edgekit.modelfile import Entry
from edgekit.plan import DeviceDescription, Plan, Precision


def plan_for(
    entry: Entry,
    device: DeviceDescription,
    precision: Precision = "fp32",
    target: str | None = None,
    cached: bool = False,
) -> Plan:
    """A plan compiled with the device's tuning.

    With `cached` it may come from the host's cache, and then lacks `Layer.alternatives`.
    """
    check_options(precision, target)
    if entry.plans:
        raise UsageError("an exported file holds its plans, and cannot be compiled again. Use its source model")
    if precision == "auto" and entry.float_values is None:
        raise UsageError("`auto` precision needs calibration, and this model has none")
    float_values = entry.float_values if precision == "auto" else None
    options = CompileOptions(
        target, precision, float_values or frozenset(), tuning_store.lookup(device), entry.signature
    )
    return (plan_cache.compile_graph if cached else compiler.compile_graph)(entry.graph, device, options)

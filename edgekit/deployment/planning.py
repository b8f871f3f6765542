"""Gets the plan that an entry runs on a device: a stored one, or a new one."""

from edgekit import compiler
from edgekit.compiler.options import CompileOptions, check_options
from edgekit.compiler.targets import choose_target
from edgekit.deployment import plan_cache, tuning_store
from edgekit.devices import binaries
from edgekit.errors import UsageError
from edgekit.modelfile import Entry, StoredPlan
from edgekit.plan import DeviceDescription, Plan, Precision


def plan_for(
    entry: Entry,
    device: DeviceDescription,
    precision: Precision = "fp32",
    target: str | None = None,
    cached: bool = False,
) -> Plan:
    """The stored plan that an app would run here, in its own precision, or else one compiled with the device's tuning.

    With `cached` it may come from the host's cache, and then lacks `Layer.alternatives`.
    """
    check_options(precision, target)
    if entry.plans:
        stored = choose_stored(entry, device, target)
        if stored.device_key == device.key:
            for program, binary in zip(stored.plan.programs, stored.binaries, strict=False):
                binaries.write(binaries.path_of(device.key, program), binary)
        return stored.plan
    if precision == "auto" and entry.float_values is None:
        raise UsageError("`auto` precision needs calibration, and this model has none")
    float_values = entry.float_values if precision == "auto" else None
    options = CompileOptions(
        target, precision, float_values or frozenset(), tuning_store.lookup(device), entry.signature
    )
    return (plan_cache.compile_graph if cached else compiler.compile_graph)(entry.graph, device, options)


def choose_stored(entry: Entry, device: DeviceDescription, target: str | None) -> StoredPlan:
    """In the runner's order: for this driver, for this GPU under another driver, for its target, portable."""
    own_target = choose_target(target, device).name

    def fitness(stored: StoredPlan) -> tuple[bool, ...]:
        if stored.device_key:
            return stored.device_key == device.key, stored.device_name == device.name, False, False
        return False, False, stored.plan.target == own_target, stored.plan.target == "portable"

    fitting = [each for each in entry.plans if any(fitness(each)) and target in (None, each.plan.target)]
    if not fitting:
        held = ", ".join(each.device_name or each.plan.target for each in entry.plans)
        raise UsageError(f"the file has no plan for {target or device.name}, only for {held}. Use its source model")
    return max(fitting, key=fitness)

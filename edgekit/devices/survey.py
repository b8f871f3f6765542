"""Facts about devices as plain data, for `edgekit devices` and `edgekit doctor`. A fault is a fact, not an error."""

from dataclasses import dataclass, replace

from edgekit.devices.adb import system
from edgekit.devices.adb.server import READY, Server, remedy_for
from edgekit.devices.adb.shell import Shell
from edgekit.devices.names import open_device, shell_of
from edgekit.devices.protocol import NoDriverError
from edgekit.devices.runner_device import RunnerDevice
from edgekit.errors import DeviceError
from edgekit.plan import DeviceDescription


@dataclass(frozen=True)
class Facts:
    name: str
    """As given to `--device`."""
    state: str = "ready"
    """`ready`, adb's word for what is wrong (`unauthorized`, `offline`, `no permissions`), `no OpenCL` or `failed`."""
    remedy: str = ""
    """What is wrong and what to do, unless it is ready."""
    model: str = ""
    abi: str = ""
    android_version: str = ""
    free_bytes: int | None = None
    """In /data/local/tmp."""
    thermal_status: int | None = None
    libraries: tuple[tuple[str, str], ...] = ()
    """Each OpenCL library that the runner tried, and what came of it."""
    description: DeviceDescription | None = None
    """The OpenCL device with its limits."""


def local_names() -> list[str]:
    """`local`, then `local:N` for each further OpenCL device of this computer, then `native`."""
    from edgekit.devices.local import opencl_devices

    return ["local", *(f"local:{index}" for index in range(1, len(opencl_devices()))), "native"]


def attached_names() -> list[str]:
    """Every adb device, in any state. Starts an adb server if none runs. DeviceError says why there can be none."""
    return list(Server().states())


def examine(name: str) -> Facts:
    """Opens the device, which pushes the runner if it is missing. For several, use `in_parallel(examine, names)`."""
    facts = Facts(name)
    try:
        if shell := shell_of(name):
            state = shell.server.states().get(shell.serial, READY)
            if state != READY:
                return Facts(name, state, remedy_for(state))
            facts = _system_facts(shell)
        with open_device(name) as device:
            libraries = device.drivers.libraries if isinstance(device, RunnerDevice) else ()
            return replace(facts, libraries=libraries, description=device.description)
    except NoDriverError as error:
        return replace(facts, state="no OpenCL", remedy=error.remedy, libraries=error.libraries)
    except DeviceError as error:
        return replace(facts, state="failed", remedy=str(error))


def _system_facts(shell: Shell) -> Facts:
    found = system.read_system(shell)
    return Facts(
        name=shell.name,
        model=found.model,
        abi=found.abi or found.machine,
        android_version=found.android_version,
        free_bytes=system.free_bytes(shell),
        thermal_status=system.thermal_status(shell),
    )

"""What a device's operating system says of itself."""

import re
from dataclasses import dataclass

from edgekit.devices.adb.shell import Shell
from edgekit.errors import DeviceError

TEMPORARY = "/data/local/tmp"
OLDEST_API = 26  # Android 8, the first with sha256sum
ANDROID_ABIS = ("arm64-v8a", "armeabi-v7a", "x86_64")
PROPERTIES = ("product.model", "product.cpu.abi", "build.version.release", "build.version.sdk", "build.fingerprint")


@dataclass(frozen=True)
class System:
    """Android's properties are empty on a Linux board that has no getprop."""

    model: str
    abi: str
    android_version: str
    api_level: str
    fingerprint: str
    machine: str
    has_android_linker: bool

    @property
    def platform(self) -> str:
        """Which runner it needs."""
        if not self.has_android_linker:
            return f"linux-{self.machine}"
        if self.abi not in ANDROID_ABIS:
            raise DeviceError(f"edgekit has no runner for the ABI {self.abi!r}, only for {', '.join(ANDROID_ABIS)}")
        if self.api_level.isdecimal() and int(self.api_level) < OLDEST_API:
            raise DeviceError(f"edgekit needs Android 8 or later, and this device has {self.android_version}")
        return f"android-{self.abi}"


def read_system(shell: Shell) -> System:
    script = f"""
        for name in {" ".join(PROPERTIES)}; do echo "$name=$(getprop ro.$name)"; done
        echo "machine=$(uname -m)"
        for linker in /system/bin/linker64 /system/bin/linker; do [ ! -e $linker ] || echo linker=$linker; done
    """
    output = shell.run(script, "reading its properties").decode(errors="replace")
    found = dict(re.findall(r"^([\w.]+)=(.*)$", output, re.MULTILINE))
    model, abi, version, api_level, fingerprint, machine = (found.get(name, "") for name in (*PROPERTIES, "machine"))
    return System(model, abi, version, api_level, fingerprint, machine, "linker" in found)


def free_bytes(shell: Shell) -> int | None:
    output = shell.run(f"df -k {TEMPORARY} || true", "measuring its free space")
    available = re.search(rb"(\d+) +\d+% ", output)
    return int(available[1]) * 1024 if available else None


def thermal_status(shell: Shell) -> int | None:
    output = shell.run("dumpsys thermalservice || true", "reading its temperature")
    status = re.search(rb"Thermal Status: (\d)", output)
    return int(status[1]) if status else None

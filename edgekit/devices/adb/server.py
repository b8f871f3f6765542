"""Asks an adb server for its devices, and for connections to them."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from edgekit.devices.interface import chosen_timeout_s
from edgekit.errors import DeviceError, UsageError

DEFAULT_PORT = "5037"
LONGEST_STALL_S = 30.0
READY = "device"
REMEDIES = {
    "unauthorized": "Unlock it and accept the USB debugging prompt.",
    "offline": "Plug it in again or run `adb reconnect`; over a network, run `adb connect` again.",
    "no permissions": "Add a udev rule for it (Debian: android-sdk-platform-tools-common) and join the plugdev group.",
    "authorizing": "Wait a moment and try again.",
    "connecting": "Wait a moment and try again.",
}
INSTALL_ADB = "Install Android's platform tools (Debian: `apt install adb`) and put adb on PATH."


class NoAdbError(DeviceError):
    """No server runs on this computer, and there is no adb to start one."""


def stall_timeout_s() -> float:
    """For transfers and shell commands, which never have a reason to pause."""
    return min(chosen_timeout_s(LONGEST_STALL_S), LONGEST_STALL_S)


def remedy_for(state: str) -> str:
    return "" if state == READY else REMEDIES.get(state, "Boot it into Android.")


def default_address() -> str:
    """`HOST:PORT` by adb's own variables, or by adbutils' name for the host. Either part may be empty."""
    if setting := os.environ.get("ADB_SERVER_SOCKET"):
        kind, _, address = setting.partition(":")
        if kind != "tcp":
            raise UsageError(f"ADB_SERVER_SOCKET must be tcp:PORT or tcp:HOST:PORT, not {setting!r}")
        return address if ":" in address else f":{address}"
    address, host, port = (os.environ.get(f"ANDROID_ADB_SERVER_{part}", "") for part in ("ADDRESS", "HOST", "PORT"))
    return f"{address or host}:{port}"


def _start_server(port: int) -> None:
    """What adb says is shown only if it fails."""
    import adbutils

    try:
        command = [adbutils.adb_path(), "-P", str(port), "start-server"]
    except adbutils.AdbError:
        raise NoAdbError(f"adb was not found. {INSTALL_ADB}") from None
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=LONGEST_STALL_S)
    if done.returncode:
        raise OSError(f"it did not start. {done.stderr.strip()}")


@dataclass(frozen=True)
class Server:
    address: str = ""
    """`HOST` or `HOST:PORT`. Empty for the one that the `adb` command would use."""

    def name_of(self, serial: str) -> str:
        return f"{serial}@{self.address}" if self.address else serial

    def states(self) -> dict[str, str]:
        """The state of each attached device by serial, including those that cannot be used."""
        with self._connection() as connection:
            connection.send_command("host:devices")
            connection.check_okay()
            rows = (line.partition("\t") for line in connection.read_string_block().splitlines())
            # A state may go on with advice: "no permissions (missing udev rules? ...); see [...]".
            return {serial: state.split(" (")[0].split(";")[0] for serial, _, state in sorted(rows)}

    def require_ready(self, serial: str) -> None:
        states = self.states()
        if serial not in states:
            others = ", ".join([*map(self.name_of, states), "local", "native"])
            raise DeviceError(f"there is no device {self.name_of(serial)!r}. These are available: {others}")
        if states[serial] != READY:
            raise DeviceError(f"{self.name_of(serial)} is {states[serial]}. {remedy_for(states[serial])}")

    def open_service(self, serial: str, service: str) -> socket.socket:
        try:
            with self._connection() as connection:
                for command in (f"host:transport:{serial}", service):
                    connection.send_command(command)
                    connection.check_okay()
                stream: socket.socket = connection.conn.dup()
        except DeviceError as error:
            self.require_ready(serial)
            raise DeviceError(f"{self.name_of(serial)} gave no shell (edgekit needs Android 8): {error}") from None
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # without it a round trip takes 44 ms
        return stream

    def _host_and_port(self) -> tuple[str, int]:
        host, _, port = (self.address or default_address()).partition(":")
        if not (port := port or DEFAULT_PORT).isdecimal() or not 0 < int(port) < 2**16:
            raise UsageError(f"an adb server's port is a number, not {port!r}")
        return host or "127.0.0.1", int(port)

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        import adbutils  # slow to import, and `local` and `native` never need it

        host, port = self._host_and_port()
        try:
            try:  # adbutils would answer a server that it cannot reach by starting one on this computer, noisily
                socket.create_connection((host, port), stall_timeout_s()).close()
            except OSError:
                if self.address or host not in ("127.0.0.1", "localhost"):
                    raise
                _start_server(port)
            connection = adbutils.AdbClient(host, port).make_connection(stall_timeout_s())
            with connection.conn:  # the connection's own close() sleeps
                yield connection
        except (adbutils.AdbError, OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise DeviceError(f"the adb server at {host}:{port} failed: {error}") from None

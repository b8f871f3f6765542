"""Commands on a device, through adb's `shell,v2` service: separate stdout and stderr, and an exit status."""

import socket
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from edgekit.devices.adb.server import Server, stall_timeout_s
from edgekit.devices.channel import KEPT_LOG_BYTES, Channel
from edgekit.devices.interface import Contents
from edgekit.errors import DeviceError

PACKET = struct.Struct("<BI")  # stream, length
STDIN, STDOUT, STDERR, EXIT, CLOSE_STDIN = range(5)


@dataclass(frozen=True)
class Shell:
    server: Server
    serial: str

    @property
    def name(self) -> str:
        return self.server.name_of(self.serial)

    def start(self, script: str, timeout_s: float) -> "Command":
        """Whatever the script or its children create is private to the shell user. adbd's own mask is 0."""
        return Command(self.server.open_service(self.serial, f"shell,v2,raw:umask 077; {script}"), timeout_s)

    def run(self, script: str, doing: str, stdin: Iterable[Contents] | None = None) -> bytes:
        """The script's stdout. `doing` completes the sentence "it failed while ...".

        Without `stdin` the script must read none. Nothing is sent to it then: writing to one that has ended resets the
        connection, which can cost its output.
        """
        with self.start(script, stall_timeout_s()) as command:
            try:
                if stdin is not None:
                    with suppress(EOFError):  # it may end without reading everything
                        command.send(stdin)
                        command.close_stdin()
                output = command.receive_rest()
            except TimeoutError:
                raise DeviceError(f"{self.name} did not answer for {command.timeout_s:g} s while {doing}") from None
            status, log = command.ending()
        if status is None:
            raise DeviceError(f"{self.name} was lost while {doing}. Check the cable and `adb devices`, and try again")
        if status:
            raise DeviceError(f"{self.name} failed while {doing}: {log or f'status {status}'}")
        return bytes(output)


class Command(Channel):
    def __init__(self, connection: socket.socket, timeout_s: float) -> None:
        super().__init__(connection, timeout_s)
        self._packets = bytearray()
        self._log = b""
        self._status: int | None = None

    def ending(self) -> tuple[int | None, str]:
        return self._status, self._log.decode(errors="replace").strip()

    def close_stdin(self) -> None:
        self._send_raw(PACKET.pack(CLOSE_STDIN, 0))

    def _wrap(self, chunk: bytearray) -> Contents:
        return PACKET.pack(STDIN, len(chunk)) + chunk

    def _unwrap(self, data: bytes) -> None:
        self._packets += data
        while len(self._packets) >= PACKET.size:
            stream, length = PACKET.unpack_from(self._packets)
            if len(self._packets) < (end := PACKET.size + length):
                return
            payload = self._packets[PACKET.size : end]
            del self._packets[:end]
            if stream == STDOUT:
                self._received += payload
            elif stream == STDERR:
                self._log = (self._log + payload)[-KEPT_LOG_BYTES:]
            elif stream == EXIT:
                self._status, self._ended = int.from_bytes(payload, "little"), True

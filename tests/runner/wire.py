"""Frames as docs/protocol.md gives them, written apart from the package's own client."""

import struct

from edgekit.files import PACKAGE
from tests.fake_driver import HOST_PLATFORM

RUNNER = PACKAGE / "runners" / HOST_PLATFORM / "edgekit-runner"
MARKER = b"\nEDGEKIT-RUNNER\n"
GREETING_BYTES = len(MARKER) + 16
DESCRIBE, LOAD, WRITE, READ, RUN, PREDICT, RESET, BINARIES, CLOSE = range(1, 10)
OK, ERROR, PROGRESS = 100, 101, 102


def numbers(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def frame(kind, *parts):
    payload = b"".join(numbers(part) if isinstance(part, int) else part for part in parts)
    return numbers(kind, len(payload)) + payload


def load(path="model.ekm", cache="", flags=0):
    path, cache = str(path).encode(), str(cache).encode()
    return frame(LOAD, len(path), path, len(cache), cache, flags)


def predict(writes, reads):
    transfers = [*((memory, len(contents)) for memory, contents in writes.items()), *reads]
    return frame(PREDICT, len(writes), len(reads), *(numbers(*pair) for pair in transfers), *writes.values())


def next_frame(stream):
    """(kind, payload), or None at the end."""
    if not (header := stream.read(16)):
        return None
    kind, size = struct.unpack("<QQ", header)
    return kind, stream.read(size)


def next_reply(stream):
    while (reply := next_frame(stream))[0] == PROGRESS:
        pass
    return reply

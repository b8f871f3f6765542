"""Makes SIGTERM and SIGHUP end a command as Ctrl-C does: by an exception, on whose way out everything is cleaned up."""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from edgekit.files import cleanup

ENDING = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
GRACE_S = 8.0  # longer than closing a runner takes, and shorter than the 10 s after which `docker stop` kills


def until_signalled(command: Callable[[], int]) -> int:
    """The command's exit status, or 128 and the number of the signal that ended it. Only for the main thread."""
    received: list[int] = []

    def interrupt(number: int, _: FrameType | None) -> None:
        is_first = not received
        received.append(number)
        # `timeout` and systemd send two signals at once, and the second must not cut the cleaning short.
        if is_first or number == signal.SIGINT:
            raise KeyboardInterrupt

    listener, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_end_when_stuck, args=(listener,), daemon=True).start()
    atexit.register(_leave_if_signalled, received)  # after the exit handlers that the command adds
    status = 0
    try:
        for number in ENDING:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, interrupt)
        status = command()
    except BaseException:
        if not received:  # after SIGHUP, even printing fails
            raise
    return 128 + received[0] if received else status


def _end_when_stuck(listener: socket.socket) -> None:
    """Python handles a signal only once a driver or a runtime returns, which a hung one never does."""
    while (number := listener.recv(1)[0]) not in ENDING:
        pass
    time.sleep(GRACE_S)
    _exit(number)


def _leave_if_signalled(received: list[int]) -> None:
    """Before Python shuts down: that aborts the process if another device's thread is inside pyopencl."""
    if received:
        with suppress(OSError):
            sys.stdout.flush()
        _exit(received[0])


def _exit(number: int) -> None:
    cleanup.run_pending()
    os._exit(128 + number)

"""An oracle in a process of its own.

LiteRT and Paddle trust their files and inputs. Where a check of theirs fails they abort, or read out of bounds, and
that must not take the user's program with it. What they print stays out of its output too.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from edgekit.errors import EdgekitError, ModelError
from edgekit.files.cleanup import temporary_folder
from edgekit.oracles.interface import Tensors


class IsolatedOracle:
    def __init__(
        self,
        oracle_class: str,
        path: Path,
        outputs: Sequence[str] = (),
        signature: str = "",
        timeout_s: float | None = None,
    ) -> None:
        """`oracle_class` is "module:name", so that only the other process imports the runtime.

        That process is killed `timeout_s` after its start.
        """
        self._path = path
        self._lock = threading.Lock()
        resources = ExitStack()
        weakref.finalize(self, resources.close)
        self._log = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        scratch = resources.enter_context(temporary_folder())  # a process that is killed cannot remove its own files
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(scratch)},
        )
        resources.callback(_stop, self._process)
        if timeout_s:
            timer = threading.Timer(timeout_s, self._process.kill)
            timer.daemon = True
            timer.start()
            resources.callback(timer.cancel)
        self.notices: Sequence[str] = ()
        self.name: str = self._ask(oracle_class, path, outputs, signature)

    def run(self, inputs: Tensors, signature: str = "") -> dict[str, NDArray[Any]]:
        return dict(self._ask("run", dict(inputs), signature))

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        return dict(self._ask("trace", dict(inputs), names))

    def reset(self) -> None:
        self._ask("reset")

    def _ask(self, *request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        with self._lock:
            try:
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
                answer, self.notices = pickle.load(self._process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                raise self._crash() from None
        if isinstance(answer, EdgekitError):
            raise answer
        return answer

    def _crash(self) -> ModelError:
        status = self._process.wait()
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return ModelError(
            f"the reference runtime crashed on {self._path} with "
            + (f"signal {-status}" if status < 0 else f"status {status}")
            + ". The file may be damaged, or an input outside the range that the model takes"
            + (f". Its last message: {last_line}" if last_line else "")
        )


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # closing a pipe fails while it holds a request that was never read
        process.kill()


def _serve() -> None:
    """The first request makes the oracle, and each later one calls a method."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    oracle = None
    while True:
        name, *arguments = pickle.load(sys.stdin.buffer)
        try:
            if oracle is None:
                oracle = pkgutil.resolve_name(name)(*arguments)
                answer = oracle.name
            else:
                answer = getattr(oracle, name)(*arguments)
        except EdgekitError as error:
            answer = error
        pickle.dump((answer, oracle.notices if oracle else ()), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()

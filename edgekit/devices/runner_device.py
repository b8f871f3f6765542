"""What `native` and adb devices share: a runner process for each loaded plan, and recovery from stale files."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from itertools import accumulate, chain, pairwise
from pathlib import Path

from edgekit import modelfile
from edgekit.devices import binaries, protocol
from edgekit.devices.channel import Channel, bytes_of
from edgekit.devices.interface import (
    ANSWER_TIMEOUT_S,
    LOAD_TIMEOUT_S,
    Contents,
    Device,
    Reads,
    Session,
    chosen_timeout_s,
)
from edgekit.devices.progress import OnProgress, reporting
from edgekit.devices.protocol import NUMBER_BYTES, Drivers, FileRefusedError, Request, Runner, numbers
from edgekit.errors import DeviceError, RunnerLostError
from edgekit.plan import DeviceDescription, Plan


class RunnerDevice(Device):
    def __init__(self, name: str, on_progress: OnProgress) -> None:
        self.name = name
        self.timeout_s = chosen_timeout_s(LOAD_TIMEOUT_S)
        self._on_progress = on_progress
        self._spare: list[Runner] = []
        with ExitStack() as on_failure:
            runner = on_failure.enter_context(self._runner())
            self.drivers = runner.describe()
            self.description = self._choose(self.drivers)
            on_failure.pop_all()
        self._spare.append(runner)  # loading a driver takes long enough to do it only once

    @abstractmethod
    def _start(self, timeout_s: float) -> Channel:
        """Starts `edgekit-runner serve`."""

    @abstractmethod
    def _choose(self, found: Drivers) -> DeviceDescription: ...

    @abstractmethod
    def _placed(self, file: modelfile.Encoded, keep: bool, replace: bool) -> AbstractContextManager[str]:
        """The path at which the runner finds the file during the block. `replace` distrusts what is there."""

    @abstractmethod
    def _binary_folder(self, wanted: Sequence[Path]) -> str:
        """The runner's cache folder, holding those of the host's binaries that exist."""

    def _kill(self, process_id: int) -> None:
        """Ends a runner that outlived its channel."""

    def _forget(self, cached: Sequence[Path]) -> None:
        for path in cached:
            with suppress(OSError):
                path.unlink()

    def load(self, plan: Plan, keep: bool = False) -> Session:
        file = modelfile.encode_plan(dataclasses.replace(plan, layers=()))
        replace = rebuild = False  # each remedy is tried once
        while True:
            stages: set[int] = set()
            try:
                return self._load_once(plan, file, keep, replace, rebuild, stages)
            except FileRefusedError:
                if replace:
                    raise
                replace = True
            except RunnerLostError:
                if rebuild or protocol.LOADING_BINARY not in stages:
                    raise
                rebuild = True  # a stale binary can crash a driver

    def close(self) -> None:
        while self._spare:
            self._spare.pop().close()

    def _runner(self) -> Runner:
        with suppress(IndexError):
            runner = self._spare.pop()
            if runner.channel.is_quiet():
                return runner
            runner.close()
        return Runner(self.name, self._start(self._answer_timeout_s()), self._kill)

    def _answer_timeout_s(self) -> float:
        return min(self.timeout_s, chosen_timeout_s(ANSWER_TIMEOUT_S))

    def _load_once(
        self, plan: Plan, file: modelfile.Encoded, keep: bool, replace: bool, rebuild: bool, stages: set[int]
    ) -> Session:
        """Notes in `stages` what the runner got to, even if it fails."""
        cached = [binaries.path_of(self.description.key, program) for program in plan.programs] if keep else []

        def on_progress(stage: int, program: int) -> None:
            stages.add(stage)
            if stage == protocol.BUILDING_SOURCE:
                report(program)

        with ExitStack() as on_failure:
            with self._placed(file, keep, replace) as path:
                folder = self._binary_folder(cached) if keep else ""
                runner = on_failure.enter_context(self._runner())
                runner.channel.timeout_s = self.timeout_s
                with reporting(self._on_progress, self.name, "build", len(plan.programs)) as report:
                    compiled = runner.load(path, folder, rebuild, on_progress)
            if keep and (compiled or not all(map(binaries.read, cached))):
                for cache_file, binary in zip(cached, runner.binaries(), strict=False):
                    binaries.write(cache_file, binary)
            runner.channel.timeout_s = self._answer_timeout_s()
            on_failure.pop_all()
        suspects = cached if protocol.LOADING_BINARY in stages else []
        return RunnerSession(runner, plan, compiled, lambda: self._forget(suspects))


class RunnerSession(Session):
    def __init__(self, runner: Runner, plan: Plan, compiled: int, forget_binaries: Callable[[], None]) -> None:
        self.pushed_bytes = 0
        self.programs_compiled = compiled
        self.runner = runner
        self._plan = plan
        self._forget_binaries: Callable[[], None] | None = forget_binaries

    def write(self, memory: int, contents: Contents) -> None:
        self.runner.request(Request.WRITE, numbers(memory), contents)

    def read(self, memory: int, size_bytes: int | None = None) -> bytearray:
        size_bytes = self._plan.memories[memory].size_bytes if size_bytes is None else size_bytes
        return self.runner.request(Request.READ, numbers(memory, size_bytes), size_bytes=size_bytes)

    def run(self, start: int = 0, stop: int | None = None) -> None:
        self.time(start, stop)

    def predict(self, writes: Mapping[int, Contents], reads: Reads) -> list[bytearray]:
        return self.submit(writes, reads)()

    def submit(self, writes: Mapping[int, Contents], reads: Reads) -> Callable[[], list[bytearray]]:
        transfers = [*((memory, len(bytes_of(contents))) for memory, contents in writes.items()), *reads]
        header = numbers(len(writes), len(reads), *chain.from_iterable(transfers))
        size_bytes = NUMBER_BYTES + sum(size for _, size in reads)
        reply = self.runner.submit(Request.PREDICT, [header, *writes.values()], size_bytes)

        def results() -> list[bytearray]:
            payload = self._wait_for_launches(reply)
            ends = accumulate((size for _, size in reads), initial=NUMBER_BYTES)
            return [payload[start:stop] for start, stop in pairwise(ends)]

        return results

    def time(self, start: int = 0, stop: int | None = None, repeats: int = 1) -> float:
        request = numbers(start, len(self._plan.dispatches) if stop is None else stop, repeats)
        reply = self.runner.submit(Request.RUN, [request], NUMBER_BYTES)
        return protocol.numbers_in(self._wait_for_launches(reply))[0] / 1e9

    def reset(self) -> None:
        self.runner.request(Request.RESET)

    def close(self) -> None:
        self._forget_binaries = None
        self.runner.close()

    def _wait_for_launches(self, reply: protocol.Reply) -> bytearray:
        """A stale binary may load and fail only when it is launched. Then the next load builds from source."""
        forget_binaries, self._forget_binaries = self._forget_binaries, None
        try:
            return self.runner.wait(reply)
        except DeviceError:
            if forget_binaries:
                with suppress(DeviceError):
                    forget_binaries()
            raise

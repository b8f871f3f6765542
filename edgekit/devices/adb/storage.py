"""edgekit's folder on a device. Every name in it is made of a hash, never of a user's text.

runners/HASH/edgekit-runner    models/HASH.ekm    blobs/HASH.bin    binaries/HASH.bin    incoming/RANDOM.partial

All of it is private to the shell user. Files come through `cat`, and weights (blobs) through the runner, since
adb's own push opens them to everyone.
"""

import hashlib
import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from edgekit import modelfile
from edgekit.devices import binaries
from edgekit.devices.adb import system
from edgekit.devices.adb.shell import Shell
from edgekit.devices.channel import chunks
from edgekit.devices.interface import Contents
from edgekit.devices.progress import OnProgress, reporting
from edgekit.errors import DeviceError

ROOT = f"{system.TEMPORARY}/edgekit"
BINARIES = f"{ROOT}/binaries"
BLOBS = f"{ROOT}/blobs"
KEPT_MODEL_BYTES = 2**31  # past this, the plans and weights that were used longest ago are removed


def scratch_path() -> str:
    return f"{ROOT}/incoming/{secrets.token_hex(8)}.partial"


def blob_path(digest: str) -> str:
    return f"{BLOBS}/{digest}.bin"


def clean(shell: Shell) -> int:
    """Removes the whole folder, and gives the bytes that it took."""
    size = re.match(rb"\d+", shell.run(f"du -sk {ROOT}; rm -rf {ROOT}", "removing edgekit's files"))
    return int(size[0]) * 1024 if size else 0


class Storage:
    """Each `place_` method pushes only what the device lacks, and adds to `pushed_bytes`."""

    def __init__(self, shell: Shell, on_progress: OnProgress) -> None:
        self.pushed_bytes = 0
        self._last_model = ""
        self._shell = shell
        self._on_progress = on_progress

    def make_private(self) -> None:
        """Closes a folder that was left open. Its contents may come and go meanwhile, as other hosts deploy."""
        script = f"""
            [ -e {ROOT} ] || exit 0
            chmod 700 {ROOT} || {{ echo 'Another user, such as root, made it. Remove it as that user.' >&2; exit 1; }}
            chmod -R go-rwx {ROOT} || true
        """
        self._shell.run(script, f"making {ROOT} private")

    def place_runner(self, executable: Path) -> str:
        contents = executable.read_bytes()
        digest = hashlib.sha256(contents).hexdigest()
        path = f"{ROOT}/runners/{digest[:16]}/{executable.name}"
        if digest.encode() not in self._shell.run(
            f"[ -x {path} ] && sha256sum {path} || true", "looking for the runner"
        ):
            self.push([contents], len(contents), path, mode="700")
        return path

    def place_model(self, file: modelfile.Encoded, replace: bool) -> str:
        """The header ties a file to its name, and the runner checks the rest against the header."""
        path, header = f"{ROOT}/models/{file.content_hash}.ekm", file.header
        script = f"touch -c {path}; dd if={path} bs={len(header)} count=1 || true"
        if replace or header not in self._shell.run(script, "looking for the model"):
            self.push(file.pieces(), file.size_bytes, path)
        self._last_model = path
        return path

    def touch_blobs(self, digests: Collection[str]) -> set[str]:
        """Marks these as used now, and gives the hashes of all that the device has."""
        script = f"mkdir -p {BLOBS}; xargs touch -c; ls {BLOBS} || true"
        listing = self._shell.run(script, "looking for weights", ["\n".join(map(blob_path, digests)).encode()])
        return set(re.findall(r"^([0-9a-f]{64})\.bin$", listing.decode(errors="replace"), re.MULTILINE))

    def place_binaries(self, wanted: Sequence[Path]) -> None:
        present = self._shell.run(f"mkdir -p {BINARIES}; ls {BINARIES} || true", "looking for kernel binaries")
        for path in wanted:
            if path.name.encode() not in present.split() and (binary := binaries.read(path)):
                contents = binaries.seal(path, binary)
                with suppress(DeviceError):  # with no room for it, the source still builds
                    self.push([contents], len(contents), f"{BINARIES}/{path.name}")

    def push(self, pieces: Iterable[Contents], size_bytes: int, path: str, mode: str = "600") -> None:
        """The file appears whole or not at all, whoever else is pushing it."""
        self.require_room(size_bytes)
        partial = scratch_path()
        # After a failure the rest is still read, or the message would be lost with the connection.
        script = f"""
            trap 'rm -f {partial}' EXIT; trap 'exit 1' HUP PIPE
            mkdir -p {ROOT}/incoming {path.rpartition("/")[0]} && cat >{partial} || {{ cat >/dev/null; exit 1; }}
            [ "$(stat -c %s {partial})" = {size_bytes} ] && chmod {mode} {partial} && mv -f {partial} {path}
        """
        with reporting(self._on_progress, self._shell.name, "push", size_bytes) as report:

            def reported() -> Iterator[Contents]:
                sent = 0
                for chunk in chunks(pieces):
                    report(sent)
                    yield chunk
                    sent += len(chunk)

            self._shell.run(script, "receiving a file", reported())
        self.pushed_bytes += size_bytes

    def remove(self, paths: Sequence[str]) -> None:
        if paths:
            self._shell.run("xargs rm -f", "removing files", ["\n".join(paths).encode()])

    def require_room(self, size_bytes: int) -> None:
        free = system.free_bytes(self._shell)
        if free is not None and free < size_bytes:
            raise DeviceError(
                f"{self._shell.name} has too little free space: {free / 1e6:.1f} MB in {system.TEMPORARY}, for "
                f"{size_bytes / 1e6:.1f} MB. Free some, or run `edgekit clean` to remove earlier deployments"
            )

    def tidy(self, wanted_blobs: Collection[str]) -> None:
        """Removes what pushes that were cut off left an hour ago or more, and old plans and weights past the limit."""
        script = f"""
            find {ROOT} -name '*.partial' -mmin +60 | xargs rm -f
            find {ROOT}/models {BLOBS} -type f | xargs stat -c '%Y %s %n' || true
        """
        listing = self._shell.run(script, "listing its models").decode(errors="replace")
        found = re.findall(rf"^(\d+) (\d+) ({ROOT}/(?:models|blobs)/[0-9a-f]+\.(?:ekm|bin))$", listing, re.MULTILINE)
        spared = {self._last_model, *map(blob_path, wanted_blobs)}
        rows = sorted(((path in spared, int(used), int(size), path) for used, size, path in found), reverse=True)
        # The deployment before this one stays too, whatever its size. Its weights were touched after its plan.
        earlier = [(used, path) for own, used, _, path in rows if path.endswith(".ekm") and not own]
        for since, model in earlier[:1]:
            spared |= {model, *(path for _, used, _, path in rows if path.startswith(BLOBS) and used >= since)}
        totals = zip(rows, accumulate(size for _, _, size, _ in rows), strict=True)
        self.remove([path for (*_, path), total in totals if total > KEPT_MODEL_BYTES and path not in spared])

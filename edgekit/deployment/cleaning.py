"""Frees what deployments leave behind."""

from collections.abc import Sequence

from edgekit.deployment import plan_cache, tuning_store
from edgekit.devices import binaries, in_parallel
from edgekit.devices.adb import storage
from edgekit.devices.names import shell_of
from edgekit.errors import EdgekitError, UsageError
from edgekit.files.atomic import PARTIAL
from edgekit.files.places import CACHE_ENTRY

HOST = "host"


def clean(devices: Sequence[str] = (), *, tuning: bool = False) -> dict[str, int | EdgekitError]:
    """Removes edgekit's folder from each adb device named, and plans and kernel binaries from the host's cache.

    Tuning results took time to measure, so they go only with `tuning`. Gives the bytes freed, or the error, under each
    adb device's name and under "host". Models that are loaded keep running.
    """
    shells = [shell for name in devices if (shell := shell_of(name))]
    freed = dict(zip((shell.name for shell in shells), in_parallel(storage.clean, shells), strict=True))
    return {**freed, HOST: _clean_host(tuning)}


def _clean_host(tuning: bool) -> int | EdgekitError:
    """By pattern, since EDGEKIT_CACHE may name a folder that holds the user's own files too."""
    folders, patterns = (binaries.folder(), plan_cache.folder()), (CACHE_ENTRY, PARTIAL)
    files = [path for folder in folders for pattern in patterns for path in folder.glob(pattern)]
    files += [tuning_store.store_path()] if tuning else []
    freed = 0
    for path in files:
        try:
            freed += path.stat().st_size
            path.unlink()
        except FileNotFoundError:
            continue
        except OSError as error:
            return UsageError(f"cannot remove {path}: {error.strerror}")
    return freed

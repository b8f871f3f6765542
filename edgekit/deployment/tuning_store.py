"""Tuning results: for each device key, the best `Schedule` of each task. The store and shared files have one format."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from edgekit.errors import UsageError
from edgekit.files import atomic_file, cache_file, cache_folder, guard, will_read
from edgekit.plan import DeviceDescription, Schedule

FORMAT = "edgekit-tuning"
VERSION = 1
LOCK_TIMEOUT_S = 30


@dataclass(frozen=True)
class Table:
    device_name: str
    schedules: Mapping[str, Schedule]


def store_path() -> Path:
    return cache_folder() / "tuning" / f"v{VERSION}.json"


def lookup(device: DeviceDescription) -> Mapping[str, Schedule]:
    """By `Layer.task`. Empty for a device that was never tuned."""
    table = _stored().get(device.key)
    return table.schedules if table else {}


def record(device: DeviceDescription, schedules: Mapping[str, Schedule]) -> None:
    """Adds to the device's table, replacing the same tasks."""
    _merge({device.key: Table(device.name, schedules)})


def export_file(path: str | os.PathLike[str]) -> None:
    """Writes every device's table, to share."""
    contents = _encoded(_stored())
    with atomic_file(Path(path)) as stream:
        stream.write(contents)


def import_file(path: str | os.PathLike[str]) -> dict[str, Table]:
    """Adds a shared file's tables to the store, and gives them by device key."""
    tables = _read(Path(path))
    _merge(tables)
    return tables


def _stored() -> dict[str, Table]:
    """A missing or damaged store is an empty one: untuned plans are slower, not wrong."""
    will_read([store_path()], guard.TUNING)
    try:
        return _read(store_path())
    except UsageError:
        return {}


def _merge(added: Mapping[str, Table]) -> None:
    try:
        store_path().parent.mkdir(parents=True, exist_ok=True)
        with FileLock(store_path().with_suffix(".lock"), LOCK_TIMEOUT_S):
            tables = _stored()
            for key, table in added.items():
                tables[key] = Table(table.device_name, {**tables.get(key, table).schedules, **table.schedules})
            with cache_file(store_path()) as stream:
                stream.write(_encoded(tables))
    except OSError as error:
        raise UsageError(f"cannot store tuning results in {store_path()}: {error}") from None


def _encoded(tables: Mapping[str, Table]) -> bytes:
    document = {"format": FORMAT, "version": VERSION, "devices": {key: asdict(each) for key, each in tables.items()}}
    return json.dumps(document, indent=1, sort_keys=True).encode() + b"\n"


def _read(path: Path) -> dict[str, Table]:
    place, tables = "it", {}
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"the format is {document['format']!r}")
        if (version := int(document["version"])) != VERSION:
            raise UsageError(f"{path} is a tuning file of version {version}, not {VERSION}. Upgrade edgekit")
        for key, table in document["devices"].items():
            place, schedules = f"device {key}", {}
            name = str(table["device_name"] or key)
            for task, each in table["schedules"].items():
                place = f"task {task!r} of {name}"
                schedules[task] = _schedule(each)
            tables[key] = Table(name, schedules)
        return tables
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        cause = f"it is not JSON at line {error.lineno}, column {error.colno}" if error.doc else "it is empty"
    except KeyError as error:
        cause = f"{place} has no {error}"
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"{place} has a wrong value ({error})"
    raise UsageError(
        f"{path} is not an edgekit tuning file, or is damaged: {cause}. `edgekit tune --export` writes one"
    )


def _schedule(stored: Any) -> Schedule:
    """Its values need no check: the compiler ignores a schedule that is not among a layer's alternatives."""
    local_size: Any = stored["local_size"] and tuple(map(int, stored["local_size"]))
    storage: Any = stored["storage"] and str(stored["storage"])
    return Schedule(str(stored["variant"]), tuple(map(int, stored["tile"])), local_size, storage)

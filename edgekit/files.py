"""Where edgekit's own files are, and how it writes any file."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from edgekit.errors import UsageError

PACKAGE = Path(__file__).parent


def bundled(name: str) -> Path:
    """A top-level folder of the repository, which the wheel carries inside the package."""
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parent / name


def cache_folder() -> Path:
    return Path(os.environ.get("EDGEKIT_CACHE") or user_cache_path("edgekit"))


def user_path(text: str | os.PathLike[str]) -> Path:
    """With ~ expanded, which a shell does not do after NAME=."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for a file named ~x)


def refuse_to_replace(destination: Path, model_files: Iterable[Path]) -> None:
    if destination.exists() and any(file.exists() and file.samefile(destination) for file in model_files):
        raise UsageError(f"{destination} is the model itself, or holds its weights. Write to another file")


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file that appears at `path` whole when the block ends, or not at all."""
    partial = path.parent / f".edgekit-{secrets.token_hex(8)}.partial"
    try:
        with partial.open("xb") as stream:
            yield stream
        partial.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()

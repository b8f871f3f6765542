"""Where edgekit's own files are."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parents[1]
CACHE_ENTRY = "[0-9a-f]" * 64 + ".*"
"""The pattern of a plan's or a binary's name. EDGEKIT_CACHE may name a folder that holds the user's own files too."""
GROUP_AND_OTHERS = 0o077


def bundled(name: str) -> Path:
    """A top-level folder of the repository, which the wheel carries inside the package."""
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parent / name


def cache_folder() -> Path:
    return Path(os.environ.get("EDGEKIT_CACHE") or user_cache_path("edgekit"))


def private_folder(folder: Path) -> Path:
    """Makes a folder of the cache that only its owner can enter, or closes one that is open. Raises OSError."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if os.name == "posix" and folder.stat().st_mode & GROUP_AND_OTHERS:
        folder.chmod(0o700)
        for entry in folder.glob(CACHE_ENTRY):
            entry.chmod(0o600)
    return folder


def close_cache() -> None:
    """Makes private the plans and binaries that are there already, even if none is added."""
    for folder in (cache_folder() / "plans", cache_folder() / "binaries"):
        with suppress(OSError):
            if folder.is_dir():
                private_folder(folder)


def user_path(text: str | os.PathLike[str]) -> Path:
    """With ~ expanded, which a shell does not do after NAME=."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for a file named ~x)

"""How the public numeric functions refuse an argument."""

from edgekit.errors import UsageError


class ArgumentError(UsageError, ValueError):
    """Also a ValueError, which is what callers of NumPy-like functions catch."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise ArgumentError(complaint)

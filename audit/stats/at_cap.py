"""Did a response stop at a limit? Every comparison of a length with a cap is one of these three."""

from typing import Any

_COUNTING_ERROR = 0.02  # providers' counts miss a limit by a few tokens, either way
_FAR_SHORT = 0.9  # a truncated response may be logged without the tokens of its thinking or its last tool call


def is_at(lengths: Any, limit: Any) -> Any:
    return abs(lengths - limit) <= _COUNTING_ERROR * limit


def is_past(lengths: Any, limit: Any) -> Any:
    return lengths > (1 + _COUNTING_ERROR) * limit


def falls_short(lengths: Any, cap: Any) -> Any:
    """Whether something other than its own cap must have stopped a truncated response."""
    return lengths < _FAR_SHORT * cap

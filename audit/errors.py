"""The errors that a user can act on."""

from collections.abc import Iterable


class AuditError(Exception):
    """Wrong usage or unusable input. The message is one sentence and never quotes a log line."""


def not_one_of(what: str, value: object, choices: Iterable[str]) -> str:
    return f"unknown {what} {value!r}; choose from {', '.join(choices)}"

"""Errors, which are logged as an object, a message or a flag."""

import re
from collections.abc import Mapping
from typing import Any

from audit.endings.bodies.body import Choice, Choices
from audit.endings.bodies.values import Object, as_object, has, is_blank

# How SDKs and agents report a truncation as an error; "max_tokens is too large" is none. DuckDB uses it too.
LIMIT_ERROR = re.compile(
    r"LengthFinishReasonError|length ?limit ?was ?reached"  # OpenAI
    r"|IncompleteOutputException|incomplete due to a max_tokens"  # Instructor
    r"|OutputTokenLimitExceeded|Model token limit \([\w ]+\) exceeded"  # pydantic-ai
    r"|MaxTokensReachedException|MessageOutputLengthError"  # Strands, OpenCode
    r"|exceeded the \d+ output token maximum"  # Claude Code
    r"|(?:[Ii]ncomplete|[Tt]runcated|[Ss]topped)[^\n]{0,60}(?:reason|due to)\W{1,4}(?i:max_(?:output_)?tokens)"
    r"|^max_output_tokens$"
)
_NO_ERROR = re.compile(r"(0|2\d\d)(\.0)?|false|ok|success|\[\]")
_FAILED_STATUS = re.compile(r"[45][0-9][0-9]")
_KEYS_OF_AN_ERROR_BODY = ("error", "type", "request_id", "requestId", "user_id")  # the last is OpenRouter's
_DEEPEST = 8
# The names of google.rpc.Code, by number. Batch jobs give only the number.
_RPC_NAMES = (
    *("CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS"),
    *("PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED"),
    *("INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"),
)
_RPC_NAME_OF = {str(number): name for number, name in enumerate(_RPC_NAMES, 1)}


def choices(body: Object) -> Choices | None:
    """The ending of a body that holds nothing but an error."""
    is_flat = body.get("object") == "error" and has(body, "message", "type", "code")
    error = as_object(body.get("error"))
    is_wrapped = (
        has(error, "message", "type", "code", "status")
        and is_error(error)
        and all(key in _KEYS_OF_AN_ERROR_BODY or body.get(key) is None for key in body)
    )
    return (Choice(0, None),) if is_flat or is_wrapped else None


def error_in(body: Object) -> Any:
    if is_error(error := body.get("error")):
        return error
    if is_error(error := as_object(body.get("status_details")).get("error")):  # OpenAI's Realtime
        return error
    # Some servers send the error as the whole body.
    return {key: body.get(key) for key in ("type", "code")} if body.get("object") == "error" else None


def is_error(error: object) -> bool:
    if error is None:
        return False
    if isinstance(error, Mapping | list):
        return _says_something(error, _DEEPEST)
    if isinstance(error, str):
        return not is_blank(error) and not _NO_ERROR.fullmatch(error.strip().lower())
    return bool(error) and not (isinstance(error, int | float) and 200 <= error < 300)


def error_status(error: object) -> int | None:
    status = _part(error, "status_code") or _part(error, "code")
    return int(status) if _FAILED_STATUS.fullmatch(status) else None


def error_name(error: object) -> str | None:
    code = _part(error, "code")
    return (
        _part(as_object(error).get("innererror"), "code")
        or _part(as_object(error).get("error"), "type")
        or ("" if code.isdecimal() else code)
        or _part(error, "status")
        or _part(error, "type")
        or _RPC_NAME_OF.get(code)
    )


def _part(error: object, key: str) -> str:
    part = as_object(error).get(key)
    return str(part) if isinstance(part, str | int) else ""


def _says_something(value: object, depth: int) -> bool:
    """Whether an error has any content. Some loggers write an object of empty fields when there was no error."""
    if isinstance(value, Mapping | list):
        items = value.values() if isinstance(value, Mapping) else value
        return depth == 0 or any(_says_something(item, depth - 1) for item in items)
    return value >= 1 if isinstance(value, int | float) else bool(value)

"""What a file's sample suggests: where its fields might be, and which paths look private. Never a value."""

import re
from collections import defaultdict

from audit.endings.mapping import Mapping
from audit.ingest.load.formats import usual_names
from audit.ingest.open.paths import leaves, squashed
from audit.model import Row, Survey

_ROWS = 200
_PRIVATE = re.compile(
    r"(system|user|raw)?(prompt|question|instruction|message|content|text|reply|answer|completion|query|argument)s?"
    r"(text)?|(request|response|additional)?headers?|authorization|cookie|apikey|(end)?user(id|name|email)?|email"
    r"|(requester|client)?ip(address)?|inputs?|outputs?|(input|output)(value|bodyjson)|thinking|reasoningcontent"
)
_PROPOSED = (
    "timestamp",
    "request_id",
    "route_id",
    "model_alias",
    "provider_family",
    "input_units",
    "output_units",
    "max_output_units",
)
_OTHER_NAMES = {
    "timestamp": r"when|date(time)?|at|.*(created|started|logged)at",
    "route_id": r"endpoint|feature|usecase|service",
    "input_units": r".*(prompt|input|context)tokens?(count)?|tokensin",
    "output_units": r".*(completion|output|generated|candidates)tokens?(count)?|tokensout",
}
# A key may be data, such as an address, a prompt or an API key. One that is surely a key is made of words.
_KEY = re.compile(r"[@$]?[A-Za-z_]{1,40}(\d{0,2}[_-][A-Za-z_]{1,40}){0,6}\d{0,2}(\[0\])*|\d{1,2}")


def survey(name: str, rows: list[Row], mapping: Mapping, refusal: str | None = None) -> Survey:
    values: dict[str, list[object]] = defaultdict(list)
    for row in rows[:_ROWS]:
        for path, value in leaves(_with_attributes_as_keys(row)):
            values[path].append(value)
    columns = {key for key in (rows[0] if len(rows) > 1 else ()) if all(key in row for row in rows[:_ROWS])}

    def is_name(path: str) -> bool:
        """Only a column, which every row has, may have spaces in its name."""
        is_column = path in columns and path.count(" ") < 4
        return all(map(_KEY.fullmatch, re.split(r"[. ]" if is_column else r"\.", path)))

    # The keys of JSON that was saved as text may be a reply's own.
    texts = {path for row in rows[:_ROWS] for path, _ in leaves(_with_attributes_as_keys(row), decode=False)}
    private = {
        next((text for text in texts if prefix.startswith((f"{text}.", f"{text}["))), prefix)
        for path, found in values.items()
        if (prefix := _private_part(path, found))
    }
    named = {path: found for path, found in values.items() if is_name(path)}
    return Survey(name, sorted(filter(is_name, private)), _proposed(named, mapping), refusal)


def _with_attributes_as_keys(value: object, depth: int = 0) -> object:
    """OTLP lists attributes as {key, value} pairs, which would hide their names."""
    if depth > 10 or not isinstance(value, dict | list):
        return value
    if isinstance(value, dict):
        return {key: _with_attributes_as_keys(item, depth + 1) for key, item in value.items()}
    if value and all(isinstance(item, dict) and item.keys() == {"key", "value"} for item in value):
        return {str(item["key"]): item["value"] for item in value}
    return [_with_attributes_as_keys(item, depth + 1) for item in value[:50]]


def _private_part(path: str, found: list[object]) -> str | None:
    """The path up to its first private-looking key, or all of it if it holds prose."""
    parts = path.split(".")
    is_text = any(isinstance(value, str) and value and not value.isdigit() for value in found)
    for i, part in enumerate(parts):
        key = squashed(part.split("[")[0])
        if _PRIVATE.fullmatch(key) and (is_text or "user" in key) and "token" not in path.lower():
            return ".".join(parts[: i + 1]).removesuffix("[0]")
    return path if any(isinstance(value, str) and value.count(" ") >= 12 for value in found) else None


def _proposed(values: dict[str, list[object]], mapping: Mapping) -> dict[str, str]:
    def merit(path: str) -> tuple[bool, int, int]:
        causes = [mapping.look_up(value).cause for value in values[path] if isinstance(value, str) and len(value) < 80]
        known = [cause for cause in causes if cause not in ("unmapped", "not_logged")]
        if 2 * len(known) < len(values[path]):
            return False, 0, 0
        return bool(re.search("reason|finish|stop", path, re.IGNORECASE)), len({*known}), len(known)

    reason = max(values, key=merit, default=None)
    if reason is None or not merit(reason)[2]:
        return {}
    proposed = {"native_reason": reason}
    for field in _PROPOSED:
        for path in sorted(values, key=lambda path: path.count(".")):
            key = squashed(path.rpartition(".")[2])
            if usual_names().get(key) == field or re.fullmatch(_OTHER_NAMES.get(field, "$^"), key):
                proposed[field] = path
                break
    return proposed

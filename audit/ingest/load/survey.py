"""What a file's sample suggests: where its fields might be, and which paths look private. Never a value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from audit.config import Config, FieldPath
from audit.core.accounts import Survey
from audit.core.phrases import squashed
from audit.endings.states import FINISHED, STATE_OF
from audit.ingest.load.formats import usual_names
from audit.ingest.load.general.calls import CallReader, Origin, Tally
from audit.ingest.load.general.finder import Finder
from audit.ingest.load.paths import PLAIN_KEY, opened
from audit.ingest.open.documents import Document
from audit.ingest.open.layouts import OpenedFile
from audit.ingest.open.pairs import RESPONSE_ID

_ROWS, _CALLS = 200, 400
_PRIVATE = re.compile(
    r"(system|user|raw)?(prompt|question|instruction|message|content|text|reply|answer|completion|query|argument)s?"
    r"(text)?|(request|response|additional)?headers?|authorization|cookie|apikey|(end)?user(id|name|email)?|email"
    r"|(requester|client)?ip(address)?|(span)?(in|out)puts?|(input|output)(value|bodyjson)|thinking|reasoningcontent"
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
_NAMES_AN_ENDING = re.compile(r"reason|finish|stop|end|why|terminat", re.IGNORECASE)
# Any job or command ends with one of these, so they do not show that a model is behind a field.
_WORDS_OF_ANY_JOB = frozenset({
    "completed", "complete", "success", "done", "failed", "error", "cancelled", "canceled", "timeout", "other",
    "unknown", "in_progress", "queued", "incomplete", "aborted", "abort", "finished", "end",
})  # fmt: skip
_NAMES_ANOTHER_CALL = re.compile("prev|parent|prior|last|first|reply|orig|retry", re.IGNORECASE)
# A date with its hour, or seconds to nanoseconds since 1970. No duration is that long.
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:.*|(1[4-9]|2[01])\d{8}(\d{3}){0,3}(\.\d+)?")
_SURELY_KNOWN = 0.8


def survey(file: OpenedFile, sample: list[Document], config: Config) -> Survey:
    if file.header and not file.header.is_sure:
        return Survey(file.file.name)
    rows = [document.value for document in (*sample[:_ROWS], *file.probes()) if document.value]
    values: dict[str, list[object]] = defaultdict(list)
    private = set()
    for path, shown, value in (leaf for row in rows for leaf in _leaves(row)):
        values[path].append(value)
        private.add(_private_part(shown, value))
    near, hidden = _near_calls(sample, config)
    near, hidden = (near, hidden | private) if near else (values, private)
    columns = {key for key in (rows[0] if len(rows) > 1 else ()) if all(key in row for row in rows)}

    def is_name(path: str) -> bool:
        """Whether a key is safe to show as a name. Only a column, which every row has, may have spaces in it."""
        is_column = path in columns and path.count(" ") < 4
        return all(map(PLAIN_KEY.fullmatch, re.split(r"[. ]" if is_column else r"\.", path)))

    found = Survey(file.file.name, sorted(path.replace("[*]", "[0]") for path in private if path and is_name(path)))
    usable = {path: listed for path, listed in near.items() if is_name(path) and not _is_hidden(path, hidden)}
    found = replace(
        found,
        name_paths={path: len({*listed}) for path, listed in usable.items() if _may_be_names(path, listed)},
        number_paths=[path for path, listed in usable.items() if all(map(_is_count, listed))],
        time_paths=[path for path, listed in usable.items() if all(map(_is_time, listed))],
        response_id_paths=[path for path, listed in usable.items() if _are_response_ids(path, listed)],
    )
    proposed = _proposed({path: listed for path, listed in values.items() if is_name(path)}, config)
    return _tried(found, proposed, file, sample, config) if proposed else found


def _leaves(
    value: Any, path: str = "", shown: str | None = None, depth: int = 0, items: int = 8
) -> Iterator[tuple[str, str, object]]:
    """Each plain value with its path, and the part of that which may be shown: a reply's own keys may not."""
    inner = opened(value)
    shown = shown or (path if isinstance(value, str) and inner is not value else None)
    if isinstance(inner, dict) and depth < 12:
        for key, item in inner.items():
            yield from _leaves(item, f"{path}.{key}" if path and key else path or str(key), shown, depth + 1, items)
    elif isinstance(inner, list) and depth < 12:
        for item in inner[:items]:
            yield from _leaves(item, f"{path}[{'*' if isinstance(item, dict) else 0}]", shown, depth + 1, items)
    elif inner is not None:
        yield path, shown or path, inner


def _private_part(path: str, value: object) -> str | None:
    """The path up to its first private-looking key, or all of it if it holds prose."""
    parts = path.split(".")
    is_text = isinstance(value, str) and bool(value) and not value.isdigit()
    for i, part in enumerate(parts):
        key = squashed(part.split("[")[0])
        if _PRIVATE.fullmatch(key) and (is_text or "user" in key) and "token" not in path.lower():
            return re.sub(r"(\[.\])+$", "", ".".join(parts[: i + 1]))
    return path if isinstance(value, str) and value.count(" ") >= 12 else None


def _near_calls(sample: list[Document], config: Config) -> tuple[dict[str, list[object]], set[str | None]]:
    """The values that a path can reach from each call or span: its own, and those of the objects around it."""
    finder, values, private = Finder(config.reading), defaultdict[str, list[object]](list), set[str | None]()
    for match in islice((match for row in sample for match in finder.matches(row)), _CALLS):
        own = max((i for i, frame in enumerate(match.frames) if frame.is_one_of_many), default=0)
        for frame in (*match.frames[: own + 1], *(match.frames[own + 1 :][-1:] if match.format.signs else ())):
            for path, shown, value in _leaves(frame.value, items=0):
                values[path].append(value)
                private.add(_private_part(shown, value))
    return values, private


def _is_hidden(path: str, private: set[str | None]) -> bool:
    """Whether it lies in a list, or in what someone wrote."""
    parts = (part for part in private if part and f"{path}.".startswith(f"{part}."))
    return "[" in path or any(not re.search("user|email", part, re.I) for part in parts)


def _may_be_names(path: str, values: list[object]) -> bool:
    is_short = all(type(it) in (str, int) and len(text := str(it)) <= 100 and text.count(" ") <= 2 for it in values)
    return is_short and not re.search(r"key|token|secret|passw|auth|cookie|signature", path, re.I)


def _are_response_ids(path: str, values: list[object]) -> bool:
    is_its_own = not _NAMES_ANOTHER_CALL.search(path) and len({*values}) >= 0.9 * len(values)
    return is_its_own and all(RESPONSE_ID.fullmatch(str(value)) for value in values)


def _is_count(value: object) -> bool:
    return re.fullmatch(r"\d{1,7}(\.0)?", str(value)) is not None


def _is_time(value: object) -> bool:
    return _TIME.fullmatch(str(value)) is not None


def _proposed(values: dict[str, list[object]], config: Config) -> dict[str, str]:
    def merit(path: str) -> tuple[bool, int, int]:
        entries = [
            config.mapping.look_up(value) for value in values[path] if isinstance(value, str) and len(value) < 80
        ]
        known = [entry for entry in entries if entry.cause not in ("unmapped", "not_logged")]
        telling = {entry.cause for entry in known if entry.word not in _WORDS_OF_ANY_JOB}
        is_named = bool(_NAMES_AN_ENDING.search(path.rpartition(".")[2]))
        is_ending = telling & {*FINISHED, "output_cap"} and (is_named or len(telling) > 1 or "output_cap" in telling)
        if not is_ending or len(known) < _SURELY_KNOWN * len(values[path]):
            return False, 0, 0
        return is_named, len(telling), len(known)

    reason = max(values, key=merit, default=None)
    if reason is None or not merit(reason)[2]:
        return {}
    proposed, own_list = {"native_reason": reason}, reason.rpartition("[*]")[0]
    # A field of a call lies in the call's own item of a list, or outside every list; the nearest is the likeliest.
    near = [path for path in values if path.rpartition("[*]")[0] in (own_list, "")]
    near.sort(key=lambda path: (path.rpartition("[*]")[0] != own_list, path.count(".")))
    for field in _PROPOSED:
        for path in near:
            key = squashed(path.rpartition(".")[2])
            is_own = path.rpartition("[*]")[0] == own_list or field in ("timestamp", "route_id", "model_alias")
            is_count = all(str(value).replace(".", "", 1).isdecimal() for value in values[path])
            is_like = usual_names().get(key) == field or re.fullmatch(_OTHER_NAMES.get(field, "$^"), key)
            is_duration = field == "timestamp" and all(map(_is_count, values[path]))
            if is_own and is_like and not is_duration and (is_count or not field.endswith("_units")):
                proposed[field] = path
                break
    return proposed


def _tried(found: Survey, proposed: dict[str, str], file: OpenedFile, sample: list[Document], config: Config) -> Survey:
    """A mapping is proposed only if reading the sample with it gives endings."""
    reading = replace(config.reading, fields={name: FieldPath((path,)) for name, path in proposed.items()}, labels={})
    reader = CallReader(reading, Origin(file.file, has_prose=file.has_prose), Tally())
    reasons = [row.get("mapped_0") for _, row in (*reader.read(sample), *reader.close())]
    causes = [config.mapping.look_up(reason).cause for reason in reasons]
    if 2 * sum(cause not in ("unmapped", "not_logged") for cause in causes) < max(len(causes), 1):
        return found
    truncated = sum(STATE_OF[cause] == "incomplete_limit" for cause in causes)
    return replace(
        found, proposed_fields=proposed, would_count={"rows": len(sample), "answers": len(causes), "cut": truncated}
    )

"""How one file is to be read. Files with equal plans are read in one statement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from audit.config import FieldPath, Reading
from audit.ingest.load.formats import FORMATS, THE_ROW, Format, body_places, declared_paths, recognize
from audit.ingest.open.examine import Examined, NotALog
from audit.ingest.open.paths import FILE_NAME, Steps, find, segments, squashed
from audit.model import Row

TEXT = "VARCHAR"
Shape = dict[str, Any]  # as json_transform takes it: TEXT, a Shape, or a list of one Shape


@dataclass(frozen=True)
class Extraction:
    """A field or a label that the user mapped."""

    name: str
    is_label: bool
    candidates: tuple[Steps, ...]
    pattern: str | None


@dataclass(frozen=True)
class Plan:
    format: Format
    layout: str
    codec: str
    columns: tuple[tuple[str, str], ...]
    bodies: tuple[Steps, ...]
    respelled: tuple[tuple[str, str], ...]  # a key of the shape, and another spelling that the file uses
    as_text: frozenset[str]  # keys whose objects are saved as text
    extractions: tuple[Extraction, ...]

    def joined_with(self, earlier: "Plan") -> "Plan":
        """A plan that also reads whatever ``earlier``, made from other rows of the same file, does."""
        bodies = self.bodies if self.format != earlier.format else _in_order({*self.bodies, *earlier.bodies})
        return replace(
            earlier,
            format=self.format,
            bodies=bodies if self.format.name == "response" else self.bodies,
            respelled=tuple(dict.fromkeys((*earlier.respelled, *self.respelled))),
            as_text=self.as_text | earlier.as_text,
        )


def formats_in(examined: Examined, reading: Reading) -> list[str]:
    """The file's format, then any other that its sample also shows."""
    if reading.input_format:
        return [reading.input_format]
    if examined.is_sse:
        return ["stream"]
    if names := recognize(examined.rows):
        return names
    if any(find(field.path, examined.rows) for field in reading.fields.values()):
        return ["decision_record"]
    raise NotALog(
        f"{examined.file.name} has no stop reason field that audit knows, so no rate can be given; "
        "`audit inspect` shows what it holds, and --field native_reason=PATH maps one"
    )


def plan_for(examined: Examined, format: Format, reading: Reading) -> Plan:
    rows = examined.rows
    bodies = _bodies(format, rows)
    shape = shape_of(format, bodies)
    extractions = tuple(
        _extraction(name, is_label, field, rows)
        for is_label, fields in ((False, reading.fields), (True, reading.labels))
        for name, field in fields.items()
    )
    spelled = _spellings(format, bodies)
    keys = sorted({key for row in rows for key in row} | {name for name, _ in examined.columns})
    declared = {key.lower() for key in shape}
    respelled = tuple(
        (spelled[squashed(key)], key) for key in keys if key.lower() not in declared and squashed(key) in spelled
    )
    nested = [key for key in keys if shape.get(spelled.get(key.lower(), ""), TEXT) != TEXT]
    as_text = {key.lower() for key in nested if any(isinstance(row.get(key), str) for row in rows)}
    if format.name == "litellm":  # one export can hold both objects and text
        as_text |= {"response", "metadata"}
    return Plan(
        format,
        examined.layout,
        examined.codec,
        examined.columns,
        bodies,
        respelled,
        frozenset(as_text),
        extractions,
    )


@cache
def shape_of(format: Format, bodies: tuple[Steps, ...]) -> Shape:
    """The parts of a row that are parsed. Prompts and replies are not among them."""
    shape: Shape = {}
    for name in filter(None, (format.builds_on, format.name)):
        _add_declared(shape, name, THE_ROW)
    for place in bodies:
        _add_declared(shape, "_bodies", place)
    return shape


@cache
def body_shape() -> Shape:
    return _add_declared({}, "_bodies", THE_ROW)


def paths_found(plan: Plan, rows: Sequence[Row]) -> dict[str, str]:
    """For each field, the first of its paths at which the sample has a value."""
    found = {}
    for field, paths in _paths_by_field(plan).items():
        steps = next((steps for path in paths if (steps := find(path, rows))), None)
        if steps:
            found[field] = ".".join(steps)
    traced = FORMATS["spans"] if plan.format.whole_rows else plan.format
    text = str(rows[:200]) if traced.paths("finds") else ""
    for field, names in traced.paths("finds").items():
        if name := next((name for name in names if name in text), None):
            found.setdefault(field, name)
    return found | {item.name: ".".join(item.candidates[0]) for item in plan.extractions if not item.is_label}


def _paths_by_field(plan: Plan) -> dict[str, list[str]]:
    own = [declared_paths(name, "reads") for name in (plan.format.builds_on, plan.format.name) if name]
    in_bodies = [
        {
            field: [".".join((*place, path)) for path in paths]
            for field, paths in declared_paths("_bodies", "reads").items()
        }
        for place in plan.bodies
    ]
    merged: dict[str, list[str]] = {}
    for table in (*own, *in_bodies):
        for field in table.keys() - {"also"}:
            merged.setdefault(field, []).extend(table[field])
    return merged


def _bodies(format: Format, rows: Sequence[Row]) -> tuple[Steps, ...]:
    if format.name != "response":
        return format.bodies
    places = {place for row in rows for place in body_places(row)}
    # Under this key, something other than a body is the reply itself.
    if not any(row.get("response") for row in rows):
        places.add(("response",))
    return _in_order({*places, THE_ROW})


def _in_order(places: set[Steps]) -> tuple[Steps, ...]:
    return tuple(sorted(places, key=lambda place: (-len(place), place[:1] != ("response",), place)))


@cache
def _spellings(format: Format, bodies: tuple[Steps, ...]) -> dict[str, str]:
    keys = list(shape_of(format, bodies))
    return {squashed(key): key for key in reversed(keys)} | {key.lower(): key for key in keys}


def _extraction(name: str, is_label: bool, field: FieldPath, rows: Sequence[Row]) -> Extraction:
    if field.path == FILE_NAME:
        return Extraction(name, is_label, ((FILE_NAME,),), field.pattern)
    parts = segments(field.path)
    # With no example to go by, the dots may part keys, or belong to one as in a span's attributes.
    guesses = (parts, (".".join(parts),), (parts[0], ".".join(parts[1:])) if len(parts) > 1 else parts)
    found = find(field.path, rows)
    return Extraction(name, is_label, tuple(dict.fromkeys((found, parts) if found else guesses)), field.pattern)


def _add_declared(shape: Shape, file: str, place: Steps) -> Shape:
    for paths in declared_paths(file, "reads").values():
        for path in paths:
            _add_path(shape, [*place, *path.split(".")])
    return shape


def _add_path(shape: Shape, steps: list[str]) -> None:
    name = steps[0].removesuffix("[]")
    key = next((key for key in shape if key.lower() == name.lower()), name)
    if len(steps) == 1:
        shape.setdefault(key, TEXT)
        return
    if shape.get(key, TEXT) == TEXT:
        shape[key] = [{}] if steps[0].endswith("[]") else {}
    _add_path(shape[key][0] if isinstance(shape[key], list) else shape[key], steps[1:])

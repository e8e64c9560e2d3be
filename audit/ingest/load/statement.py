"""A plan as one INSERT: reader -> the shape's keys -> the format's SELECT -> the user's fields -> types.

Only names are written into the text, as quoted identifiers. Every value is bound.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from audit.fields import FIELDS
from audit.ingest.load.formats import THE_ROW
from audit.ingest.load.plan import TEXT, Extraction, Plan, body_shape, shape_of
from audit.ingest.open.containers import PARQUET
from audit.ingest.open.examine import CSV
from audit.ingest.open.paths import FILE_NAME, Steps
from audit.store.sql import identifier, sql

_ALWAYS_KEPT = ("source_id", "position", "kind", "is_call", "opens_row", "misread", "reason_rewritten")
_OPTIONAL_OUTPUTS = {
    "position": "null::bigint",
    "labels": "null::map(varchar, varchar)",
    "reason_rewritten": "null::boolean",
    "span": "null::struct(trace varchar, id varchar, parent varchar, name varchar)",
    "is_call": "null::boolean",
    "opens_row": "true",
}


class Statement:
    """Besides ``values``, its SQL takes $files, $names, $source_ids and $object_size."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.shape = shape_of(plan.format, plan.bodies)
        self.values: dict[str, object] = {"layout": plan.layout, "codec": plan.codec}
        self._is_json = plan.layout not in (CSV, PARQUET)
        self._json_columns: dict[str, str] = {}
        # A key that the user's paths go into must be read whole.
        self._as_text = plan.as_text | {steps[0].lower() for item in plan.extractions for steps in item.candidates}
        self._steps = self._whole_rows() if plan.format.whole_rows else self._shaped_rows()
        self.values["columns"] = self._json_columns or dict(plan.columns)
        self.keys_read = [*self._json_columns]

    def formatted(self) -> str:
        """The format's own rows. Which columns it has is learnt by describing this."""
        return _with(self._steps, "from formatted")

    def insert(self, outputs: Sequence[str], kept: Sequence[str] | None) -> str:
        columns = ", ".join((*_ALWAYS_KEPT, *kept)) if kept else "*"
        steps = {**self._steps, "named": self._named(outputs)}
        return "insert into records by name\n" + _with(steps, f"select {columns} from ({sql('load/typed')})")

    def _shaped_rows(self) -> dict[str, str]:
        keys = [identifier(key) for key in self.shape]
        shaped = [f"{self._key(key)} as {identifier(key)}" for key in self.shape]
        line = {
            "source_id": "source_id",
            "is_empty": " and ".join(f"{name} is null" for name in (*keys, *self._mapped_columns(from_row=True))),
            **({"body": "digest(provider_body)"} if self.plan.bodies else {}),
            **({"request": "request"} if "request" in self.shape else {}),
            **{name: name for name in self._mapped_columns()},
        }
        selected = ", ".join(["source_id", *shaped, *self._mapped()])
        steps = {
            "file_rows": sql(f"load/read:read_{'json' if self._is_json else self.plan.layout}"),
            "shaped": f"select {selected} from file_rows",
            "with_body": f"select *, {self._body()} as provider_body from shaped",
            "raw": f"select {', '.join(keys)}, {_struct(line)} as line from with_body",
        }
        if base := self.plan.format.builds_on:
            steps[base] = sql(f"formats/{base}")
        return {**steps, "formatted": sql(f"formats/{self.plan.format.name}")}

    def _whole_rows(self) -> dict[str, str]:
        if self._is_json:
            steps = {"lines": sql("load/read:read_documents")}
        else:
            cells = ", ".join(f"{self._bind(name)}, {identifier(name)}" for name, _ in self.plan.columns)
            steps = {
                "file_rows": sql(f"load/read:read_{self.plan.layout}"),
                "lines": f"select source_id, false as is_empty, json_object({cells}) as document from file_rows",
            }
        is_otlp = self.plan.format.name == "otlp"
        steps["documents"] = sql("formats/otlp") if is_otlp else "select *, true as opens_row from lines"
        steps["shaped"] = f"select {', '.join(['*', *self._mapped()])} from documents"
        line = {name: name for name in ("source_id", "is_empty", "opens_row", *self._mapped_columns())}
        steps["raw"] = f"select document, {_struct(line)} as line from shaped"
        return {**steps, "formatted": sql("formats/spans")}

    def _key(self, key: str) -> str:
        """One key of the shape, in the shape's type, however the file spells and stores it."""
        shape = self.shape[key]
        spellings = [key, *(other for name, other in self.plan.respelled if name == key)]
        if self._is_json and shape != TEXT and len(spellings) == 1 and key.lower() not in self._as_text:
            self._json_columns[key] = _type(shape)
            return identifier(key)
        text = _coalesce([self._text(spelling) for spelling in spellings])
        if shape == TEXT:
            return text
        return f"try(json_transform(json_in({text}), {self._bind(json.dumps(shape))}))"

    def _text(self, key: str) -> str:
        """A top-level key as text, with objects and lists as JSON."""
        if self._is_json:
            key = next((known for known in self._json_columns if known.lower() == key.lower()), key)
            self._json_columns[key] = TEXT
            return identifier(key)
        name, kind = next((column for column in self.plan.columns if column[0].lower() == key.lower()), ("", ""))
        if not name:
            return "null::varchar"
        if kind == "JSON":
            return f"({identifier(name)} ->> '$')"
        if kind == "BLOB":
            return f"try(decode({identifier(name)}))"
        if kind.startswith(("STRUCT", "MAP", "VARIANT")) or kind.endswith("]"):
            return f"(to_json({identifier(name)}) ->> '$')"
        return f"nullif(trim({identifier(name)}), '')" if self.plan.layout == CSV else f"{identifier(name)}::varchar"

    def _body(self) -> str:
        keys = {key.lower(): key for key in self.shape}
        places = [
            _struct({key: identifier(keys[key.lower()]) for key in body_shape()})
            if place == THE_ROW
            else ".".join(map(identifier, place))
            for place in self.plan.bodies
        ]
        return _coalesce([f"{place}::{_type(body_shape())}" for place in places] or ["null"])

    def _mapped_columns(self, *, from_row: bool = False) -> list[str]:
        items = enumerate(self.plan.extractions)
        return [f"mapped_{i}" for i, item in items if not (from_row and item.candidates == ((FILE_NAME,),))]

    def _mapped(self) -> list[str]:
        return [f"{self._extracted(item)} as mapped_{i}" for i, item in enumerate(self.plan.extractions)]

    def _extracted(self, item: Extraction) -> str:
        value = _coalesce([self._followed(steps) for steps in item.candidates])
        if item.pattern:
            value = f"regexp_extract({value}, {self._bind(item.pattern)}, {min(re.compile(item.pattern).groups, 1)})"
        return f"nullif({value}, '')"

    def _followed(self, steps: Steps) -> str:
        if steps == (FILE_NAME,):
            return "$names[list_position($source_ids, source_id)]"
        value, rest = ("document", steps) if self.plan.format.whole_rows else (self._text(steps[0]), steps[1:])
        for step in rest:
            escaped = step.replace("~", "~0").replace("/", "~1")
            pointer = f"$[#{step}]" if re.fullmatch(r"-\d+", step) else f"/{escaped}"
            value = f"try(({value}) ->> {self._bind(pointer)})"
        return value

    def _named(self, outputs: Sequence[str]) -> str:
        given = {name: f"{name}::varchar" if name in outputs else "null::varchar" for name in FIELDS}
        given |= {name: name if name in outputs else default for name, default in _OPTIONAL_OUTPUTS.items()}
        labels = []
        for i, item in enumerate(self.plan.extractions):
            if item.is_label:
                labels.append(_struct({"key": self._bind(item.name), "value": f"line.mapped_{i}"}))
            else:
                given[item.name] = f"coalesce(line.mapped_{i}, {given[item.name]})"
        if labels:
            given["labels"] = f"with_labels({given['labels']}, [{', '.join(labels)}])"
        if self.plan.format.whole_rows:
            given["opens_row"] += " and line.opens_row"
        columns = ", ".join(f"{value} as {name}" for name, value in given.items())
        return f"select line.source_id, line.is_empty, {columns} from formatted"

    def _bind(self, value: str) -> str:
        name = f"value_{len(self.values)}"
        self.values[name] = value
        return f"${name}"


def _with(steps: dict[str, str], select: str) -> str:
    return "with " + ",\n".join(f"{name} as (\n{text}\n)" for name, text in steps.items()) + f"\n{select}"


def _coalesce(values: Sequence[str]) -> str:
    return values[0] if len(values) == 1 else f"coalesce({', '.join(values)})"


def _struct(fields: dict[str, str]) -> str:
    return "struct_pack(" + ", ".join(f"{identifier(name)} := {value}" for name, value in fields.items()) + ")"


def _type(shape: Any) -> str:
    if isinstance(shape, list):
        return f"{_type(shape[0])}[]"
    if isinstance(shape, dict):
        return "STRUCT(" + ", ".join(f"{identifier(key)} {_type(inner)}" for key, inner in shape.items()) + ")"
    return TEXT

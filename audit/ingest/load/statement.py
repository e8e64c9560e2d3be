"""A load as one INSERT: text fields -> the format's SELECT -> one row a choice -> the user's fields -> types.

The text fields come from the general reader's spool, or from the files themselves by the flat reader.
Only names are written into the text, as quoted identifiers. Every value is bound.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import reduce

from audit.config import Reading
from audit.core.fields import FIELDS, USUAL_LABELS
from audit.ingest.load.formats import DERIVED_FROM, INNER_FIELDS, Format
from audit.ingest.load.paths import FILE_NAME
from audit.store.sql import identifier, sql
from audit.store.tables import RECORD_COLUMNS

BODY_TYPE = (
    "struct(id varchar, time varchar, model varchar, provider varchar, input varchar, output varchar, "
    "reasoning varchar, cap varchar, latency varchar, cost varchar, error varchar, is_embedding boolean, "
    "is_stream boolean, "
    "is_finished boolean, bytes varchar, choices struct(choice integer, reason varchar, hint varchar)[])"
)
_ACCOUNT = ("source_id", "kind", "is_doubtful", "misread")
_EVIDENCE = (
    "position",
    "is_call",
    "reason_rewritten",
    "response_id",
    "output_began",
    "logged_by",
    "span",
    "route_rank",
)
_NEVER_MISREAD = ("normalized_state", "policy_class", "user_key", "labels")
_MADE_FROM = {"timestamp": ("outer_time",), "user_key": ("user", "labels"), "labels": USUAL_LABELS}
_TRIED_FIRST = ("time", "count", "cap", "status", "duration")  # the kinds that have a macro try_KIND


@dataclass
class TextFields:
    """A query whose rows are calls. ``columns`` gives each name that it has, as an expression on that query."""

    steps: dict[str, str]
    columns: dict[str, str]
    values: dict[str, object] = field(default_factory=dict)

    def bind(self, value: object) -> str:
        name = f"value_{len(self.values)}"
        self.values[name] = value
        return f"${name}"


def spooled(paths: list[str], names: set[str]) -> TextFields:
    """``names`` are those that any row of the spool has."""
    types = {"source_id": "integer", "position": "bigint", "body": BODY_TYPE}
    columns = {name: types.get(name, "varchar") for name in sorted(names)}
    text = TextFields({"file_rows": sql("load/read:spool")}, {name: identifier(name) for name in columns})
    text.values |= {"spool": paths, "columns": columns}
    return text


def unwanted_names(only: Sequence[str] | None) -> set[str]:
    """What need not be read at all, when a load keeps ``only`` some fields."""
    dropped = [name for name in _NEVER_MISREAD if only and name not in only]
    parts = {name for field in dropped for name in _MADE_FROM.get(field, ())}
    return {*dropped, *(parts - {*(only or ())})}


def stored_columns(filled: Collection[str], only: Sequence[str] | None) -> list[str]:
    """The columns of `records` that these calls can give a value, less the fields that are not wanted."""
    return [*_ACCOUNT, *(name for name in (*_EVIDENCE, *(only or (*FIELDS, "labels"))) if name in filled)]


def selects(format: Format, text: TextFields) -> list[str]:
    """The steps from text fields to responses. Each after the first reads `earlier`."""
    derived = [sql(f"load/derived:{name}") for name in DERIVED_FROM if name in text.columns]
    return [
        format.select,
        *derived,
        sql("load/responses:of_bodies" if format.has_body else "load/responses:of_records"),
    ]


def filled_fields(named: Collection[str], text: TextFields, reading: Reading) -> set[str]:
    """``named`` are the names that the selects give to a value."""
    given = {*text.columns, *reading.fields, *named, *(["route_rank"] if "route_id" in reading.fields else [])}
    given |= {"labels"} if reading.labels else set()
    return given | {name for name, parts in _MADE_FROM.items() if not given.isdisjoint(parts)}


def insert(format: Format, text: TextFields, reading: Reading, filled: Collection[str], columns: Sequence[str]) -> str:
    """The load's INSERT. The caller binds ``text.values``, $named_ids and $names."""
    mapped = [
        *((name, False, item) for name, item in reading.fields.items()),
        *((name, True, item) for name, item in reading.labels.items()),
    ]
    absent = {
        **dict.fromkeys(("source_id", *FIELDS, *INNER_FIELDS, *format.paths, "other_reason"), "varchar"),
        **{f"mapped_{i}": "varchar" for i in range(len(mapped))},
        **{"position": "bigint", "body": BODY_TYPE, "span": RECORD_COLUMNS["span"], "is_odd": "boolean"},
    }
    raw = [f"{text.columns.get(name) or f'null::{kind}'} as {identifier(name)}" for name, kind in absent.items()]
    given = {name: f"{identifier(name)}::varchar" for name in (*FIELDS, *INNER_FIELDS)}
    labels = {name: (f"'{name}'", f"as_label({name})") for name in USUAL_LABELS if format.signs or name in text.columns}
    for i, (name, is_label, item) in enumerate(mapped):
        value = f"mapped_{i}"
        if FILE_NAME in item.paths:
            value = f"coalesce({value}, $names[list_position($named_ids, source_id)])"
        if item.pattern:
            value = f"regexp_extract({value}, {text.bind(item.pattern)}, {min(re.compile(item.pattern).groups, 1)})"
        if is_label:
            usual = f", {labels[name][1]}" if name in labels else ""
            labels[name] = f"{text.bind(name)}::varchar", f"coalesce(as_name({value}){usual})"
        else:
            given[name] = f"coalesce(nullif({value}, ''), {given[name]})"
            if name == "route_id":
                given["route_rank"] = f"if({value} <> '', '0', route_rank::varchar)"
    given["labels"] = "null::map(varchar, varchar)"
    if "labels" in text.columns:
        given["labels"] = "as_labels(logged_labels(labels))"
        given["user"] = 'coalesce("user", user_in(logged_labels(labels)))'
    named = [f"{value} as {identifier(name + ' text' if name in FIELDS else name)}" for name, value in given.items()]
    named += [f'{value} as "label {i}"' for i, (_, value) in enumerate(labels.values())]
    entries = [f'{{key: {key}, value: "label {i}"}}' for i, (key, _) in enumerate(labels.values())]
    is_any = " or ".join(f'"label {i}" is not null' for i in range(len(labels)))
    more = f"given_labels([{', '.join(entries)}], {is_any})" if labels else "null::map(varchar, varchar)"
    tried, typed, misread = _casts([name for name in FIELDS if name in filled])
    typed += [f"null::{FIELDS[name].type} as {name}" for name in FIELDS if name not in filled]
    carried = "source_id, position, span, is_odd, needs_no_reason"
    responses = reduce(
        lambda earlier, step: f"with earlier as (\n{earlier}\n) from (\n{step}\n)", selects(format, text)
    )
    steps = {
        **text.steps,
        "raw": f"select {', '.join(raw)} from {list(text.steps)[-1]}",
        "responses": responses,
        "named": f"select {carried}, {', '.join(named)} from responses",
        "tried": f"select {', '.join(['*', f'{more} as more_labels', *tried])} from named",
        "converted": f"select * replace (with_labels(labels, more_labels) as labels), {', '.join(typed)} from tried",
        "typed": sql("load/typed"),
    }
    listed = ",\n".join(f"{name} as (\n{step}\n)" for name, step in steps.items())
    selected = [f"{' | '.join(misread) or 0} as misread" if name == "misread" else name for name in columns]
    return f"insert into main.records by name\nwith {listed}\nselect {', '.join(selected)} from typed"


def _casts(names: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """For these fields: the first tries, the typed values, and the bits that show a value of the wrong type."""
    tried, typed, misread = [], [], []
    for name in names:
        field, text = FIELDS[name], identifier(f"{name} text")
        arguments = [text, *(['"user"'] if name == "user_key" else [])]
        if field.kind in _TRIED_FIRST:
            arguments.append(identifier(f"{name} tried"))
            tried.append(f"try_{field.kind}({text}) as {arguments[-1]}")
        typed.append(f"as_{field.kind}({', '.join(arguments)}) as {name}")
        if field.type != "VARCHAR":
            misread.append(f"misread_bit({text}, {name}, {list(FIELDS).index(name)})")
        if field.kind == "time":
            misread.append(f"if({name} is null, 0, coalesce(date_order({text}), 0))")
    return tried, typed, misread

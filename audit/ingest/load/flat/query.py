"""A plan as a query that gives each row's text fields, and whether the row `is_odd`."""

from collections.abc import Collection, Iterator, Sequence

from audit.core.phrases import squashed
from audit.ingest.load.flat.batches import SOURCE_KEY
from audit.ingest.load.flat.plan import Plan
from audit.ingest.load.flat.shapes import Leaf, Shape, structure
from audit.ingest.load.formats import formats
from audit.ingest.load.general.fields import VAGUE_TIMES
from audit.ingest.load.paths import Steps, segments
from audit.ingest.load.statement import TextFields
from audit.store.database import Database, as_json
from audit.store.sql import identifier, sql

STRICT, TOLERANT = "strict", "tolerant"  # with csv and parquet, the queries of load/read.sql that give a file's rows


def flat_fields(
    database: Database, plan: Plan, source: str, types: dict[str, str], unwanted: Collection[str]
) -> TextFields:
    """``types`` are those of a table's columns. The caller binds what the ``source`` query takes."""
    database.define("load/odd_rows")
    return _Query(database, plan, source, types, unwanted).text


def template(plan: Plan) -> dict[str, object]:
    """The row from which the strict read takes its keys."""
    shape = {key: Leaf() if key in plan.as_text else inner for key, inner in plan.shape.items()}
    return dict(structure({**shape, SOURCE_KEY: Leaf()}))


class _Query:
    def __init__(
        self, database: Database, plan: Plan, source: str, types: dict[str, str], unwanted: Collection[str]
    ) -> None:
        self._database, self._plan = database, plan
        self.text = text = TextFields({}, {"source_id": "source_id"})
        self._odd: list[str] = []
        self._other_reasons: list[str] = []
        self._searched: list[str] = []
        # A log's keys could clash with the names of later steps, so each column is renamed at once.
        self._columns = {key: f'"column {i}"' for i, key in enumerate(plan.shape)}
        shaped = [
            f"{self._shaped(key, _as_text(key, types.get(key), source), source)} as {name}"
            for key, name in self._columns.items()
        ]
        if source == TOLERANT:
            self._odd.append('"audit has other keys"')
            key_lists = {(*tag, *row) for row in plan.examples for tag in ((), (SOURCE_KEY,))}
            text.values["key_lists"] = [list(keys) for keys in key_lists]
            text.values["columns"] = as_json(dict.fromkeys((*plan.shape, SOURCE_KEY), "VARCHAR"))
        shaped.append(f"{_any(self._odd)} as has_odd_shape")

        for name, places in plan.fields.items():
            values = [
                f"unless_duration({value})" if name == "timestamp" and steps[-1] in VAGUE_TIMES else value
                for steps in places
                for value in self._leaves(steps)
            ]
            if name not in unwanted and values:
                text.columns[name] = _first_filled([*dict.fromkeys(values)])
        odd = [test for key, name in self._columns.items() for test in self._tests(name, plan.shape[key])]
        # One look at all of a row's text spares most rows a look at each value.
        texts = ", ".join(["null::varchar", *self._searched])
        odd.append(f"if(has_bracket(searched), list_bool_or([may_hold_a_call(text) for text in [{texts}]]), false)")
        if source == STRICT:  # this also uses every column, as the strict read needs
            odd.append(" and ".join(f"{name} is null" for name in self._columns.values()))
        text.columns["is_odd"] = _any(["has_odd_shape", *odd, *self._other_formats()])
        if self._other_reasons:
            text.columns["other_reason"] = f"coalesce({', '.join(self._other_reasons)})"
        text.steps = {
            "file_rows": sql(f"load/read:{source}"),
            "renamed": f'select "audit source id" as source_id, {", ".join(shaped)} from file_rows',
            "shaped": f"select *, concat({texts}) as searched from renamed",
        }

    def _shaped(self, key: str, column: str, source: str) -> str:
        """A column in the plan's shape. An object that comes as text must have the structure of an example."""
        shape, bind = self._plan.shape[key], self.text.bind
        if isinstance(shape, Leaf) or (source == STRICT and key not in self._plan.as_text):
            return column
        ignored = [name for name, inner in shape.items() if inner == Leaf()] if isinstance(shape, dict) else []
        read = {squashed(steps[1]) for places in self._plan.fields.values() for steps in places if len(steps) > 1}
        patch = as_json(dict.fromkeys(name for name in ignored if squashed(name) not in read))
        values = (row[key] for row in self._plan.examples if row.get(key) is not None)
        examples = as_json([value if isinstance(value, str) else as_json(value) for value in values])
        known = [
            row["structure"] for row in self._database.rows("load/read:structures", examples=examples, patch=patch)
        ]
        is_known = f"list_contains({bind(known)}::varchar[], structure_of(json_in({column}), {bind(patch)}))"
        self._odd.append(f"{column} is not null and {is_known} is not true")
        return f"try(json_transform(json_in({column}), {bind(as_json(structure(shape)))}))"

    def _at(self, steps: Steps) -> Iterator[tuple[str, Shape]]:
        """Each value at a path, however the examples spell its keys, and its shape."""
        found: list[tuple[str, Shape]] = [("", self._plan.shape)]
        for step in steps:
            found = [inner for value, shape in found for inner in self._members(value, shape, step)]
        return iter(found)

    def _members(self, value: str, shape: Shape, step: str) -> Iterator[tuple[str, Shape]]:
        if isinstance(shape, dict):
            for key in (key for key in shape if squashed(key) == squashed(step)):
                yield f"{value}.{identifier(key)}" if value else self._columns[key], shape[key]

    def _leaves(self, steps: Steps) -> list[str]:
        """The values at a path. One inside an object that is read whole is taken from its text."""
        for length in range(len(steps), 0, -1):
            if leaves := [
                value for value, shape in self._at(steps[:length]) if shape == Leaf() or length == len(steps)
            ]:
                if length == len(steps):
                    return leaves
                pointer = "".join(f"/{step.replace('~', '~0').replace('/', '~1')}" for step in steps[length:])
                return [f"try(json_in({value}) ->> {self.text.bind(pointer)})" for value in leaves]
        return []

    def _tests(self, value: str, shape: Shape, depth: int = 0) -> Iterator[str]:
        """Tests that are true where a value is not as the examples' were."""
        if isinstance(shape, dict):
            for key, inner in shape.items():
                yield from self._tests(f"{value}.{identifier(key)}", inner, depth)
        elif isinstance(shape, list):
            before = len(self._other_reasons)
            if tests := list(self._tests(f"item_{depth}", shape[0], depth + 1)):
                yield f"list_bool_or([{_any(tests)} for item_{depth} in {value}])"
            if len(self._other_reasons) > before:
                self._other_reasons[before:] = [f"len({value})::varchar"]
        else:
            if shape.is_other_reason:
                self._other_reasons.append(value)
            if shape.only is not None:
                allowed = (
                    f"list_contains({self.text.bind(sorted(shape.only))}, lower({value}))" if shape.only else "false"
                )
                yield f"{value} is not null and not {allowed}"
            elif shape.is_searched and not (shape.is_log_line or depth):
                self._searched.append(value)
            elif shape.is_searched:
                yield f"{'line_' if shape.is_log_line else ''}may_hold_a_call({value})"

    def _other_formats(self) -> Iterator[str]:
        """Tests for a row that shows the signs of an envelope."""
        for signs in (signs for format in formats().values() for signs in format.signs):
            if "false" not in (tests := [self._shows(sign) for sign in signs]):
                yield " and ".join(tests)

    def _shows(self, sign: str) -> str:
        path, _, value = sign.removeprefix("!").partition("=")
        wanted = f"::varchar ilike {self.text.bind(value)}" if value else "is not null"
        holds = _any([f"({leaf}) {wanted}" for leaf in self._leaves(segments(path))])
        return f"not {holds}" if sign[0] == "!" else holds


def _as_text(key: str, kind: str | None, source: str) -> str:
    """A table's column as text, with objects and lists as JSON."""
    column = identifier(key)
    if kind is None:
        return column
    if kind == "JSON":
        return f"({column} ->> '$')"
    if kind == "BLOB":
        return f"try(decode({column}))"
    if kind.startswith(("STRUCT", "MAP", "VARIANT")) or kind.endswith("]"):
        return f"(to_json({column}) ->> '$')"
    return f"nullif({column}, '')" if source == "csv" else f"{column}::varchar"


def _first_filled(values: Sequence[str]) -> str:
    earlier = [f"if({value} in ('', '[]', '{{}}'), null, {value})" for value in values[:-1]]
    return f"coalesce({', '.join([*earlier, *values[-1:], *values[:-1]])})" if earlier else values[0]


def _any(tests: Sequence[str]) -> str:
    return f"coalesce({' or '.join(f'({test})' for test in tests)}, false)" if tests else "false"

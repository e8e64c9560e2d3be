"""The envelopes. Each is one file in ``queries/formats``, whose opening comments declare how it is found and read.

    -- signs: a+b.c a=value+!d   how an object is known as one: any of these, each with all of its parts
    -- body: PATH...             where the provider's response is searched for
    -- holds: KEY...             lists of further calls inside it
    -- reads FIELD: PATH...      where a field lies; the first path with a value wins
    -- uses NAME: PATH...        another value, for the file's own SELECT
    -- within NAME: KEY...       its name where it lies under one of these keys

A path may begin with `../` to look in the enclosing objects, end with `?` to give only whether there is a value, and
hold `[*]` to give a list of all values. `{NAME}` stands for each path of `-- paths NAME` in `_shared.sql`.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache

from audit.core.errors import AuditError, not_one_of
from audit.core.fields import FIELDS, USUAL_LABELS
from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.ingest.load.paths import PathTree
from audit.store.sql import declarations, names_in, sql

RECORD, RESPONSE, STREAM = "decision_record", "response", "stream"
# The queries of load/derived.sql.
DERIVED_FROM = (
    "error_message",
    "thought_units",
    "total_units",
    "duration",
    "sample_weight",
    "token_count",
    "eval_task",
)
# What a format can give besides the public fields.
INNER_FIELDS = (
    *("labels", *USUAL_LABELS, "user", "outer_time", "response_id", "output_began", "logged_by", "reason_rewritten"),
    *("is_call", "route_rank", *DERIVED_FROM),
)
OUTER, BODY = "../", "body"


@dataclass(frozen=True)
class Format:
    name: str
    signs: tuple[tuple[str, ...], ...] = field(compare=False)
    bodies: tuple[str, ...] = field(compare=False)
    holds: tuple[str, ...] = field(compare=False)
    paths: dict[str, list[str]] = field(compare=False)  # by the name that it reads or uses
    select: str = field(compare=False)
    within: dict[str, str] = field(compare=False)

    @property
    def has_body(self) -> bool:
        return bool(self.bodies) or self.name in (RESPONSE, STREAM)

    @cached_property
    def trees(self) -> tuple[PathTree, PathTree]:
        """Its paths in the object itself, with those of its bodies, and its paths in the enclosing objects."""
        own, outer = PathTree(), PathTree()
        for name, paths in {**self.paths, BODY: self.bodies}.items():
            for rank, path in enumerate(paths):
                for tree in (own, outer) if path.startswith(OUTER) else (own,):
                    tree.add(name, rank, path.removeprefix(OUTER))
        return own, outer


@cache
def formats() -> dict[str, Format]:
    declared = {name: _declared(name) for name in names_in("formats") if not name.startswith("_")}
    # A body in an unknown envelope, whole or streamed, gets the usual names around it.
    return declared | {name: replace(declared[RECORD], name=name) for name in (RESPONSE, STREAM)}


def format_named(name: str) -> Format:
    known = formats() | {alias: format for format in formats().values() for alias in format.within.values()}
    if name not in known:
        raise AuditError(f"--input-format: {not_one_of('format', name, sorted(known))}")
    return known[name]


@cache
def usual_names() -> dict[str, str]:
    """The field that each usual column name, squashed, stands for. Of two that read it, the later."""
    declared = (*formats()["openrouter"].paths.items(), *formats()[RECORD].paths.items())
    of_any_job = {"total_units", "duration", "sample_weight", "token_count", "score", "eval_task"}
    named = {*FIELDS, *INNER_FIELDS} - of_any_job
    return {squashed(path): name for name, paths in declared for path in paths if name in named}


def envelope_of(row: Row) -> Format | None:
    possible, tree = _possible(tuple(row))
    if not possible:
        return None
    facts = set()
    for place, value in tree.read(row, []):
        if value != "null":  # as a dump to text writes it
            for sign, _, path, _ in place.ends:
                if sign == path or sign == f"{path}={str(value).lower()}":
                    facts.add(sign)
    for format, needed, barred in possible:
        if needed <= facts and barred.isdisjoint(facts):
            return format
    return None


@lru_cache(maxsize=4096)
def _possible(keys: tuple[str, ...]) -> tuple[list[tuple[Format, set[str], set[str]]], PathTree]:
    """The formats that an object with these keys may have, each with signs that it must and must not show."""
    present = {squashed(str(key)) for key in keys}
    reasons = present & {squashed(path) for path in formats()[RECORD].paths["native_reason"]}
    possible = [
        (format, {sign for sign in signs if sign[0] != "!"}, {sign[1:] for sign in signs if sign[0] == "!"})
        for format in formats().values()
        for signs in format.signs
        if all(sign[0] == "!" or squashed(re.split(r"[.=\[]", sign)[0]) in present for sign in signs)
        # A tool's export to which someone has added the reason is read by its usual names.
        and reasons <= format.trees[0].branches.keys()
    ]
    tree = PathTree()
    for sign in {sign for _, needed, barred in possible for sign in needed | barred}:
        tree.add(sign, 0, sign.partition("=")[0])
    return possible, tree


def _declared(name: str) -> Format:
    lines = declarations(f"formats/{name}")
    paths: dict[str, list[str]] = {}
    within: dict[str, str] = {}
    for key, words in lines.items():
        verb, _, target = key.partition(" ")
        if verb == "reads" and target not in (*FIELDS, *INNER_FIELDS):
            raise AuditError(
                f"queries/formats/{name}.sql: reads: {not_one_of('field', target, (*FIELDS, *INNER_FIELDS))}"
            )
        if verb in ("reads", "uses"):
            paths[target] = [path for word in words.split() for path in _expanded(word)]
        elif verb == "within":
            within |= dict.fromkeys(words.split(), target)
    if name == RECORD:  # a field is always read under its own name
        paths |= {field: list(dict.fromkeys((field, *paths.get(field, ())))) for field in FIELDS}
        # A table that was flattened joins the keys with underscores.
        for listed in paths.values():
            listed += [path.replace(".", "_") for path in listed if path.startswith(("usage.", "gen_ai."))]
    signs = tuple(tuple(words.lower().split("+")) for words in lines.get("signs", "").split())
    select = sql(f"formats/{name}")
    select += "from raw" if all(line.startswith("--") for line in select.splitlines() if line) else ""
    bodies, holds = (tuple(lines.get(key, "").split()) for key in ("body", "holds"))
    return Format(name, signs, bodies, holds, paths, select, within)


def _expanded(path: str) -> list[str]:
    start, brace, name = path.removesuffix("}").partition("{")
    return [start + end for end in declarations("formats/_shared")[f"paths {name}"].split()] if brace else [path]

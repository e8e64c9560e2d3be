"""The rules. Each is one file in ``queries/rules``, whose opening comments declare what it means and needs."""

from dataclasses import dataclass
from functools import cache

from audit.core.errors import AuditError, not_one_of
from audit.core.fields import FIELDS
from audit.store.sql import declarations, names_in, sql

_SETTINGS = ("contract", "deadline_ms", "token_budget", "stop_strings")


@dataclass(frozen=True)
class Rule:
    name: str
    meaning: str
    needs: tuple[tuple[str, ...], ...]  # one field or setting from each
    fix: str
    undecided: str  # what is missing where it cannot tell
    select: str


@cache
def rules() -> list[Rule]:
    return [_declared(name) for name in names_in("rules")]


def _declared(name: str) -> Rule:
    lines = declarations(f"rules/{name}")
    for key in ("fires", "needs", "fix"):
        if not lines.get(key):
            raise AuditError(f"queries/rules/{name}.sql has no line `-- {key}: ...`")
    needs = tuple(tuple(need.split("|")) for need in lines["needs"].split())
    for field in (field for need in needs for field in need):
        if field not in (*FIELDS, *_SETTINGS):
            raise AuditError(f"queries/rules/{name}.sql: needs: {not_one_of('field', field, (*FIELDS, *_SETTINGS))}")
    return Rule(name, lines["fires"], needs, lines["fix"], lines.get("undecided", needs[-1][0]), sql(f"rules/{name}"))

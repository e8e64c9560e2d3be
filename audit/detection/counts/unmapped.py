"""Which stop reasons are not recognized?"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from audit.core.rows import Row
from audit.store.scoped import ScopedLogs


@dataclass(frozen=True)
class Unmapped:
    provider_family: Annotated[str | None, "The provider that sent it."]
    native_reason: Annotated[str, "The value, as logged."]
    count: Annotated[int, "The calls that ended with it."]
    first_seen: Annotated[datetime | None, "The time of the first."]
    last_seen: Annotated[datetime | None, "The time of the last."]
    routes: Annotated[list[str], "Their routes, the busiest first."]
    models: Annotated[list[str], "Their models."]
    word: Annotated[str, "The value with its spelling repaired."]
    owners: Annotated[list[str], "The routes' owners."]
    actions: Annotated[dict[str, int], "What the gateway did with them."]
    logged_states: Annotated[dict[str, int], "The states that it logged."]
    share_at_cap: Annotated[float | None, "The share of its responses that used their whole cap; null with no cap."]
    median_output: Annotated[int | None, "Their median length, in tokens."]
    median_complete: int | None


def measure_unmapped(logs: ScopedLogs) -> list[Unmapped]:
    if not any(kind.cause == "unmapped" for kind in logs.kinds):
        return []
    return [_described(logs, row) for row in logs.rows("unmapped_values")]


def reasoned_calls(logs: ScopedLogs) -> int:
    return int(logs.rows("reasoned_count")[0]["records"])


def _described(logs: ScopedLogs, row: Row) -> Unmapped:
    actions: Counter[str] = Counter()
    for logged, count in (row.pop("logged_actions") or {}).items():
        actions[logs.config.action(logged) or logged] += count
    owners = sorted({owner for route in row["routes"] if (owner := logs.config.route(route).owner)})
    row["logged_states"] = row["logged_states"] or {}
    return Unmapped(**row, owners=owners, actions=dict(actions))

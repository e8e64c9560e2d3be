"""What each kind's output cap counts. A record's `output_units` always includes its reasoning."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from audit.core.models import provider_of
from audit.store.kinds import Kind
from audit.store.library import Library


def kinds_whose_cap_omits_reasoning(library: Library, kinds: Sequence[Kind]) -> set[int]:
    entry_of = cache(provider_of)
    rules = {it.logged: entry_of(it.logged.provider_family, it.logged.model_alias).counts_reasoning for it in kinds}
    # A client often logs the protocol as the provider, so a Qwen model may be DashScope's under any name.
    open_to_doubt = {it.kind: it for it, rule in rules.items() if rule == "depends" or _is_qwen(it.model_alias)}
    # The log does not say which parameter was sent, but the lengths at which responses stop do.
    votes: Counter[int] = Counter()
    if open_to_doubt:
        for row in library.database.fetch(library.ready("from caps_reached($kinds)"), kinds=list(open_to_doubt)):
            votes[open_to_doubt[row["kind"]].route_model] += row["without_reasoning"] - row["with_reasoning"]
    return {
        it.kind
        for it, rule in rules.items()
        if rule == "no" or (it.kind in open_to_doubt and votes[it.route_model] >= (rule != "depends"))
    }


def _is_qwen(model: str | None) -> bool:
    return any(name in (model or "").lower() for name in ("qwen", "qwq"))

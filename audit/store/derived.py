"""What follows from the records alone, whatever the mapping: context, copies, kinds and tallies.

A report on files works these out as it needs them. A store keeps them, so that its reports need not.
"""

from collections import Counter
from collections.abc import Sequence

from audit.core.accounts import Source
from audit.endings.vocabulary import COMMON, vocabularies
from audit.store.context import fill, give_back
from audit.store.database import Database

KEPT_IN_A_STORE = ("kinds", "tally_hours", "tally_lengths", "tally_actions")


def settle(database: Database, sources: Sequence[Source], *, can_be_undone: bool = False) -> None:
    """Let spans inherit; then mark the copies, each of which leaves its fields to the record that is kept."""
    reasons = vocabularies()[COMMON].reasons
    pending = [word for word in reasons if reasons[word] == "not_logged"]

    def merge(rule: str) -> None:
        if database.row(f"store/copies:{rule}", pending=pending)["Count"]:
            database.run("store/copies:mark")
            fill(database, can_be_undone=can_be_undone)

    heads = Counter(source.head for source in sources)
    if any(count > 1 for count in heads.values()):
        database.run("store/copies:by_content")
    if sum(source.without_id > 0 for source in sources) > 1:
        database.run("store/runs")
        database.run("store/copies:by_run")
    evidence = database.row("store/copies:evidence")
    if evidence["has_spans"] and database.row("store/context:ancestors")["Count"]:
        fill(database, can_be_undone=can_be_undone)
    if has_repeated_ids := database.row("store/copies:repeated_ids")["Count"]:
        merge("by_id")
    # Mark spans first. If an inner span were first marked as a copy of another record, its outer span would still
    # count.
    if evidence["has_spans"]:
        merge("by_span")
        merge("by_nesting")
    if evidence["has_responses"] or has_repeated_ids:
        merge("by_response")


def unsettle(database: Database) -> None:
    give_back(database)
    database.run("store/file:unmark")

"""What follows from the records alone, whatever the mapping: copies, kinds and tallies.

A report on files works these out as it needs them. A store keeps them, so that its reports need not.
"""

from collections import Counter
from collections.abc import Sequence

from audit.core.accounts import Source
from audit.endings.vocabulary import COMMON, vocabularies
from audit.store.database import Database

KEPT_IN_A_STORE = ("kinds", "tally_hours", "tally_lengths", "tally_actions")


def mark_copies(database: Database, sources: Sequence[Source]) -> None:
    heads = Counter(source.head for source in sources)
    if any(count > 1 for count in heads.values()):
        database.run("store/copies:by_content")
    if sum(source.without_id > 0 for source in sources) > 1:
        database.run("store/runs")
        database.run("store/copies:by_run")
    reasons = vocabularies()[COMMON].reasons
    pending = [word for word in reasons if reasons[word] == "not_logged"]
    if database.row("store/copies:repeated_ids")["Count"]:
        database.run("store/copies:by_id", pending=pending)
    # Mark spans first. If an inner span were first marked as a copy of another record, its outer span would still
    # count.
    evidence = database.row("store/copies:evidence")
    if evidence["has_spans"]:
        database.run("store/copies:by_span")
    if evidence["has_responses"]:
        database.run("store/copies:by_response", pending=pending)

"""Write the docs' tables again from the code's own declarations: `uv run python docs/write_tables.py`."""

import re
from pathlib import Path

import json_keys as keys

from audit.core.accounts import FileOutcome
from audit.core.fields import FIELDS
from audit.core.findings import DECLARED, Finding
from audit.core.rows import meanings
from audit.detection import comparisons
from audit.detection.calls import hotspots
from audit.detection.caps import advice
from audit.detection.counts import groups, unmapped
from audit.detection.evals import scores
from audit.detection.findings.rules import rules
from audit.detection.gateway import shadow, violations
from audit.detection.incidents import at_a_time, measures, timeline
from audit.detection.incidents.causes import EXPLANATIONS
from audit.detection.problems import period, problem, rates
from audit.reports import changes, review

DOCS = Path(__file__).parent
SECTIONS = {
    "`findings`, in every report": Finding,
    "`routes`, in `baseline` and `review`": groups.Group,
    "`routes`, also in `review`": rates.AgainstPast,
    "`hotspots`, in `baseline`": hotspots.Hotspot,
    "`values`, in `unmapped` and `review`": meanings(unmapped.Unmapped) | {"toml": "Lines for audit.toml that map it."},
    "`attention`, in `review`": meanings(problem.Problem) | review.IN_WORDS,
    "`incidents`, in `changes`, `review` and `explain`": meanings(measures.Incident) | keys.EXPLAINED,
    "`changes`, in `changes` and `review`": meanings(timeline.Step) | keys.EXPLAINED,
    "`unchanged`, in `changes`": changes.Unchanged,
    "`at`, in `changes --at`": meanings(at_a_time.MomentTest) | keys.DETAIL,
    "`caps`, in `caps` and `review`": meanings(advice.CapAdvice) | keys.ADVICE,
    "`comparisons`, in `compare`": meanings(comparisons.Comparison) | keys.COMPARED,
    "`scores`, in `scores`": scores.Score,
    "`rules`, in `violations` and `review`": violations.Outcome,
    "`raw_values`, in `review`": period.RawValue,
    "`roles`, in `init`": keys.ROLE,
    "`sources`, in `ingest`": FileOutcome,
    "`states`, in `mapping shadow`": shadow.StateDifference,
    "`actions`, in `mapping shadow`": shadow.ForbiddenAction,
    "`moves`, in `mapping shadow --candidate`": shadow.Move,
    "`rates`, in `mapping shadow --candidate`": shadow.RateMove,
    "`records`, in `mapping shadow --candidate`": keys.MOVED,
    "`records`, further keys in `records --unrecovered`": keys.RERUN,
    "`violations`, in `violations` and `review`": keys.VIOLATION,
    "`sources`, in `inspect`": keys.INSPECTED,
    "`missing`, in `inspect`": keys.MISSING_FIELD,
    "`entries`, in `mapping show`": keys.ENTRY,
    "`aliases`, in `mapping show`": keys.ALIAS,
    "`fixtures`, in `mapping fixtures`": keys.FIXTURE,
    "`differences`, in `mapping test`": keys.DIFFERENCE,
}


def table(headings, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *((f"`{name}`", *rest) for name, *rest in rows))]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def key_table(kind, heading="Key"):
    return table((heading, "Meaning"), (kind if isinstance(kind, dict) else meanings(kind)).items())


def top():
    further = [(name, f"`{key}`", text) for name, own in keys.AT_THE_TOP.items() for key, text in own.items()]
    parts = key_table(keys.ENVELOPE), key_table(keys.COVERAGE, "In `coverage`")
    return "\n\n".join([*parts, table(("Command", "Also at the top", "Meaning"), further)])


TABLES = {
    "top": top,
    "fields": lambda: table(("Field", "Meaning"), [(name, field.meaning) for name, field in FIELDS.items()]),
    "findings": lambda: table(
        ("Id", "Severity", "Meaning"), [(kind.id, kind.severity, kind.meaning) for kind in DECLARED.values()]
    ),
    "explanations": lambda: table(
        ("Explanation", "The logs show that", "Someone changed something"),
        [(item.name, item.meaning, "yes" if item.is_deliberate else "no") for item in EXPLANATIONS],
    ),
    "rules": lambda: table(
        ("Rule", "Fires when", "Needs"),
        [(rule.name, rule.meaning, ", ".join(" or ".join(need) for need in rule.needs)) for rule in rules()],
    ),
    "sections": lambda: "\n\n".join(f"### {title}\n\n{key_table(kind)}" for title, kind in SECTIONS.items()),
}


def with_tables(page):
    return re.sub(
        r"(?s)(<!-- from the code: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{TABLES[found[2]]()}\n{found[3]}",
        page,
    )


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(with_tables(path.read_text(encoding="utf-8")), encoding="utf-8")

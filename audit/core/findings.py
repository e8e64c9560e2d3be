"""Every kind of finding, declared once. The reference lists them from here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from audit.core.rows import Severity


@dataclass(frozen=True)
class Finding:
    id: Annotated[str, "Which kind of finding it is."]
    severity: Annotated[Severity, "`alert`, `warning` or `note`. Only an alert fails `--check`."]
    message: Annotated[str, "What was found, for people."]
    route_id: Annotated[str | None, "The route that it is about."] = None
    owner: Annotated[str | None, "That route's configured owner."] = None
    next_command: Annotated[str | None, "A command that shows more."] = None
    affected: float = 0  # records or actions, to rank findings of one severity
    rule: Annotated[str | None, "The gateway rule that was broken, for `rule_violated`."] = None
    waived: Annotated[str | None, "Until when and why, if a waiver made it a note."] = None
    rate: float | None = None  # what a waiver's `up_to` is held against
    where: tuple[tuple[str, str], ...] = ()  # the dimensions and values to which it is confined
    unmet_term: str | float | None = None  # why its waiver does not hold: a label that the logs lack, or `up_to`
    figures: Mapping[str, Any] = field(default_factory=dict, compare=False)  # for its message, if it has none yet
    is_in_a_section: bool = False  # a section of the report gives it in full
    routes: tuple[str, ...] = ()  # if it is about more than one

    @property
    def all_routes(self) -> tuple[str, ...]:
        return self.routes or tuple(filter(None, [self.route_id]))


@dataclass(frozen=True)
class FindingKind:
    id: str
    severity: Severity  # the usual one
    meaning: str

    def __call__(
        self,
        message: str,
        route: str | None = None,
        *,
        command: str | None = None,
        affected: float = 0,
        severity: Severity | None = None,
        owner: str | None = None,
        **details: Any,
    ) -> Finding:
        return Finding(self.id, severity or self.severity, message, route, owner, command, affected, **details)

    def about(self, route: str | None = None, affected: float = 0, **figures: Any) -> Finding:
        """One with no message yet."""
        return self("", route, affected=affected, figures=figures)


DECLARED: dict[str, FindingKind] = {}


def in_a_section(findings: Iterable[Finding], *kinds: FindingKind) -> list[Finding]:
    """With those marked that a section of the report gives in full."""
    return [replace(finding, is_in_a_section=DECLARED[finding.id] in kinds) for finding in findings]


def _declare(name: str, severity: Severity, meaning: str) -> FindingKind:
    DECLARED[name] = FindingKind(name, severity, meaning)
    return DECLARED[name]


# Rates
RATE_ABOVE_MAX = _declare(
    "rate_above_max", "alert", "A route's truncation rate is above its `max_rate`, with 95% confidence."
)
HIGH_RATE = _declare(
    "high_rate",
    "warning",
    "In `review`, a route with no `max_rate` is above 5%, or an unusual slice above 10%. An alert on a new route.",
)
HIDDEN_CUTS = _declare(
    "hidden_cuts", "alert", "Suspected truncations. A warning in `changes`, or if chance could explain them."
)
LENGTH_SPIKE = _declare("length_spike", "note", "Many responses share a round length that others pass.")
UNMAPPED_VALUE = _declare("unmapped_value", "alert", "A stop reason is not recognized, so it counts as unknown.")
CAP_MISSES_TARGET = _declare("cap_misses_target", "alert", "A route is truncated more often than the target.")
NEARING_CAP = _declare("nearing_cap", "note", "Responses are growing toward the cap.")
NEW_SIDE_WORSE = _declare("new_side_worse", "alert", "In `compare`, the new side is truncated more often.")
CAPS_DRIFT = _declare("caps_drift", "note", "Responses may grow, so check a suggested cap again later.")
CANNOT_JUDGE = _declare("cannot_judge", "warning", "A route logs no recognized stop reason, so it has no rate.")
MISSING_REASONS = _declare("missing_reasons", "warning", "Over 5% of a route's responses have no stop reason.")
MAX_RATE_UNVERIFIED = _declare(
    "max_rate_unverified", "warning", "Too many reasons are missing to show that a route is within its `max_rate`."
)
NO_SUCCESSFUL_ENDING = _declare(
    "no_successful_ending", "warning", "No response of a route finished: the log may hold only failures."
)
REWRITTEN_REASONS = _declare(
    "rewritten_reasons", "warning", "Every reason is a gateway's translation, which hides some endings."
)
KNOWN_LOSS = _declare(
    "known_loss", "warning", "The program that wrote the log is known to lose stop reasons. The message gives the cure."
)
SILENT_BACKEND = _declare(
    "silent_backend", "warning", "A route's streams never end with a reason, so a drop cannot be seen."
)
PLACEHOLDER_RECORDS = _declare(
    "placeholder_records",
    "warning",
    "There is one empty call for each real stream: probably placeholders, not interrupted responses.",
)
SAMPLED = _declare("sampled", "note", "The log is a sample, so rates are weighted and totals are estimates.")
MODEL_AS_ROUTE = _declare("model_as_route", "note", "No route is logged, so the model stands in.")
HEALTH_PROBES = _declare(
    "health_probes", "note", "Some calls have a cap of one token; `--exclude-probes` leaves them out."
)
RERUN_UPPER_BOUND = _declare(
    "rerun_upper_bound", "warning", "The log cannot show every retry, so the re-run list may be too long."
)

# Changes
RATE_ROSE = _declare(
    "rate_rose",
    "alert",
    "An incident: a rate rose on a route or a slice. A warning or a note if it is only drift, or has ended.",
)
RECENT_RISE = _declare("recent_rise", "alert", "An incident that began in the last two hours.")
ROSE_AT_TIME = _declare("rose_at_time", "alert", "A rate rose at the moment given to `--at`.")
NO_TIMESTAMPS = _declare("no_timestamps", "warning", "A route has no times, so its changes cannot be dated.")
REASONS_LOST = _declare("reasons_lost", "warning", "Stop reasons stopped being logged.")
LOGGING_CHANGED = _declare("logging_changed", "warning", "Truncations are logged differently, but go on as before.")
ROUTE_RENAMED = _declare("route_renamed", "note", "A route began as another ended, and is judged against it.")
RATE_FELL = _declare("rate_fell", "note", "A rate fell.")
TRIVIAL_CHANGE = _declare("trivial_change", "note", "A change is real, but too small to matter.")
OLD_CHANGE = _declare("old_change", "note", "An incident ended, or drift began, before the period under review.")
SPIKE = _declare("spike", "note", "A rate jumped, but too briefly to count as a change.")
POSSIBLE_CYCLE = _declare("possible_cycle", "note", "A rise or a dip may be only a weekly cycle, such as a weekend.")
LOGGING_BEGAN = _declare("logging_began", "note", "Stop reasons are logged only from some time on.")
SHORT_HISTORY = _declare("short_history", "note", "With under two weeks of logs, a cycle can pass for a change.")

# Evals
SCORE_IN_DOUBT = _declare(
    "score_in_doubt", "alert", "Truncation leaves a ranking in doubt, or may cost a model over 2% of the score's range."
)
UNSCORED_SAMPLES = _declare(
    "unscored_samples", "warning", "Some samples have no score. A note if none of them was truncated."
)
RUNS_UNCLEAR = _declare(
    "runs_unclear", "note", "An eval's files name no task, model or sample id that would tell their runs apart."
)
CAP_TOO_SHORT = _declare(
    "cap_too_short", "warning", "A task is capped by design, but a model's truncated samples score almost nothing."
)

# The gateway
RULE_VIOLATED = _declare("rule_violated", "alert", "The gateway broke a rule.")
ACTION_NOT_ALLOWED = _declare(
    "action_not_allowed", "alert", "A logged action is not one that the decision table allows."
)
STATE_DIFFERS = _declare(
    "state_differs", "alert", "A logged state is not the table's. A warning unless it was logged as complete."
)
BECOMES_COMPLETE = _declare("becomes_complete", "alert", "A candidate mapping would make an ending complete.")
FIXTURE_DIFFERS = _declare("fixture_differs", "alert", "A fixture matrix and the mapping disagree.")
UNKNOWN_ACTION = _declare("unknown_action", "warning", "A logged action has no standard name.")
WAIVER_EXPIRED = _declare("waiver_expired", "warning", "A waiver is past its `expires` date, and no longer holds.")
RULES_SUMMARY = _declare("rules_summary", "note", "How many rules passed, failed and could not be checked.")

# The review
STALE_LOGS = _declare("stale_logs", "warning", "The newest call is older than `stale_after_days`.")
NOTHING_TO_REVIEW = _declare("nothing_to_review", "warning", "No call with a time passes the filters.")
ROUTE_SILENT = _declare("route_silent", "warning", "A route has stopped logging.")
GAP_IN_LOGS = _declare("gap_in_logs", "warning", "Hours that should have had records have none.")
VALUE_VANISHED = _declare(
    "value_vanished", "warning", "A stop reason that used to be seen is gone; something may be rewriting it."
)
VALUE_NEW = _declare("value_new", "note", "A known stop reason is seen in the period, and was not in the weeks before.")
TRAFFIC_MOVED = _declare("traffic_moved", "note", "The overall rate changed only because traffic moved between routes.")

# Input
UNREADABLE_LINES = _declare("unreadable_lines", "warning", "Some lines of a file could not be read.")
UNREAD_REASONS = _declare(
    "unread_reasons", "warning", "The input seems to hold stop reasons that were not counted. It says where."
)
WRONG_TYPE = _declare("wrong_type", "warning", "Some values had the wrong type, and are left out.")
FILE_PASSED_OVER = _declare(
    "file_passed_over", "warning", "A file in a folder was not read. A note if no call can be in it."
)
MIXED_FORMATS = _declare(
    "mixed_formats",
    "warning",
    "A file holds rows of several formats, so a call in two of them may count twice. "
    "In a version 1 store, only one format was read.",
)
POSSIBLE_OVERLAP = _declare("possible_overlap", "warning", "Two files may log the same calls, which would count twice.")
DOUBTFUL_COPIES = _declare("doubtful_copies", "warning", "Calls were taken for copies on their id and reason alone.")
UNMATCHED_PATH = _declare(
    "unmatched_path", "warning", "A path in `--field` or the configuration has no value in any row."
)
FILTER_MATCHES_NOTHING = _declare("filter_matches_nothing", "warning", "A filter's value is in no record.")
UNTIMED_RECORDS = _declare("untimed_records", "warning", "A time filter left out calls that have no time.")
STRAY_TIMES = _declare("stray_times", "warning", "Some calls are dated in the future, or far past all others.")
CONFIG_UNMATCHED = _declare(
    "config_unmatched", "warning", "A name in the configuration matches nothing, and is probably a slip."
)
MENDED_ROWS = _declare("mended_rows", "note", "Some rows had broken Unicode or framing, and were mended.")
SENSITIVE_PATHS = _declare("sensitive_paths", "note", "A log holds prompts, replies, headers or user ids.")

# The store
UNFINISHED_INGEST = _declare("unfinished_ingest", "warning", "The last ingest did not finish; run it again.")
READ_DIFFERENTLY = _declare(
    "read_differently",
    "warning",
    "A file was stored under other fields, labels or store version; `--replace` reads it again.",
)
OLDER_THAN_PRUNING = _declare("older_than_pruning", "warning", "Calls from before the last pruning were left out.")

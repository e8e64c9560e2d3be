"""The fields of a record, declared once. The tables, the casts, the `decisions` view and the reference follow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Field:
    kind: str  # one of SQL_TYPES. The macro as_KIND, in queries/load/casts.sql, makes it from text
    meaning: str
    unlocks: str | None = None  # what a log gains by having it, for `inspect`
    short_name: str | None = None

    @property
    def type(self) -> str:
        return SQL_TYPES[self.kind]


SQL_TYPES = {
    **dict.fromkeys(("id", "name", "reason", "word", "error_code", "hint", "user_key"), "VARCHAR"),
    **{"time": "TIMESTAMP WITH TIME ZONE", "status": "SMALLINT", "count": "INTEGER", "cap": "INTEGER"},
    **{"flag": "BOOLEAN", "duration": "DOUBLE", "cost": "DOUBLE", "weight": "DOUBLE", "score": "DOUBLE"},
}

FIELDS = {
    "timestamp": Field("time", "When the call was made.", "changes, review, trends and time filters"),
    "request_id": Field("id", "The call's id.", "removing copies across exports"),
    "action_scope": Field(
        "id", "The user action that it belongs to.", "rates per user action, and the rules that compare attempts"
    ),
    "route_id": Field("name", "The feature or endpoint that made it.", "rates per route and not per model", "route"),
    "provider_family": Field(
        "name", "Who answered it.", "the provider's own vocabulary and numeric reasons", "provider"
    ),
    "model_alias": Field("name", "The model.", "caps per model, and the traffic_mix explanation", "model"),
    "http_status": Field("status", "The response's status."),
    "stream_started": Field("flag", "Whether a stream began.", "telling dropped streams from missing reasons"),
    "bytes_emitted": Field("count", "How much reached the client.", "the spliced_stream rule"),
    "native_reason": Field("reason", "The provider's own stop reason, as logged.", "every rate", "reason"),
    "normalized_state": Field(
        "word", "The state that the gateway claimed.", "the state_mismatch and native_reason_lost rules"
    ),
    "schema_valid": Field("flag", "Whether the response passed validation.", "the accepted_invalid rule"),
    "selected_action": Field(
        "word",
        "What the gateway did: `accept`, `continue`, `repair`, `retry`, `fallback`, `restrict`, `change_request`, "
        "`degrade` or `fail_closed`.",
        "most rules, and mapping shadow",
        "action",
    ),
    "fallback_attempt": Field("count", "The attempt's number within its action.", "the attempt_counter_reset rule"),
    "latency_ms": Field("duration", "How long it took.", "the time_limit explanation"),
    "input_units": Field(
        "count", "Input tokens, cached ones included.", "the longer_inputs explanation and the unchanged_retry rule"
    ),
    "output_units": Field(
        "count",
        "Output tokens, reasoning included. Null where one figure covers several choices.",
        "suspected truncations and cap advice",
    ),
    "policy_class": Field("word", "The gateway's own class of request."),
    "max_output_units": Field(
        "cap", "The requested cap.", "suspected truncations without inference, and the cap_lowered explanation", "cap"
    ),
    "reasoning_units": Field("count", "The output tokens spent on reasoning.", "the reasoning explanation"),
    "stream_finished": Field("flag", "Whether the stream reached its end."),
    "error_code": Field("error_code", "An error's code or class, never its message."),
    "ending_hint": Field("hint", "Other evidence of the ending: `tool_call`, `restricted`, `limit` or `errored`."),
    "cache_hit": Field("flag", "Whether a cache answered."),
    "choice": Field("count", "Which of a response's choices this is."),
    "custom_id": Field("id", "A batch line's id, or an eval sample's."),
    "user_key": Field("user_key", "A pseudonym of the user, for counting people.", short_name="user"),
    "cost_usd": Field("cost", "What it cost, in dollars: as logged, or else from `[prices]`."),
    "sample_weight": Field("weight", "The calls that the row stands for, in a sampled log. Null means one."),
    "score": Field("score", "An eval sample's score: a number, or true or false."),
}
ROOT_NAME = "$root"  # as a path: the name of a trace's outermost span
USUAL_LABELS = ("tenant", "release", "environment")  # read unasked
SHORT_NAMES = {field.short_name: name for name, field in FIELDS.items() if field.short_name}
DERIVED_NAMES = ("state", "cause", "source", "day", "hour", "hour_of_day", "week", "weekday")  # for --by and --where


def short_name(dimension: str) -> str:
    """As --where takes it."""
    return next((short for short, name in SHORT_NAMES.items() if name == dimension), dimension)

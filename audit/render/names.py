"""Metrics and slices, as they read in a sentence."""

from collections.abc import Mapping

from audit.core.fields import short_name

_DIMENSIONS = {"fallback_attempt": "attempt", "hour_of_day": "the hour from", "user_key": "the user with the key"}
_ARE = {
    "truncated": "truncated",
    "interrupted": "interrupted",
    "suspected": "suspected of truncation",
    "no_reason": "missing a stop reason",
}


def event_word(metric: str) -> str:
    """As in "2% of responses are truncated"."""
    return _ARE.get(metric, f"ending as {metric}")


def slice_words(where: Mapping[str, str]) -> str:
    names = {name: _DIMENSIONS.get(name) or short_name(name).replace("_", " ") for name in where}
    return " and ".join(f"{names[name]} {value}" for name, value in where.items())


def where_options(where: Mapping[str, str]) -> list[str]:
    return [word for name, value in where.items() for word in ("--where", f"{short_name(name)}={value}")]

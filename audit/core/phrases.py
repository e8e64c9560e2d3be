"""Numbers and names as they read in a sentence or a table, and as people type them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from audit.core.errors import AuditError


def percent(fraction: float) -> str:
    """Two or three significant digits, never rounding something to 0% or almost all to 100%."""
    value = 100 * fraction
    if value in (0, 100):
        return f"{value:.0f}%"
    if value < 0.001:
        return "<0.001%"
    if 99.9 < value < 100:
        return ">99.9%"
    return f"{value:.1f}%" if value >= 1 else f"{value:.2g}%"


def counted(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[object], most: int = 4) -> str:
    shown = ", ".join(str(name) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def parse_rate(option: str, text: str) -> float:
    try:
        rate = float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        rate = 0
    if not 1e-9 <= rate < 1:
        raise AuditError(
            f"{option} {text!r} is not a rate; write a percentage such as 0.1%, or a fraction such as 0.001"
        )
    return rate


@lru_cache(maxsize=1 << 14)
def squashed(key: str) -> str:
    """What ``finish_reason``, ``finishReason`` and ``Finish Reason`` have in common."""
    return re.sub(r"[\W_]", "", key.lower())


def to_two_digits(estimate: float) -> int:
    """More would claim too much."""
    return int(float(f"{estimate:.2g}"))


def score_words(score: float) -> str:
    return f"{score:,.2f}" if abs(score) < 10 else f"{score:,.1f}"


def dollars(amount: float) -> str:
    return f"${amount:,.0f}" if amount >= 100 or amount == 0 else f"${amount:.2f}" if amount >= 0.005 else "under $0.01"


def duration(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3600)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(max(round(seconds / 60), 1), "minute")


def sentences(*parts: object) -> str:
    """Those of the parts that apply, as one text. A part that does not apply is anything but a text."""
    return " ".join(part for part in parts if part and isinstance(part, str))

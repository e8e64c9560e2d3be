"""Times as people type and read them."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from audit.errors import AuditError

HOUR = 3600
DAY = 24 * HOUR
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGO = re.compile(r"(\d{1,5})\s*([mhdw])")
_WEEKDAY = re.compile(r"(?:last\s+)?([a-z]{3,9})(?:\s+(\d{1,2}):(\d\d))?")


@dataclass(frozen=True)
class TypedTime:
    moment: datetime
    whole_day: bool = False


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo("UTC" if name.upper() in ("UTC", "Z") else name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise AuditError(f"unknown time zone {name!r}; use a name such as UTC or Europe/Berlin") from None


def parse_time(option: str, text: str, zone: ZoneInfo, newest: datetime) -> TypedTime:
    """Read an ISO time, a date, a weekday or an age. The last two count back from ``newest``."""
    typed = text.strip().lower()
    try:
        if ago := _AGO.fullmatch(typed):
            return TypedTime(newest - timedelta(**{_UNITS[ago[2]]: int(ago[1])}))
        if named := _WEEKDAY.fullmatch(typed):
            weekday = [name.startswith(named[1]) for name in _WEEKDAYS].index(True)
            clock = time(int(named[2] or 0), int(named[3] or 0))
            last_day = newest.astimezone(zone).date()
            moment = datetime.combine(last_day - timedelta((last_day.weekday() - weekday) % 7), clock, zone)
            if moment > newest:
                moment -= timedelta(weeks=1)
            return TypedTime(moment.astimezone(UTC), whole_day=named[2] is None)
        moment = datetime.fromisoformat(re.sub(r"\s*utc$", "z", typed).upper())
        whole_day = len(typed) <= len(date.max.isoformat())
        return TypedTime(moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC), whole_day)
    except (ValueError, OverflowError):
        raise AuditError(
            f'{option} {text!r} is not a time; write 2026-09-22, "2026-09-22 14:00", tuesday or 7d'
        ) from None


def from_epoch(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def spoken(moment: datetime, zone: ZoneInfo) -> str:
    """For a sentence: ``Tuesday 2026-09-22 14:05 UTC``."""
    return f"{moment.astimezone(zone):%A %Y-%m-%d %H:%M %Z}"


def brief(moment: datetime, zone: ZoneInfo) -> str:
    """For a table: ``Tue 2026-09-22 14:05``."""
    return f"{moment.astimezone(zone):%a %Y-%m-%d %H:%M}"

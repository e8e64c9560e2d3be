"""The live check for a gateway or an application, on the same tables as the audit."""

from collections.abc import Iterable
from functools import lru_cache
from os import PathLike, fspath

from audit.config import Config, load_config
from audit.endings.classify import is_allowed
from audit.endings.states import Ending

ConfigSource = Config | str | PathLike[str] | None


class IncompleteGeneration(Exception):
    """A generation ended in a way that the call site does not accept."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending)
        self.ending = ending
        self.native_reason = ending.native_reason
        self.state = ending.state
        self.cause = ending.cause

    def __str__(self) -> str:
        return f"generation ended with {self.native_reason!r} ({self.state}, {self.cause})"


def normalize(
    reason: object, provider: str | None = None, *, config: ConfigSource = None, route: str | None = None
) -> Ending:
    """The state and cause of a raw stop reason: text, a number or an SDK's enum member."""
    return Ending(_loaded(config).mapping.look_up(reason, provider, route).cause, reason)


def require_complete(
    reason: object,
    provider: str | None = None,
    accept: Iterable[str] = ("complete",),
    *,
    config: ConfigSource = None,
    route: str | None = None,
) -> Ending:
    """Return the ending if ``accept`` (states, causes or raw reasons) lists it, else raise."""
    entry = _loaded(config).mapping.look_up(reason, provider, route)
    ending = Ending(entry.cause, reason)
    if not is_allowed([accept] if isinstance(accept, str) else accept, entry.cause, entry):
        raise IncompleteGeneration(ending)
    return ending


_load_once = lru_cache(maxsize=16)(load_config)


def _loaded(config: ConfigSource) -> Config:
    if config is None:
        return Config()
    return config if isinstance(config, Config) else _load_once(fspath(config))

"""The one decision table: what a gateway should do next, and what else it may do."""

from dataclasses import dataclass

from audit.endings.states import Ending

SPENDS_AN_ATTEMPT = frozenset({"repair", "retry", "fallback"})
_GIVING_UP = frozenset({"degrade", "fail_closed"})


@dataclass(frozen=True)
class Decision:
    action: str
    allowed: frozenset[str]  # every safe action, the proposed one included

    @property
    def may_retry(self) -> bool:
        """Whether another attempt (a repair, retry or fallback) is among the allowed actions."""
        return not self.allowed.isdisjoint(SPENDS_AN_ATTEMPT)


def decide(
    ending: Ending,
    *,
    attempts_left: int,
    schema_valid: bool | None = None,
    bytes_emitted: int = 0,
    fallback_available: bool = False,
) -> Decision:
    """Propose the next action. ``fallback_available`` means that a compatible route exists."""
    actions = _preferences(ending, failed_validation=schema_valid is False, delivered=bool(bytes_emitted))
    if bytes_emitted or not fallback_available:
        actions = [action for action in actions if action != "fallback"]
    if attempts_left <= 0:
        actions = [action for action in actions if action not in SPENDS_AN_ATTEMPT]
    return Decision(actions[0] if actions else "degrade", _GIVING_UP.union(actions))


def _preferences(ending: Ending, *, failed_validation: bool, delivered: bool) -> list[str]:
    """The safe actions, best first, before the budget and the routes at hand narrow them."""
    match ending.state:
        case "complete":
            return ["repair", "fallback"] if failed_validation else ["accept"]
        case "continuation_required":
            return ["continue"]
        case "incomplete_limit":
            return ["continue"] if delivered else ["repair", "fallback"]
        case "policy_terminal":
            return ["restrict"]
        case "contract_failure":
            return ["fallback"]
        case "admission_failure":
            return ["change_request"]
    if ending.cause == "unavailable":
        return ["degrade"] if delivered else ["fallback", "degrade", "retry"]
    return ["fail_closed"]

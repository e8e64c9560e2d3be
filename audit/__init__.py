"""Truncation auditing. These names are the whole public Python API; none of them imports an engine."""

from audit.config import load_config
from audit.endings.decide import Decision, decide
from audit.endings.states import Ending
from audit.errors import AuditError
from audit.guard import IncompleteGeneration, decision_record, normalize, require_complete

__all__ = [
    "AuditError",
    "Decision",
    "Ending",
    "IncompleteGeneration",
    "decide",
    "decision_record",
    "load_config",
    "normalize",
    "require_complete",
]

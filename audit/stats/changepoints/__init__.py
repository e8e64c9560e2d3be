"""Did a rate change, and when? Pure, deterministic tests on counts per time bucket.

Start reading at `detection.py`, which calls the other modules in order.
"""

from .detection import Change, Detection, detect
from .known_step import StepTest, step_at
from .onset import RANGE_DEVIANCE, refine_onset
from .significance import discoveries, smallest_visible_ratio

__all__ = [
    "RANGE_DEVIANCE",
    "Change",
    "Detection",
    "StepTest",
    "detect",
    "discoveries",
    "refine_onset",
    "smallest_visible_ratio",
    "step_at",
]

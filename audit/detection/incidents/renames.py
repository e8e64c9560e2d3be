"""Which routes only got a new name?"""

from collections.abc import Iterator

import numpy as np

from audit.core.times import DAY, HOUR
from audit.detection.calls.arrays import Calls

_FEWEST_CALLS = 30
_SAME_PACE, _SAME_SIZE = 2.5, 1.33  # the most by which the traffic and a typical input may differ
_BOTH_NAMES = DAY / 4  # for so long, a rollout may log both


def renamed(routes: dict[str, Calls]) -> Iterator[tuple[str, str]]:
    """Each route that began as another ended, with the same traffic; and that other."""
    long = {name: calls for name, calls in routes.items() if len(calls) >= _FEWEST_CALLS and calls.seconds[0] > 0}
    newest = max((calls.seconds[-1] for calls in long.values()), default=0)
    pace = {name: (calls.seconds[-1] - calls.seconds[0] + 1) / len(calls) for name, calls in long.items()}
    slack = {name: max(HOUR, 10 * pace[name]) for name in long}
    ended = [name for name, calls in long.items() if newest - calls.seconds[-1] > 2 * np.diff(calls.seconds).max()]
    for new, calls in long.items():
        for old in ended:
            earlier = long[old]
            follows = (
                -_BOTH_NAMES - slack[old] < calls.seconds[0] - earlier.seconds[-1] < slack[old]
                and earlier.seconds[0] < calls.seconds[0] - DAY
            )
            if follows and 1 / _SAME_PACE < pace[new] / pace[old] < _SAME_PACE and _is_alike(earlier, calls):
                ended.remove(old)
                yield new, old
                break


def _is_alike(old: Calls, new: Calls) -> bool:
    """Whether typical inputs are about the same size; or, without them, typical outputs."""
    sizes = (old.inputs, new.inputs) if old.inputs.any() else (old.lengths, new.lengths)
    return bool(1 / _SAME_SIZE < (np.median(sizes[0][-500:]) + 1) / (np.median(sizes[1][:500]) + 1) < _SAME_SIZE)

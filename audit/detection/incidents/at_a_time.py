"""Did a rate change at a moment that the user names, such as a deploy?"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from audit.core.counts import is_material
from audit.core.times import DAY, HOUR, TypedTime
from audit.detection.incidents.analysis import Analysis, Series
from audit.detection.incidents.change_points import Moment, bucket_width, bucketed
from audit.detection.incidents.ends import PROOF
from audit.detection.incidents.timeline import RELABELLED, Step
from audit.stats.changepoints import RANGE_DEVIANCE, discoveries, step_at
from audit.stats.intervals import burstiness, wilson
from audit.stats.stretches import calls_to_tell, rise

YES, NO, UNSURE = ANSWERS = "yes", "no", "too little data"
_ALPHA = 0.01
_TINY_RATE = 0.005


@dataclass(frozen=True)
class MomentTest:
    route_id: Annotated[str, "The route."]
    metric: Annotated[str, "What was counted: `truncated`, `interrupted`, or another `--metric`."]
    answer: Annotated[str, "`yes`, `no` or `too little data`; the first row's is also at the top."]
    rate_before: Annotated[float | None, "The rate in the stretch before the moment."] = None
    rate_after: Annotated[float | None, "The rate in the stretch after it."] = None
    p_value: Annotated[float, "The chance of such a difference with no change."] = 1.0
    step: Step | None = None  # the one at that moment, or else the nearest
    fits: Moment | None = None  # where the change is, if there is one
    needed: int = 0  # more calls, to tell a fix

    @property
    def rose(self) -> bool:
        return (self.rate_after or 0) > (self.rate_before or 0)


def meant_by(at: TypedTime) -> Moment:
    """A whole day, or a margin for a deploy that is slow or noted late."""
    moment = at.moment.timestamp()
    return Moment(moment, moment, moment + DAY - 1) if at.whole_day else Moment(moment, moment - 600, moment + 1800)


def judge_moment(analysis: Analysis, at: TypedTime) -> list[MomentTest]:
    tests = [_tested(analysis, series, meant_by(at)) for series in analysis.series]
    is_real = discoveries([test.p_value for test in tests])
    tests = [
        test if real or test.answer != YES else replace(test, answer=UNSURE)
        for test, real in zip(tests, is_real, strict=True)
    ]
    return sorted(tests, key=lambda test: (ANSWERS.index(test.answer), test.p_value, test.route_id))


def _tested(analysis: Analysis, series: Series, at: Moment) -> MomentTest:
    calls, names = series.calls, (series.calls.route_id, series.metric.name)
    steps = [step for step in analysis.steps if (step.route_id, step.metric) == names and step.material]
    steps.sort(
        key=lambda step: (
            not step.change.onset.meets(at),
            step.explanation != RELABELLED,
            abs(step.change.onset.best - at.best),
        )
    )
    test = MomentTest(*names, UNSURE, step=next(iter(steps), None))
    own = [item for item in analysis.incidents if (item.route_id, item.metric) == names]
    for item in own:
        if item.recovery and item.recovery.needed and item.recovery.moment.meets(at):
            return replace(
                test,
                rate_before=item.rate_during,
                rate_after=item.recovery.count.rate,
                needed=item.recovery.needed,
                step=None,
            )
    if (step := test.step) and step.change.onset.meets(at):
        answer = NO if step.explanation == RELABELLED else YES
        return MomentTest(
            *names, answer, step.rate_before, step.rate_after, float(answer == NO), step, step.change.onset
        )
    # Both sides stop at the other changes, which would distort the test.
    times = [step.change.onset.best for step in steps]
    since = max((time for time in times if time < at.best), default=0)
    calls = calls.take(
        calls.between(since, min((time for time in times if time >= at.best), default=np.inf)) & calls.is_known
    )
    before, after = calls.count(calls.seconds < at.best), calls.count(calls.seconds >= at.best)
    if not before.calls or not after.calls:
        return test
    width = min(bucket_width(calls.seconds[-1] - calls.seconds[0]), HOUR)
    place = int(np.ceil((at.best - calls.seconds[0]) / width))
    n, k = bucketed(calls.seconds, calls.events, start := at.best - place * width, width)
    found = step_at(n, k, place, bucket_hours=width / HOUR)
    test = replace(test, rate_before=before.rate, rate_after=after.rate, p_value=found.p_value)
    if found.p_value < _ALPHA and is_material(before.rate, after.rate):
        # Another moment may split the stretch far better.
        scores = np.abs(rise(k.cumsum(), n.cumsum(), k.sum() - k.cumsum(), n.sum() - n.cumsum()))
        alike = 1 + np.flatnonzero(scores >= scores.max() - RANGE_DEVIANCE * burstiness(n, k))
        fits = Moment(*(start + width * int(i) for i in (1 + scores.argmax(), alike[0], alike[-1])))
        return replace(test, answer=YES if alike[0] <= place <= alike[-1] else NO, fits=fits, step=None)
    if ongoing := [item for item in own if item.ongoing and item.episode.onset.best < at.best]:  # was it fixed?
        needed = max(calls_to_tell(ongoing[0].rate_before, before.rate, PROOF) - after.calls, 1)
        return replace(test, answer=NO) if found.ratio_low > 0.5 else replace(test, needed=needed)
    stays_tiny = all(wilson(side.events, side.calls)[1] < _TINY_RATE for side in (before, after))
    return replace(test, answer=NO if stays_tiny or steps or found.ratio_high < 2 else UNSURE)

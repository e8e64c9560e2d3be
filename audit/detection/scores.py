"""An eval's scores as run, and what truncation may have done to them and to the ranking."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np

from audit.core import findings
from audit.core.charts import ScoreCurve
from audit.core.errors import AuditError
from audit.core.findings import Finding
from audit.detection.calls.arrays import Numbers, commonest
from audit.detection.caps.sizing import DEFAULT_TARGET
from audit.detection.counts.blind_spots import LOWER_BOUND_ABOVE
from audit.detection.findings.quality import wrong_types
from audit.detection.incidents.causes import is_a_loop
from audit.stats.at_cap import is_past
from audit.stats.scores import expected_share
from audit.stats.survival import Survival
from audit.store.scoped import ScopedLogs

COSTLY = 0.02  # of the score's range
_FEWEST_FINISHED = 5  # with lengths, for an estimate
_HARDLY_ANY = 0.1  # of the range
_ROOM = 1.25  # times the need, for a re-run's cap
_MOST_TIMES = 8  # the present cap
_AMPLE = 131_072  # few models write more
_POINTS = 40


@dataclass(frozen=True)
class Sample:
    """A row of `eval_samples`."""

    route_id: str
    model_alias: str | None
    has_no_task: bool
    question: int | None
    score: float | None
    is_truncated: bool
    is_unknown: bool
    length: int
    output: int
    cap: int


@dataclass(frozen=True, kw_only=True)
class Score:
    route_id: Annotated[str, "The task."]
    model_alias: Annotated[str | None, "The model."]
    samples: Annotated[int, "Its scored samples. A re-run's answer takes the place of the truncated one."]
    truncated: Annotated[int, "Those that were truncated, or are suspected of it."]
    score: Annotated[float, "The mean as run."]
    score_complete: Annotated[float | None, "That of the other samples, which are the easier ones."]
    score_truncated: Annotated[float | None, "That of the truncated samples."]
    score_low: Annotated[float, "The mean if every truncated sample had the worst score."]
    score_high: Annotated[float, "The mean if every one had the best."]
    score_estimate: Annotated[
        float | None, "The likely mean with no cap; null with too few finished samples that have lengths."
    ]
    could_pass: Annotated[
        list[str], "The models above it on this task that it could overtake, within those bounds."
    ] = field(default_factory=list)
    rerun_output_units: Annotated[
        int | None, "The output tokens that running the truncated samples to their end would take, as an estimate."
    ] = None
    rerun_cap: Annotated[int | None, "A cap for that re-run."] = None
    capped_by_design: Annotated[bool, "Whether the task's truncations are intended."]
    task: str | None  # none where the logs name no task, and all samples are taken as one
    scale: tuple[float, float]  # the worst score and the best
    loops: bool  # its truncations lie far past every finished sample
    replaced: int  # by a re-run's answers
    unknown: int
    curve: ScoreCurve | None

    @property
    def may_cost(self) -> float:
        """As a share of the range."""
        return 0 if self.capped_by_design else (self.score_high - self.score) / (self.scale[1] - self.scale[0])

    @property
    def is_in_doubt(self) -> bool:
        return bool(self.could_pass) or self.may_cost > COSTLY


def measure_scores(logs: ScopedLogs) -> tuple[list[Score], list[Finding]]:
    """Task by task, the best first; and what was left out."""
    samples, wrong = logs.typed(Sample, "eval_samples"), list(wrong_types(logs.dataset.sources, {"score"}))
    tasks: dict[str | None, dict[tuple[str, str | None], list[Sample]]] = {}
    for it in samples:
        tasks.setdefault(None if it.has_no_task else it.route_id, {}).setdefault(
            (it.route_id, it.model_alias), []
        ).append(it)
    rows, unscored = [], list[Sample]()
    for task, models in tasks.items():
        scores = [it.score for own in models.values() for it in own if it.score is not None]
        if scores:
            scale, latest = (min(0, *scores), max(1, *scores)), [(_latest(own), len(own)) for own in models.values()]
            unscored += [it for own, _ in latest for it in own if it.score is None]
            scored = [([it for it in own if it.score is not None], count - len(own)) for own, count in latest]
            rows += _ranked([_score(logs, own, task, scale, replaced) for own, replaced in scored if own])
    if not rows:
        raise AuditError(
            ("the logged scores are not numbers, nor true or false" if wrong else "no call in scope has a score")
            + "; map the field that holds one with --field score=PATH"
        )
    return rows, [*wrong[:1], *_left_out(rows, unscored)]


def _latest(samples: list[Sample]) -> list[Sample]:
    """One model's samples, less those that were run again. An eval may also ask each question several times."""
    by_question: dict[object, list[Sample]] = {}
    for i, it in enumerate(samples):
        by_question.setdefault((i,) if it.question is None else it.question, []).append(it)
    untroubled = [len(own) for own in by_question.values() if not any(it.is_truncated for it in own)]
    usual, kept = commonest(np.array(untroubled)) or min(map(len, by_question.values())), []
    for own in by_question.values():
        at_one_cap = max(Counter(it.cap for it in own).values())
        count = min(at_one_cap, max(usual, sum(not it.is_truncated for it in own)))
        kept += sorted(own, key=lambda it: (it.cap, not it.is_truncated))[len(own) - count :]
    return kept


def _score(
    logs: ScopedLogs, samples: list[Sample], task: str | None, scale: tuple[float, float], replaced: int
) -> Score:
    scores, lengths = np.array([it.score for it in samples], float), np.array([it.length for it in samples])
    is_cut, (worst, best), first = np.array([it.is_truncated for it in samples]), scale, samples[0]
    cut, finished, is_sized = int(is_cut.sum()), float(scores[~is_cut].sum()), ~is_cut & (lengths > 0)
    is_by_design = first.route_id in logs.dataset.capped_by_design
    loops = is_a_loop(lengths[is_cut], lengths[is_sized])
    row = Score(
        route_id=first.route_id,
        model_alias=first.model_alias,
        samples=len(samples),
        truncated=cut,
        score=float(scores.mean()),
        score_complete=float(scores[~is_cut].mean()) if cut < len(samples) else None,
        score_truncated=float(scores[is_cut].mean()) if cut else None,
        score_low=(finished + cut * worst) / len(samples),
        score_high=(finished + cut * best) / len(samples),
        score_estimate=float(scores.mean()) if is_by_design or loops or not cut else None,
        rerun_output_units=None if cut else 0,
        capped_by_design=is_by_design,
        task=task,
        scale=scale,
        loops=loops,
        replaced=replaced,
        unknown=sum(it.is_unknown and not it.is_truncated for it in samples),
        curve=_curve(lengths, scores, is_cut, worst) if is_sized.any() and not is_by_design else None,
    )
    if row.score_estimate is not None or is_sized.sum() < _FEWEST_FINISHED:
        return row
    share = expected_share(lengths[is_sized], (scores[is_sized] - worst) / (best - worst), cut)
    expected = max(worst + share * (best - worst), row.score_truncated or 0)  # more room takes no point away
    return _with_rerun(logs, replace(row, score_estimate=(finished + cut * expected) / len(samples)), samples)


def _with_rerun(logs: ScopedLogs, row: Score, samples: list[Sample]) -> Score:
    lengths, is_cut = (
        np.array([it.length or it.cap * it.is_truncated for it in samples]),
        np.array([it.is_truncated for it in samples]),
    )
    if not lengths[is_cut].all():
        return row
    curve = Survival([(1, lengths[lengths > 0], is_cut[lengths > 0])])
    reached = lengths[is_cut].max()
    roomy = min(_ROOM * curve.need(DEFAULT_TARGET), _MOST_TIMES * reached, _AMPLE)
    cap = 2 ** math.ceil(math.log2(max(roomy, _ROOM * reached)))
    limit = logs.config.model_limit(row.model_alias or "")
    if limit and not is_past(lengths.max(), limit):
        if not is_past(limit, commonest(lengths[is_cut])):  # they have had all that the model can write
            return row
        cap = min(cap, limit)
    beyond = curve.mean_length(cap) * np.count_nonzero(lengths) - lengths.sum()
    used = sum(it.output or it.cap for it in samples if it.is_truncated)
    return replace(row, rerun_cap=cap, rerun_output_units=round(used + max(beyond, 0)))


def _curve(lengths: Numbers, scores: Numbers, is_cut: Numbers, worst: float) -> ScoreCurve:
    """Under a smaller cap, a longer sample would have scored as the truncated ones did."""
    if_cut, longest = float(scores[is_cut].mean()) if is_cut.any() else worst, int(lengths.max())
    caps = np.linspace(0, longest, _POINTS + 1)
    points = [(float(cap), float(np.where(lengths > cap, if_cut, scores).mean())) for cap in caps]
    return ScoreCurve(points, commonest(lengths[is_cut]) or None)


def _ranked(rows: list[Score]) -> list[Score]:
    rows = sorted(rows, key=lambda row: (-row.score, row.model_alias or ""))

    def could_pass(row: Score) -> Iterator[str]:
        for other in rows:
            is_unsure = not row.capped_by_design and row.score_high > (
                other.score if other.capped_by_design else other.score_low
            )
            if other.score > row.score and is_unsure:
                yield other.model_alias or "(no model)"

    return [replace(row, could_pass=[*could_pass(row)]) for row in rows]


def _left_out(rows: list[Score], unscored: list[Sample]) -> Iterator[Finding]:
    if unscored:
        found = findings.UNSCORED_SAMPLES.about(None, len(unscored), truncated=sum(it.is_truncated for it in unscored))
        yield found if found.figures["truncated"] else replace(found, severity="note")
    if blind := [row for row in rows if row.unknown > LOWER_BOUND_ABOVE * row.samples]:
        share = sum(row.unknown for row in blind) / sum(row.samples for row in blind)
        yield findings.MISSING_REASONS.about(
            blind[0].task if len({it.task for it in blind}) == 1 else None,
            sum(row.unknown for row in blind),
            share=share,
        )
    for row in rows:
        (worst, best), score = row.scale, row.score_truncated
        if (
            row.capped_by_design
            and score is not None
            and 2 * row.truncated > row.samples
            and score - worst < _HARDLY_ANY * (best - worst)
        ):
            yield findings.CAP_TOO_SHORT.about(row.route_id, row.truncated, model=row.model_alias or "the model")

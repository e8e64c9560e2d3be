"""An eval's scores as run, and what truncation may have done to them and to the ranking."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Annotated

import numpy as np

from audit.core import findings
from audit.core.charts import ScoreCurve
from audit.core.errors import AuditError
from audit.core.findings import Finding
from audit.detection.calls.arrays import Numbers, commonest
from audit.detection.caps.sizing import DEFAULT_TARGET
from audit.detection.counts.blind_spots import LOWER_BOUND_ABOVE
from audit.detection.counts.unmapped import measure_unmapped
from audit.detection.evals.samples import (
    Sample,
    grouped,
    is_dropped_when_truncated,
    latest_answers,
    named_by_file,
    pooled_runs,
)
from audit.detection.findings.quality import wrong_types
from audit.detection.findings.rates import unmapped_findings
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
_USUAL_TOPS = (1, 5, 10, 100)  # of a scale
_POINTS = 40


@dataclass(frozen=True, kw_only=True)
class Score:
    route_id: Annotated[str, "The task."]
    model_alias: Annotated[str | None, "The model."]
    file: Annotated[str | None, "The file, where it stands in for a task or a model that the logs do not name."]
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
    unscored: int  # truncated samples that the harness left out, and that the bounds take in
    replaced: int  # by a re-run's answers
    unknown: int
    curve: ScoreCurve | None

    @property
    def name(self) -> str:
        return self.model_alias or (self.file if self.file != self.task else None) or "the model"

    @property
    def may_cost(self) -> float:
        """How far off the score may be, as a share of the range."""
        most = max(self.score_high - self.score, self.score - self.score_low if self.unscored else 0)
        return 0 if self.capped_by_design else most / (self.scale[1] - self.scale[0])

    @property
    def is_blind(self) -> bool:
        return self.unknown > LOWER_BOUND_ABOVE * self.samples

    @property
    def is_in_doubt(self) -> bool:
        return bool(self.could_pass) or self.may_cost > COSTLY


def measure_scores(logs: ScopedLogs) -> tuple[list[Score], list[Finding]]:
    """Task by task, the best first; and what was left out."""
    samples, wrong = logs.typed(Sample, "eval_samples"), list(wrong_types(logs.dataset.sources, {"score"}))
    named = named_by_file(samples, {source.source_id: source.name for source in logs.dataset.sources})
    rows, unscored, doubts = [], list[Sample](), [findings.RUNS_UNCLEAR.about(variant="files")] * (named != samples)
    for task, in_task in grouped(named, lambda it: it.file if it.has_no_task else it.route_id).items():
        scale, own_rows = _scale([it.score for it in in_task if it.score is not None]), []
        for answers in grouped(in_task, lambda it: (it.route_id, it.model_alias, it.file)).values():
            latest = latest_answers(answers)
            keeps_unscored = is_dropped_when_truncated(latest)
            is_used = [it.score is not None or (it.is_truncated and keeps_unscored) for it in latest]
            unscored += [it for it, used in zip(latest, is_used, strict=True) if not used]
            if any(it.score is not None for it in latest):
                replaced = sum(not it.failed for it in answers) - sum(not it.failed for it in latest)
                own_rows.append(_score(logs, [*compress(latest, is_used)], task, scale, replaced))
                doubts += pooled_runs(latest)
        rows += _ranked(own_rows)
    if not rows:
        raise AuditError(
            ("the logged scores are not numbers, nor true or false" if wrong else "no call in scope has a score")
            + "; map the field that holds one with --field score=PATH"
        )
    unmapped = unmapped_findings(measure_unmapped(logs))
    return rows, [*wrong[:1], *doubts[:1], *unmapped, *_left_out(rows, unscored)]


def _scale(scores: list[float]) -> tuple[float, float]:
    """The worst score and the best. Nobody need have reached the best, so it is the next usual one."""
    least, most = min(scores, default=0), max(scores, default=1)
    best = next((top for top in _USUAL_TOPS if top >= most), most)
    return 1 if least >= 1 and 1 < best <= 10 else min(least, 0), best


def _score(
    logs: ScopedLogs, samples: list[Sample], task: str | None, scale: tuple[float, float], replaced: int
) -> Score:
    scores, lengths = np.array([it.score for it in samples], float), np.array([it.length for it in samples])
    is_cut, (worst, best), first = np.array([it.is_truncated for it in samples]), scale, samples[0]
    cut, finished, is_sized = int(is_cut.sum()), float(scores[~is_cut].sum()), ~is_cut & (lengths > 0)
    is_by_design = first.route_id in logs.dataset.capped_by_design
    loops = is_a_loop(lengths[is_cut], lengths[is_sized])
    as_run, is_unscored = float(np.nanmean(scores)), np.isnan(scores)
    scores[is_unscored] = worst
    row = Score(
        route_id=first.route_id,
        model_alias=first.model_alias,
        file=first.file,
        samples=len(samples),
        truncated=cut,
        score=as_run,
        score_complete=float(scores[~is_cut].mean()) if cut < len(samples) else None,
        score_truncated=float(scores[is_cut & ~is_unscored].mean()) if cut > is_unscored.sum() else None,
        score_low=(finished + cut * worst) / len(samples),
        score_high=(finished + cut * best) / len(samples),
        score_estimate=float(scores.mean()) if is_by_design or loops or not cut else None,
        rerun_output_units=None if cut else 0,
        capped_by_design=is_by_design,
        task=task,
        scale=scale,
        loops=loops,
        unscored=int(is_unscored.sum()),
        replaced=replaced,
        unknown=sum(it.is_unknown and not it.is_truncated for it in samples),
        curve=_curve(lengths, scores, is_cut, worst) if is_sized.any() and not is_by_design else None,
    )
    if row.score_estimate is not None or is_sized.sum() < _FEWEST_FINISHED:
        return row
    share = expected_share(lengths[is_sized], (scores[is_sized] - worst) / (best - worst), cut)
    expected = max(worst + share * (best - worst), float(scores[is_cut].mean()))  # more room takes no point away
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
    rows = sorted(rows, key=lambda row: (-row.score, row.name))

    def could_pass(row: Score) -> Iterator[str]:
        for other in rows:
            if other.score > row.score and not row.capped_by_design and row.score_high > other.score_low:
                yield other.name

    return [replace(row, could_pass=[*could_pass(row)]) for row in rows]


def _left_out(rows: list[Score], unscored: list[Sample]) -> Iterator[Finding]:
    if unscored:
        found = findings.UNSCORED_SAMPLES.about(None, len(unscored), truncated=sum(it.is_truncated for it in unscored))
        yield found if found.figures["truncated"] else replace(found, severity="note")
    if blind := [row for row in rows if row.is_blind]:
        yield findings.MISSING_REASONS.about(
            blind[0].task if len({it.task for it in blind}) == 1 else None,
            sum(row.unknown for row in blind),
            variant="scores",
        )
    for row in rows:
        (worst, best), score = row.scale, row.score_truncated
        if (
            row.capped_by_design
            and score is not None
            and 2 * row.truncated > row.samples
            and score - worst < _HARDLY_ANY * (best - worst)
        ):
            yield findings.CAP_TOO_SHORT.about(row.route_id, row.truncated, model=row.name)

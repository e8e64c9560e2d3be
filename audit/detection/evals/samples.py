"""Which of an eval's logged answers count, and for which task and model?"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from audit.core import findings
from audit.core.findings import Finding
from audit.detection.calls.arrays import commonest

Key = TypeVar("Key")
T = TypeVar("T")


@dataclass(frozen=True)
class Sample:
    """A row of `eval_samples`."""

    route_id: str
    model_alias: str | None
    source_id: int
    has_no_task: bool
    question: int | None
    score: float | None
    is_truncated: bool
    failed: bool
    is_unknown: bool
    is_separate: bool  # its run answers questions that another had finished, under no name that ties the two
    length: int
    output: int
    cap: int
    file: str | None = None  # where that stands in for its task or its model


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups: dict[Key, list[T]] = {}
    for it in items:
        groups.setdefault(key(it), []).append(it)
    return groups


def named_by_file(samples: list[Sample], files: dict[int, str]) -> list[Sample]:
    """Where several files answer the same questions, each stands in for the task, or else the model, that it lacks."""
    runs = grouped((it for it in samples if it.is_separate), lambda it: (it.route_id, it.model_alias))
    split = {key for key, own in runs.items() if len({it.source_id for it in own}) > 1}
    return [replace(it, file=files[it.source_id]) if (it.route_id, it.model_alias) in split else it for it in samples]


def pooled_runs(samples: list[Sample]) -> Iterator[Finding]:
    """Several files in one row, which may be a run and its re-run, or two models."""
    first, caps = samples[0], {it.cap for it in samples}
    may_differ = first.model_alias is None or (len(caps) > 1 and any(it.is_truncated for it in samples))
    if first.question is None and may_differ and len({it.source_id for it in samples}) > 1:
        yield findings.RUNS_UNCLEAR.about(variant="pooled")


def is_dropped_when_truncated(samples: list[Sample]) -> bool:
    """Some harnesses score only what finished. Their mean is then too high."""
    unscored = [it.is_truncated for it in samples if it.score is None]
    return 2 * sum(unscored) > max(len(unscored), sum(it.is_truncated for it in samples))


def latest_answers(samples: list[Sample]) -> list[Sample]:
    """One model's samples, less those that were run again. An eval may also ask each question several times."""
    kept = [it for it in samples if it.question is None]
    asked = grouped((it for it in samples if it.question is not None), lambda it: it.question).values()
    untroubled = [len(own) for own in asked if not any(it.is_truncated or it.failed for it in own)]
    usual = commonest(np.array(untroubled)) or min(map(len, asked), default=0)
    for own in asked:
        at_one_cap = max(Counter(it.cap for it in own).values())
        count = min(at_one_cap, max(usual, sum(not (it.is_truncated or it.failed) for it in own)))
        count = len(own) if all(it.is_separate for it in own) else count
        kept += sorted(own, key=lambda it: (not it.failed, it.cap, not it.is_truncated))[len(own) - count :]
    return kept

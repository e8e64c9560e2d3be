"""Did truncation change my eval's result?"""

from collections.abc import Iterator, Sequence

from audit.core import findings
from audit.core.charts import ModelScore, TaskChart
from audit.core.findings import Finding
from audit.core.phrases import counted, listed, percent, score_words, sentences, to_two_digits
from audit.core.rows import Row, as_row, meanings
from audit.detection.evals.samples import grouped
from audit.detection.evals.scores import COSTLY, Score
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.store.scoped import ScopedLogs

_COLUMNS = (
    Column("_name", "Model", "name"),
    Column("samples", "Samples", "count"),
    Column("truncated", "Truncated", "count"),
    Column("score", "As run", "score"),
    Column("_estimate", "With no cap", "word"),
    Column("_bounds", "Bounds", "word"),
)


def present_scores(logs: ScopedLogs, rows: list[Score], left_out: list[Finding]) -> Report:
    tasks = grouped(rows, lambda row: row.task)
    doubtful = sorted((row for row in rows if row.is_in_doubt), key=lambda row: _urgency(row, tasks[row.task]))
    found = [
        findings.SCORE_IN_DOUBT(
            sentences(_doubt(row, tasks[row.task]), _rerun(row)),
            row.task,
            command=_listing(logs, row) if row.truncated else None,
            affected=len(doubtful) - place,
            is_in_a_section=not place,
        )
        for place, row in enumerate(doubtful)
    ]
    is_blind = any(item.severity == "warning" and item.id != findings.CAP_TOO_SHORT.id for item in left_out)
    return Report(
        "scores",
        sentences(*(_in_doubt(doubtful, tasks) if doubtful else _all_clear(rows, is_blind)), _reruns_used(rows)),
        [
            Section("scores", "", [as_row(row) for row in rows], header=[*meanings(Score)]),
            *(Section(None, task or "All samples", [*map(_shown, own)], _COLUMNS) for task, own in tasks.items()),
        ],
        [*found, *left_out],
        logs.coverage(),
        found[0].next_command if found else None,
        judged=not is_blind,
        footnote=_footnote(rows),
        task_charts=[
            TaskChart(task or "All samples", own[0].scale, [*map(_drawn, own)]) for task, own in tasks.items()
        ],
    )


def _shown(row: Score) -> Row:
    estimate = (
        "" if row.score_estimate is None else f"{'about ' * bool(row.truncated)}{score_words(row.score_estimate)}"
    )
    bounds = f"{score_words(row.score_low)} to {score_words(row.score_high)}" if row.truncated else ""
    return (
        as_row(row)
        | {"_name": row.name}
        | ({"_estimate": "by design"} if row.capped_by_design else {"_estimate": estimate, "_bounds": bounds})
    )


def _drawn(row: Score) -> ModelScore:
    low, high = (row.score, row.score) if row.capped_by_design else (row.score_low, row.score_high)
    return ModelScore(row.name, row.score, low, high, row.score_estimate, row.curve)


def _likely(row: Score) -> float:
    return row.score if row.score_estimate is None else row.score_estimate


def _likely_passed(row: Score, task: Sequence[Score]) -> list[Score]:
    return [other for other in task if other.name in row.could_pass and _likely(other) < _likely(row)]


def _urgency(row: Score, task: Sequence[Score]) -> tuple[bool, bool, bool, float, float]:
    passed = _likely_passed(row, task)
    is_best = bool(passed) and max(task, key=_likely) is row
    return not row.truncated, not is_best, not passed, -abs(row.score - _likely(row)), -row.may_cost


def _doubt(row: Score, task: Sequence[Score]) -> str:
    passed, text = _likely_passed(row, task), f"{row.name} scores {score_words(row.score)} as run"
    text += " (leaving out its truncated samples)" * bool(row.unscored)
    estimate = None if row.loops else row.score_estimate
    if row.truncated:
        how = f"up to {score_words(row.score_high)}" if estimate is None else f"about {score_words(estimate)}"
        text += f", and {how} with no cap"
    if passed:
        rival = max(passed, key=_likely)
        own = (
            f" (about {score_words(_likely(rival))} with no cap)"
            if score_words(_likely(rival)) != score_words(rival.score)
            else ""
        )
        what = "may hide the best model" if max(task, key=_likely) is row else "may change the ranking"
        return f"truncation {what}: {text}, against {score_words(rival.score)} for {rival.name}{own}."
    if row.could_pass:
        odds = "." if estimate is None else ", though that is not expected."
        passes = f"Within the bounds it could pass {listed(row.could_pass, 3)}{odds}"
        return f"truncation leaves the ranking in doubt: {text}. {passes}"
    if row.unscored:
        return f"truncation may flatter a score: {text} (at least {score_words(row.score_low)})."
    return f"truncation may lower a score: {text}" + (f" (at most {score_words(row.score_high)})." if estimate else ".")


def _rerun(row: Score) -> str | None:
    if row.loops:
        cut = counted(row.truncated, "truncated sample runs", "truncated samples run")
        return f"Its {cut} far past the finished ones, as a loop does: read some before you pay for a larger cap."
    if not row.truncated:
        return None
    again = f"Run its {counted(row.truncated, 'truncated sample')} again"
    if row.rerun_cap is None or row.rerun_output_units is None:
        return f"{again} with a larger cap, if the model allows one."
    tokens = to_two_digits(row.rerun_output_units)
    size = f"{tokens / 1e6:g}M" if tokens >= 1e6 else f"{tokens:,}"
    return f"{again} with a cap of {row.rerun_cap:,}, for about {size} output tokens."


def _in_doubt(doubtful: list[Score], tasks: dict[str | None, list[Score]]) -> Iterator[str | None]:
    if blind := [row for own in tasks.values() for row in own if row.is_blind]:
        yield f"Cannot judge {_named(blind)}, where many samples have no recognized stop reason."
    top = doubtful[0]
    text = _doubt(top, tasks[top.task])
    yield f"On {top.task}, {text}" if top.task else text[0].upper() + text[1:]
    yield _rerun(top)
    if doubtful[1:]:
        yield f"Also in doubt: {_named(doubtful[1:])}."
    if fine := [task for task, own in tasks.items() if task and not any(it.is_in_doubt or it.is_blind for it in own)]:
        yield f"Truncation does no harm on {listed(fine)}."


def _named(rows: list[Score]) -> str:
    return listed([row.name + (f" on {row.task}" if row.task else "") for row in rows], 3)


def _all_clear(rows: list[Score], is_blind: bool) -> Iterator[str]:
    judged = [row for row in rows if not row.capped_by_design]
    cut, total = sum(row.truncated for row in judged), sum(row.samples for row in judged)
    if is_blind:
        yield "Cannot judge: some samples have no usable score or stop reason. Among the others, no harm shows."
    elif not cut:
        yield "Truncation did not change the result." + (
            f" None of {counted(total, 'sample')} was truncated." if total else ""
        )
    else:
        yield f"Truncation did not change the result. It hit {cut:,} of {counted(total, 'sample')},"
        yield f"which can change no ranking, and no score by over {percent(COSTLY)} of its range."
    if names := list(dict.fromkeys(row.route_id for row in rows if row.capped_by_design)):
        yield f"On {listed(names)}, responses are capped by design."


def _reruns_used(rows: list[Score]) -> str | None:
    replaced = sum(row.replaced for row in rows)
    return f"A re-run's answers take the place of {counted(replaced, 'earlier one')}." if replaced else None


def _listing(logs: ScopedLogs, row: Score) -> str:
    names = {"--route": row.task if row.task != row.file else None, "--model": row.model_alias}
    filters = names | {"--where": row.file and f"source={row.file}"}
    return logs.command(
        "records", *(part for pair in filters.items() if pair[1] for part in pair if part), "--unrecovered"
    )


def _footnote(rows: list[Score]) -> str:
    scales = dict.fromkeys("{:g} to {:g}".format(*row.scale) for row in rows)
    return sentences(
        f"The bounds give every truncated sample the worst score, or the best, on a scale of {' or '.join(scales)}.",
        "With no cap is an estimate.",
        any(row.score_estimate is None for row in rows) and "It needs finished samples with output tokens.",
        any(row.capped_by_design for row in rows) and "By design means that the task's short cap is intended.",
    )

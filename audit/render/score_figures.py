"""The part of a page that goes task by task: each model's score with its bounds, and its score under smaller caps."""

from collections.abc import Iterator, Sequence

from audit.core.charts import ModelScore, ScoreCurve, TaskChart
from audit.core.phrases import score_words
from audit.render.cells import printable
from audit.render.drawing import (
    BASE,
    HEIGHT,
    LEFT,
    RIGHT,
    TOP,
    box,
    flagged,
    linear,
    picture,
    round_values,
    short,
    text_at,
    tick,
    value_axis,
)
from audit.render.figures import legend, plain

_ROW, _MOST_LETTERS, _MOST_CURVES = 34, 44, 7


def task_figures(charts: Sequence[TaskChart]) -> Iterator[str]:
    for chart in charts:
        key = legend(("as-run", "as run"), ("estimate", "estimated with no cap"), ("bounds", "bounds"))
        yield f'<section><h2>{plain(chart.name)}, model by model</h2><div class="figures">'
        yield f"<figure><figcaption><b>Scores and their bounds</b></figcaption>{_bounds(chart)}{key}</figure>"
        for model in sorted(chart.models, key=lambda model: model.score - model.high)[:_MOST_CURVES]:
            if model.curve:
                caption = f"<b>{plain(model.name)}</b>: the score that it would have had at each smaller cap"
                yield f"<figure><figcaption>{caption}</figcaption>{_curve(model, model.curve, chart.scale)}</figure>"
        hint = '<p class="legend">A curve that still climbs at the cap is held down by it.</p>'
        yield f"</div>{hint * any(model.curve is not None for model in chart.models)}</section>"


def _bounds(chart: TaskChart) -> str:
    x, bottom = linear(*chart.scale, 8, RIGHT), _ROW * len(chart.models) + 6
    parts = [text_at(x(end), bottom + 12, f"{end:g}", "middle") for end in chart.scale]
    for place, model in enumerate(chart.models):
        y = _ROW * place + 26
        parts.append(f'<path class="grid" d="M8 {y}H{RIGHT}"/>')
        parts.append(text_at(8, y - 10, printable(model.name)[:_MOST_LETTERS], "start", "strong"))
        hint = f"{score_words(model.low)} to {score_words(model.high)}"
        parts.append(box("bounds", x(model.low), y - 4, x(model.high), y + 4, hint))
        parts += _marks(model, x(model.score), y, x(model.estimate or 0), y)
        parts.append(text_at(RIGHT + 8, y + 4, score_words(model.score), "start", "strong"))
    return picture("Each model's score, with its bounds", parts, bottom + 18)


def _curve(model: ModelScore, curve: ScoreCurve, scale: tuple[float, float]) -> str:
    longest, (worst, best) = curve.points[-1][0], scale
    x, y, beyond = linear(0, longest, LEFT, RIGHT - 40), linear(worst, best, BASE, TOP), RIGHT - 6
    parts = [*value_axis(y, [worst + (best - worst) * i / 4 for i in range(5)], lambda score: f"{score:.3g}", "Score")]
    parts += [part for cap in round_values(max(longest, 4)) if cap <= longest for part in tick(x(cap), short(cap))]
    parts.append(text_at((LEFT + RIGHT) / 2, HEIGHT - 4, "Output cap, in tokens", "middle"))
    parts.append(f'<path class="rate" d="M{"L".join(f"{x(cap):.1f} {y(score):.1f}" for cap, score in curve.points)}"/>')
    if curve.cap:
        parts.append(f'<path class="onset" d="M{x(curve.cap):.1f} {TOP - 3}V{BASE}"/>')
        parts.append(flagged(x(curve.cap), TOP - 6, f"cap {curve.cap:,}"))
        parts.append(box("bounds", beyond - 4, y(model.high), beyond + 4, y(model.low)))
    if curve.cap and model.estimate is not None:
        parts.append(text_at(beyond + 8, y(model.estimate) + 4, score_words(model.estimate), "start", "strong"))
        parts.append(text_at(beyond, BASE + 18, "none", "start"))
    parts += _marks(model, x(longest), y(model.score), beyond, y(model.estimate or 0))
    return picture("The score at each smaller cap", parts)


def _marks(model: ModelScore, x: float, y: float, estimate_x: float, estimate_y: float) -> Iterator[str]:
    if model.estimate not in (None, model.score):
        yield f'<circle class="estimate" cx="{estimate_x:.1f}" cy="{estimate_y:.1f}" r="4"/>'
    yield f'<circle class="as-run" cx="{x:.1f}" cy="{y:.1f}" r="4"/>'

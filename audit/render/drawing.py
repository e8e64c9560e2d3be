"""The frame, axes and labels of any chart, as inline SVG."""

import math
from collections.abc import Callable, Iterator, Sequence
from html import escape

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BASE = 390, 214, 54, 334, 32, 176
_LETTER, _MOST_LETTERS = 8, 36  # a generous width for a label's letter, and how many fit

Scale = Callable[[float], float]


def value_axis(y: Scale, levels: Sequence[float], words: Callable[[float], str], name: str) -> Iterator[str]:
    for value in levels:
        yield f'<path class="grid" d="M{LEFT} {y(value):.0f}H{RIGHT}"/>'
        yield text_at(LEFT - 4, y(value) + 4, words(value), "end")
    middle = (y(0) + y(levels[-1])) / 2
    yield f'<g transform="rotate(-90)">{text_at(-middle, 12, name, "middle")}</g>'


def round_values(reach: float) -> list[float]:
    """From zero to ``reach`` or just past it, in at most five steps of 1, 2 or 5."""
    unit = 10.0 ** math.floor(math.log10(reach / 5))
    step = next(size * unit for size in (1, 2, 5, 10) if 5 * size * unit >= reach * (1 - 1e-9))
    return [i * step for i in range(math.ceil(reach / step - 1e-9) + 1)]


def picture(description: str, parts: Sequence[str], height: float = HEIGHT) -> str:
    return f'<svg viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{escape(description)}">{"".join(parts)}</svg>'


def linear(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (end - start) * min(max((value - low) / (high - low), 0), 1)


def box(name: str, left: float, top: float, right: float, bottom: float, hint: str = "") -> str:
    shape = f'<path class="{name}" d="M{left:.1f} {top:.0f}H{right:.1f}V{bottom:.0f}H{left:.1f}z"'
    return f"{shape}><title>{escape(hint)}</title></path>" if hint else f"{shape}/>"


def tick(x: float, text: str) -> tuple[str, str]:
    return f'<path class="axis" d="M{x:.1f} {BASE}v7"/>', text_at(x, BASE + 18, text, "middle")


def flagged(x: float, y: float, text: str) -> str:
    """A label above a mark, moved or shortened so that it stays inside the picture."""
    text = text if len(text) <= _MOST_LETTERS else f"{text[: _MOST_LETTERS - 1]}…"
    half = _LETTER * len(text) / 2
    if x + half > WIDTH - 4:
        return text_at(WIDTH - 4, y, text, "end", "strong")
    return text_at(4, y, text, "start", "strong") if x - half < 4 else text_at(x, y, text, "middle", "strong")


def text_at(x: float, y: float, text: str, anchor: str, name: str = "tick") -> str:
    return f'<text class="{name}" x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def short(count: float) -> str:
    return f"{count / 1e6:.3g}M" if count >= 1e6 else f"{count / 1e3:.3g}k" if count >= 1e3 else f"{count:.0f}"

"""Which of a log's own numbers are the cap and the token counts? Their values decide."""

import re
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from audit.core.phrases import squashed
from audit.detection.calls.arrays import Calls, Numbers
from audit.stats.at_cap import is_at, is_past

OUTPUT, CAP, INPUT = "output_units", "max_output_units", "input_units"
_MOST, _HARDLY_ANY = 0.8, 0.02
_FEWEST_TRUNCATED = 3
_FEWEST_LENGTHS = 8  # different ones among finished responses, which a setting would not have
_USUAL_CAPS = 12  # at which most of a log's truncations lie
_NAMES_AN_INPUT = re.compile(r"(^|[^a-z])(in|input|prompt|ctx|context|sent)([^a-z]|$)")


def counts_in(calls: Calls, numbers: dict[str, Numbers]) -> Iterator[tuple[str, str]]:
    """Each field that ``calls`` lack, with its path. ``numbers`` has each path's values, with 0 for none."""
    lengths, caps = ({"": own} if own.any() else numbers for own in (calls.lengths, calls.caps))
    pairs = [
        (one, other)
        for one in lengths
        for other in caps
        if one != other and _is_capped(calls, lengths[one], caps[other])
    ]
    piles = [(path, "") for path in lengths if _piles_up(calls, lengths[path])]
    # Where a part of the output is logged too, the whole is the larger.
    output, cap = max(pairs or piles, key=lambda pair: lengths[pair[0]].sum(), default=("", ""))
    yield from ((name, path) for name, path in ((OUTPUT, output), (CAP, cap)) if path)
    rest = {path: values for path, values in numbers.items() if path not in (output, cap) and _varies(values)}
    if not calls.inputs.any() and (output or calls.lengths.any()) and (path := _input(rest, lengths[output], output)):
        yield INPUT, path


def _varies(values: Numbers) -> bool:
    return len(np.unique(values[values > 0])) >= _FEWEST_LENGTHS


def _is_capped(calls: Calls, lengths: Numbers, caps: Numbers) -> bool:
    """A cap is what truncated lengths equal, and no length passes."""
    both = (lengths > 0) & (caps > 0)
    at_cap = both & is_at(lengths, caps)
    hit = both & calls.events if calls.is_known.any() else at_cap
    return bool(
        hit.sum() >= _FEWEST_TRUNCATED
        and at_cap[hit].mean() >= _MOST
        and is_past(lengths, caps)[both].mean() <= _HARDLY_ANY
        and 2 * (at_cap & ~calls.events).sum() <= (both & ~calls.events).sum()
        and _varies(lengths[both & ~at_cap])
        and len(np.unique(caps[both])) < len(np.unique(lengths[both]))
    )


def _piles_up(calls: Calls, lengths: Numbers) -> bool:
    """With no cap in the log, the output is the count at which truncated responses stop, and few others."""
    hit, rest = lengths[calls.events & (lengths > 0)], lengths[~calls.events & (lengths > 0)]
    values, counts = np.unique(hit, return_counts=True)
    piles = [values[i] for i in np.argsort(-counts)[:_USUAL_CAPS] if counts[i] >= _FEWEST_TRUNCATED]
    if not piles or not _varies(rest):
        return False
    is_limit = is_past(rest, max(piles)).mean() <= _HARDLY_ANY and np.isin(rest, piles).mean() < 0.1
    return bool(is_limit and np.isin(hit, piles).mean() >= _MOST)


def _input(numbers: dict[str, Numbers], outputs: Numbers, output_path: str) -> str | None:
    """That which a total adds to the output. With no total, it must be named as the output's twin."""
    for part, total in permutations(numbers, 2):
        if np.mean((numbers[part] + outputs == numbers[total])[outputs > 0]) >= _MOST:
            return part
    words = {*re.findall("[a-z]{3,}", _spaced(output_path))} or {"tok"}
    twins = (path for path in numbers if _NAMES_AN_INPUT.search(_spaced(path)))
    return next((path for path in twins if any(word in squashed(path) for word in words)), None)


def _spaced(path: str) -> str:
    return re.sub("([a-z])([A-Z])", r"\1_\2", path).lower()

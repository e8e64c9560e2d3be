"""Documents that hold many calls, such as an API's page, a search result or responses keyed by name."""

from collections.abc import Iterator

from audit.ingest.load.formats import body_places, format_of, recognize
from audit.ingest.open.paths import decoded
from audit.model import Row

_HIT_KEYS = ("_source", "message", "jsonPayload")  # where log services keep the line itself


def rows_inside(document: Row, *, is_alone: bool) -> list[Row] | None:
    """None if the document is itself a row. One that ``is_alone`` in its file gets less benefit of the doubt."""
    kind = format_of(document)
    if kind == "response":
        return _several_responses(document)
    if kind:
        return None
    lists = [(key, [_opened(item) for item in items]) for key, items in _lists(document)]
    wanted = [items for key, items in lists if key == "data" or recognize(items[:20])]
    if not wanted and is_alone:
        wanted = sorted((items for _, items in lists if len(items) > 1), key=len)[-1:]
    return [row for items in wanted for row in items] or None


def _several_responses(document: Row) -> list[Row] | None:
    places = [place for place in body_places(document) if len(place) == 1]
    bodies = [body for (key,) in places if isinstance(body := decoded(document[key]), dict)]
    ids = {str(name) for body in bodies if (name := body.get("id") or body.get("responseId"))}
    # Two bodies with one id, or with none, may be one call before and after a gateway's rewrite.
    if len(ids) < 2 and (ids or len(bodies) < 3):
        return None
    around = {key: value for key, value in document.items() if (key,) not in places}
    return [{**around, "response": body} for body in bodies]


def _lists(document: Row, depth: int = 0) -> Iterator[tuple[str, list[Row]]]:
    for key, value in document.items():
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            yield key, value
        elif isinstance(value, dict) and depth < 2:
            yield from _lists(value, depth + 1)


def _opened(item: Row) -> Row:
    for key in _HIT_KEYS:
        line = decoded(item.get(key))
        if isinstance(line, dict) and format_of(line) and not format_of(item):
            return {"timestamp": item["timestamp"], **line} if "timestamp" in item else line
    return item

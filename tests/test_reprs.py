"""Python reprs become plain values, and nothing in them is run."""

import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from audit.ingest.open.reprs import parse_repr, reprs_in

PRETTY = '''Response(
  candidates=[
    Candidate(
      text="""It's "one",
(two""",
      finish_reason=<FinishReason.MAX_TOKENS: 'MAX_TOKENS'>
    ),
  ],
  headers=<dict len=11>,
  extra={'a': 1, <... 3 more items ...>}
)'''


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Chat(id='x', choices=[Choice(index=0, ok=True)])", {"id": "x", "choices": [{"index": 0, "ok": True}]}),
        ("A(a=<Reason.STOP: 1>, b=Reason.STOP, c=<a.B object at 0x7f>)", {"a": "STOP", "b": "Reason.STOP", "c": None}),
        ("A(id=UUID('1'), at=2026-01-01 10:00, n=(1, -2.5e3))", {"id": "1", "at": None, "n": [1, -2500.0]}),
        ("Parsed[NoneType](a=Empty())", {"a": {}}),
        (
            "content='x' response_metadata={'a': None} id='y'",
            {"content": "x", "response_metadata": {"a": None}, "id": "y"},
        ),
        (
            PRETTY,
            {
                "candidates": [{"text": 'It\'s "one",\n(two', "finish_reason": "MAX_TOKENS"}],
                "headers": None,
                "extra": {"a": 1},
            },
        ),
    ],
)
def test_a_repr_becomes_plain_values(text, value):
    assert parse_repr(text) == value


@pytest.mark.parametrize("text", ["", "Hello (you)", "[1] is a note", "a=1 b=2", "{'a': 1", "A(a='x)", "print('x')"])
def test_other_text_is_no_repr(text):
    assert parse_repr(text) is None


@pytest.mark.parametrize("zone", [None, UTC, timezone(timedelta(hours=-5))])
def test_a_time_keeps_its_zone(zone):
    moment = datetime(2026, 9, 1, 10, 30, tzinfo=zone)
    assert parse_repr(repr([moment])) == [moment.isoformat()]


def test_literals_come_back_as_they_were():
    rng = random.Random(1)

    def text():
        return "".join(rng.choices("a'\"\\\n{}()<>=, é\x00\u2028😀", k=rng.randrange(8)))

    def made(depth):
        if depth == 0:
            return rng.choice([text(), None, True, rng.randrange(-9, 9), rng.random() * 1e-7])
        return rng.choice([[made(depth - 1) for _ in range(2)], {text(): made(depth - 1) for _ in range(2)}])

    for _ in range(300):
        value = {"a": made(3)}
        logged = repr(value)
        assert parse_repr(logged) == value
        assert list(reprs_in(f"it's {logged}.")) == [(5, 5 + len(logged), value)]
        assert parse_repr(logged[: rng.randrange(len(logged))]) is None


def test_only_the_outermost_reprs_of_a_line_are_found():
    line = """level=info got=A(b=B(text="C(c=1)")), then {'d': 1} and content='x' meta={} done"""
    assert [line[start:end] for start, end, _ in reprs_in(line)] == [
        'A(b=B(text="C(c=1)"))',
        "{'d': 1}",
        "content='x' meta={}",
    ]


def test_a_repr_quoted_in_a_cut_text_is_not_found():
    assert list(reprs_in("A(text='see B(b=1) and")) == []


@pytest.mark.parametrize("piece", ["A(a=", "{'a': ", "{'", "a=", "a=<", "a.", "a=[", 'A(a="""', "a=1 ", "9"])
def test_a_hostile_line_gives_nothing(piece):
    assert list(reprs_in(piece * 20_000)) == []
    assert parse_repr(piece * 20_000) is None

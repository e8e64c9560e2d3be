"""The vocabularies, the decision table and the public API."""

import enum
import itertools
import pickle
import random
import string

import pytest
from support import pick, records, write

from audit import AuditError, Ending, IncompleteGeneration, decide, load_config, normalize, require_complete
from audit.endings.states import CAUSES
from audit.endings.vocabulary import vocabularies


class FinishReason(enum.IntEnum):
    MAX_TOKENS = 2


class StopReason(enum.StrEnum):
    DONE = "end_turn"


@pytest.mark.parametrize(
    ("reason", "provider", "cause"),
    [
        ("end_turn", "anthropic", "natural"),
        ("max_tokens", "provider-a", "output_cap"),
        (" Max-Tokens ", None, "output_cap"),
        ("toolUse", None, "tool_call"),
        ("FinishReason.MAX_TOKENS", "gemini", "output_cap"),
        ('["length"]', None, "output_cap"),
        ("stopstop", None, "natural"),
        ("stoplength", None, "unmapped"),
        ('["stop", "length"]', None, "unmapped"),
        (2, "gemini", "output_cap"),
        (1, None, "unmapped"),
        (FinishReason.MAX_TOKENS, None, "output_cap"),
        (StopReason.DONE, None, "natural"),
        *((blank, None, "not_logged") for blank in (None, "", " ", "null", "None")),
    ],
)
def test_normalize(reason, provider, cause):
    ending = normalize(reason, provider)
    assert (ending.cause, ending.native_reason) == (cause, reason)


def test_no_string_outside_the_tables_becomes_complete():
    def letters(text):
        return "".join(filter(str.isalnum, text.lower()))

    rng = random.Random(1)
    complete = [
        word
        for table in vocabularies().values()
        for word in table.reasons
        if normalize(word, table.name).state == "complete"
    ]
    known = {letters(word) * times for word in complete for times in range(1, 5)}
    tried = 0
    for _ in range(5000):
        word, other = rng.choice(complete), "".join(rng.choices(string.ascii_letters, k=rng.randint(1, 6)))
        cut = rng.randrange(len(word))
        text = rng.choice(
            [other, word + other, f"{other}_{word}", f"not {word}", f"{word}: {other}", word[:cut] + word[cut + 1 :]]
        )
        if letters(text) not in known:
            tried += 1
            assert normalize(text, rng.choice([None, *vocabularies()])).state != "complete", text
    assert tried > 4500


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"native_reason": "stop", "ending_hint": "tool_call"}, "tool_call"),
        ({"native_reason": "stop", "ending_hint": "restricted"}, "restricted"),
        ({"native_reason": "stop", "error_code": "boom"}, "stream_dropped"),
        ({"native_reason": "length", "ending_hint": "errored"}, "output_cap"),
        ({"native_reason": "novel", "ending_hint": "limit"}, "unmapped"),
        ({"native_reason": "model_context_window_exceeded", "output_units": 9}, "context_window"),
        ({"native_reason": "model_context_window_exceeded", "output_units": 0}, "rejected"),
        ({"http_status": 499}, "aborted"),
        ({"http_status": 500, "bytes_emitted": 10}, "stream_dropped"),
        ({"http_status": 413}, "rejected"),
        ({"http_status": 429}, "unavailable"),
        ({"http_status": 400, "error_code": "content_filter"}, "restricted"),
        ({"stream_started": True}, "stream_dropped"),
        ({"stream_started": True, "stream_finished": True}, "not_logged"),
    ],
)
def test_the_rest_of_the_record(fields, cause):
    assert pick(records(write("log.jsonl", [{"route_id": "r", "native_reason": None, **fields}])), "cause") == [cause]


def test_a_backend_that_never_sends_reasons_has_dropped_nothing():
    log = write("log.jsonl", [{"route_id": "r", "native_reason": None, "stream_started": True}] * 20)
    assert set(pick(records(log), "cause")) == {"not_logged"}


@pytest.mark.parametrize(
    ("cause", "situation", "action", "also"),
    [
        ("natural", {}, "accept", []),
        ("natural", {"schema_valid": False}, "repair", ["fallback"]),
        ("tool_call", {"attempts_left": 0}, "continue", []),
        ("output_cap", {}, "repair", ["fallback"]),
        ("output_cap", {"bytes_emitted": 1}, "continue", []),
        ("output_cap", {"attempts_left": 0}, "degrade", []),
        ("restricted", {}, "restrict", []),
        ("malformed", {}, "fallback", []),
        ("malformed", {"fallback_available": False}, "degrade", []),
        ("unavailable", {}, "fallback", ["retry"]),
        ("unavailable", {"fallback_available": False}, "degrade", ["retry"]),
        ("rejected", {}, "change_request", []),
        ("unmapped", {}, "fail_closed", []),
    ],
)
def test_decision_table(cause, situation, action, also):
    decision = decide(Ending(cause), **{"attempts_left": 1, "fallback_available": True, **situation})
    assert (decision.action, decision.allowed) == (action, {action, *also, "degrade", "fail_closed"})


def test_no_situation_allows_an_unsafe_fallback():
    for cause, left, valid, sent, available in itertools.product(
        CAUSES, (-1, 0, 1, 5), (None, True, False), (0, 1, 999), (True, False)
    ):
        decision = decide(
            Ending(cause), attempts_left=left, schema_valid=valid, bytes_emitted=sent, fallback_available=available
        )
        assert decision.action in decision.allowed
        if sent or cause in ("restricted", "unmapped") or not available:
            assert "fallback" not in decision.allowed
        if left <= 0:
            assert not decision.may_retry


def test_require_complete():
    assert require_complete("end_turn").state == "complete"
    assert require_complete("tool_use", accept=["complete", "tool_call"]).cause == "tool_call"
    for reason in (None, "length", "tool_use", "novel"):
        with pytest.raises(IncompleteGeneration) as raised:
            require_complete(reason)
        assert pickle.loads(pickle.dumps(raised.value)).native_reason == reason
    with pytest.raises(IncompleteGeneration):
        require_complete("stop_sequence", accept=["end_turn"])


def test_the_api_and_the_audit_share_a_configuration():
    config = write(
        "audit.toml",
        '[providers]\nown = "anthropic"\n[reasons.anthropic]\nnovel = "incomplete_limit"\n'
        '[routes.r.reasons]\nnovel = "malformed"\n',
    )
    log = write("log.jsonl", [{"route": route, "provider": "own", "stop_reason": "novel"} for route in "qr"])
    live = [normalize("novel", "own", config=load_config(config), route=route).cause for route in "qr"]
    assert live == pick(records(log), "cause") == ["output_cap", "malformed"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[defaults]\nmax_rat = 1", "bad.toml: defaults: unknown key 'max_rat'; choose from max_rate"),
        ('[reasons.openai]\nx = "done"', "reasons.openai.x: unknown state or cause 'done'; choose from complete"),
        ("[defaults]\nmax_rate = 5", "fraction"),
        ("[defaults", "not valid TOML"),
        ('[[waivers]]\nrule = "accepted_empty"', "needs the key 'reason'"),
    ],
)
def test_a_bad_configuration_names_the_key_and_the_choices(text, complaint):
    with pytest.raises(AuditError, match=complaint):
        load_config(write("bad.toml", text))

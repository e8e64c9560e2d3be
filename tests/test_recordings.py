"""What real programs logged of calls with known endings. recordings/record.py makes the recordings."""

import gzip
import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support import ROOT, SECRET, audit, pick, records, report

RECORDINGS = ROOT / "tests" / "recordings"
EXPECTED = json.loads((RECORDINGS / "expected.json").read_text())
CAUSES = {
    "stop": "natural",
    "length": "output_cap",
    "tool_calls": "tool_call",
    "content_filter": "restricted",
    "429": "unavailable",
    "400": "rejected",
    "dropped": "stream_dropped",
}
MACHINE_TRACES = re.compile(r"(?<![\w/.:])/\w[\w.-]*/|\b[A-Z]:\\\\|site-packages|Traceback|\.py\b")

pytestmark = pytest.mark.parametrize("name", EXPECTED)


def calls_and_records(name):
    """The calls were made one after another, so time pairs each with its record, also where no id is logged."""
    found = sorted(records(RECORDINGS / name), key=lambda record: record["timestamp"])
    return list(zip(EXPECTED[name]["calls"], found, strict=True))


def test_each_call_is_read_once(name):
    coverage = report("records", RECORDINGS / name)["coverage"]
    assert (coverage["records"], coverage["unreadable"]) == (len(EXPECTED[name]["calls"]), 0)


def test_each_call_has_its_true_cause(name):
    found = {call["name"]: record["cause"] for call, record in calls_and_records(name)}
    assert found == {call["name"]: CAUSES[call["ending"]] for call in EXPECTED[name]["calls"]}


def test_each_finished_answer_has_its_true_counts_and_cap(name):
    finished = [(call, record) for call, record in calls_and_records(name) if call["usage"]]
    assert pick([record for _, record in finished], "input_units", "output_units", "max_output_units") == [
        (call["usage"]["prompt_tokens"], call["usage"]["completion_tokens"], call["max_tokens"]) for call, _ in finished
    ]


def test_the_baseline_counts_what_the_provider_did(name):
    endings = Counter(pick(EXPECTED[name]["calls"], "ending"))
    generations = endings.total() - endings["429"] - endings["400"]
    found = report("baseline", RECORDINGS / name)["routes"]
    assert pick(found, "generations", "truncated", "interrupted", "no_reason") == [
        (generations, endings["length"], endings["dropped"], 0)
    ]


@pytest.mark.parametrize("command", ["records", "baseline"])
@pytest.mark.parametrize("output", ["table", "json", "csv", "markdown", "html"])
def test_the_secret_reaches_no_output(name, command, output):
    result = audit(command, RECORDINGS / name, "--format", output)
    assert result.code == 0, result.err
    assert SECRET not in result.out + result.err


def test_the_secret_reaches_no_store(name):
    assert audit("ingest", RECORDINGS / name, "--db", "store.duckdb").code == 0
    assert SECRET not in json.dumps(report("sql", "select * from decisions", "--db", "store.duckdb"))
    assert SECRET.encode() not in Path("store.duckdb").read_bytes()


def test_a_recording_holds_the_secret_and_nothing_of_a_machine(name):
    text = gzip.decompress((RECORDINGS / name).read_bytes()).decode()
    assert all(SECRET in line for line in text.splitlines())
    assert MACHINE_TRACES.findall(text) == []
    assert set(re.findall(r"https?://([\w.-]+)", text)) <= {"127.0.0.1", "opentelemetry.io"}

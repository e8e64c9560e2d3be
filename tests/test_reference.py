"""Against labelled cases and public logs that are kept outside the project."""

import csv
import json
import random
import re

import duckdb
import pytest
from support import REFERENCE, needs_reference, pick, read_jsonl, records, refusal, report, write

from audit import normalize

pytestmark = needs_reference
CORPUS = REFERENCE / "corpus"
EXPECTED = json.loads((CORPUS / "expected.json").read_text()) if CORPUS.is_dir() else []
BODIES = [file for file in EXPECTED if re.match("openai_|anthropic_|gemini_|bedrock_converse|wrapped_", file["path"])]


def check_counts(path, expected):
    rows = report("baseline", path)["routes"]
    total = {
        key: sum(row[key] for row in rows)
        for key in ("records", "generations", "truncated", "complete", "no_reason", "interrupted")
    }
    total["failed_requests"] = total["records"] - total["generations"]
    for key in total.keys() & expected.keys():
        assert abs(total[key] - expected[key]) <= expected.get(f"{key}_tolerance", 0), key


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda file: file["path"])
def test_corpus(expected):
    if "refused" in expected:
        assert "no stop reason" in refusal("baseline", CORPUS / expected["path"])
    else:
        check_counts(CORPUS / expected["path"], expected)


@pytest.mark.parametrize("expected", BODIES, ids=lambda file: file["path"])
def test_corpus_as_parquet(expected):
    duckdb.connect().execute(
        "copy (from read_json(?, sample_size = -1)) to 'copy.parquet'", [str(CORPUS / expected["path"])]
    )
    check_counts("copy.parquet", expected)


def test_endings():
    path = REFERENCE / "cases/endings.jsonl"
    assert pick(records(path), "request_id", "state", "cause") == pick(
        read_jsonl(path), "request_id", "expect_state", "expect_cause"
    )


def test_sourced_reasons():
    with (REFERENCE / "notes/reasons.tsv").open() as file:
        rows = [
            row
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            if re.search("reason", row["field"], re.IGNORECASE) and "judgement" not in row["note"]
        ]
    assert len(rows) > 200
    assert [row for row in rows if normalize(row["raw_value"], row["provider"]).state != row["state"]] == []


@pytest.mark.parametrize("seed", range(3))
def test_actions_in_any_order(seed):
    rows = read_jsonl(REFERENCE / "cases/actions.jsonl")
    random.Random(seed).shuffle(rows)
    found = report("violations", write("actions.jsonl", rows))["violations"]
    assert set(pick(found, "action_scope", "rule")) == {
        (row["action_scope"], rule) for row in rows for rule in row["expect_rules"]
    }
    assert sorted(pick(records("actions.jsonl", "--unrecovered"), "action_scope")) == ["a06", "a07", "a17"]


def test_real_hidden_cuts():
    path = CORPUS / "wrapped_response/speechmap_gpt_oss_120b.jsonl"
    assert pick(report("caps", path)["caps"], "cap", "cap_inferred") == [(4096, True)]
    assert len(records(path, "--suspected")) == 5

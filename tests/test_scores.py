"""What truncation did to an eval's scores."""

import json
import math
import random
import shlex
from statistics import mean

import pytest
from support import audit, findings, pick, refusal, report, write


def run(model, count=600, *, usual=1500, skill=1.0, cap=4096, task="maths", seed=0):
    """A model's samples. Hard questions take longer and fail more; `truth` is the score with no cap."""
    rng, rows = random.Random(f"{seed}{model}{task}"), []
    for number in range(count):
        hardness = rng.gauss(0, 1)
        wanted = round(usual * math.exp(0.7 * hardness + rng.gauss(0, 0.3)))
        truth = rng.random() < 1 / (1 + math.exp(1.2 * hardness - skill))
        rows.append(
            {"route_id": task, "model": model, "doc_id": number, "max_tokens": cap, "truth": truth, "wanted": wanted}
            | answer(wanted, truth, cap)
        )
    return rows


def answer(wanted, truth, cap):
    reason = "length" if wanted > cap else "stop"
    return {"finish_reason": reason, "output_tokens": min(wanted, cap), "correct": truth and wanted <= cap}


def again(rows, cap):
    cut = [row for row in rows if row["finish_reason"] == "length"]
    return [row | {"max_tokens": cap} | answer(row["wanted"], row["truth"], cap) for row in cut]


def by_model(found):
    return {row["model_alias"]: row for row in found["scores"]}


DEEP, MIDDLE = run("deep", usual=4000, skill=1.5), run("middle", usual=500, skill=0.3)


def test_the_first_sentences_name_the_hidden_winner_and_the_rerun():
    log = write("results.jsonl", DEEP + MIDDLE)
    found = report("scores", log)
    deep, cut = by_model(found)["deep"], [row for row in DEEP if row["finish_reason"] == "length"]
    assert found["verdict"].startswith(
        f"On maths, truncation may hide the best model: deep scores {mean(pick(DEEP, 'correct')):.2f} as run"
    )
    assert f"Run its {len(cut)} truncated samples again with a cap of" in found["verdict"]
    assert deep["could_pass"] == ["middle"]
    assert deep["rerun_output_units"] == pytest.approx(sum(pick(cut, "wanted")), rel=0.3)
    assert audit("scores", log, "--check").code == 1
    listed = report(*shlex.split(found["next_command"])[1:])["records"]
    assert sorted(map(int, pick(listed, "custom_id"))) == pick(cut, "doc_id")


@pytest.mark.parametrize("seed", range(4))
def test_the_means_are_exact_and_the_estimate_is_near_the_truth(seed):
    rng = random.Random(seed)
    rows = run("m", 3000, usual=rng.uniform(1500, 3000), skill=rng.uniform(0, 2), seed=seed)
    rng.shuffle(rows)
    (row,) = report("scores", write("results.jsonl", rows))["scores"]
    finished = [it["correct"] for it in rows if it["finish_reason"] == "stop"]
    assert (row["samples"], row["truncated"]) == (3000, 3000 - len(finished))
    assert row["score"] == row["score_low"] == pytest.approx(sum(finished) / 3000)
    assert row["score_complete"] == pytest.approx(mean(finished))
    assert row["score_high"] == pytest.approx(1 - finished.count(False) / 3000)
    assert row["score_estimate"] == pytest.approx(mean(pick(rows, "truth")), abs=0.025)


@pytest.mark.parametrize("files", [1, 2])
def test_a_rerun_takes_the_place_of_the_truncated_answers(files):
    rerun = again(DEEP, 10**6)
    logs = (
        [write("b.jsonl", DEEP + MIDDLE), write("a.jsonl", rerun)] if files == 2 else [write("a.jsonl", DEEP + rerun)]
    )
    deep = by_model(report("scores", *logs))["deep"]
    assert (deep["samples"], deep["truncated"]) == (600, 0)
    assert deep["score"] == pytest.approx(mean(pick(DEEP, "truth")))
    assert report("records", *logs, "--unrecovered", "--model", "deep")["records"] == []


def test_a_question_asked_several_times_on_purpose_counts_each_time():
    rows = [row | {"epoch": seed} for seed in range(4) for row in run("deep", 50, usual=4000, seed=seed)]
    log, cut = write("results.jsonl", rows), pick(rows, "finish_reason").count("length")
    (row,) = report("scores", log)["scores"]
    assert (row["samples"], row["truncated"]) == (200, cut)
    assert row["score"] == pytest.approx(mean(pick(rows, "correct")))
    assert len(report("records", log, "--unrecovered")["records"]) == cut


def without(rows, *keys, **added):
    return [{key: value for key, value in row.items() if key not in keys} | added for row in rows]


ROOMY = run("deep", usual=300, cap=8192, task="sums")


@pytest.mark.parametrize(
    ("files", "rows"),
    [
        ([without(DEEP, "route_id", task="maths") + without(ROOMY, "route_id", task="sums")], 2),
        ([without(DEEP, "route_id") + without(ROOMY, "route_id")], 1),
        ([without(DEEP, "route_id"), without(ROOMY, "route_id")], 2),
        ([without(DEEP, "model"), without(ROOMY, "model", route_id="maths")], 2),
        ([DEEP, without(again(DEEP, 10**6), finish_reason="error", output_tokens=0, correct=False)], 1),
    ],
    ids=["named task", "unnamed task", "a file a task", "a file a model", "failed again"],
)
def test_only_a_rerun_that_answers_takes_a_truncated_samples_place(files, rows):
    logs = [write(f"{number}.jsonl", own) for number, own in enumerate(files)]
    found, cut = report("scores", *logs), pick(DEEP, "finish_reason").count("length")
    assert (len(found["scores"]), sum(pick(found["scores"], "truncated"))) == (rows, cut)
    assert len(report(*shlex.split(found["next_command"])[1:])["records"]) == cut


def test_truncated_samples_that_were_left_unscored_stay_in_the_bounds():
    log = write("results.jsonl", [row | {"correct": None} if row["finish_reason"] == "length" else row for row in DEEP])
    (row,), (whole,) = report("scores", log)["scores"], report("scores", write("whole.jsonl", DEEP))["scores"]
    assert row["score"] == whole["score_complete"]
    assert pick([row], "score_low", "score_high", "score_estimate") == pick(
        [whole], "score_low", "score_high", "score_estimate"
    )
    assert audit("scores", log, "--check").code == 1


def test_the_bounds_reach_the_ends_of_the_scale_that_nobody_reached():
    rows = [row | {"correct": 1 if row["finish_reason"] == "length" else 7} for row in DEEP]
    (row,) = report("scores", write("results.jsonl", rows))["scores"]
    assert row["score_low"] == pytest.approx(row["score"])
    assert row["score_high"] == pytest.approx(7 + 3 * row["truncated"] / 600)


def choices(model, right):
    return [
        {
            "route_id": "quiz",
            "model": model,
            "doc_id": n,
            "max_tokens": 1,
            "output_tokens": 1,
            "finish_reason": "length",
        }
        | {"acc": int(n < right)}
        for n in range(100)
    ]


def test_a_one_token_task_is_fine_unless_a_model_scores_nothing_on_it():
    log = write("results.jsonl", choices("a", 70) + choices("b", 60))
    assert report("scores", log)["verdict"].startswith("Truncation did not change the result.")
    assert audit("scores", log, "--check").code == 0
    (warning,) = findings(report("scores", write("results.jsonl", choices("a", 70) + choices("b", 0))), "cap_too_short")
    assert "b" in warning["message"].split()


def test_a_score_that_is_no_number_is_never_zero():
    rows = [row | {"correct": "grader failed"} if row["doc_id"] < 100 else row for row in MIDDLE]
    found = report("scores", write("results.jsonl", rows))
    assert pick(found["scores"], "samples", "score") == [(500, pytest.approx(mean(pick(MIDDLE[100:], "correct"))))]
    assert findings(found, "wrong_type")


def test_with_no_score_it_says_how_to_map_one():
    log = write("results.jsonl", [{k.replace("correct", "grade"): v for k, v in row.items()} for row in MIDDLE])
    assert "--field score=PATH" in refusal("scores", log)
    assert pick(report("scores", log, "--field", "score=grade")["scores"], "samples") == [600]


def test_samples_with_no_reason_are_not_given_an_all_clear():
    rows = [row | {"finish_reason": None} if row["doc_id"] % 2 else row for row in MIDDLE]
    assert audit("scores", write("results.jsonl", rows), "--check").code == 3


@pytest.mark.parametrize("name", ["task", "benchmark", "dataset"])
def test_init_finds_the_task(name):
    rows = MIDDLE + run("middle", task="code")
    log = write("results.jsonl", [{k.replace("route_id", name): v for k, v in row.items()} for row in rows])
    assert audit("init", log).code == 0
    assert sorted(pick(report("scores", log)["scores"], "route_id")) == ["code", "maths"]


def inspect_sample(number, value, reasons, judge):
    def event(second, reason):
        return {
            "event": "model",
            "uuid": f"event-{number}-{second}",
            "timestamp": f"2026-09-01T10:{number:02d}:{second:02d}+00:00",
            "model": "openai/tested",
            "output": {
                "model": "tested",
                "choices": [{"message": {"role": "assistant"}, "stop_reason": reason}],
                "usage": {"output_tokens": 90 + second},
            },
        }

    scoring = {"event": "span_begin", "name": "scorers", "timestamp": f"2026-09-01T10:{number:02d}:30+00:00"}
    events = [*(event(second, reason) for second, reason in enumerate(reasons)), scoring, event(40, judge)]
    return {"id": f"q{number}", "epoch": 1, "events": events, "scores": {"graded": {"value": value}}}


def test_an_inspect_sample_is_truncated_by_its_models_calls_and_not_by_its_judges():
    samples = [
        inspect_sample(1, "C", ["stop"], judge="max_tokens"),
        inspect_sample(2, "I", ["max_tokens", "stop"], judge="stop"),
        inspect_sample(3, "P", ["tool_calls", "stop"], judge="stop"),
    ]
    log = {"version": 2, "eval": {"task": "maths", "model": "openai/tested"}, "samples": samples}
    found = report("scores", write("run.json", json.dumps(log)))
    assert pick(found["scores"], "route_id", "samples", "truncated", "score", "score_truncated") == [
        ("maths", 3, 1, 0.5, 0)
    ]


def test_the_page_draws_each_model_and_keeps_its_name_as_text():
    log = write("results.jsonl", DEEP + [row | {"model": "<b>middle"} for row in MIDDLE])
    page = audit("scores", log, "--format", "html").out
    assert page.count("the score that it would have had at each smaller cap") == 2
    assert "&lt;b&gt;middle" in page
    assert "<b>middle" not in page


@pytest.mark.parametrize(
    ("names", "is_eval", "routes"),
    [
        (("maths", "code"), True, {"maths", "code"}),
        (("chat", "digest"), False, {"chat", "digest"}),
        (("Word problems", "Code golf"), True, {"middle"}),  # words may be a prompt, so the line is commented out
    ],
)
def test_init_names_the_task_whether_or_not_it_is_read_unasked(names, is_eval, routes):
    gone = ("route_id",) if is_eval else ("route_id", "correct", "doc_id")
    rows = without(MIDDLE, *gone, task=names[0]) + without(run("middle", usual=3000), *gone, task=names[1])
    log = write("results.jsonl", random.Random(0).sample(rows, len(rows)))
    roles = json.loads(audit("init", log, "--format", "json").out)["roles"]
    assert ("route", "task") in pick(roles, "role", "path")
    assert set(pick(report("baseline", log)["routes"], "route_id")) == routes


def test_a_model_whose_reasons_are_not_recognized_gets_no_all_clear_beside_one_in_doubt():
    odd = [
        row | {"finish_reason": row["finish_reason"].replace("length", "ran_dry")} for row in run("deep", task="code")
    ]
    found = report("scores", write("results.jsonl", DEEP + MIDDLE + odd))
    assert found["verdict"].startswith("Cannot judge deep on code, where many samples have no recognized stop reason.")
    assert "no harm" not in found["verdict"]
    assert "ran_dry" in findings(found, "unmapped_value")[0]["message"]

"""`caps` always gives a next step, sized for the route as it runs today."""

import numpy as np
import pytest
from support import audit, call, findings, pick, report, traffic, write

from audit.core.models import for_model


def advice(rows, *options, target="1%"):
    (row,) = report("caps", write("log.jsonl", rows), "--target", target, *options)["caps"]
    return row


def share_over(rows, cap):
    return sum(row["wanted"] > cap for row in rows) / len(rows)


def since(rows, day):
    """From a day of September; `traffic` begins on 31 August."""
    return [row for row in rows if row["timestamp"] >= f"2026-09-{day:02d}"]


def longer(row, times):
    row["wanted"] = round(row["wanted"] * times)


def canary(row, day, rng):
    if day >= 12 and rng.random() < 0.3:
        row["model_alias"] = "wordy"
        longer(row, 2)


def grown(row, day, rng):
    longer(row, 2 if day >= 11 else 1)


def lowered(on, to=512):
    return lambda row, day, rng: row.update(max_output_units=to if day >= on else 4096)


def nightly(row, day, rng):
    longer(row, 2.5 if day % 1 < 0.2 else 1)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("change", "day"), [(canary, 12), (grown, 11)])
def test_the_cap_is_sized_for_todays_models_and_lengths(change, day, seed):
    rows = traffic(cap=16_384, change=change, seed=seed)
    row = advice(rows)
    assert row["basis"] == "observed"
    assert 0.001 < share_over(since(rows, day), row["suggested_cap"]) <= 0.01


def test_a_model_that_was_withdrawn_no_longer_counts():
    rows = traffic(cap=16_384, change=lambda row, day, rng: canary(row, 19 - day, rng))
    assert 0.003 < share_over(since(rows, 8), advice(rows)["suggested_cap"]) <= 0.01


@pytest.mark.parametrize("days", [7.1, 7.2, 7.5])
@pytest.mark.parametrize("cap", [2048, 16_384])
def test_a_nightly_job_is_part_of_the_route_whenever_the_log_ends(cap, days):
    rows = traffic(8000, days=days, cap=cap, change=nightly)
    row = advice(rows, target="0.5%")
    assert row["cut_rate"] == pytest.approx(share_over(rows, cap), abs=0.002)
    need = np.quantile(pick(rows, "wanted"), 0.995)
    assert need <= row["suggested_cap"] <= need * (1.25 if row["basis"] == "observed" else 2)


@pytest.mark.parametrize("days", [7.05, 7.3, 7.95])
def test_a_model_that_only_runs_at_night_is_part_of_todays_mix(days):
    def change(row, day, rng):
        if day % 1 < 0.06:
            row["model_alias"] = "wordy"
            longer(row, 3)

    rows = traffic(6000, days=days, cap=16_384, change=change)
    assert 0.003 < share_over(rows, advice(rows)["suggested_cap"]) <= 0.01


@pytest.mark.parametrize(
    ("cap", "change"),
    [(1024, None), (4096, None), (1536, canary), (1536, grown), (2048, nightly), (0, lowered(7)), (0, lowered(13.5))],
    ids=["tight", "roomy", "canary", "grown", "nightly", "lowered", "just lowered"],
)  # fmt: skip
def test_the_verdict_the_rate_now_and_the_rates_at_other_caps_agree(cap, change):
    row = advice(traffic(8000, cap=cap, change=change), target="0.5%")
    rates = dict(pick(row["rates_at_caps"], "cap", "rate"))
    # Half a day under a new cap is under 300 answers, so the rate now has a standard error of an eighth.
    assert rates[row["cap"]] == pytest.approx(row["cut_rate"], rel=0.25, abs=0.001)
    known = [rate for rate in rates.values() if rate is not None]
    assert known == sorted(known, reverse=True)
    assert row["misses_target"] == (row["cut_rate"] > 0.005) == (row["suggested_cap"] > row["cap"])
    assert all(rate <= 0.005 for size, rate in rates.items() if rate and size >= row["suggested_cap"])


def test_a_cap_that_was_just_lowered_goes_back():
    row = advice(traffic(6000, change=lowered(13.5)))
    assert pick([row], "cap", "suggested_cap", "basis") == [(512, 4096, "previous_cap")]
    assert row["advice"].startswith("Set max_tokens back to 4,096. It was lowered to 512.")


def test_a_cap_that_was_lowered_and_still_has_room_stays():
    row = advice(traffic(6000, change=lowered(13, to=2048)))
    assert pick([row], "cap", "misses_target", "basis") == [(2048, False, "observed")]
    assert row["suggested_cap"] <= 2048


def test_going_back_is_not_promised_to_help_where_the_old_cap_cut_too():
    row = advice(traffic(6000, change=lambda row, day, rng: row.update(max_output_units=256 if day > 13.5 else 512)))
    assert row["suggested_cap"] == 512
    assert "That cap was already too low" in row["advice"]


@pytest.mark.parametrize("cap", [400, 512, 768, 1024])
def test_an_estimate_covers_the_true_need_and_says_how_to_confirm_it(cap):
    row = advice(traffic(3500, days=7, cap=cap, seed=cap), target="0.1%")
    need = np.exp(5.7 + 0.6 * 3.09)
    assert row["basis"] == "extrapolated"
    assert need <= row["suggested_cap"] <= 3 * need
    for words in ("(an estimate)", "after 5,000 responses", "about 10 days"):
        assert words in row["advice"]


def test_a_small_route_with_plenty_of_room_is_told_to_keep_its_cap():
    rows = [call(number, output_units=5 + number % 4, max_output_units=64) for number in range(300)]
    row = advice(rows, target="0.1%")
    assert row["suggested_cap"] == 64
    assert row["advice"].startswith("Keep the cap of 64 tokens. 0 of 300 recent responses were truncated,")


def test_a_route_with_plenty_of_room_takes_one_line():
    log = write("log.jsonl", traffic(1000, cap=8192, route="roomy") + traffic(1000, cap=512, route="tight"))
    lines = audit("caps", log, "--target", "1%").out.splitlines()
    assert sum("roomy" in line for line in lines) == 1 < sum("tight" in line for line in lines)


def test_next_to_no_data_gives_no_number():
    row = advice(traffic(10))
    assert (row["suggested_cap"], row["basis"]) == (None, None)


@pytest.mark.parametrize("is_priced", [True, False])
def test_the_extra_cost_is_in_dollars_where_costs_are_known(is_priced):
    rows = traffic(7000, change=lowered(7))
    for row in rows if is_priced else ():
        row["cost_usd"] = row["input_units"] * 15e-6 + row["output_units"] * 75e-6
    row = advice(rows)
    extra = sum(min(wanted, row["suggested_cap"]) - min(wanted, 512) for wanted in pick(rows, "wanted"))
    assert row["extra_cost_usd_per_day"] == (pytest.approx(extra * 75e-6 / 14, rel=0.15) if is_priced else None)
    assert ("$" in row["advice"]) == is_priced


@pytest.mark.parametrize(
    "ending",
    [{"native_reason": "length"}, {"native_reason": None, "stream_finished": False}],
    ids=["logged as a cut", "dropped"],
)
def test_a_timer_does_not_hide_the_advice_for_real_cuts(ending):
    def time_out(row, day, rng):
        row |= {"stream_started": True, "stream_finished": True}
        if rng.random() < 0.03:
            row |= ending | {"latency_ms": 30_000, "output_units": rng.randrange(min(row["wanted"], 600))}

    rows = traffic(6000, cap=768, change=time_out)
    row = advice(rows)
    assert share_over(rows, row["suggested_cap"]) <= 0.01
    assert (
        "Some responses are stopped by something else. The affected responses all stop after 30.0 seconds"
        in row["advice"]
    )
    rates = dict(pick(row["rates_at_caps"], "cap", "rate"))
    assert rates[768] == pytest.approx(share_over(rows, 768), abs=0.005)


def test_an_observed_cap_is_said_to_hold_for_the_traffic_seen():
    (note,) = findings(report("caps", write("log.jsonl", traffic(1000)), "--target", "1%"), "caps_drift")
    assert "about 4 in 5" in note["message"]


@pytest.mark.parametrize("time", [None, "2026-09-01T00:00:00Z"])
def test_cuts_that_share_a_time_and_have_no_id_are_all_counted(time):
    rows = [
        row | {"timestamp": time, "request_id": None, "input_units": None, "latency_ms": None}
        for row in traffic(2000, cap=600)
    ]
    assert advice(rows)["cut_rate"] == share_over(rows, 600)


def sized(rows, *options):
    return {row["route_id"]: row for row in report("caps", write("log.jsonl", rows), *options)["caps"]}


def steady(route, cap, *, seed=0, median=400, spread=0.6, count=3000, **fields):
    def change(row, day, rng):
        row.update(wanted=round(median * rng.lognormvariate(0, spread)), **fields)

    return traffic(count, seed=seed, cap=cap, route=route, change=change)


@pytest.mark.parametrize("seed", range(6))
def test_the_need_is_a_range_and_the_cost_has_no_margin(seed):
    rows = steady("chat", 500 + 150 * seed, seed=seed, spread=0.4 + 0.08 * seed)
    rows = [row | {"cost_usd": row["output_units"] / 1000} for row in rows]
    row, wanted = sized(rows)["chat"], np.array([row["wanted"] for row in rows])
    assert row["need_low"] <= np.quantile(wanted, 0.999) <= row["need_high"] <= 3.5 * row["need_low"]
    added = (np.minimum(wanted, row["suggested_cap"]) - np.minimum(wanted, row["cap"])).sum() / 1000 / 14
    assert row["extra_cost_usd_per_day"] == pytest.approx(added, rel=0.4)
    assert sized(rows, "--target", "0.001%")["chat"]["suggested_cap"] > row["suggested_cap"]


def test_a_models_limit_binds_only_if_the_need_passes_it():
    def advice(limit):
        config = write("audit.toml", f"[models.general]\nmax_output_tokens = {limit}\n")
        row = sized(steady("chat", 900), "--config", config)["chat"]
        return row["suggested_cap"], "another model" in row["advice"]

    assert (advice(3200), advice(1200)) == ((3200, False), (1200, True))


def test_one_response_longer_than_every_truncation_shows_no_rate_beyond_it():
    rows = [*steady("chat", 256, median=280, ceiling=252), call(1, output_units=254, max_output_units=256)]
    assert [item["rate"] for item in sized(rows)["chat"]["rates_at_caps"] if item["cap"] > 256] == [None] * 3


def test_a_model_that_loops_is_judged_by_its_own_responses():
    def change(row, day, rng):
        is_small = rng.random() < 0.3
        length = 10**7 if is_small and rng.random() < 0.03 else round(rng.lognormvariate(4.6 if is_small else 7, 0.6))
        row.update(model_alias="small" if is_small else "large", wanted=length if is_small else min(length, 8000))

    row = sized(traffic(4000, cap=8192, change=change))["chat"]
    assert row["suggested_cap"] is None
    assert "loop" in row["advice"] and "small" in row["advice"]


@pytest.mark.parametrize("is_declared", [True, False])
def test_no_advice_passes_a_window_that_another_route_has_shown(is_declared):
    full = [call(i, "length", route_id="rag", input_units=233, output_units=23, max_tokens=128) for i in range(19)]
    rows = steady("chat", 64, median=60, count=300, input_units=30) + full * (not is_declared)
    config = write("audit.toml", "[models.general]\ncontext_window = 256\n" * is_declared)
    chat = sized(rows, "--config", config, "--route", "chat")["chat"]
    assert (chat["context_window"], chat["suggested_cap"]) == (256, 226)
    if not is_declared:
        assert "context window of 256" in sized(rows)["rag"]["advice"]


@pytest.mark.parametrize(
    ("provider", "model", "reason", "parameter"),
    [
        ("openai", "o3-2025-04-16", "length", "max_completion_tokens"),
        (None, "gpt-5.2", "length", "max_completion_tokens"),
        ("azure", "gpt-35-turbo", "length", "max_tokens"),
        ("openai", "gpt-5", "max_output_tokens", "max_output_tokens"),
        ("vertex", "gemini-2.5-pro", "MAX_TOKENS", "maxOutputTokens"),
        ("vertex", "claude-haiku-4-5@20251001", "max_tokens", "max_tokens"),
        ("ollama", "gemma3", "length", "num_predict"),
    ],
)
def test_the_cap_goes_by_its_providers_name(provider, model, reason, parameter):
    def lowered(row, day, rng):
        row.update(
            provider_family=provider, model_alias=model, cut_as=reason, max_output_units=400 if day > 9 else 4096
        )

    (incident,) = report("changes", write("log.jsonl", traffic(2000, change=lowered)))["incidents"]
    assert f"({parameter})" in incident["evidence"]
    assert incident["remedy"].startswith(f"Set {parameter} back to 4,096")


@pytest.mark.parametrize("streams", [True, False])
def test_a_large_cap_for_claude_needs_streaming(streams):
    rows = steady(
        "chat", 16_000, median=9000, provider_family="anthropic", model_alias="claude-haiku-4-5", stream=streams
    )
    assert ("21,333" in sized(rows)["chat"]["advice"]) != streams


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
        ("anthropic/claude-haiku-4.5", "claude-haiku-4-5"),
        ("claude-opus-4-1@20250805", "claude-opus-4-1"),
        ("claude-opus-4-0", "claude-opus-4"),
        ("ft:gpt-4o-mini-2024-07-18:acme::Ab12", "gpt-4o-mini"),
        ("gpt-4o-mini-2024-07-18.ft-0e208cf3", "gpt-4o-mini"),
        ("deepseek/deepseek-v3", None),
        ("claude-opus-4-9", None),
    ],
)
def test_a_model_is_known_by_its_usual_ids(model, name):
    names = ("claude-opus-4-6", "claude-haiku-4-5", "claude-opus-4-1", "claude-opus-4", "gpt-4o-mini", "deepseek")
    assert for_model({it: it for it in names}, model) == name


@pytest.mark.parametrize(("provider", "counts_reasoning"), [("dashscope", False), ("sglang", True), (None, True)])
def test_dashscopes_rule_for_reasoning_is_the_hosts(provider, counts_reasoning):
    rows = steady("chat", 16_000, median=2000, spread=0.35, provider_family=provider, model_alias="Qwen/Qwen3-32B")
    row = sized([row | {"reasoning_units": row["output_units"] * 9 // 10} for row in rows])["chat"]
    assert (row["need_high"] > 4000) == counts_reasoning


@pytest.mark.parametrize("until", [10, 14])
def test_a_timeout_is_advised_only_while_it_goes_on(until):
    def timed_out(row, day, rng):
        if 8 < day < until and rng.random() < 0.2:
            row.update(native_reason="abort", latency_ms=30_000 + rng.randrange(50))

    assert ("timeout" in sized(traffic(4000, change=timed_out))["chat"]["advice"]) == (until == 14)


def test_caps_and_review_each_say_whose_rate_they_give():
    def one_tenant(row, day, rng):
        row["tenant"] = rng.choice("abcde")
        row["max_output_units"] = 300 if row["tenant"] == "a" and day > 9 else 2048

    advice = sized(traffic(6000, change=one_tenant))["chat"]["advice"]
    assert "% there, and " in advice and "on the whole route" in advice
    assert "The whole route's rate" in " ".join(audit("review", "log.jsonl").out.split())

"""The review's items, read on several Mondays, and the waivers that silence them."""

import csv
import io
import re
import shlex
from functools import cache
from pathlib import Path

import pytest
from support import SAMPLES, audit, call, findings, pick, refusal, report, traffic, write

QUIET, FIRST, SECOND, THIRD = "2026-09-14", "2026-09-21", "2026-09-28", "2026-10-05"
LABELS = '[labels]\ntenant = "tenant"\nrelease = "release"\n[routes.chat]\nowner = "support"\n'
MAX_RATE = "[defaults]\nmax_rate = 0.02\n"


@cache
def rows_of(story, route="chat", count=4000):
    """Five weeks, with three tenants and a release every few days."""

    def change(row, day, rng):
        tenant = rng.choices(["acme", "bolt", "tiny"], [60, 33, 7])[0]
        row |= {"tenant": tenant, "release": f"r{day // 3.25:.0f}", "user_id": f"u{rng.randrange(300)}"}
        row["cost_usd"] = 0.02
        story(row, day)

    return traffic(count, days=35, change=change, route=route)


def healthy(row, day):
    pass


def lowered_cap(row, day):
    if 16.25 <= day < 30:
        row["max_output_units"] = 512


def accepted_cuts(row, day):
    lowered_cap(row, day)
    row |= {"action_scope": row["request_id"], "selected_action": "accept"}


def tenant_goes_bad(row, day):
    row["wanted"] *= 7 if row["tenant"] == "tiny" and day >= 15 else 1


def tenant_always_bad(row, day):
    row["wanted"] *= 7 if row["tenant"] == "tiny" else 1


def two_tenants(row, day):
    row["wanted"] *= 7 if row["tenant"] == "tiny" else 1
    row["wanted"] *= 6 if row["tenant"] == "bolt" and day >= 15 else 1


def tight(row, day):
    row["max_output_units"] = 353


def review(until, config="", command="review"):
    write("audit.toml", LABELS + config)
    return report(*command.split(), "log.jsonl", "--until", until)


def logged(*stories):
    write("log.jsonl", [row for rows in stories for row in rows])


def waiver(rule, more="", expires="2999-01-01"):
    return f'[[waivers]]\nrule = "{rule}"\nreason = "known"\nexpires = {expires}\n{more}\n'


def going_on(found):
    return [item for item in found["attention"] if item["status"] != "ended"]


def accepted(item):
    return item["waiver"].replace("WHY IT CAN WAIT", "known")


def items(found):
    return pick(found["attention"], "route_id", "status", "severity")


def alerts(found):
    return [finding["id"] for finding in found["findings"] if finding["severity"] == "alert"]


def test_an_incident_is_one_item_that_is_new_then_open_then_ended():
    logged(rows_of(lowered_cap))
    weeks = [review(until) for until in (FIRST, SECOND, THIRD)]
    assert [items(week) for week in weeks] == [
        [("chat", "new", "alert")],
        [("chat", "open", "alert")],
        [("chat", "ended", "warning")],
    ]
    assert [alerts(week) for week in weeks] == [["rate_rose"], ["rate_rose"], []]
    assert pick(weeks[1]["attention"], "owner", "remedy") == [("support", "Set max_tokens back to 2,048.")]
    assert re.search(r"1 problem has ended\. Nothing is left to fix\.$", weeks[2]["verdict"])
    assert items(review(SECOND, MAX_RATE)) == [("chat", "open", "alert")]


def test_the_opening_gives_the_cost_and_the_worst_problem():
    logged(rows := rows_of(lowered_cap))
    now, before = (
        [row for row in rows if start <= row["timestamp"] < end] for start, end in ((FIRST, SECOND), (QUIET, FIRST))
    )
    hit, earlier = ([row for row in week if row["native_reason"] == "length"] for week in (now, before))
    users, everyone = (len({row["user_id"] for row in own}) for own in (hit, now))
    counts, cost, problems, worst, fix = review(SECOND)["verdict"].split(". ")
    assert counts.endswith(
        f"{len(hit)} of {len(now)} responses ({len(hit) / len(now):.1%}) were truncated, "
        f"against {len(earlier)} ({len(earlier) / len(before):.1%}) the week before"
    )
    assert cost == f"They went to {users} of {everyone} users, and cost ${0.02 * len(hit):.2f} to generate"
    assert problems == "1 problem needs attention"
    assert re.fullmatch(
        r"It is on chat: \d+\.\d% of responses are truncated, up from 0\.\d+% \(\d+ of .* since .*\)", worst
    )
    assert fix == "What to do about it: Set max_tokens back to 2,048."


def test_a_gateway_that_accepts_cuts_is_still_to_fix_when_they_end():
    logged(rows_of(accepted_cuts))
    assert pick(review(FIRST)["attention"], "findings", "severity") == [
        (["rate_rose", "high_rate", "rule_violated"], "alert"),
        (["rule_violated"], "note"),  # the week before's item, which is now part of the first
    ]
    last = review(THIRD)
    assert items(last) == [("chat", "open", "alert"), ("chat", "ended", "warning")]
    assert "Accept by allowlist" in last["attention"][0]["remedy"]


@pytest.mark.parametrize(
    ("story", "expected"), [(tenant_goes_bad, ("new", "alert")), (tenant_always_bad, ("open", "warning"))]
)
def test_a_small_tenant(story, expected):
    logged(rows_of(story))
    (item,) = review(FIRST)["attention"]
    assert (item["slice"], item["status"], item["severity"]) == ({"dimension": "tenant", "value": "tiny"}, *expected)
    assert re.match(r"For tenant tiny, raise max_tokens to about [\d,]+", item["remedy"])


def test_one_tenants_incident_does_not_hide_another_tenant():
    logged(rows_of(two_tenants))
    found = review(FIRST, "[defaults]\nmax_rate = 0.2\n")["attention"]
    assert [(item["slice"]["value"], item["status"]) for item in found] == [("bolt", "new"), ("tiny", "open")]


def test_a_new_route_with_a_high_rate_fails_one_review():
    new = [row for row in rows_of(tight, "draft") if row["timestamp"] > "2026-09-16"]
    logged(rows_of(healthy), new)
    assert [items(review(until)) for until in (FIRST, SECOND)] == [
        [("draft", "new", "alert")],
        [("draft", "open", "warning")],
    ]
    logged(new)
    assert pick(review(FIRST)["attention"], "severity") == ["warning"]


def test_an_all_clear_says_what_was_checked_and_what_was_not():
    logged(rows_of(healthy), [row | {"native_reason": None} for row in rows_of(healthy, "mute", 200)])
    found = review(FIRST)
    assert (found["judged"], found["verdict"][:22]) == (False, "Cannot judge: on mute,")
    found = review(FIRST, waiver("cannot_judge", 'route = "mute"'))
    assert found["judged"]
    assert re.search(
        r"Nothing needs attention\. Checked on 1 route: rises and .*stop reasons: mute\.$", found["verdict"]
    )
    logged(rows_of(healthy), [row for row in rows_of(healthy, "gone") if row["timestamp"] < "2026-09-17"])
    assert "Some may be missing: on gone, it has logged no call since Wed 2026-09-16" in review(FIRST)["verdict"]


def test_a_stale_log_gets_no_all_clear():
    logged(rows_of(healthy))
    verdict = review("2026-10-20")["verdict"]
    assert verdict.startswith("Cannot judge")
    assert "Nothing needs attention" not in verdict


@pytest.mark.parametrize(
    ("story", "config"),
    [(accepted_cuts, ""), (lowered_cap, MAX_RATE), (tenant_goes_bad, MAX_RATE), (tenant_always_bad, "")],
)
def test_the_offered_waiver_silences_its_item_alone_and_lasts(story, config):
    logged(rows_of(story), rows_of(tight, "other", 500))
    (item,) = [item for item in going_on(review(FIRST, config)) if item["route_id"] == "chat"]
    for until in (FIRST, SECOND):
        found = review(until, config + accepted(item))
        assert [(item["route_id"], bool(item["waived"])) for item in going_on(found)] == [
            ("other", False),
            ("chat", True),
        ]
        assert "chat" not in [finding["route_id"] for finding in found["findings"] if finding["severity"] == "alert"]


def test_a_rule_broken_on_two_routes_is_waived_on_both_and_stays_visible():
    taken = {"reason": "content_filter", "selected_action": "accept"}
    logged([call(n, route_id=route, action_scope=route, **taken) for n, route in enumerate("ab")])
    (item,) = review("2026-09-01")["attention"]
    found = review("2026-09-01", accepted(item))
    assert (alerts(found), pick(found["attention"], "route_id", "severity")) == ([], [("a", "note"), ("b", "note")])
    assert "apart from 2 waived problems" in found["verdict"]


@pytest.mark.parametrize(
    ("terms", "holds"),
    [
        ('where = ["tenant=tiny", "tenant=bolt"]', True),
        ('where = { tenant = "tiny" }\nup_to = 0.9', True),
        ('where = "tenant=acme"', False),
        ('where = "tenant=tiny"\nup_to = 0.2', False),
    ],
)
def test_where_and_up_to_in_every_report(terms, holds):
    rows = [row for row in rows_of(tenant_goes_bad) if "2026-09-10" < row["timestamp"] < FIRST]
    taken = {"selected_action": "accept"}
    logged([row | {"action_scope": row["request_id"]} | (taken if row["tenant"] == "tiny" else {}) for row in rows])
    rule_terms = terms.replace("0.2", "0.01")  # a rule's rate is of all the route's calls
    config = "[defaults]\nmax_rate = 0.005\n" + waiver("rate_rose", terms) + waiver("rate_above_max", terms)
    config += waiver("accepted_incomplete", rule_terms)
    expected = {"baseline --by tenant": ["rate_above_max"], "changes": ["rate_rose"], "violations": ["rule_violated"]}
    expected["review"] = ["rate_rose", "rate_above_max", "rule_violated"]
    found = {command: alerts(review(FIRST, config, command)) for command in expected}
    assert found == {command: [] if holds else ids for command, ids in expected.items()}


def test_a_plain_baseline_reads_the_label_that_a_waiver_names():
    logged([call(n, "length" if n % 8 == 0 else "stop", tenant=f"t{n % 4}") for n in range(400)])
    assert alerts(review(FIRST, MAX_RATE + waiver("rate_above_max", 'where = "tenant=t0"'), "baseline")) == []


def test_a_high_rate_that_one_tenant_makes_is_waived_with_that_tenant():
    logged([call(n, "length" if n % 8 == 0 else "stop", tenant=f"t{n % 4}") for n in range(400)])
    found = [review("2026-09-01", waiver("high_rate", f'where = "tenant={name}"')) for name in ("t0", "t1")]
    assert [pick(week["attention"], "severity") for week in found] == [["note"], ["warning"]]


def test_a_waiver_that_does_not_hold_says_why():
    logged(rows_of(tenant_goes_bad))
    for config, why in (
        (waiver("rate_rose", "up_to = 0.1"), "its waiver holds only up to 10"),
        (waiver("rate_rose", 'where = "tennant=tiny"'), "its waiver names tennant, which these logs lack"),
        (waiver("rate_rose", expires="2020-01-01"), "expired on 2020-01-01"),
    ):
        write("audit.toml", LABELS + config)
        result = audit("review", "log.jsonl", "--until", FIRST, "--check")
        assert (result.code, why in " ".join(result.out.split())) == (1, True)


@pytest.mark.parametrize(
    ("config", "hint"),
    [
        (waiver("rate_rse"), "rate_rose"),
        (waiver("rate_rose", "upto = 0.1"), "up_to"),
        (waiver("rate_rose", "up_to = 5"), "fraction"),
        (waiver("rate_rose", 'where = "tiny"'), "tenant=acme"),
    ],
)
def test_a_misspelt_waiver_is_refused(config, hint):
    write("audit.toml", config)
    assert hint in refusal("review", write("log.jsonl", [call()]))


def test_a_rules_waiver_leaves_its_violations_listed():
    logged([call(0, "length", selected_action="accept", action_scope="a")])
    found = review(FIRST, waiver("accepted_incomplete", 'route = "chat"'), "violations")
    assert (findings(found, "rule_violated"), pick(found["violations"], "waived")) == ([], [True])


def test_each_command_lists_the_answers_that_stand_beside_it():
    logged(rows_of(lowered_cap), rows_of(tenant_goes_bad, "search"), rows_of(tight, "other", 500))
    write("audit.toml", LABELS)
    sample = (SAMPLES, "--config", SAMPLES / "audit.toml", "--until", SECOND)
    for arguments in (("log.jsonl", "--tz", "Asia/Tokyo"), sample):
        page = audit("review", *arguments, "--format", "markdown").out
        pairs = re.findall(r"(?s)Impact: ([\d,]+) response.*?List: `audit (.*?)`", page)
        assert len(pairs) >= 3
        for count, command in pairs:
            assert f"{len(report(*shlex.split(command))['records']):,}" == count, command
        prose = re.sub(r"(?s)(`+).*?\1", "", page.split("### Each route")[0])
        # The user's own words may stand in a sentence: a setting, and a logged stop reason.
        assert set(re.findall(r"\b[a-z]+_[a-z_]+\b", prose)) <= {
            "max_rate",
            "max_tokens",
            "sample_logs",
            "budget_exhausted",
        }


def test_files_for_programs_and_for_tickets():
    logged(rows_of(lowered_cap))
    found = review(FIRST)
    assert found.keys() >= {"routes", "changes", "raw_values", "values", "caps", "rules", "violations", "past_since"}
    table = list(csv.DictReader(io.StringIO(audit("review", "log.jsonl", "--until", FIRST, "--format", "csv").out)))
    assert pick(table, "route_id", "against_past") == [("chat", "higher")]
    assert audit("review", "log.jsonl", "--until", FIRST, "-o", "review.md", "--check").code == 1
    assert re.search(r"(?s)### Needs attention\n.*ALERT chat.*--waivers", Path("review.md").read_text())
    assert "[[waivers]]" not in Path("review.md").read_text()
    assert "[[waivers]]" in audit("review", "log.jsonl", "--until", FIRST, "--waivers").out

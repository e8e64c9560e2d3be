"""Random companies with overlapping troubles. Each card is held against its calls, and each review against the last."""

import re
import shlex
from datetime import datetime

import numpy as np
import pytest
from company import DAY, HOUR, ROUTES, Company, seconds
from support import MONDAY, audit, pick, records, report

WEEK = 7 * DAY


def tenant_is_wordy(company, on_route, start):
    company.wanted[on_route & (company.tenant == "t1")] *= 4


def tenant_grows(company, on_route, start):
    company.wanted[on_route & (company.tenant == "t0") & company.during(start)] *= 4


def model_grows(company, on_route, start):
    company.wanted[on_route & (company.model == "small") & company.during(start)] *= 3


def cap_falls_and_half_returns(company, on_route, start):
    company.cap[on_route & company.during(start)] //= 4
    company.cap[on_route & company.during(start + 2 * DAY)] *= 2


def cap_falls_for_days(company, on_route, start):
    company.cap[on_route & company.during(start, start + company.rng.uniform(1, 9) * DAY)] //= 4


TROUBLES = (tenant_is_wordy, tenant_grows, model_grows, cap_falls_and_half_returns, cap_falls_for_days)


def troubled(seed):
    company = Company(size=25_000, days=35, seed=seed)
    company.dropped[:] = False
    routes = company.rng.choice([*ROUTES][:3], 2, replace=False)
    for i, kind in enumerate(company.rng.choice(len(TROUBLES), 4, replace=False)):
        TROUBLES[kind](company, company.route == routes[i % 2], company.rng.uniform(15, 30) * DAY + HOUR)
    company.frame().write_parquet("log.parquet")
    return company


def until(week):
    return "--until", datetime.fromtimestamp(MONDAY.timestamp() + week * WEEK, MONDAY.tzinfo).isoformat()


def listings(week):
    """The List command of each card, by its title."""
    cards = re.split(r"(?m)^(?=[A-Z]{4,} )", audit("review", "log.parquet", *until(week)).out)[1:]
    return {
        " ".join(card.split()): found[1] for card in cards if (found := re.search(r"List +audit records (.*)", card))
    }


@pytest.mark.parametrize("seed", range(3))
def test_each_cards_figures_are_those_of_the_calls_that_it_lists(seed):
    company, seen = troubled(seed), []
    items, commands = report("review", "log.parquet", *until(5))["attention"], listings(5)
    assert len(items) >= 2
    for item in (item for item in items if item["impact"]["answers"]):
        (command,) = [command for card, command in commands.items() if item["title"] in card]
        rows = np.array(pick(records(*shlex.split(command)), "request_id"), int)
        assert len(rows) == item["impact"]["answers"] and company.truncated[rows].all()
        among = np.isin(company.route, item["routes"])
        for name, value in item["where"].items():
            among &= {"tenant": company.tenant, "model_alias": company.model}[name] == value
        assert among[rows].all() and company.during(4 * WEEK, 5 * WEEK)[rows].all()
        seen += list(rows)
        # The title's window ends with the logs, or with its stated last minute.
        rate, hit, total = re.search(r"([\d.]+)% .*\(([\d,]+) of ([\d,]+) ", item["title"]).groups()
        hit, total = (int(count.replace(",", "")) for count in (hit, total))
        assert float(rate) == pytest.approx(100 * hit / total, abs=0.051)
        if item["status"] != "ended":
            assert company.truncated[among & (company.route == item["route_id"])][-total:].sum() == hit
    assert len(seen) == len(set(seen))


@pytest.mark.parametrize("seed", range(3, 6))
def test_each_review_continues_the_last(seed):
    troubled(seed)
    last = []
    for week in (3, 4, 5):
        items = {item["id"]: item for item in report("review", "log.parquet", *until(week))["attention"]}
        assert {item["id"]: items[item["id"]]["previous"] for item in last} == {
            item["id"]: item["impact"]["answers"] for item in last
        }
        last = [item for item in items.values() if item["status"] != "ended"]
    assert last


def test_a_cap_that_moved_twice_tells_both_steps_and_goes_back():
    company = Company(size=15_000)
    cap_falls_and_half_returns(company, company.route == "reports", 15 * DAY)
    company.frame().write_parquet("log.parquet")
    (row,) = report("changes", "log.parquet")["incidents"]
    assert "from 4,096 to 1,024" in row["evidence"] and "to 2,048" in row["evidence"]
    assert row["remedy"].startswith("Set max_tokens back to 4,096.")


def test_an_obvious_rise_needs_no_long_past():
    company = Company(size=200)
    company.kept[73:], company.route[:], company.dropped[:] = False, "search", False
    company.time = 15.0 * np.arange(len(company.time))
    company.wanted[13:] = np.where(np.arange(len(company.time) - 13) % 6, 9000, 100)
    company.frame().write_parquet("log.parquet")
    (row,) = report("changes", "log.parquet")["incidents"]
    assert (row["severity"], row["impact"]["answers"]) == ("alert", 50)


def attention(company, week):
    with company.logs(until=week * WEEK) as logs:
        found = logs.review().to_dict()
    return found, {item["id"]: item for item in found["attention"]}


@pytest.mark.parametrize("seed", range(3))
def test_a_new_name_changes_no_problem(seed):
    company = Company(days=35, seed=seed)
    on_route, company.dropped[:] = company.route == "search", False
    company.cap[on_route & company.during(16 * DAY)] = 600
    company.wanted[on_route & (company.model == "small") & company.during(22 * DAY, 31 * DAY)] *= 2
    tenant_is_wordy(company, on_route, 0)
    _, unrenamed = attention(company, 5)
    company.route[on_route & company.during(32 * DAY)] = "search-2"
    _, renamed = attention(company, 5)
    assert len(unrenamed) >= 2
    assert {id: it["impact"]["answers"] for id, it in renamed.items()} == {
        id: it["impact"]["answers"] for id, it in unrenamed.items()
    }


def test_a_fix_before_a_new_name_is_not_put_down_to_traffic():
    company = Company(days=42)
    on_route = company.route == "search"
    company.cap[on_route & company.during(14 * DAY, 25 * DAY)] = 400
    company.route[on_route & company.during(30 * DAY)] = "search-2"
    assert "traffic_moved" not in pick(attention(company, 6)[0]["findings"], "id")


@pytest.mark.parametrize("seed", range(3))
def test_a_cap_that_was_raised_for_all_but_one_tenant_names_that_tenant(seed):
    company = Company(days=35, seed=seed)
    on_route, is_left = company.route == "search", company.tenant == "t3"
    company.cap[on_route & company.during(16 * DAY) & (is_left | ~company.during(24 * DAY))] = 400
    found, problems = attention(company, 5)
    (incident,) = [row for row in found["incidents"] if row["ongoing"]]
    assert [*problems] == [incident["id"]]
    assert "It has been raised again, except for tenant t3." in incident["evidence"]
    assert incident["remedy"].startswith("For tenant t3, set max_tokens back to 2,048.")
    with company.logs(until=5 * WEEK) as logs:
        rate = logs.caps().to_dict()["caps"][0]["cut_rate"]
    assert rate == pytest.approx(company.truncated[on_route & company.during(24 * DAY)].mean(), rel=0.05)


@pytest.mark.parametrize("seed", [0, 1, 7])
def test_slow_growth_does_not_take_the_responses_of_one_models_lowered_cap(seed):
    company = Company(size=60_000, days=35, seed=seed)
    on_route, company.dropped[:] = company.route == "search", False
    company.wanted[on_route] *= 1.7 * np.exp(np.maximum(company.time[on_route] / DAY - 7, 0) / 34)
    company.cap[is_capped := on_route & (company.model == "small") & company.during(20 * DAY, 31 * DAY)] = 500
    found, problems = attention(company, 5)
    with_the_cap = [row for row in found["incidents"] if abs(seconds(row["onset"]) - 20 * DAY) < 3 * HOUR]
    assert pick(with_the_cap, "explanation") == ["cap_lowered"]
    lowered = problems[with_the_cap[0]["id"]]
    would_have_finished = is_capped & company.truncated & company.during(28 * DAY) & (company.wanted < 2048)
    assert lowered["impact"]["answers"] == pytest.approx(would_have_finished.sum(), rel=0.2)


def test_a_tenant_under_two_lowered_caps_is_no_third_problem():
    company = Company(size=60_000, days=42)
    on_route, company.dropped[:] = company.route == "search", False
    company.cap[on_route & company.during(36 * DAY)] = 500
    company.cap[on_route & (company.tenant == "t1") & company.during(15 * DAY) & (company.draw < 0.4)] = 200
    assert [item["onset"] is not None for item in attention(company, 6)[1].values()] == [True, True]


def test_caps_tells_of_one_tenants_clamp_beside_the_routes_own_cap():
    company = Company(days=28)
    on_route = company.route == "search"
    company.cap[on_route] = 700
    company.limit[on_route & (company.tenant == "t4") & company.during()] = 300
    company.frame().write_parquet("log.parquet")
    said = " ".join(audit("caps", "log.parquet").out.split())
    assert "Responses for tenant t4 are stopped by something else. Responses stop at 300 tokens" in said

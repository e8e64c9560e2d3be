"""Random companies with overlapping troubles. Each card is held against its calls, and each review against the last."""

import re
import shlex
from datetime import datetime

import numpy as np
import pytest
from company import DAY, HOUR, ROUTES, Company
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

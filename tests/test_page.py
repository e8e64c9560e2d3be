"""The HTML page: what its charts say, and how two browsers show it."""

import os
import re
from datetime import UTC, datetime, timedelta
from html import unescape
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from browsers import examine, installed
from support import MONDAY, SAMPLES, audit, call, report, traffic, write

from audit.core.charts import local_edges

HOSTILE = "\"'></text></svg><img src=/leak><script>document.title='R'+'AN'</script>"


def page(*arguments):
    result = audit(*arguments, "--format", "html")
    assert result.code == 0, result.err
    return result.out


def hints(html):
    """What a pointer shows over each point: its time, and its events and answers."""
    found = re.findall(r"<title>([^<]+): [^<,]+, ([\d,]+) of ([\d,]+)", html)
    return {when: (int(k.replace(",", "")), int(n.replace(",", ""))) for when, k, n in found}


def labels(html):
    return [unescape(text) for text in re.findall(r'<text class="strong"[^>]*>([^<]*)', html)]


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Asia/Kathmandu"])
def test_a_day_in_a_chart_is_that_local_day_in_the_logs(zone):
    log = write("log.jsonl", traffic(2000, cap=600))
    html = page("baseline", log, "--tz", zone)
    (row,) = report("baseline", log, "--tz", zone, "--since", "2026-09-04", "--until", "2026-09-05")["routes"]
    assert hints(html)["Fri 04 Sep"] == (row["truncated"], row["generations"])
    assert f"<td>{row['truncated']} of {row['generations']}</td>" in html
    assert sum(answers for _, answers in hints(html).values()) == 2000


def test_days_follow_the_clock_through_the_end_of_summer_time():
    start, zone = datetime(2026, 10, 24, 12, tzinfo=UTC), ZoneInfo("Europe/Berlin")
    days = local_edges(start, start + timedelta(2), 86_400, zone)
    assert [(b - a) / timedelta(hours=1) for a, b in pairwise(days)] == [24, 25, 24]


@pytest.mark.parametrize("command", ["review", "baseline"])
def test_a_rise_in_the_last_hours_shows_at_its_height(command):
    def lowered(row, day, rng):
        row["max_output_units"] = 250 if day >= 7 - 3 / 24 else 2048

    html = page(command, write("log.jsonl", traffic(7000, days=7, change=lowered)))
    events, answers = next(counts for when, counts in hints(html).items() if re.match("Sun 06 Sep 2[01]:", when))
    assert 0.5 < events / answers < 0.75
    assert f"{100 * events / answers:.1f}%" in labels(html)
    assert any(text.startswith("earlier cap 2,048") for text in labels(html))


def test_the_label_is_on_the_incident_that_goes_on():
    def twice(row, day, rng):
        row["max_output_units"] = 200 if 5 <= day < 8 else 400 if day >= 17 else 2048

    html = page("review", write("log.jsonl", traffic(8000, days=21, change=twice)))
    assert [text[:16] for text in labels(html) if text.startswith("began")] == ["began Thu 17 Sep"]
    assert html.count('<p class="legend">Incident') == 2
    assert re.search("<h1>[^<]*week of 1[34] September to 20 September 2026", html)


def test_hidden_cuts_show_and_no_cuts_draw_no_range():
    def hidden(row, day, rng):
        row.update(ceiling=500, cut_as="stop")

    log = write("log.jsonl", traffic(2000, cap=None, change=hidden) + traffic(200, cap=9000, route="well"))
    hiding, well = re.findall(r'<article id="route.*', page("baseline", log))
    suspected = sum(row["suspected"] for row in report("baseline", log)["routes"])
    assert f"{suspected / 20:.1f}% suspected truncations" in hiding
    assert sum(events for events, _ in hints(hiding).values()) == suspected > 0
    assert "None in 200 responses" in well
    assert not re.search('class="range" d="M', well)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    names = [HOSTILE, "W" * 120, *(f"route-{number}" for number in range(9))]
    rows = [call(i, "length" if i % 3 else "stop", route_id=names[i % len(names)]) for i in range(0, 20_000, 7)]
    log = write(tmp_path_factory.mktemp("pages") / "log.jsonl", rows)
    return {
        "sample.html": page("review", SAMPLES, "--config", SAMPLES / "audit.toml", "--until", "2026-09-28"),
        "routes.html": page("baseline", log),
        "review.html": page("review", log, "--until", (MONDAY + timedelta(14)).date()),
    }


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_a_browser_clips_nothing_follows_links_and_runs_and_fetches_nothing(browser, request):
    if not installed(browser) and not os.environ.get("CI"):
        pytest.skip(f"needs {browser}")
    pages = request.getfixturevalue("pages")
    for name, html in pages.items():
        assert "default-src 'none'" in html
        assert "//" not in html
        # The content security policy is a second defence; the escaping must hold without it.
        write(name, re.sub("<meta http-equiv[^>]*>", "", html))
    # Every fault that is looked for, to show that it would be found.
    faults = (
        '<p style="width:500px">wide</p><a href="#nowhere">a</a><a href="#in">b</a><details><div id="in"><p hidden>'
    )
    write("control.html", HOSTILE.replace("/leak", "/control") + faults)

    found, requests = examine(browser, [*pages, "control.html"])
    control = found.pop("control.html")
    assert (control["title"], control["broken"], control["reached"]) == ("RAN", ["#nowhere"], False)
    assert any("wide" in element for element in control["clipped"])
    assert requests == ["control"]
    for name, seen in found.items():
        assert (seen["clipped"], seen["broken"], seen["reached"]) == ([], [], True), name
        assert seen["title"] != "RAN"
        assert seen["charts"] > 9
    assert HOSTILE in found["review.html"]["text"]
    assert "only for tenant initech" in labels(Path("sample.html").read_text())

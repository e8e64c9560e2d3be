"""Whatever happens to a log between ingests, the store holds each call once, and judges as the files would."""

import gzip
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from support import MONDAY, SECRET, audit, call, findings, jsonl, pick, records, report, routes, write
from test_store import DB, KILLED_ON_RETURN, ingest

from audit.store import file


def save_table(rows):
    Path("log.sqlite").unlink(missing_ok=True)
    with closing(sqlite3.connect("log.sqlite")) as database, database:
        database.execute(f"create table calls({', '.join(rows[0])})")
        database.executemany(
            f"insert into calls values({', '.join('?' * len(rows[0]))})", [[*it.values()] for it in rows]
        )
    return "log.sqlite"


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_rotations_overlaps_purges_and_reorderings_leave_each_call_once(seed, has_ids):
    rng, seen, stop = random.Random(seed), set(), 0
    # Times are whole seconds, and several calls share one. `input_units` is the call's number.
    log = [
        call(i, timestamp=int(MONDAY.timestamp()) + i // 3, input_units=i + 1, request_id=f"r{i}" if has_ids else None)
        for i in range(700)
    ]
    for step in range(7):
        start, stop = max(stop - rng.choice([0, 1, 3, 40, 150]), 0), stop + rng.randrange(20, 100)
        numbers = [i for i in range(start, stop) if i - start < 3 or rng.random() > rng.choice([0, 0.1])]
        numbers += rng.sample([i for i in range(start) if i not in seen] or [stop], 1)  # a call that ended late
        if rng.random() < 0.3:
            rng.shuffle(numbers)
        rows = [log[i] for i in numbers]
        name = rng.choice([None, "app.jsonl", f"{step}.jsonl"])
        name = write(name, rows) if name else save_table(rows)
        report("ingest", name, *DB, *["--replace"] * (rng.random() < 0.5))
        seen.update(numbers)
        assert sorted(pick(records(*DB), "input_units")) == [i + 1 for i in sorted(seen)], step


@pytest.mark.parametrize("per_second", [0.05, 1, 20])
def test_the_logs_of_replicas_are_no_copies_however_alike_their_rows(per_second):
    rng = random.Random(0)
    for pod, count in enumerate([2000, 2000, 100]):
        times = sorted(1_790_000_000 + int(rng.uniform(0, 2000 / per_second)) for _ in range(count))
        write(f"logs/{pod}.jsonl", [{"ts": time, "route": "chat", "finish_reason": "stop"} for time in times])
    assert routes("logs")["chat"]["records"] == 4100


def test_rows_that_differ_in_any_field_are_no_copies():
    logs = [write(f"{cost}.jsonl", [call(i, request_id=None, cost=cost) for i in range(50)]) for cost in (1, 2)]
    assert routes(*logs)["chat"]["records"] == len(records(*logs)) == 100


def test_overlapping_exports_with_neither_ids_nor_times_count_once():
    rng = random.Random(0)
    rows = [{"route": "chat", "finish_reason": "stop", "output_tokens": rng.randrange(500)} for _ in range(100)]
    assert ingest(write("a.jsonl", rows[:70]))[0] == 70
    assert ingest(write("b.jsonl", rows[40:]))[0] == routes("a.jsonl", "b.jsonl")["chat"]["records"] == 100


@pytest.mark.parametrize("request_id", [{}, {"request_id": None}])
def test_a_row_that_gets_its_response_later_is_one_call(request_id):
    done = [call(i, **request_id) for i in range(30)]
    ingest(save_table([*done[:29], done[29] | {"native_reason": None, "output_units": None}]))
    ingest(save_table([*done[5:29], done[29]]))
    assert pick(records(*DB), "cause") == ["natural"] * 30


def test_a_killed_removal_is_finished_by_the_same_command():
    ingest(write("old.jsonl", [call(i, tenant=SECRET) for i in range(50)]), write("new.jsonl", [call(99)]))
    removal = ["ingest", "--remove", "old.jsonl", *DB]
    killed = subprocess.run([sys.executable, "-c", KILLED_ON_RETURN, "Database.copy_to", *removal])
    assert (killed.returncode, audit(*removal).code) == (-signal.SIGKILL, 0)
    assert [path.name for path in Path().glob("*store*") if SECRET.encode() in path.read_bytes()] == []


def test_a_folder_that_cannot_be_written_is_named(monkeypatch):
    def refuse(dir):
        raise PermissionError(13, "Permission denied")

    ingest(write("a.jsonl", [call()]))
    monkeypatch.setattr(file.tempfile, "TemporaryFile", refuse)  # modes do not bind root
    assert "cannot write in the folder" in audit("ingest", "a.jsonl", *DB).err


UNTIL = ("--until", (MONDAY + timedelta(weeks=10)).isoformat())


def weeks(route, count=10, step=20):
    return [call(i, route_id=route, request_id=f"{route}-{i}") for i in range(0, count * 7 * 24 * 60, step * 3)]


def clipped(rows, first, last):
    return "".join(
        jsonl([row])[:80] + "\n" if first <= i < last and i % 20 == 0 else jsonl([row]) for i, row in enumerate(rows)
    )


TROUBLES = {
    "none": (0, lambda: jsonl(weeks("sum"))),
    "a_damaged_file": (3, lambda: gzip.compress(jsonl(weeks("sum")).encode())[:-300]),
    "clipped_this_week": (3, lambda: clipped(weeks("sum"), 1530, 1680)),
    "clipped_long_ago": (0, lambda: clipped(weeks("sum"), 0, 1000)),
    "unreadable_times": (3, lambda: jsonl(row | {"timestamp": "around noon"} for row in weeks("sum"))),
    "an_old_workbook": (3, lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)),
    "another_database": (3, lambda: bytes(8) + b"DUCK" + bytes(600)),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_store_is_judged_as_its_files_are_until_they_are_mended(trouble):
    def codes(*options):
        audit("ingest", "logs", *DB)
        return [audit("review", *inputs, "--check", *UNTIL, *options).code for inputs in (["logs"], DB)]

    code, content = TROUBLES[trouble]
    write("logs/chat.jsonl", weeks("chat"))
    write("logs/sum", content())
    assert codes() == [code, code]
    if trouble in ("clipped_this_week", "unreadable_times"):
        assert codes("--route", "chat") == [0, 0]
    elif code:
        write("logs/sum", weeks("sum"))
        assert codes() == [0, 0]


def test_an_unread_file_can_be_removed():
    write("logs/chat.jsonl", weeks("chat"))
    write("logs/dump.yaml", "- finish_reason: stop\n" * 30)
    ingest("logs")
    (finding,) = findings(report("baseline", *DB), "file_passed_over")
    assert audit(*finding["next_command"].split()[1:]).code == 0
    assert audit("review", *DB, "--check", *UNTIL).code == 0


@pytest.mark.parametrize("owned", [["sum"], ["sum", "chat"]])
def test_an_owners_route_that_stopped_logging_is_not_fine(owned):
    write("audit.toml", "".join(f'[routes.{route}]\nowner = "docs"\n' for route in owned))
    log = write("log.jsonl", weeks("chat") + weeks("sum")[:-120])
    assert audit("review", log, "--owner", "docs", "--check", *UNTIL).code == 3


def test_explain_does_not_clear_calls_with_no_reason():
    log = write("log.jsonl", [call(i, None, user_id="bob") for i in range(30)])
    assert report("explain", "bob", log)["verdict"].endswith(
        "calls. Cannot judge 30 responses with no recognized stop reason."
    )
    assert "may or may not" in report("explain", "req-00001", log)["verdict"]
    assert not findings(report("baseline", log, "--where", "user=bob"), "filter_matches_nothing")

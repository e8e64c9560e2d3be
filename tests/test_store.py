"""The store never counts a record twice and never loses one."""

import gzip
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest
from support import (
    COMMAND,
    ROOT,
    SAMPLES,
    SECRET,
    audit,
    call,
    findings,
    jsonl,
    pick,
    records,
    refusal,
    report,
    routes,
    write,
)

from audit import open_logs

DB = ("--db", "store.duckdb")
ROWS = [call(number, "length" if number % 10 == 0 else "stop") for number in range(100)]


def ingest(*arguments):
    found = report("ingest", *arguments, *DB)
    assert found["stored_records"] == report("baseline", *DB)["coverage"]["records"]
    return found["stored_records"], pick(found["sources"], "status")


def test_repeated_renamed_and_overlapping_exports():
    assert ingest(write("a.jsonl", ROWS[:60])) == (60, ["added"])
    assert ingest("a.jsonl") == (60, ["unchanged"])
    assert ingest(Path("a.jsonl").rename("b.jsonl")) == (60, ["unchanged"])
    assert ingest(write("c.jsonl", ROWS[40:])) == (100, ["added"])
    assert ingest("--remove", "a.jsonl") == (60, ["removed"])


@pytest.mark.parametrize("request_id", [{}, {"request_id": None, "timestamp": None}])
def test_a_log_that_grows_and_is_rotated(request_id):
    whole = write("live.jsonl", [row | request_id for row in ROWS[:80]]).read_bytes()
    assert ingest(write("live.jsonl", whole[: len(whole) // 2 + 20]))[0] == 40
    assert ingest(write("live.jsonl", whole)) == (80, ["grown"])
    assert report("baseline", *DB)["coverage"]["unreadable"] == 0
    assert (
        ingest(
            write("live.jsonl.1.gz", gzip.compress(whole)), write("live.jsonl", [row | request_id for row in ROWS[80:]])
        )[0]
        == 100
    )


def test_replace_and_prune():
    ingest(write("a.jsonl", ROWS))
    assert ingest(write("a.jsonl", ROWS[10:]), "--replace") == (100, ["replaced"])
    assert report("baseline", *DB)["coverage"]["duplicates"] == 0
    assert ingest("--prune-before", "2026-08-31 01:00")[0] == 40
    assert ingest(write("b.jsonl", ROWS))[0] == 40
    assert ingest("b.jsonl", "--replace", "--prune-before", "2026-08-31")[0] == 100
    assert pick(report("inspect", *DB)["sources"], "source") == ["a.jsonl", "b.jsonl"]


def test_a_mapping_edit_changes_history_and_labels_are_kept():
    ingest(write("a.jsonl", [call(0, "novel", tenant="acme")]), "--field", "labels.tenant=tenant")
    write("audit.toml", '[reasons.common]\nnovel = "output_cap"\n')
    assert pick(report("baseline", *DB, "--by", "tenant")["routes"], "tenant", "truncated") == [("acme", 1)]


@pytest.fixture(scope="module")
def sample_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "records.duckdb"
    report("ingest", SAMPLES, "--db", path)
    return path


REPORTS = [
    ["baseline"],
    ["baseline", "--by", "source", "--since", "7d"],
    ["unmapped"],
    ["changes"],
    ["caps"],
    ["compare", "--old", "weekday=Monday", "--new", "weekday=Tuesday"],
    ["violations"],
    ["review"],
    ["records", "--unrecovered"],
    ["mapping", "shadow"],
    ["sql", "from decisions order by request_id limit 500"],
]


@pytest.mark.parametrize("command", REPORTS, ids=" ".join)
def test_the_same_answer_from_the_store_as_from_the_files(sample_store, command):
    def answer(*inputs):
        result = audit(*command, *inputs, "--format", "json")
        assert result.code == 0
        return result.out.replace(f"--db {sample_store}", str(SAMPLES))

    assert answer("--db", sample_store) == answer(SAMPLES)


def many_files():
    padding = "x" * 2000
    for part in range(6):
        write(f"logs/{part}.jsonl", [call(number, reply=padding) for number in range(1500 * part, 1500 * part + 2000)])
    return 9500


def test_a_killed_ingest_is_finished_by_the_next():
    total = many_files()
    process = subprocess.Popen([*COMMAND, "ingest", "logs", *DB], stdout=subprocess.DEVNULL)
    log = Path("store.duckdb.wal")
    while process.poll() is None and not (log.exists() and log.stat().st_size > 100_000):
        time.sleep(0.002)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    partial = report("baseline", *DB)
    assert partial["coverage"]["read"] == 2000 * partial["coverage"]["files"] < 12_000
    assert bool(findings(partial, "unfinished_ingest")) == bool(partial["coverage"]["files"])
    assert ingest("logs")[0] == total


def test_a_full_disk_leaves_a_store_that_opens():
    total = many_files()
    ingest("logs/0.jsonl")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    done = subprocess.run([*COMMAND, "ingest", "logs", *DB], capture_output=True, text=True, preexec_fn=little_room)
    assert (done.returncode, done.stderr) == (
        2,
        "error: the disk is full; free some space and run the same command again\n",
    )
    assert report("baseline", *DB)["coverage"]["records"] >= 2000
    assert ingest("logs")[0] == total


def test_foreign_newer_and_locked_stores():
    log = write("a.jsonl", ROWS)
    before = log.read_bytes()
    duckdb.connect("other.duckdb").execute("create table t (x integer)").close()
    for foreign in ("a.jsonl", "other.duckdb"):
        assert "not an audit store" in refusal("ingest", write("b.jsonl", ROWS), "--db", foreign)
    assert log.read_bytes() == before
    assert "no store" in refusal("baseline", *DB)
    ingest(log)
    with duckdb.connect("store.duckdb") as store:
        assert (
            "locked by another process"
            in subprocess.run([*COMMAND, "baseline", *DB], capture_output=True, text=True).stderr
        )
        store.execute("update meta set value = '99' where key = 'schema_version'")
    assert "newer store" in refusal("baseline", *DB)


def released_store(version):
    """The fixtures must never be rewritten: they stand for the stores that users hold."""
    return write("store.duckdb", gzip.decompress((ROOT / f"tests/stores/version-{version}.duckdb.gz").read_bytes()))


def stored(statement):
    with duckdb.connect("store.duckdb", read_only=True) as store:
        return store.execute(statement).fetchall()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_released_store_opens_whole_and_takes_more(version):
    released_store(version)
    assert pick(routes(*DB).values(), "route_id", "records", "truncated") == [
        ("m", 1, 1),
        ("chat", 100, 10),
        ("plain", 2, 0),
    ]
    assert pick(records(*DB, "--request", "req-00010"), "source", "position", "labels", "output_units", "cause") == [
        ("a.jsonl", 11, {"tenant": "acme"}, 110, "output_cap")
    ]
    first_row = {"finish_reason": "stop", "route": "plain"}
    assert ingest(write("new.jsonl", [*ROWS[90:], call(100)]), write("plain.jsonl", [first_row] * 3)) == (
        105,
        ["added", "grown"],
    )
    assert routes(*DB)["chat"]["truncated"] == 10


@pytest.mark.parametrize("version", [2, 3])
def test_a_later_store_keeps_users_and_costs(version):
    released_store(version)
    write("audit.toml", "[prices.general]\ninput = 1\noutput = 1\n")
    query = "select count(distinct user_key) as users, sum(cost_usd) as cost from decisions where route_id = 'chat'"
    assert report("sql", query, *DB)["rows"] == [{"users": 7, "cost": 25.0}]
    for options in ([], ["--unrecovered"], ["--request", "req-00010"]):
        assert records(*DB, *options)[0]["cost_usd"] == 0.25


@pytest.mark.parametrize("is_settled", [True, False])
def test_a_version_1_store_answers_as_it_will_once_upgraded_and_is_not_written_to(is_settled):
    def answers():
        more = (["inspect"], ["records", "--where", "user_key=", "--where", "cost_usd="])
        return [report(*command, *DB) for command in (*REPORTS, *more)]

    file = released_store(1)
    if not is_settled:
        with duckdb.connect(file) as store:
            store.execute("update meta set value = '' where key = 'settled'; drop table kinds")
    before = file.read_bytes()
    old = answers()
    assert (file.read_bytes(), [path.name for path in Path().glob("store*")]) == (before, ["store.duckdb"])
    for answer in old:
        warnings = findings(answer, "unfinished_ingest")
        assert len(warnings) == (not is_settled)
        answer["findings"] = [finding for finding in answer["findings"] if finding not in warnings]
    ingest("--prune-before", "2000-01-01")
    assert is_settled or not old[0]["judged"]
    assert [it | {"judged": None} for it in old] == [it | {"judged": None} for it in answers()]
    assert not is_settled or old == answers()


def test_an_upgraded_store_has_the_tables_of_a_new_one():
    columns = "select table_name, column_name, data_type from duckdb_columns order by all"
    ingest(write("new.jsonl", ROWS))
    new = stored(columns)
    released_store(1)
    ingest("new.jsonl")
    assert stored(columns) == new


def test_files_from_version_1_are_known_again_and_replace_renews_them():
    def ingested(*options):
        found = report("ingest", *logs, *DB, *options)
        messages = pick(findings(found, "read_differently"), "message")
        return pick(found["sources"], "status"), [message for message in messages if "plain.jsonl" in message]

    released_store(1)
    logs = [write(name, [{"finish_reason": "stop", "route": "plain"}] * 2) for name in ("plain.jsonl", "copy.jsonl")]
    statuses, [message] = ingested()
    assert statuses == ["unchanged", "unchanged"]
    assert "earlier version" in message
    assert "--replace" in message
    assert ingested("--replace") == (["replaced", "unchanged"], [])
    assert ingested() == (["unchanged", "unchanged"], [])


KILLED_ON_RETURN = """
import os, signal, sys, threading
from audit.cli import run

def watch(frame, event, _):
    if event == "return" and frame.f_code.co_qualname == sys.argv[1]:
        os.kill(os.getpid(), signal.SIGKILL)

threading.setprofile(watch)  # commands run on a thread of their own
run(sys.argv[2:])
"""


@pytest.mark.parametrize(
    ("step", "version"), [("add_missing_columns", 1), ("Library.store", 1), ("StoreFile.derive_tables", 4)]
)
def test_a_killed_upgrade_leaves_the_store_wholly_old_or_wholly_new(step, version):
    released_store(1)
    before = report("baseline", *DB)
    log = write("new.jsonl", [call(100)])
    killed = subprocess.run([sys.executable, "-c", KILLED_ON_RETURN, step, "ingest", log, *DB])
    assert killed.returncode == -signal.SIGKILL
    assert stored("select value from meta where key = 'schema_version'") == [(str(version),)]
    assert (("user_key",) in stored("select column_name from (describe records)")) == (version == 4)
    assert report("baseline", *DB) == before
    assert ingest(log) == (104, ["added"])


def test_prices_apply_at_query_time_to_the_best_fitting_name():
    models = ["gpt-4o", "gpt-4o-mini-2024", "router/openai/gpt-4o-2024", "azure/gpt-4o", "my-gpt-4o", None]
    rows = [call(i, model_alias=model, input_units=1000, output_units=100) for i, model in enumerate(models)]
    ingest(write("a.jsonl", [*rows, call(9, model_alias="gpt-4o")]))
    assert pick(records(*DB), "cost_usd") == [None] * 7
    prices = {"gpt-4o": (2, 10), "gpt-4o-mini": (0.5, 0), "azure/gpt-4o": (3, 10)}
    write("audit.toml", "".join(f'[prices."{name}"]\ninput = {i}\noutput = {o}\n' for name, (i, o) in prices.items()))
    for inputs in (DB, ["a.jsonl"]):
        assert pick(records(*inputs), "cost_usd") == [0.003, 0.0005, 0.003, 0.004, None, None, None]
    assert routes("a.jsonl") == routes(*DB)
    write("audit.toml", "[prices.a]\ninput = -1\noutput = 1\n")
    assert "prices.a.input: must be a number" in refusal("baseline", *DB)


def test_nothing_is_dropped_by_a_slip():
    for part in range(3):
        ingest(write("app.log", ROWS[10 * part : 10 * part + 10]))
    assert ingest("app.log", "--replace") == (30, ["replaced"])
    assert ingest(write("app.log", ROWS[90:]), "--replace") == (40, ["replaced"])
    assert "in the future" in refusal("ingest", "--prune-before", "2199-01-01", *DB)
    assert "no stop reason" in refusal(
        "ingest", write("bad.jsonl", [{"a": 1}]), "--remove", "app.log", "--prune-before", "1d", *DB
    )
    assert ingest("app.log")[0] == 40


def test_equal_files_differ_when_their_names_give_the_route():
    write("audit.toml", '[fields]\nroute_id = { path = "$file", pattern = "^[a-z]+" }\n')
    logs = [write(name, [{"finish_reason": "stop"}] * 3) for name in ("one.jsonl", "one-copy.jsonl", "two.jsonl")]
    assert ingest(*logs)[0] == 6
    assert routes(*DB) == routes(*logs)


def test_a_large_ingest_writes_its_records_once():
    report("ingest", write("a.jsonl", [call(number) for number in range(260_000)]), *DB)
    with duckdb.connect("store.duckdb", read_only=True) as store:
        [(blocks, freed)] = store.sql("select total_blocks, free_blocks from pragma_database_size()").fetchall()
    # A table that is written a second time leaves its first copy in the file as free blocks.
    assert freed < blocks / 5


def featured(rows):
    return [row | {"meta": {"feature": "search"}} for row in rows]


def test_a_store_keeps_its_mapping():
    ingest(write("a.jsonl", featured(ROWS[:40])), "--field", "route_id=meta.feature")
    assert ingest(write("a.jsonl", featured(ROWS[:50])), write("b.jsonl", featured(ROWS[45:]))) == (
        100,
        ["grown", "added"],
    )
    assert list(routes(*DB)) == ["search"]
    write("audit.toml", '[fields]\nroute_id = "model_alias"\n')
    assert "reads its files by route_id=meta.feature" in refusal("ingest", "b.jsonl", *DB)
    assert "a.jsonl, b.jsonl" in findings(report("baseline", *DB), "read_differently")[0]["message"]
    ingest("a.jsonl", "b.jsonl", "--replace")
    found = report("baseline", *DB)
    assert (pick(found["routes"], "route_id", "records"), findings(found, "read_differently")) == (
        [("general", 100)],
        [],
    )


def test_a_store_that_recorded_no_mapping_asks_for_it_once():
    mapped = ("--field", "route_id=meta.feature")
    ingest(write("a.jsonl", featured(ROWS[:40])), *mapped)
    with duckdb.connect("store.duckdb") as store:
        store.execute("delete from meta where key = 'reading'")
    assert "did not record" in refusal("ingest", write("b.jsonl", featured(ROWS[40:60])), *DB)
    ingest("b.jsonl", *mapped)
    ingest(write("c.jsonl", featured(ROWS[60:])))
    assert pick(routes(*DB).values(), "route_id", "records") == [("search", 100)]


@pytest.mark.parametrize("dropping", [("--remove", "old.jsonl"), ("--prune-before", "2026-08-31 00:50")], ids=str)
def test_what_is_dropped_leaves_the_file(dropping):
    ingest(write("old.jsonl", [row | {"tenant": SECRET} for row in ROWS[:50]]), write("new.jsonl", ROWS[50:]))
    store = Path("store.duckdb")
    store.chmod(0o600)
    assert SECRET.encode() in store.read_bytes()
    assert ingest(*dropping)[0] == 50
    assert (SECRET.encode() in store.read_bytes(), store.stat().st_mode & 0o777) == (False, 0o600)
    assert sorted(path.name for path in Path().glob("*store*")) == ["store.duckdb"]


@pytest.mark.parametrize("step", ["StoreFile.remove", "Database.copy_to", "Path.replace"])
def test_a_killed_rewrite_loses_nothing_and_is_finished_by_the_next_ingest(step):
    ingest(write("old.jsonl", [row | {"tenant": SECRET} for row in ROWS[:50]]), write("new.jsonl", ROWS[50:]))
    killed = subprocess.run([sys.executable, "-c", KILLED_ON_RETURN, step, "ingest", "--remove", "old.jsonl", *DB])
    assert killed.returncode == -signal.SIGKILL
    assert routes(*DB)["chat"]["records"] == 50
    assert ingest("new.jsonl") == (50, ["unchanged"])
    assert [path.name for path in Path().glob("*store*") if SECRET.encode() in path.read_bytes()] == []


@pytest.mark.parametrize(("paths", "code"), [(["logs"], 0), (["logs/half.gz", "logs/whole.jsonl"], 2)])
def test_a_half_uploaded_file_stops_no_other(paths, code):
    write("logs/whole.jsonl", ROWS)
    packed = gzip.compress(jsonl(map(call, range(100, 30_000))).encode())
    write("logs/half.gz", packed[: len(packed) * 3 // 4])
    done = audit("ingest", *paths, *DB)
    assert (done.code, "half.gz is an incomplete or corrupt" in done.err) == (code, True)
    assert report("baseline", *DB)["coverage"]["records"] == 100
    write("logs/half.gz", packed)
    assert ingest("logs")[0] == 30_000


def test_a_store_opens_twice_and_stays_locked():
    def is_locked():
        return "locked" in subprocess.run([*COMMAND, "ingest", "a.jsonl", *DB], capture_output=True, text=True).stderr

    ingest(write("a.jsonl", ROWS))
    first, second = open_logs(db="store.duckdb"), open_logs(db="store.duckdb")
    assert first.baseline().verdict == second.baseline().verdict
    first.close()
    assert (len(second.records().table()), is_locked()) == (100, True)
    second.close()
    assert not is_locked()

"""A file gives the same records and the same account, whichever reader takes each row."""

import csv
import gzip
import io
import json
import os
import random
import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from made_up_logs import FAILURE, LOGS, TIME, chat, chunk, gemini, message
from support import SECRET, call, jsonl, records, report, write

from audit.config import FieldPath, Reading
from audit.core.workspace import Workspace
from audit.ingest.load import loader, table
from audit.ingest.load.flat import batches, query
from audit.ingest.load.flat import reader as flat
from audit.ingest.load.general import reader as general
from audit.ingest.open.files import find_files
from audit.store.database import Database
from audit.store.sql import sql

SAMPLE = 12
SEED, ODD_ROWS = os.environ.get("SEED", 0), int(os.environ.get("ODD_ROWS", 5))  # set them for a longer trial
ODD_VALUES = [None, "", "n/a", 0, -1, 2.5, True, [], {}, ["x"], {"x": 1}]
LATE_KEYS = [
    {"route": "late"}, {"tenant": "acme"}, {"max_tokens": 7}, {"user_id": "u"}, {"status_code": 500}, {"cost": 0.5},
    {"error": FAILURE}, {"finish_reason": "length"}, {"MAX_TOKENS": 7}, {"note": SECRET}, {"attempt": 2},
    {"nativeFinishReason": "max_tokens"}, {"errorCode": "ECONNRESET"}, {"Tenant ID": "acme"}, {"Max Tokens": 9},
    {"first_response": chat("chat-second", "length")}, {"extra": json.dumps(message("msg_beside", "max_tokens"))},
    {"request": {"maxTokens": 5}}, {"usage.completion_tokens": 3}, {"role": "user"}, {"type": "message_stop"},
    {"message": f"got {chat('chat-printed', 'length')!r}"}, {"meta": {"finish_reason": "length", "output_tokens": 4}},
    {"is_truncated": True}, {"finish": "length"}, {"finish_reason": "stop,length"},
    {"error": "LengthFinishReasonError"}, {"model": "gemini-2.5-pro", "total_tokens": 900}, {"duration": "1.5s"},
    {"message": "done finish_reason=length"},
]  # fmt: skip
STRANGERS = [
    {}, {"level": "info", "msg": "started"}, {"timestamp": TIME, "route": "r", "event": "boot"},
    {"model": "m", "object": "list", "data": [{"embedding": [0.1]}]}, {"error": FAILURE}, call(1, "length"),
    {"a": {"b": chat("chat-deep", "length")}}, {"calls": [chat("chat-one", "stop"), chat("chat-two", "length")]},
    chunk("chat-chunk"), message("msg_stranger", "max_tokens"),
]  # fmt: skip


def rows_of(name):
    _, text, _ = LOGS[name]
    if name == "openrouter":
        return list(csv.DictReader(io.StringIO(text)))
    try:
        whole = json.loads(text)
    except ValueError:
        return [json.loads(line) for line in re.findall(r"\{.*\}", text.replace("\r", "\n"))]
    return whole if isinstance(whole, list) else [whole]


def copy_of(row, number):
    """The row as another call's."""
    return json.loads(re.sub(r'"((?:chat-|msg_|resp_|call-|obs-|gen-|req-)\w+)', rf'"\1-{number:012}', json.dumps(row)))


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(inner)


def odd_row(row, rng):
    """A new key, spelling, nesting or type anywhere in the row, a second call, or another program's row."""
    holder, key = rng.choice(list(places(row)))
    if key == "id" and "raw" in row:  # it would make two calls of one
        return row
    match rng.randrange(11):
        case 0:
            del holder[key]
        case 1 | 2:
            holder[key] = rng.choice(ODD_VALUES)
        case 3 if isinstance(holder[key], str):
            holder[key] = holder[key].upper()
        case 3:
            holder[key] = json.dumps(holder[key])
        case 4:
            row |= rng.choice(LATE_KEYS)
        case 7 if isinstance(holder, dict):
            holder[rng.choice([key.upper(), key.replace("_", " ").title()])] = holder.pop(key)
        case 8:
            holder[key] = rng.choice([{"value": holder[key]}, [holder[key]], chat("chat-inside", "length")])
        case 9 if isinstance(holder, dict):
            holder |= rng.choice(LATE_KEYS)
        case 10:
            holder[key] = rng.choice([repr, json.dumps])(rng.choice([holder[key], chat("chat-text", "length")]))
        case 5:
            return rng.choice(STRANGERS)
        case 6:
            return copy_of(rng.choice(rows_of(rng.choice(list(LOGS)))), rng.randrange(10**9))
    return row


def damaged(line, rng):
    cut = line[: rng.randrange(1, len(line))]
    return rng.choice([
        cut, cut + line, line + line, b"", b"  ", b"null", b"[]", b"7", b"Traceback (most recent call last):",
        b"INFO " + line, line + b",", line + b"\r", b"\xef\xbb\xbf" + line, b"\0\0" + line,
        line.replace(SECRET.encode(), b"\xff"), line.replace(SECRET.encode(), b"\\ud83d"),
        line.replace(SECRET.encode(), b"\t"), line.replace(b": 7", b": NaN"), repr(json.loads(line)).encode(),
    ])  # fmt: skip


def made_up_rows(name, rng, count=120):
    """The sample is regular, so that every oddity comes as a surprise."""
    usual = rows_of(name)
    rows = [copy_of(usual[i % len(usual)], i // len(usual)) for i in range(count)]
    return [odd_row(row, rng) if i > SAMPLE and rng.random() < 0.6 else row for i, row in enumerate(rows)]


def as_lines(rows, rng):
    lines = [json.dumps(row).encode() for row in rows]
    return b"\n".join(damaged(line, rng) if i > SAMPLE and rng.random() < 0.2 else line for i, line in enumerate(lines))


def as_table(rows, rng):
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(key for row in rows[:SAMPLE] for key in row)), extrasaction="ignore"
    )
    writer.writeheader()
    for i, row in enumerate(rows):
        writer.writerow({key: json.dumps(cell) if isinstance(cell, dict | list) else cell for key, cell in row.items()})
        text.write(rng.choice(["\n", "a,b\n", "x," * 40 + "\n"]) if i > SAMPLE and rng.random() < 0.1 else "")
    return text.getvalue()


def as_parquet(rows, rng):
    """Each column is text, as in a dump of a database."""
    columns = dict.fromkeys(key for row in rows[:SAMPLE] for key in row)
    cells = {key: [row.get(key) for row in rows] for key in columns}
    texts = {key: [x if x is None or isinstance(x, str) else json.dumps(x) for x in cells[key]] for key in columns}
    pl.DataFrame(texts, schema=dict.fromkeys(columns, pl.String)).write_parquet(file := io.BytesIO())
    return file.getvalue()


LAYOUTS = {
    "lines": as_lines,
    "gzip": lambda rows, rng: gzip.compress(as_lines(rows, rng)),
    "array": lambda rows, rng: json.dumps(rows, indent=rng.choice([None, 1])),
    "csv": as_table,
    "parquet": as_parquet,
}
LOADED = "(select * exclude (rowid) from records)"
FOR_DUCKDB = ["decisions"]
ACCOUNT = ("calls", "without_id", "skipped", "unreadable", "unreadable_lines", "bad_values", "unread_reasons")


def read(path, sampled, monkeypatch, reading=None, threads=None):
    """The records as they were loaded, the account of each file, and the files of which DuckDB read some rows."""
    by_duckdb = set()

    class Watched(flat.FlatReader):
        def read(self, plan, loads):
            failed = super().read(plan, loads)
            by_duckdb.update(load.opened.file.path.name for load in loads if load.source_id not in failed)
            return failed

    monkeypatch.setattr(loader, "FlatReader", Watched)
    monkeypatch.setattr(flat, "SMALLEST_TO_HALVE", 0)
    monkeypatch.setattr(loader, "SAMPLED_ROWS", (sampled,) * 3)
    with closing(Workspace(threads)) as workspace, closing(Database(workspace.resources)) as database:
        sources = loader.Loader(database, reading or Reading()).load(find_files([str(path)], workspace.scratch)).sources
        in_order = f"select to_json(r) as text from {LOADED} as r order by source_id, position, choice, request_id, r"
        found = [json.loads(row["text"]) | {"is_doubtful": None} for row in database.fetch(in_order)]
    return found, {source.name: [getattr(source, key) for key in ACCOUNT] for source in sources}, by_duckdb


def assert_alike(folder, monkeypatch, for_duckdb, reading=None):
    records, account, unused = read(folder, 10**6, monkeypatch, reading)
    bulk_records, bulk_account, used = read(folder, SAMPLE, monkeypatch, reading)
    assert (unused, {*for_duckdb} - used) == (set(), set())
    assert bulk_account == account
    for bulk_record, record in zip(bulk_records, records, strict=True):
        assert bulk_record == record
    return records


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("lines", list(LOGS)),
        ("gzip", ["decisions"]),
        ("array", ["decisions", "gemini"]),
        ("csv", ["decisions", "spend_logs"]),
        ("parquet", ["decisions", "wrapped"]),
    ],
)
def test_both_paths_agree(layout, names, monkeypatch):
    for name in names:
        rng = random.Random(f"{layout} {name} {SEED}")
        write(f"logs/{name}", LAYOUTS[layout](made_up_rows(name, rng), rng))
    assert len(assert_alike("logs", monkeypatch, {*names} & {*FOR_DUCKDB})) > 50 * len(names)


@pytest.mark.parametrize("seed", range(6))
def test_one_odd_row_gives_the_records_that_it_gives_alone(seed, monkeypatch):
    """Each odd row lies alone in its batch, so that only the strict read can notice it."""
    monkeypatch.setattr(batches, "_BLOCK", 1)
    monkeypatch.setattr(batches, "BATCH_BYTES", 1)
    rng, usual = random.Random(f"{seed} {SEED}"), rows_of("decisions")
    odd = [odd_row(copy_of(rng.choice(usual), 1000 + i), rng) for i in range(ODD_ROWS)]
    write("logs/sample", [copy_of(usual[i % len(usual)], i) for i in range(SAMPLE + 1)])
    write("logs/sample", Path("logs/sample").read_text() + jsonl(odd))
    own = batches.own_batches

    def sample_first(load, template, scratch):
        """The usual rows need no batch each."""
        head = b"".join(load.opened.content.splitlines(keepends=True)[: SAMPLE + 1])
        path = write(scratch / "head", template + b"\n" + head)
        yield path
        yield from own(
            replace(load, opened=replace(load.opened, content=load.opened.content[len(head) :])), template, scratch
        )

    monkeypatch.setattr(flat, "own_batches", sample_first)
    assert_alike("logs", monkeypatch, ["sample"])


@pytest.mark.parametrize("seed", range(3))
def test_an_odd_row_moves_through_a_large_file_and_its_ingests(seed):
    rng = random.Random(seed)
    usual = rows_of(rng.choice(["decisions", "wrapped", "chat"]))[0]
    odd = copy_of(usual, 10**6) | rng.choice([key for key in LATE_KEYS if "length" in str(key)])
    rows = [copy_of(usual, i) | {"line": i} for i in range(1500)]

    def told(*arguments):
        found = [row | {"source": None, "position": None} for row in records(*arguments)]
        return sorted(found, key=lambda row: json.dumps(row, sort_keys=True))

    expected = sorted(
        [*told(write("usual", rows)), *told(write("odd", [odd]))], key=lambda row: json.dumps(row, sort_keys=True)
    )
    for place in (0, rng.randrange(401, 1400), 1500):
        moved = [*rows[:place], odd, *rows[place:]]
        assert told(write("whole", moved)) == expected
    split = rng.randrange(450, 1000)
    rng.shuffle(moved)
    for number, part in enumerate((moved[:split], moved[split:])):
        report("ingest", write(f"part{number}", part), "--db", "store.duckdb")
    assert told("--db", "store.duckdb") == expected


def test_many_odd_rows_get_a_wider_plan(monkeypatch):
    monkeypatch.setattr(loader, "MANY_ODD_ROWS", 50)
    write("logs/a", [call(i, **{"maxTokens": 9} if i > 2 * SAMPLE else {}) for i in range(200)])
    through_python = []
    monkeypatch.setattr(general.GeneralReader, "read", lambda *_: through_python.append(1))
    found, _, _ = read("logs", SAMPLE, monkeypatch)
    assert ([row["max_output_units"] for row in found].count(9), through_python) == (175, [])


def test_both_paths_agree_on_mapped_fields(monkeypatch):
    rng = random.Random(0)
    rows = [call(i, rng.choice(["stop", "length"])) for i in range(120)]
    rows = [row | {"meta": {"ends": {"last": row["native_reason"]}, "size": i}} for i, row in enumerate(rows)]
    write(
        "logs/flat", as_lines([odd_row(row, rng) if i > SAMPLE and i % 2 else row for i, row in enumerate(rows)], rng)
    )
    fields = {"route_id": FieldPath(("nowhere", "meta.ends.last"), pattern="^(..)")}
    labels = {"file": FieldPath(("$file",)), "size": FieldPath(("meta.size",))}
    records = assert_alike("logs", monkeypatch, ["flat"], Reading(fields=fields, labels=labels))
    assert {"le", "st"} < {record["route_id"] for record in records}


def test_a_late_stream_is_folded_with_its_last_piece(monkeypatch):
    write("logs/gemini", [*[gemini("STOP")] * 2 * SAMPLE, gemini(None), gemini("MAX_TOKENS")])
    records = assert_alike("logs", monkeypatch, [])
    assert [record["native_reason"] for record in records] == ["STOP"] * 2 * SAMPLE + ["MAX_TOKENS"]


def test_batched_files_agree(monkeypatch):
    """Some lines are damaged or odd, so some batches fail, and some rows are read again from their own files."""
    rng = random.Random(0)
    for i in range(60):
        rows = made_up_rows(["decisions", "chat", "anthropic"][i % 3], rng, count=SAMPLE + 6)
        lines = as_lines(rows, rng) if i % 10 == 9 else "\r\n"[i % 2 :].join(map(json.dumps, rows)).encode()
        lines += b'\n{"id": "cut", "a": {"b": 1}' * (i == 4)
        write(f"logs/{i:02}", gzip.compress(lines) if i % 4 else lines)
    monkeypatch.setattr(loader, "_MOST_BYTES_HELD", 200_000)
    records = assert_alike("logs", monkeypatch, ["00", "03"], Reading(labels={"file": FieldPath(("$file",))}))
    assert len({record["labels"]["file"] for record in records}) == 60


def test_a_batch_holds_nothing_of_the_one_that_it_is_written_over(monkeypatch):
    monkeypatch.setattr(batches, "_BLOCK", 1)
    monkeypatch.setattr(batches, "BATCH_BYTES", 4000)
    rng = random.Random(SEED)
    write("logs/a", [call(i, prompt="x" * rng.choice([1, 1, 3000])) for i in range(60)])
    assert len(assert_alike("logs", monkeypatch, ["a"])) == 60


def test_a_count_is_never_rounded(monkeypatch):
    kept = {"0": 0, "7": 7, "7.0": 7, "1e2": 100, "+9": 9, "007": 7, "2147483647": 2**31 - 1, "1,200": 1200}
    refused = [True, "1.000", "0x10", "2147483648", "-5", "5e-1", ".5", *(f"{'9' * n}.5" for n in range(1, 10))]
    refused += [f"{10**n}.4" for n in range(10)]
    values = [*[7] * 2 * SAMPLE, *kept, *refused]
    write("logs/counts", [call(i, output_units=value) for i, value in enumerate(values, 1)])
    records = assert_alike("logs", monkeypatch, [])[2 * SAMPLE :]
    assert [record["output_units"] for record in records] == [*kept.values(), *[None] * len(refused)]
    assert all(record["misread"] for record in records[len(kept) :])


def test_a_load_too_large_for_memory_is_compressed_to_disk_with_the_same_records(monkeypatch):
    rows = [call(i, **{"output_units": "x"} if i % 9000 == 8999 else {}) for i in range(130_000)]
    rows[77_777] = chat("chat-late", "length")
    write("logs/a", rows)
    write("logs/b", gzip.compress(jsonl(call(i, tenant="t", cost=0.5) for i in range(1000)).encode()))

    def loaded():
        with closing(Workspace()) as workspace, closing(Database(workspace.resources)) as database:
            sources = loader.Loader(database, Reading()).load(find_files(["logs"], workspace.scratch)).sources
            on_disk = database.fetch("from pragma_storage_info('main.records') where persistent limit 1")
            return bool(on_disk), sources, database.fetch(f"select count(*), sum(hash(r)) from {LOADED} as r")

    was_on_disk, *in_memory = loaded()
    monkeypatch.setattr(table, "_TEXT_PER_TABLE_BYTE", 0.001)
    is_on_disk, *compressed = loaded()
    assert (was_on_disk, is_on_disk) == (False, True)
    assert compressed == in_memory
    assert compressed[0][0].bad_values == {"output_units": [14, 9000]}


@pytest.mark.parametrize(("layout", "sampled"), [("lines", SAMPLE), ("lines", 10**6), ("array", SAMPLE)])
def test_workers_give_the_records_of_one_process(layout, sampled, monkeypatch):
    """Parts are a few rows long, so that streams, damage and wrapped lines lie across their edges."""
    for name in LOGS:
        rng = random.Random(f"workers {name} {SEED}")
        write(f"logs/{name}", LAYOUTS[layout](made_up_rows(name, rng, count=60), rng))
    alone = read("logs", sampled, monkeypatch, threads=1)
    monkeypatch.setattr(general, "WORTH_WORKERS", 0)
    monkeypatch.setattr(general, "PART_BYTES", 2000)
    answers, ask = [], general.Workers._ask
    monkeypatch.setattr(general.Workers, "_ask", lambda *given: (answers.append(it := ask(*given)), it)[1])
    assert read("logs", sampled, monkeypatch, threads=3) == alone
    assert sum(answer is not None for answer in answers) > 50
    assert None in answers  # a part that held a piece of a stream


def test_workers_that_die_cost_only_time(monkeypatch):
    write("logs/a", [chat(f"chat-{i:012}", "length") for i in range(200)])
    alone = read("logs", SAMPLE, monkeypatch, threads=1)
    monkeypatch.setattr(general, "WORTH_WORKERS", 0)
    monkeypatch.setattr("sys.executable", "true")
    assert read("logs", SAMPLE, monkeypatch, threads=2) == alone


@pytest.mark.parametrize("others", [8, 3008])
def test_a_body_means_the_same_in_a_file_of_any_size(others):
    filtered = chat("chat-filtered", "content-filter")
    filtered["choices"][0]["native_finish_reason"] = "end_turn"
    found = records(write("log", [*(chat(f"chat-{i:012}", "stop") for i in range(others)), filtered]))
    assert [row["state"] for row in found if row["request_id"] == "chat-filtered"] == ["policy_terminal"]


@pytest.mark.parametrize("duckdb_refuses", [True, False])
def test_the_strict_read_is_used_only_if_it_is_seen_to_refuse_another_key(duckdb_refuses, monkeypatch):
    write("logs/a", [call(i, **{"maxTokens": 9} if i == 150 else {}) for i in range(200)])
    lenient = sql("load/read:strict").replace("sample_size = 1,", "sample_size = 1, ignore_errors = true,")
    if not duckdb_refuses:
        monkeypatch.setattr(query, "sql", lambda name: lenient if name.endswith("strict") else sql(name))
    tried, insert = [], flat.FlatReader._insert
    monkeypatch.setattr(flat.FlatReader, "_insert", lambda *given: (tried.append(given[2]), insert(*given))[1])
    found, _, _ = read("logs", SAMPLE, monkeypatch)
    assert [row["max_output_units"] for row in found].count(9) == 1
    assert tried == ["strict"] * duckdb_refuses + ["tolerant"]

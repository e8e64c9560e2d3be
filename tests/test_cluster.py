"""Ingest on a real two-worker Dask cluster, on loopback."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from made_up_logs import LOGS
from support import COMMAND, call, refusal, report, write


@pytest.fixture(scope="module")
def client():
    loopback = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", worker_dashboard_address="127.0.0.1:0", **loopback
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def alone():
    """Logs with copies spread across files, and what one process makes of them."""
    for part in range(12):
        write(
            f"logs/{part:02d}.jsonl",
            [call(n, "stop" if n % 9 else "length") for n in range(300 * part, 300 * part + 500)],
        )
    write("logs/batch.jsonl", LOGS["openai_batch"][1] + "{broken\n")
    report("ingest", "logs", "--db", "alone.duckdb")
    expected = contents("alone.duckdb")
    assert expected[0] == {
        "files": 13,
        "read": 6004,
        "records": 3803,
        "duplicates": 2200,
        "unreadable": 1,
        "skipped": 0,
        "filtered": 0,
    }
    return expected


def contents(store):
    found = report("records", "--db", store)
    return found["coverage"], found["records"]


def test_the_same_store_as_one_process(client, alone):
    report("ingest", "logs", "--db", "shared.duckdb", "--cluster", client.scheduler.address, "--staging", "staging")
    assert contents("shared.duckdb") == alone
    assert list(Path("staging").iterdir()) == []


def test_a_worker_killed_midway(client, alone):
    pids = client.run(os.getpid)
    process = subprocess.Popen(
        [*COMMAND, "ingest", "logs", "--db", "shared.duckdb", "--cluster", client.scheduler.address],
        stdout=subprocess.DEVNULL,
    )
    while not (busy := [worker for worker, tasks in client.processing().items() if tasks]) or not list(
        Path().glob(".audit-*/*.parquet")
    ):
        assert process.poll() is None
        time.sleep(0.005)
    os.kill(pids[busy[0]], 9)
    assert process.wait(timeout=120) == 0
    assert contents("shared.duckdb") == alone
    client.wait_for_workers(2)


def test_a_worker_with_other_code_or_no_view_of_the_files(client):
    arguments = ("ingest", write("a.jsonl", [call()]), "--db", "store.duckdb", "--cluster", client.scheduler.address)
    # For each process, this link leads to its own working folder.
    if Path("/proc/self/cwd").exists():
        assert "cannot see" in refusal("ingest", "/proc/self/cwd/a.jsonl", *arguments[2:])
    metadata = write("older/truncation_audit-0.0.1.dist-info/METADATA", "Name: truncation-audit\nVersion: 0.0.1\n")
    folder = str(metadata.absolute().parent.parent)
    client.run(lambda: __import__("sys").path.insert(0, folder))
    assert "has truncation-audit 0.0.1" in refusal(*arguments)
    client.run(lambda: __import__("sys").path.remove(folder))


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr("audit.ingest.keep.cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert "cannot reach" in refusal(
            "ingest", write("a.jsonl", [call()]), "--db", "store.duckdb", "--cluster", address
        )
    assert not Path("store.duckdb").exists()


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "needs the extra" in refusal(
        "ingest", write("a.jsonl", [call()]), "--db", "store.duckdb", "--cluster", "unused"
    )

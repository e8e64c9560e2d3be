"""A report whose reader has stopped reading does not keep an ingest out of the store."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import COMMAND, audit, call, report, write

DB = ("--db", "store.duckdb")


def full_pipe():
    """Its two ends, and the number of bytes that fill it."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    filled = 0
    with suppress(BlockingIOError):
        while True:
            filled += os.write(writing, b"." * 4096)
    os.set_blocking(writing, True)
    return reading, writing, filled


def ingest_once_the_store_is_free(log):
    deadline = time.monotonic() + 60
    while (result := audit("ingest", log, *DB)).code and time.monotonic() < deadline:
        assert "locked" in result.err
        time.sleep(0.1)
    assert result.code == 0


@pytest.fixture
def next_log():
    report("ingest", write("a.jsonl", [call(i, "novel" if i % 9 else "length") for i in range(3000)]), *DB)
    return write("b.jsonl", [call(5000)])


@pytest.mark.parametrize(
    "command",
    [["records", "--format", "jsonl"], ["sql", "from decisions", "--format", "csv"]],
    ids=" ".join,
)
def test_streamed_rows_wait_for_a_pager_without_the_store(command, next_log):
    with subprocess.Popen([*COMMAND, *command, *DB], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as pager:
        assert select.select([pager.stdout], [], [], 60)[0]  # it has the store by now
        expected = subprocess.run([*COMMAND, *command, *DB], capture_output=True, check=True).stdout
        ingest_once_the_store_is_free(next_log)
        assert pager.stdout.read() == expected
    assert pager.returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="the layout of a lock differs by system")
@pytest.mark.parametrize("reads_on", [True, False])
def test_a_table_and_its_warnings_wait_in_order_without_the_store(reads_on, next_log):
    command = [*COMMAND, "baseline", *DB]
    expected = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True).stdout
    assert b"warning:" in expected
    reading, writing, filled = full_pipe()
    with subprocess.Popen(command, stdout=writing, stderr=writing) as pager, os.fdopen(reading, "rb") as pipe:
        os.close(writing)
        wait_until_locked(pager)
        ingest_once_the_store_is_free(next_log)
        assert pager.poll() is None
        if reads_on:
            assert pipe.read()[filled:] == expected
    assert pager.returncode == 0


def wait_until_locked(process):
    """Asks the system who holds the store, and takes no lock that could turn the report away."""
    with Path("store.duckdb").open("rb") as store:
        question = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
        while struct.unpack_from("h", fcntl.fcntl(store, fcntl.F_GETLK, question))[0] == fcntl.F_UNLCK:
            assert process.poll() is None
            time.sleep(0.002)

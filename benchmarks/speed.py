"""Time audit against a hand-written DuckDB query and other rivals, on seeded logs.

    uv run --group benchmark python benchmarks/speed.py [--folder DIR] [--runs 3] [--only TEXT] [--scale 1]

Whole processes run in pairs, one after the other, and the figure is the median of the pairs' ratios.
The largest comparison needs 11 GB of disk. Peak memory is read with wait4, so it needs Linux or macOS.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

AUDIT = [sys.executable, "-m", "audit"]
YARDSTICK = """
import duckdb, sys
query = "select route_id, model_alias, native_reason, count(*) from read_json(?) group by all"
print(duckdb.execute(query, [sys.argv[1]]).fetchall())
"""
PARSE = """
import json, sys
for line in open(sys.argv[1], "rb"):
    json.loads(line)
"""
POLARS = """
import polars, sys
print(polars.scan_ndjson(sys.argv[1]).group_by("route_id", "model_alias", "native_reason").len().collect())
"""
PANDAS = """
import pandas, sys
chunks = pandas.read_json(sys.argv[1], lines=True, chunksize=200_000)
keys = ["route_id", "model_alias", "native_reason"]
print(pandas.concat(chunk.groupby(keys, dropna=False).size() for chunk in chunks).groupby(keys, dropna=False).sum())
"""
JQ = 'reduce inputs as $r ({}; .["\\($r.route_id) \\($r.model_alias) \\($r.native_reason)"] += 1)'
# In a process of its own: a child starts out with its parent's memory, which would spoil the peaks.
GENERATE = """
import duckdb, sys
duckdb.execute(open(sys.argv[1]).read())
duckdb.execute("set enable_progress_bar = false")
duckdb.execute(f"copy (from {sys.argv[2]}) to $path (format json)", {"path": sys.argv[3]})
"""


class Logs:
    """Each input is made when it is asked for, unless `folder` holds it already."""

    def __init__(self, scale):
        self.folder, self.scale = None, scale

    def _made(self, name, make):
        path = self.folder / name
        if not path.exists():
            draft = self.folder / f"draft-{name}"
            make(draft)
            draft.rename(path)
        return path

    def _generated(self, name, table):
        command = [*python(GENERATE), Path(__file__).with_name("decisions.sql"), table]
        return self._made(name, lambda path: subprocess.run([*command, path], check=True))

    def jsonl(self, millions, routes=20, tenants=0):
        records = int(millions * 1e6 * self.scale)
        table = f"with_tenants({records}, {routes}, {tenants})" if tenants else f"decisions({records}, {routes})"
        return self._generated(f"{records}-{routes}-{tenants}.jsonl", table)

    def litellm(self, millions):
        records = int(millions * 1e6 * self.scale)
        return self._generated(f"litellm-{records}.jsonl", f"litellm_payloads({records})")

    def batch(self, millions):
        records = int(millions * 1e6 * self.scale)
        return self._generated(f"batch-{records}.jsonl", f"batch_lines({records})")

    def traces(self, millions, prompt_words=0):
        records = int(millions * 1e6 * self.scale)
        return self._generated(
            f"otlp-{records}-{prompt_words}.jsonl", f"otlp_lines({records}, prompt_words := {prompt_words})"
        )

    def store(self, *size):
        log = self.jsonl(*size)
        return self._made(f"{log.stem}.duckdb", lambda path: run([*AUDIT, "ingest", log, "--db", path]))

    def gzipped(self, files):
        log = self.jsonl(2)

        def make(folder):
            folder.mkdir()
            with log.open("rb") as lines:
                for number in range(files):
                    with gzip.open(folder / f"{number:04d}.jsonl.gz", "wb", compresslevel=6) as part:
                        left = int(2e6 * self.scale) // files
                        while left and (block := list(islice(lines, min(left, 10_000)))):
                            part.write(b"".join(block))
                            left -= len(block)

        return self._made(f"{log.stem}-gzip-{files}", make)


def python(script, *arguments):
    return [sys.executable, "-c", script, *arguments]


def comparisons(logs):
    """By name: the command and its rival. Only the chosen ones have their inputs made."""

    def baseline(*arguments):
        return [*AUDIT, "baseline", *arguments]

    def yardstick(*size):
        return python(YARDSTICK, logs.jsonl(*size))

    def against_parsing(log):
        return baseline(log), python(PARSE, log)

    def two_million():
        return baseline(logs.jsonl(2))

    return {
        "baseline 2M / yardstick": lambda: (two_million(), yardstick(2)),
        "baseline --db 2M / yardstick": lambda: (baseline("--db", logs.store(2)), yardstick(2)),
        "ingest 2M / yardstick": lambda: (
            [*AUDIT, "ingest", logs.jsonl(2), "--db", logs.folder / "again.duckdb", "--replace"],
            yardstick(2),
        ),
        "review --db 2M, 300 routes, 1,000 tenants / yardstick": lambda: (
            [*AUDIT, "review", "--db", logs.store(2, 300, 1000)],
            yardstick(2, 300, 1000),
        ),
        "OTLP, 100k calls and their parent spans / parsing": lambda: against_parsing(logs.traces(0.1)),
        "OTLP with prompts, 50k calls / parsing": lambda: against_parsing(logs.traces(0.05, 1000)),
        "LiteLLM payloads, 30k / parsing": lambda: against_parsing(logs.litellm(0.03)),
        "batch output, 100k / parsing": lambda: against_parsing(logs.batch(0.1)),
        "baseline 20M / yardstick": lambda: (baseline(logs.jsonl(20)), yardstick(20)),
        "5,000 gzip files / one": lambda: (baseline(logs.gzipped(5000)), baseline(logs.gzipped(1))),
        "violations 2M / baseline": lambda: ([*AUDIT, "violations", logs.jsonl(2)], two_million()),
        "baseline 2M / Polars": lambda: (two_million(), python(POLARS, logs.jsonl(2))),
        "baseline 2M / pandas": lambda: (two_million(), python(PANDAS, logs.jsonl(2))),
        "baseline 2M / jq": lambda: (two_million(), ["jq", "-n", JQ, logs.jsonl(2)]),
    }


def run(command):
    """Seconds and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, help="keep the logs here between runs")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="only the comparisons whose name holds this")
    parser.add_argument("--scale", type=float, default=1, help="shrink the logs, to try the script out")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    print("| Comparison | Time | Rival | Ratio | MB a second | Peak memory |\n|---|--:|--:|--:|--:|--:|")
    logs = Logs(options.scale)
    for name, make in comparisons(logs).items():
        if options.only not in name:
            continue
        with tempfile.TemporaryDirectory() as temporary:
            logs.folder = options.folder or Path(temporary)
            logs.folder.mkdir(parents=True, exist_ok=True)
            measured, against = make()
            sizes = [word.stat().st_size for word in measured if isinstance(word, Path) and word.suffix == ".jsonl"]
            os.sync()  # or writing the log out would be timed too
            pairs = [(run(measured), run(against)) for _ in range(options.runs)]
        ours, theirs = (median(pair[side][0] for pair in pairs) for side in (0, 1))
        ratio = median(one[0] / other[0] for one, other in pairs)
        peak = max(one[1] for one, _ in pairs)
        speed = f"{sum(sizes) / 1e6 / ours:,.0f}" if sizes else ""
        print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ratio:.2f}x | {speed} | {peak:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main()

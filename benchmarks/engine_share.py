"""Run one audit command, and show how much of its time DuckDB's statements take.

uv run python benchmarks/engine_share.py baseline LOGS
"""

import contextlib
import io
import sys
import time
from collections import Counter


def main():
    started = time.perf_counter()
    # Imported here, so that their time is counted.
    from audit.cli import run
    from audit.store.database import Database

    seconds = Counter()
    execute = Database.execute

    def timed(database, statement, **values):
        before = time.perf_counter()
        result = execute(database, statement, **values)
        part = "DuckDB: the load" if statement.startswith("insert into records") else "DuckDB: other statements"
        seconds[part] += time.perf_counter() - before
        return result

    Database.execute = timed
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        code = run(sys.argv[1:])
    total = time.perf_counter() - started
    seconds["Python, with imports"] = total - seconds.total()
    for part, spent in seconds.most_common():
        print(f"{part:26} {spent:5.2f} s {spent / total:4.0%}")
    sys.exit(code)


if __name__ == "__main__":
    main()

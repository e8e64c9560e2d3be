"""The package as installed and as a process: layers, start-up, Ctrl-C, and what it leaves behind."""

import ast
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from support import COMMAND, ROOT, SAMPLES, call, pick, report, write

from audit.core.fields import FIELDS
from audit.store.sql import relations

ENGINES = {"duckdb", "numpy", "polars", "pyarrow", "distributed"}
LAYERS = ("core", "endings stats", "config", "guard store", "ingest detection", "render", "reports", "api", "cli")


@cache
def imports():
    """What each module of the package imports, inside functions too."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "audit").rglob("*.py")
    }
    found = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found[name] |= {item.name for item in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                found[name] |= {
                    inner if (inner := f"{node.module}.{item.name}") in paths else node.module for item in node.names
                }
    return found


def test_imports_run_one_way():
    rank = {part: place for place, layer in enumerate(LAYERS) for part in layer.split()}
    for module, used in imports().items():
        if module not in ("audit", "audit.__main__"):
            own = module.split(".")[1]
            others = {[*name.split("."), "cli"][1] for name in used if name.split(".")[0] == "audit"} - {own}
            assert [other for other in others if rank[other] >= rank[own]] == [], module
            assert "duckdb" not in used or own == "store", module


@pytest.mark.parametrize("depth", [3, 9], ids=["folders", "modules"])
def test_imports_make_no_circle(depth):
    graph = defaultdict(set)
    for module, used in imports().items():
        own, *others = (".".join(name.split(".")[:depth]) for name in (module, *used))
        # A package may gather the names of its own modules.
        graph[own] |= {other for other in others if other != own and not other.startswith(f"{own}.")}
    assert len(list(TopologicalSorter(graph).static_order())) > 50


def test_every_relation_is_documented_and_no_report_keeps_state():
    assert len(relations()) > 50
    assert [name for name, relation in relations().items() if not relation.comment] == []
    for path in (*ROOT.glob("queries/library/*.sql"), *ROOT.glob("queries/reports/*.sql")):
        assert not re.search("or replace|variable", path.read_text()), path


def test_the_sql_holds_the_declared_fields():
    described = report("sql", "describe decisions", write("log.jsonl", [call()]))["rows"]
    columns = pick(described, "column_name", "column_type")
    assert columns[: len(FIELDS)] == [(name, field.type) for name, field in FIELDS.items()]
    assert [name for name, _ in columns[len(FIELDS) :]] == [
        "labels",
        "state",
        "cause",
        "suspected",
        "source",
        "position",
    ]


def with_own_queries(files):
    """Run a copy of the package that has these files in queries/."""
    for source, target in (("audit", "audit"), ("queries", "audit/queries")):
        shutil.copytree(ROOT / source, target, dirs_exist_ok=True)
    for name, text in files.items():
        write(f"audit/queries/{name}", text)
    return lambda *words: subprocess.run([*COMMAND, *words, "--format", "json"], capture_output=True, text=True)


def test_a_new_rule_is_one_file():
    rule = (
        "-- fires: an answer was slow\n-- needs: latency_ms\n-- fix: Hurry.\n"
        "select row_id, latency_ms > 1000 as broken, null as wasted_units from attempts"
    )
    log = write("log.jsonl", [call(0, latency_ms=5), call(1, latency_ms=5000)])
    found = json.loads(with_own_queries({"rules/slow.sql": rule})("violations", log).stdout)
    assert pick(found["violations"], "rule", "request_id") == [("slow", "req-00001")]
    misspelt = with_own_queries({"rules/slow.sql": rule.replace("needs: latency_ms", "needs: latncy")})
    assert "slow.sql: needs: unknown field 'latncy'" in misspelt("violations", log).stderr


@pytest.mark.parametrize(
    "arguments",
    [["-m", "audit", "--help"], ["-m", "audit", "baseline", "--help"], ["-c", "import audit; audit.normalize('stop')"]],
)
def test_help_and_the_api_import_no_engine(arguments):
    log = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    ).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "audit.guard" in imported
    assert not imported & ENGINES


def test_ctrl_c_stops_a_query_that_would_never_end_and_leaves_nothing():
    scratch = Path("scratch").absolute()
    scratch.mkdir()
    endless = "select sum(hash(i) % 7) from range(1000000000000000) as t(i)"
    process = subprocess.Popen(
        [*COMMAND, "sql", endless, write("log.jsonl", [call()])],
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list(scratch.iterdir()):
        assert process.poll() is None
        time.sleep(0.01)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60)[1], process.returncode) == (b"stopped\n", 130)
    assert list(scratch.iterdir()) == []


def test_threads_and_memory_limit_reach_the_engine():
    query = "select current_setting('threads') as threads, current_setting('memory_limit') as memory"
    rows = report("sql", query, write("log.jsonl", [call()]), "--threads", 1, "--memory-limit", "300MiB")["rows"]
    assert rows == [{"threads": 1, "memory": "300.0 MiB"}]


@pytest.mark.skipif(not shutil.which("uv") or not shutil.which("git"), reason="needs uv and git")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(source):
    def run(*command, **options):
        return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout

    copy = Path("copy").absolute()
    for folder in ("audit", "queries"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    shipped = {
        path.relative_to(copy).as_posix().replace("queries/", "audit/queries/") for path in copy.glob("*/**/*.*")
    }
    if source == "wheel":
        run("uv", "build", "--wheel", "--out-dir", "dist", copy)
        (package,) = Path("dist").glob("*.whl")
    else:
        for command in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test"],
        ):
            run("git", "-C", copy, *command)
        package = f"git+{copy.as_uri()}"
    run("uv", "pip", "install", "--no-deps", "--python", sys.executable, "--target", "site", package)
    assert [name for name in shipped if not Path("site", name).exists()] == []
    # -S keeps the checkout's editable install out of sight.
    path = os.pathsep.join(["site", sysconfig.get_path("purelib")])
    assert "were truncated." in run(
        sys.executable, "-S", "site/bin/audit", "baseline", SAMPLES, env={**os.environ, "PYTHONPATH": path}
    )


def test_reports_only_word_values():
    asking = {"execute", "fetch", "rows", "row", "typed", "arrays", "streamed", "run"}
    for module, used in imports().items():
        if module.startswith("audit.reports."):
            assert [name for name in used if name.startswith(("numpy", "audit.stats", "audit.store.sql"))] == [], module
            tree = ast.parse((ROOT / f"{module.replace('.', '/')}.py").read_text())
            calls = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args]
            assert {call.attr for call in calls if isinstance(call, ast.Attribute)} & asking == set(), module

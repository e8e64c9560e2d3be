"""The docs' commands, recipes and snippets work as written."""

import json
import re
import runpy
import shlex
from pathlib import Path

import json_keys as keys
import pytest
from made_up_logs import TIME, chat
from support import LAST_WEEK, ROOT, SAMPLES, audit, pick, records, report, write

from audit import load_config

PAGES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")])
def test_commands_give_the_output_shown(page):
    Path("sample_eval").symlink_to(ROOT / "sample_eval")
    Path("sample_logs").symlink_to(SAMPLES)
    for block in blocks(page, "console"):
        for example in re.split(r"(?m)^\$ (?:uv run (?:--no-dev )?)?audit ", block)[1:]:
            command, *shown = example.splitlines()
            result = audit(*shlex.split(command))
            assert result.code == 0, result.err
            assert [line for line in shown if line not in result.out.splitlines()] == []


@pytest.mark.parametrize("command", ["baseline", "changes", "caps", "violations", "review", "unmapped", "inspect"])
def test_every_suggested_command_runs(command):
    found = report(command, *LAST_WEEK, *(() if command == "inspect" else ("--since", "2026-09-22")))
    suggested = {item["next_command"] for item in (found, *found["findings"])} - {None}
    assert {audit(*shlex.split(line)[1:]).code for line in suggested} == {0}


def test_every_configuration_loads():
    for page in PAGES:
        for block in blocks(page, "toml"):
            assert load_config(write("example.toml", block)).reading.fields


HELICONE = {
    "request_id": "call-1", "request_created_at": TIME, "request_path": "r", "response_model": "m", "delay_ms": 5,
    "response_status": 200, "request_body": {"max_tokens": 7}, "response_body": chat("chat-a", "length"),
}  # fmt: skip


def test_the_helicone_recipe():
    write("audit.toml", blocks("exports.md", "toml")[1])
    rows = records(write("export.jsonl", [HELICONE]))
    assert pick(rows, "route_id", "model_alias", "cause", "output_units", "max_output_units") == [
        ("r", "m", "output_cap", 7, 7)
    ]
    assert rows[0]["timestamp"].startswith("2026-09-01T10")


def test_the_tables_are_those_that_the_code_declares():
    with_tables = runpy.run_path(str(ROOT / "docs/write_tables.py"))["with_tables"]
    assert [name for name, page in PAGES.items() if with_tables(page) != page] == []
    assert "| `rate_rose` | alert |" in PAGES["reference.md"]


def test_the_reports_have_the_keys_that_are_declared():
    def own(*rows):
        return {key for row in rows for key in row}

    def report(*arguments):
        return json.loads(audit(*arguments, "--format", "json").out)  # a fixture that differs exits with 1

    write("audit.toml", '[providers]\nhouse = "openai"\n')
    write("new.toml", '[reasons.anthropic]\nbudget_exhausted = "other_limit"\n')
    write("logs/calls.jsonl", [chat("chat-a", "length")])
    write("logs/other.jsonl", [{"a": 1}])
    write("matrix.jsonl", [{"native_reason": "stop", "state": "unknown"}])
    day = (*LAST_WEEK, "--since", "2026-09-21")
    for command, arguments in {
        "baseline": ["logs"],
        "changes --at": ["2026-09-23", *day],
        "caps": ["logs"],
        "review": ["logs"],
        "mapping test": ["matrix.jsonl"],
        "ingest": ["logs", "--db", "store.duckdb"],
    }.items():
        found = report(*command.split(), *arguments)
        beside_sections = {key for key, value in found.items() if key == "by" or not isinstance(value, list)}
        assert beside_sections == own(keys.ENVELOPE, keys.AT_THE_TOP[command])
        assert own(found["coverage"]) == own(keys.COVERAGE)
    plain = own(*records("logs"))
    inspected, shown = report("inspect", "logs"), report("mapping", "show")
    for rows, declared in [
        (records("logs", "--unrecovered"), plain | own(keys.RERUN)),
        (report("mapping", "shadow", *day, "--candidate", "new.toml")["records"], keys.MOVED),
        (report("violations", *day)["violations"], keys.VIOLATION),
        (inspected["sources"], keys.INSPECTED),
        (inspected["missing"], keys.MISSING_FIELD),
        (shown["entries"], keys.ENTRY),
        (shown["aliases"], keys.ALIAS),
        (report("mapping", "fixtures", "logs")["fixtures"], keys.FIXTURE),
        (report("mapping", "test", "matrix.jsonl")["differences"], keys.DIFFERENCE),
    ]:
        assert own(*rows) == own(declared)


def test_the_notebook_page(capsys):
    Path("sample_logs").symlink_to(SAMPLES)
    cells = {}
    exec("\n".join(blocks("notebook.md", "python")), cells)
    assert cells["by_day"]["truncated"].sum() > 100
    assert "&lt;svg" in cells["report"]._repr_html_()
    assert "responses" in capsys.readouterr().out

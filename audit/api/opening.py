"""From files, tables or a store to a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from audit.config import Config
from audit.core import findings
from audit.core.accounts import Survey
from audit.core.errors import AuditError
from audit.core.findings import Finding
from audit.core.workspace import Workspace
from audit.detection.findings.quality import read_differently, unread_findings
from audit.ingest.open.files import InputFile, find_files, scratch_file
from audit.store.database import Database
from audit.store.dataset import Dataset
from audit.store.file import StoreFile
from audit.store.reading import read_otherwise


@dataclass(frozen=True)
class Needs:
    """What will be asked of the files. A command asks one question, and need not pay for the others."""

    fields: Sequence[str] | None = None  # all, if None
    positions: bool = True
    actions: bool = True  # whether each route's user actions are counted
    surveys: bool = False
    logs: bool = True  # whether it is an error to find none


@dataclass(frozen=True)
class Opened:
    dataset: Dataset
    findings: list[Finding]
    surveys: list[Survey] = field(default_factory=list)


def open_dataset(
    workspace: Workspace, inputs: Sequence[Any], db: str | None, config: Config, strict: bool, needs: Needs
) -> Opened:
    """``inputs`` are paths, as text, and tables."""
    if bool(len(inputs)) == bool(db):
        both = "give paths or --db, not both; add files to a store with `audit ingest`"
        raise AuditError(both if db else "name the logs to read (files, folders or -), or a store with --db")
    if db:
        return _open_store(workspace, db, config, strict, needs)
    # The readers are slow to import, and a report on a store needs none.
    from audit.ingest.load.loader import Loader
    from audit.ingest.load.survey import survey

    database = Database(workspace.resources)
    workspace.closing.callback(database.close)
    if workspace.progress.wanted:
        database.track_progress()
        workspace.progress.share_of_running = database.progress
    paths, tables = [item for item in inputs if isinstance(item, str)], [i for i in inputs if not isinstance(i, str)]
    files = find_files(paths, workspace.scratch) if paths else []
    files += [_saved(table, f"(table {i})", workspace.scratch) for i, table in enumerate(tables, 1)]
    surveys: dict[str, Survey] = {}
    only = None if any(waiver.where for waiver in config.waivers) else needs.fields
    loaded = Loader(database, config.reading, workspace.progress, only=only, positions=needs.positions).load(
        files,
        (lambda file, rows: surveys.update({file.file.name: survey(file, rows, config)})) if needs.surveys else None,
    )
    if needs.logs or not surveys:
        loaded.require_logs()
    loaded.require_everything(strict)
    told = [file for file in loaded.unread if needs.logs or file.name not in surveys]
    for file in loaded.unread:
        surveys[file.name] = replace(surveys.get(file.name, Survey(file.name)), refusal=file.reason)
    workspace.progress.begin("Counting")
    return Opened(
        Dataset(database, loaded.sources, config, is_derived=False, counts_actions=needs.actions),
        unread_findings(told),
        [*surveys.values()],
    )


def _open_store(workspace: Workspace, db: str, config: Config, strict: bool, needs: Needs) -> Opened:
    workspace.progress.begin("Counting")
    store = StoreFile(db, workspace.resources)
    workspace.closing.callback(store.close)
    workspace.release_store = store.close
    sources = store.sources
    if strict:
        from audit.ingest.load.account import require_every_line

        require_every_line(sources, strict)
    store.prepare_to_report()
    message = "the last ingest did not finish, so some files may be missing; run it again"
    found = [] if store.is_finished else [findings.UNFINISHED_INGEST(message)]
    found += unread_findings([*store.unread.values()], db)
    found += read_differently([source.name for source in read_otherwise(store, config.reading)])
    dataset = Dataset(store.database, sources, config, is_derived=store.is_up_to_date, counts_actions=needs.actions)
    return Opened(dataset, found)


def _saved(table: Any, name: str, scratch: Path) -> InputFile:
    """Save a table as a file, so that it gets the same formats and checks as any other."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path = scratch_file(scratch)
    try:
        table = table.collect() if hasattr(table, "collect") else table
        pq.write_table(table.to_arrow() if hasattr(table, "to_arrow") else pa.table(table), path)
    except (pa.ArrowException, TypeError, ValueError, AttributeError):
        if not hasattr(table, "to_json"):
            raise AuditError(
                f"cannot read a {type(table).__name__}; give paths, or a Polars, pandas or Arrow table"
            ) from None
        # A pandas column may mix types, which Arrow cannot hold.
        table.reset_index(drop=not any(table.index.names)).to_json(
            path, orient="records", lines=True, date_format="iso", date_unit="us", default_handler=str
        )
    return InputFile(name, path, path.stat().st_size, named=True)

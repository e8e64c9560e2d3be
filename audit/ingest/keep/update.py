"""One ingest: add, replace, remove and prune a store's sources."""

import tempfile
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from audit.config import Reading
from audit.core.accounts import Coverage, FileOutcome, Ingested, Source
from audit.core.errors import AuditError
from audit.core.workspace import Workspace
from audit.ingest.keep.merge import Merger
from audit.ingest.keep.staging import Known, Staged, Task, shares, staged_beside
from audit.ingest.load.formats import OUTER, formats
from audit.ingest.open.files import InputFile, find_files
from audit.store.file import StoreFile
from audit.store.reading import read_otherwise, reading_for


@dataclass(frozen=True)
class Update:
    db: str
    paths: Sequence[str]
    reading: Reading
    strict: bool = False
    replace: bool = False
    remove: Sequence[str] = ()
    prune_before: datetime | None = None
    cluster: str | None = None
    staging: str | None = None

    def __post_init__(self) -> None:
        if not self.db:
            raise AuditError("name the store to keep the records in, with --db FILE")
        if not (self.paths or self.remove or self.prune_before):
            raise AuditError("name the logs to add, or give --remove or --prune-before")
        if self.staging and not self.cluster:
            raise AuditError("--staging applies only with --cluster")
        if not self.paths and not Path(self.db).exists():
            raise AuditError(f"there is no store at {self.db}")

    def run(self, workspace: Workspace) -> Ingested:
        own = (Path(self.db).absolute(), Path(f"{self.db}.wal").absolute())
        files = (
            [file for file in find_files(self.paths, workspace.scratch) if file.path not in own] if self.paths else []
        )
        is_new = not Path(self.db).exists()
        with closing(StoreFile(self.db, workspace.resources, writable=True)) as store:
            try:
                usual = {
                    path.removeprefix(OUTER)
                    for item in formats().values()
                    for paths in item.paths.values()
                    for path in paths
                }
                reading = reading_for(store, self.reading, usual, replacing=self.replace) if files else self.reading
                done = replace(self, reading=reading)._apply(workspace, store, files)
                store.rewrite_if_asked()
                return done
            except AuditError:
                if is_new and not store.sources:
                    workspace.temporary(Path(self.db))
                raise

    def _apply(self, workspace: Workspace, store: StoreFile, files: list[InputFile]) -> Ingested:
        doomed = self._to_remove(store)
        store.derive_tables()
        before = store.database.row("store/file:totals")["records"]
        if self.prune_before:
            store.readmit_from(self.prune_before)
        merger = Merger(store, self.replace, leaving=doomed)
        forgotten = [file.name for file in store.unread.values() if file.name in self.remove]
        merger.outcomes += [FileOutcome(name, "removed") for name in forgotten]
        unchanged = self._add(workspace, files, merger) if files else {}
        older = store.older_digests
        # This comes last, so that a run that fails has dropped nothing.
        if doomed:
            store.remove([source.source_id for source in doomed])
        store.note_unread(forgotten)
        pruned = store.prune(self.prune_before) if self.prune_before else 0
        workspace.progress.begin("Finding copies")
        store.derive_tables()
        read = merger.loaded.sources
        kept = store.database.row("store/file:distinct_in", source_ids=[source.source_id for source in read])["records"]
        calls, unreadable, skipped = (
            sum(getattr(item, key) for item in read) for key in ("calls", "unreadable", "skipped")
        )
        return Ingested(
            merger.outcomes,
            read,
            merger.loaded.unread,
            Coverage(len(read), kept, calls - kept, unreadable, skipped),
            [source.name for source in read_otherwise(store, self.reading)],
            [name for name, source in unchanged.items() if source.digest in older],
            merger.too_old,
            pruned,
            self.prune_before,
            before,
            **store.database.row("store/file:totals"),
        )

    def _to_remove(self, store: StoreFile) -> list[Source]:
        sources = store.sources if self.remove else []
        known = {*(name for source in sources for name in (source.name, str(source.source_id)))}
        known |= {file.name for file in store.unread.values()}
        # A removal that was killed has dropped its source already, and has yet to clear the file's bytes.
        if (missing := [name for name in self.remove if name not in known]) and not store.holds_deleted:
            raise AuditError(
                f"the store has no source named {missing[0]}; `audit inspect --db {store.path}` lists them"
            )
        return [source for source in sources if {source.name, str(source.source_id)} & {*self.remove}]

    def _add(self, workspace: Workspace, files: list[InputFile], merger: Merger) -> dict[str, Source]:
        """Returns the stored source of each unchanged file, by the file's name."""
        workspace.progress.begin("Reading", sum(file.size for file in files))
        unchanged: dict[str, Source] = {}
        with closing(self._staged(workspace, files, merger)) as staged_shares:
            for task, staged in staged_shares:
                # Noted first, so that neither an error nor a crash lets the store pass for complete.
                merger.store.note_unread((), staged.loaded.unread)
                staged.loaded.require_everything(self.strict)
                unchanged |= {
                    name: merger.held[digest] for name, digest in staged.unchanged.items() if digest in merger.held
                }
                if staged.loaded.sources:
                    merger.store.keep_reading(self.reading)
                merger.merge(staged)
                merger.store.note_unread(
                    {file.name for file in task.files if not file.path.is_dir()}, staged.loaded.unread
                )
                workspace.progress.advance(sum(file.size for file in task.files))
        if merger.loaded.has_unread_named_log:  # it stops the command, but only once the sound files are stored
            merger.store.derive_tables()
            merger.loaded.require_logs()
        if all(outcome.status == "removed" for outcome in merger.outcomes):
            merger.loaded.require_logs()
        return unchanged

    def _staged(self, workspace: Workspace, files: list[InputFile], merger: Merger) -> Generator[tuple[Task, Staged]]:
        known, resources = [Known.of(source) for source in merger.held.values()], workspace.resources

        def task(share: list[InputFile], folder: Path, threads: int | None) -> Task:
            return Task(share, self.reading, known, self.replace, folder, threads, resources.memory_limit)

        if not self.cluster:
            for share in shares(files, at_least=8, smallest=4 << 20):
                local = task(share, workspace.scratch, resources.threads)
                with staged_beside(merger.store.database, local) as staged:
                    yield local, staged
            return
        from audit.ingest.keep.cluster import connected

        if any(file.path.is_relative_to(workspace.scratch) for file in files):
            raise AuditError(
                "a cluster's workers cannot read standard input or a pipe; save it to a shared folder first"
            )
        parent = Path(self.staging) if self.staging else Path(self.db).absolute().parent
        parent.mkdir(parents=True, exist_ok=True)
        folder = workspace.temporary(Path(tempfile.mkdtemp(prefix=".audit-", dir=parent)).absolute())
        folder.chmod(parent.stat().st_mode)  # workers may run as another user
        with connected(self.cluster) as cluster:
            tasks = [task(share, folder, resources.threads or 1) for share in shares(files, 4 * cluster.threads)]
            yield from zip(tasks, cluster.stage_all(tasks), strict=True)

"""`audit ingest`: add, replace, remove and prune a store's sources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from audit.cli.job import Job
from audit.cli.options import Inputs, Settings
from audit.cli.output import Output
from audit.cli.reporting import finished, refuse_if_strict, resources
from audit.config import Reading
from audit.errors import AuditError
from audit.ingest.files import InputFile, find_files
from audit.ingest.merge import Merger
from audit.ingest.staging import Known, Staged, Task, reading_digest, shares, stage
from audit.model import Finding, Report, Source
from audit.phrases import counted, listed
from audit.reports.ingested import ingested
from audit.store.archive import Archive
from audit.store.logs import Context
from audit.times import parse_cutoff


@dataclass(frozen=True)
class Ingest:
    inputs: Inputs
    settings: Settings
    replace: bool
    remove: Sequence[str]
    prune_before: str | None
    cluster: str | None
    staging: str | None

    def run(self) -> int:
        inputs, settings = self.inputs, self.settings
        if not inputs.db:
            raise AuditError("name the store to keep the records in, with --db FILE")
        if not (inputs.paths or self.remove or self.prune_before):
            raise AuditError("name the logs to add, or give --remove or --prune-before")
        if self.staging and not self.cluster:
            raise AuditError("--staging applies only with --cluster")
        if not inputs.paths and not Path(inputs.db).exists():
            raise AuditError(f"there is no store at {inputs.db}")
        output = Output(settings, keep=(*(inputs.paths or ()), inputs.db, settings.config))
        same_store = ("--db", inputs.db, *(("--config", settings.config) if settings.config else ()))
        context = Context(inputs.laid_over(settings.load_config()), output.zone, datetime.now(UTC), same_store)
        with Job() as job:
            return output.deliver(job, lambda: self._report(job, inputs.db or "", context))

    def _report(self, job: Job, db: str, context: Context) -> Report:
        cutoff = parse_cutoff(self.prune_before, context.zone, context.now) if self.prune_before else None
        files = find_files(self.inputs.paths, job.scratch) if self.inputs.paths else []
        files = [file for file in files if file.path not in (Path(db).absolute(), Path(f"{db}.wal").absolute())]
        is_new = not Path(db).exists()
        archive = Archive(db, resources(job, self.inputs), writable=True)
        try:
            doomed = self._to_remove(archive)
            archive.settle()
            before = archive.database.row("archive/totals")["records"]
            if cutoff:
                archive.readmit_from(cutoff)
            merger = Merger(archive, self.replace, leaving=doomed)
            findings = self._add(job, files, merger, context.config.reading) if files else []
            # Last, so that a run that fails has dropped nothing.
            if doomed:
                archive.remove([source.source_id for source in doomed])
            pruned = archive.prune(cutoff) if cutoff else 0
            job.progress.begin("Finding copies")
            archive.settle()
            report = ingested(archive, context, merger.outcomes, merger.loaded.sources, before, pruned, cutoff)
        except AuditError:
            if is_new and not archive.sources:
                job.temporary(Path(db))
            raise
        finally:
            archive.close()
        return finished(report, context.config, findings)

    def _to_remove(self, archive: Archive) -> list[Source]:
        sources = archive.sources if self.remove else []
        for name in self.remove:
            if not any(name in (source.name, str(source.source_id)) for source in sources):
                raise AuditError(
                    f"the store has no source named {name}; `audit inspect --db {archive.path}` lists them"
                )
        return [source for source in sources if {source.name, str(source.source_id)} & {*self.remove}]

    def _add(self, job: Job, files: list[InputFile], merger: Merger, reading: Reading) -> list[Finding]:
        job.progress.begin("Reading", sum(file.size for file in files))
        read_otherwise = []
        for task, staged in self._staged(job, files, merger, reading):
            staged.loaded.require_named_logs()
            staged.loaded.require_everything(self.inputs.strict)
            refuse_if_strict(self.inputs, staged.loaded.sources)
            read_otherwise += [
                name
                for name, digest in staged.unchanged.items()
                if digest in merger.held and merger.held[digest].reading != reading_digest(reading)
            ]
            merger.merge(staged)
            job.progress.advance(sum(file.size for file in task.files))
        if len(merger.outcomes) == len(merger.leaving):
            merger.loaded.require_logs()
        findings = merger.loaded.findings()
        if read_otherwise:
            message = (
                f"{listed(read_otherwise)} went into the store under other fields or labels; --replace reads them again"
            )
            findings.append(Finding("read_differently", "warning", message))
        if merger.too_old:
            message = f"{counted(merger.too_old, 'record')} from before the store's last --prune-before were left out"
            findings.append(Finding("older_than_pruning", "warning", message))
        return findings

    def _staged(
        self, job: Job, files: list[InputFile], merger: Merger, reading: Reading
    ) -> Iterator[tuple[Task, Staged]]:
        known = [Known.of(source) for source in merger.held.values()]

        def task(share: list[InputFile], folder: Path, threads: int | None) -> Task:
            return Task(share, reading, known, self.replace, folder, threads, self.inputs.memory_limit)

        if not self.cluster:
            for share in shares(files, at_least=8, smallest=4 << 20):
                yield (local := task(share, job.scratch, self.inputs.threads)), stage(local, job.scratch)
            return
        from audit.ingest.cluster import connected

        if any(file.path.is_relative_to(job.scratch) for file in files):
            raise AuditError(
                "a cluster's workers cannot read standard input or a pipe; save it to a shared folder first"
            )
        parent = Path(self.staging) if self.staging else Path(merger.archive.path).absolute().parent
        parent.mkdir(parents=True, exist_ok=True)
        folder = job.folder(parent)
        folder.chmod(parent.stat().st_mode)  # workers may run as another user
        with connected(self.cluster) as cluster:
            tasks = [
                task(share, folder, self.inputs.threads or 1) for share in shares(files, at_least=4 * cluster.threads)
            ]
            yield from zip(tasks, cluster.stage_all(tasks), strict=True)

"""Examined files into `records`, with every row accounted for."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from audit.errors import AuditError, QueryError
from audit.ingest.load.plan import Plan
from audit.ingest.load.statement import Statement
from audit.ingest.open import containers, repair
from audit.ingest.open.examine import ARRAY, CONCATENATED, CSV, LINES, RECORD_LIMIT, Examined, too_large
from audit.model import Row, Source
from audit.store.database import Database, as_json, literal_path

_LINES_NAMED = 20
_USUAL_OBJECT_SIZE = 16 << 20  # a larger buffer slows every file down


@dataclass(frozen=True)
class FileLoad:
    source: Source
    examined: Examined
    plan: Plan
    diagnosed: bool = False  # its unreadable lines are already known
    revised: bool = False  # its plan already allows for the rows that showed no ending

    def lightened(self) -> "FileLoad":
        """Fit to keep by the thousand."""
        return replace(self, examined=replace(self.examined, rows=self.examined.rows[:8], content=None))


@dataclass(frozen=True)
class Inserter:
    database: Database
    only: Sequence[str] | None  # the fields to keep, if not all; every value is still checked
    positions: bool
    revise: Callable[[FileLoad, list[Row]], FileLoad | None]  # a better plan, given more of a file's rows

    def load_bundle(self, path: Path, jobs: list[FileLoad], rows_before: list[int]) -> None:
        """``path`` holds the jobs' files, one after the other."""
        first = jobs[0]
        whole = FileLoad(first.source, first.examined.copied_to(path), replace(first.plan, codec=containers.PLAIN))
        keys_read = self._insert([whole], _USUAL_OBJECT_SIZE)
        path.unlink()
        self.database.run("load/account:number_rows", source_ids=[first.source.source_id])
        parts = [
            {"source_id": job.source.source_id, "rows_before": rows}
            for job, rows in zip(jobs, rows_before, strict=True)
        ]
        self.database.run("load/account:unbundle", source_id=first.source.source_id, parts=as_json(parts))
        self._account(jobs, keys_read, _USUAL_OBJECT_SIZE)

    def load_files(self, jobs: list[FileLoad]) -> None:
        with ThreadPoolExecutor(1) as pool:
            checks = [
                pool.submit(containers.verify, examined.file.name, examined.file.path, examined.unverified)
                for examined in (job.examined for job in jobs)
                if examined.unverified
            ]
            try:
                self._load(jobs)
            finally:
                for check in checks:
                    check.result()

    def _load(self, jobs: list[FileLoad], object_size: int = _USUAL_OBJECT_SIZE) -> None:
        try:
            keys_read = self._insert(jobs, object_size)
        except QueryError as error:
            self._retry(jobs, object_size, error)
            return
        self._account(jobs, keys_read, object_size)

    def _retry(self, jobs: list[FileLoad], object_size: int, error: QueryError) -> None:
        job = jobs[0]
        if len(jobs) > 1:
            self._load(jobs[: len(jobs) // 2])
            self._load(jobs[len(jobs) // 2 :])
        elif job.plan.layout in (ARRAY, CONCATENATED):
            self._reload(job, *repair.as_lines(job.examined, self.database.resources.scratch), object_size)
        elif object_size < RECORD_LIMIT:
            self._load(jobs, RECORD_LIMIT)
        else:
            with job.examined.opened() as stream:
                if any(len(line) > RECORD_LIMIT for line in iter(lambda: stream.readline(RECORD_LIMIT + 1), b"")):
                    raise too_large(job.source.name)
            raise AuditError(f"{job.source.name} could not be read as {job.source.format}: {error}") from error

    def _reload(self, job: FileLoad, copy: Examined, diagnosis: repair.Diagnosis, object_size: int) -> None:
        _note(job.source, diagnosis)
        plan = replace(job.plan, layout=copy.layout, codec=copy.codec)
        self._load([FileLoad(job.source, copy, plan, diagnosed=True, revised=True)], object_size)

    def _insert(self, jobs: list[FileLoad], object_size: int) -> frozenset[str]:
        database, plan = self.database, jobs[0].plan
        if plan.format.name not in ("decision_record", "openrouter"):
            database.define("formats/_bodies")
            database.define("formats/_attributes")
        statement = Statement(plan)
        inputs: dict[str, Sequence[object]] = {
            "files": [literal_path(job.examined.path, database.resources.scratch) for job in jobs],
            "names": [job.source.name for job in jobs],
            "source_ids": [job.source.source_id for job in jobs],
        }
        described = database.fetch(
            f"describe {statement.formatted()}",
            **statement.values,
            **{name: values[:1] for name, values in inputs.items()},
            object_size=object_size,
        )
        outputs, kept = [column["column_name"] for column in described], self.only
        if kept and "span" in outputs:
            database.run("load/account:add_span")
            kept = (*kept, "span")
        text = statement.insert(outputs, kept)
        database.execute(text, **statement.values, **inputs, object_size=object_size)
        keys = {key for job in jobs for row in job.examined.rows for key in row} if plan.format.whole_rows else ()
        return frozenset(key.lower() for key in keys or statement.keys_read)

    def _account(self, jobs: list[FileLoad], keys_read: frozenset[str], object_size: int) -> None:
        database = self.database
        by_id = {job.source.source_id: job for job in jobs}
        counts = database.rows("load/account:account", source_ids=list(by_id), lowest=min(by_id), highest=max(by_id))
        for row in counts:
            source = by_id[row["source_id"]].source
            source.calls, source.without_id = row["calls"], row["without_id"]
            source.skipped = row["skipped"] + row["empty"]
        flawed = [row["source_id"] for row in counts if row["empty"] or row["misread"]]
        plan = jobs[0].plan
        can_revise = plan.layout == LINES and plan.format.name != "stream" and not jobs[0].revised
        doubtful = [row["source_id"] for row in counts if row["reasonless"] and can_revise]
        if numbered := list(by_id) if self.positions else [*flawed, *doubtful]:
            database.run("load/account:number_rows", source_ids=numbered)
        for row in database.rows("load/account:reasonless_rows", source_ids=doubtful) if doubtful else ():
            job = by_id[row["source_id"]]
            if revised := self.revise(job, repair.rows_at(job.examined, row["positions"])):
                database.run("store/file:drop_sources", source_ids=[job.source.source_id])
                self._load([revised], object_size)
                flawed = [source_id for source_id in flawed if source_id != job.source.source_id]
        for job in jobs if plan.layout == CSV else ():
            _note(job.source, repair.Diagnosis(list(job.examined.unreadable_lines)))
        if not flawed:
            return
        for row in database.rows("load/account:misread_values", source_ids=flawed):
            by_id[row["source_id"]].source.bad_values[row["field"]] = [row["count"], row["first_position"]]
        if plan.layout == LINES:
            for row in database.rows("load/account:empty_rows", source_ids=flawed):
                self._look_again(by_id[row["source_id"]], row["positions"], keys_read, object_size)

    def _look_again(self, job: FileLoad, positions: list[int], keys_read: frozenset[str], object_size: int) -> None:
        source = job.source
        diagnosis = repair.diagnose(job.examined, positions, keys_read)
        if not job.diagnosed and diagnosis.rewrites:
            self.database.run("store/file:drop_sources", source_ids=[source.source_id])
            copy = repair.rewritten(job.examined, diagnosis, self.database.resources.scratch)
            self._reload(job, copy, diagnosis, object_size)
            return
        if not job.diagnosed:
            _note(source, diagnosis)
        source.skipped -= source.unreadable + len(diagnosis.null_reasons)
        if diagnosis.null_reasons:
            source.calls += len(diagnosis.null_reasons)
            self.database.run(
                "load/account:keep_empty_rows", source_id=source.source_id, positions=diagnosis.null_reasons
            )


def _note(source: Source, diagnosis: repair.Diagnosis) -> None:
    source.unreadable = len(diagnosis.unreadable_lines)
    source.unreadable_lines = diagnosis.unreadable_lines[:_LINES_NAMED]
    source.mended = diagnosis.mended

"""Load files into `records`, and account for every row of each."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from audit.config import Reading
from audit.errors import AuditError, not_one_of
from audit.ingest import containers, repair
from audit.ingest.bundles import FEWEST_FILES, Bundle, rows_to_bundle
from audit.ingest.examine import ARRAY, CONCATENATED, CSV, LINES, RECORD_LIMIT, Examined, NotALog, examine, too_large
from audit.ingest.files import InputFile, scratch_file
from audit.ingest.formats import FORMATS
from audit.ingest.paths import FILE_NAME, find
from audit.ingest.plan import Plan, body_shape, formats_in, paths_found, plan_for
from audit.ingest.statement import Statement
from audit.model import Finding, Row, Source
from audit.progress import Progress
from audit.store.database import Database, QueryError, as_json, literal_path

_LINES_NAMED = 20
_USUAL_OBJECT_SIZE = 16 << 20  # a larger buffer slows every file down
_SAMPLED_ROWS = (8, 20_000, 400)  # at least per file, in all, at most per file

OnSample = Callable[[str, list[Row]], None]


@dataclass
class Loaded:
    sources: list[Source] = field(default_factory=list)
    passed_over: list[tuple[InputFile, NotALog]] = field(default_factory=list)

    def require_logs(self) -> None:
        """A stray file in a folder is passed over. One that was named, or the only one, is an error."""
        self.require_named_logs()
        if not self.sources:
            raise min((why for _, why in self.passed_over), key=lambda why: why.harmless)

    def require_named_logs(self) -> None:
        for file, why in self.passed_over:
            if file.named and not why.harmless:
                raise why

    def findings(self) -> list[Finding]:
        return [
            Finding("file_passed_over", "note" if why.harmless else "warning", f"not read: {why}")
            for file, why in self.passed_over
            if not file.is_paperwork or file.named
        ]


@dataclass(frozen=True)
class _Job:
    source: Source
    examined: Examined
    plan: Plan
    diagnosed: bool = False  # its unreadable lines are already known


class Loader:
    def __init__(
        self,
        database: Database,
        reading: Reading,
        progress: Progress | None = None,
        *,
        only: Sequence[str] | None = None,
        positions: bool = True,
    ) -> None:
        """With ``only``, a load keeps just those fields; it still checks every value."""
        self.positions = positions
        self.database = database
        self.reading = reading
        self.progress = progress or Progress()
        self.only = only
        _check(database, reading)
        database.run("store/tables")
        database.run("store/prepare_loading")
        database.set_zone(reading.log_tz)
        database.set_variables(
            time_format=reading.time_format,
            time_pattern=reading.time_format or "%Y",
            body_shape=json.dumps(body_shape()),
        )
        database.define("store/casts")

    def load(self, files: Sequence[InputFile], *, describe: bool = False, on_sample: OnSample | None = None) -> Loaded:
        """``describe`` also notes the path behind each field. ``on_sample`` is shown each file's first rows."""
        loaded = Loaded()
        groups: dict[Plan, list[_Job]] = {}
        bundles: dict[Plan, tuple[Bundle, list[_Job]]] = {}
        least, in_all, most = _SAMPLED_ROWS
        self.progress.begin("Opening", len(files))
        for file in files:
            try:
                job = self._job(
                    file, len(loaded.sources), min(max(least, in_all // len(files)), most), describe, on_sample
                )
            except NotALog as why:
                loaded.passed_over.append((file, why))
            except OSError as error:
                raise AuditError(f"cannot read {file.name}: {error.strerror}") from None
            else:
                loaded.sources.append(job.source)
                rows = rows_to_bundle(job.examined, job.plan) if len(files) >= FEWEST_FILES else 0
                content, job = job.examined.content, replace(job, examined=replace(job.examined, content=None))
                if content and rows:
                    if job.plan not in bundles:
                        bundles[job.plan] = Bundle(scratch_file(self.database.resources.scratch)), []
                    bundle, members = bundles[job.plan]
                    bundle.add(job.source.source_id, content, rows)
                    members.append(job)
                    if bundle.is_full:
                        self._load_bundle(*bundles.pop(job.plan))
                else:
                    groups.setdefault(job.plan, []).append(job)
            self.progress.advance(1)
        for bundle, members in bundles.values():
            self._load_bundle(bundle, members)

        self.progress.begin("Reading", sum(job.examined.file.size for jobs in groups.values() for job in jobs))
        for jobs in groups.values():
            self.progress.running = size = sum(job.examined.file.size for job in jobs)
            self._load_verified(jobs)
            self.progress.advance(size)
        if any(source.skipped or source.unreadable for source in loaded.sources):
            self.database.run("store/drop_set_aside")
        self.database.run("store/add_sources", sources=as_json([vars(source) for source in loaded.sources]))
        return loaded

    def _job(
        self, file: InputFile, source_id: int, sample_size: int, describe: bool, on_sample: OnSample | None
    ) -> _Job:
        if file.is_paperwork:
            raise NotALog(f"{file.name} is not a log", harmless=True)
        examined = examine(file, self.reading, self.database, sample_size)
        if on_sample:
            on_sample(file.name, examined.rows)
        try:
            name, *others = formats_in(examined, self.reading)
        except NotALog:
            # Model calls may be rare among an application's other lines.
            examined = examine(file, self.reading, self.database, 20_000)
            name, *others = formats_in(examined, self.reading)
        plan = plan_for(examined, FORMATS[name], self.reading)
        head = hashlib.sha256(repr(examined.rows[0]).encode(errors="replace")).hexdigest()[:16]
        mapped = {**self.reading.fields, **self.reading.labels}.values()
        source = Source(source_id, file.name, name, head, other_formats=others)
        source.unmatched_paths = [
            field.path
            for field in mapped
            if name != "otlp" and field.path != FILE_NAME and not find(field.path, examined.rows)
        ]
        source.paths = paths_found(plan, examined.rows) if describe else {}
        return _Job(source, replace(examined, rows=examined.rows[:8]), plan)

    def _load_bundle(self, bundle: Bundle, jobs: list[_Job]) -> None:
        first = jobs[0]
        whole = _Job(first.source, first.examined.copied_to(bundle.path), replace(first.plan, codec=containers.PLAIN))
        keys_read = self._insert([whole], _USUAL_OBJECT_SIZE)
        bundle.path.unlink()
        self.database.run("store/number_rows", source_ids=[first.source.source_id])
        self.database.run("store/unbundle", source_id=first.source.source_id, parts=as_json(bundle.parts))
        self._account(jobs, keys_read, _USUAL_OBJECT_SIZE)

    def _load_verified(self, jobs: list[_Job]) -> None:
        with ThreadPoolExecutor(1) as pool:
            checks = [
                pool.submit(containers.verify, examined.file.name, examined.file.path, examined.unverified)
                for examined in (job.examined for job in jobs)
                if examined.unverified
            ]
            try:
                # Rejected CSV lines are kept per statement.
                for group in [[job] for job in jobs] if jobs[0].plan.layout == CSV else [jobs]:
                    self._load(group)
            finally:
                for check in checks:
                    check.result()

    def _load(self, jobs: list[_Job], object_size: int = _USUAL_OBJECT_SIZE) -> None:
        try:
            keys_read = self._insert(jobs, object_size)
        except QueryError as error:
            self._retry(jobs, object_size, error)
            return
        self._account(jobs, keys_read, object_size)

    def _retry(self, jobs: list[_Job], object_size: int, error: QueryError) -> None:
        job = jobs[0]
        if len(jobs) > 1:
            self._load(jobs[: len(jobs) // 2])
            self._load(jobs[len(jobs) // 2 :])
        elif job.plan.layout in (ARRAY, CONCATENATED):
            self._reload(job, *repair.as_lines(job.examined, self.database.resources.scratch), object_size)
        elif not re.search("maximum.object.size|maximum line size", error.detail, re.IGNORECASE):
            raise AuditError(f"{job.source.name} could not be read as {job.source.format}: {error}") from error
        elif object_size < RECORD_LIMIT:
            self._load(jobs, RECORD_LIMIT)
        else:
            raise too_large(job.source.name)

    def _reload(self, job: _Job, copy: Examined, diagnosis: repair.Diagnosis, object_size: int) -> None:
        _note(job.source, diagnosis)
        plan = replace(job.plan, layout=copy.layout, codec=copy.codec)
        self._load([_Job(job.source, copy, plan, diagnosed=True)], object_size)

    def _insert(self, jobs: list[_Job], object_size: int) -> frozenset[str]:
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
        text = statement.insert([column["column_name"] for column in described], self.only)
        database.execute(text, **statement.values, **inputs, object_size=object_size)
        keys = {key for job in jobs for row in job.examined.rows for key in row} if plan.format.whole_rows else ()
        return frozenset(key.lower() for key in keys or statement.keys_read)

    def _account(self, jobs: list[_Job], keys_read: frozenset[str], object_size: int) -> None:
        database = self.database
        by_id = {job.source.source_id: job for job in jobs}
        counts = database.rows("store/account", source_ids=list(by_id), lowest=min(by_id), highest=max(by_id))
        for row in counts:
            source = by_id[row["source_id"]].source
            source.calls, source.without_id = row["calls"], row["without_id"]
            source.skipped = row["skipped"] + row["empty"]
        flawed = [row["source_id"] for row in counts if row["empty"] or row["misread"]]
        if numbered := list(by_id) if self.positions else flawed:
            database.run("store/number_rows", source_ids=numbered)
        if jobs[0].plan.layout == CSV:
            _note(jobs[0].source, repair.Diagnosis(database.row("store/csv_rejects")["lines"]))
        if not flawed:
            return
        for row in database.rows("store/misread_values", source_ids=flawed):
            by_id[row["source_id"]].source.bad_values[row["field"]] = [row["count"], row["first_position"]]
        if jobs[0].plan.layout == LINES:
            for row in database.rows("store/empty_rows", source_ids=flawed):
                self._look_again(by_id[row["source_id"]], row["positions"], keys_read, object_size)

    def _look_again(self, job: _Job, positions: list[int], keys_read: frozenset[str], object_size: int) -> None:
        source = job.source
        diagnosis = repair.diagnose(job.examined, positions, keys_read)
        if not job.diagnosed and diagnosis.rewrites:
            self.database.run("store/drop_sources", source_ids=[source.source_id])
            copy = repair.rewritten(job.examined, diagnosis, self.database.resources.scratch)
            self._reload(job, copy, diagnosis, object_size)
            return
        if not job.diagnosed:
            _note(source, diagnosis)
        source.skipped -= source.unreadable + len(diagnosis.null_reasons)
        if diagnosis.null_reasons:
            source.calls += len(diagnosis.null_reasons)
            self.database.run("store/keep_empty_rows", source_id=source.source_id, positions=diagnosis.null_reasons)


def _note(source: Source, diagnosis: repair.Diagnosis) -> None:
    source.unreadable = len(diagnosis.unreadable_lines)
    source.unreadable_lines = diagnosis.unreadable_lines[:_LINES_NAMED]
    source.mended = diagnosis.mended


def _check(database: Database, reading: Reading) -> None:
    if reading.input_format and reading.input_format not in FORMATS:
        raise AuditError(f"--input-format: {not_one_of('format', reading.input_format, FORMATS)}")
    for name, mapped in (*reading.fields.items(), *reading.labels.items()):
        try:
            if mapped.pattern:
                re.compile(mapped.pattern)
                database.rows("ingest/try_pattern", pattern=mapped.pattern)
        except (re.error, QueryError):
            raise AuditError(f"the pattern for {name} is not a valid regular expression (RE2 syntax)") from None
    try:
        if reading.time_format:
            database.rows("ingest/try_time_format", time_format=reading.time_format)
    except QueryError:
        raise AuditError(f'time_format {reading.time_format!r} is not valid; write one like "%d/%m/%Y %H:%M"') from None

"""Load files into `records`: examine each, and group those that can be read together."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from audit.config import Reading
from audit.errors import AuditError, QueryError, not_one_of
from audit.fields import FIELDS
from audit.ingest.load.bundles import FEWEST_FILES, Bundler
from audit.ingest.load.formats import FORMATS, READ_AS_RESPONSES, recognize
from audit.ingest.load.inserter import FileLoad, Inserter
from audit.ingest.load.plan import Plan, body_shape, formats_in, paths_found, plan_for
from audit.ingest.open.containers import PARQUET, container_of
from audit.ingest.open.envelopes import rows_inside
from audit.ingest.open.examine import NotALog, examine
from audit.ingest.open.files import InputFile
from audit.ingest.open.paths import FILE_NAME, find
from audit.model import Row, Source, Unread
from audit.progress import Progress
from audit.store.database import Database, as_json
from audit.store.sql import identifier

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

    def require_everything(self, strict: bool) -> None:
        for _, why in self.passed_over if strict else ():
            if not why.harmless:
                raise AuditError(f"--strict: {why}")
        require_every_line(self.sources, strict)

    @property
    def unread(self) -> list[Unread]:
        return [
            Unread(file.name, str(why), not why.harmless, file.named or not why.quiet) for file, why in self.passed_over
        ]


def require_every_line(sources: Sequence[Source], strict: bool) -> None:
    for source in sources if strict else ():
        if source.unreadable:
            raise AuditError(f"--strict: {source.name}: {source.damage}")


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
        self.inserter = Inserter(database, only, positions, self._revised)
        self.database = database
        self.reading = reading
        self.progress = progress or Progress()
        _check(database, reading)
        database.run("store/tables")
        database.run("load/account:prepare_loading")
        for column in {*FIELDS, "labels", "span"} - {*only} if only else ():
            database.execute(f"alter table records drop column {identifier(column)}")  # even nulls take time to store
        database.set_zone(reading.log_tz)
        database.set_variables(
            time_format=reading.time_format,
            time_pattern=reading.time_format or "%Y",
            body_shape=json.dumps(body_shape()),
        )
        database.define("load/casts")

    def load(self, files: Sequence[InputFile], *, describe: bool = False, on_sample: OnSample | None = None) -> Loaded:
        """``describe`` also notes the path behind each field. ``on_sample`` is shown each file's first rows."""
        loaded = Loaded()
        groups: dict[Plan, list[FileLoad]] = {}
        least, in_all, most = _SAMPLED_ROWS
        sample_size = min(max(least, in_all // len(files)), most)
        self.progress.begin("Opening", len(files))
        with Bundler(self.inserter.load_bundle, self.database.resources.scratch) as bundler:
            for file in files:
                try:
                    if bundler.is_loading and container_of(file.path) == PARQUET:
                        bundler.wait()  # examining Parquet takes the database too
                    job = self._job(file, len(loaded.sources), sample_size, describe, on_sample)
                except NotALog as why:
                    loaded.passed_over.append((file, why))
                except OSError as error:
                    raise AuditError(f"cannot read {file.name}: {error.strerror}") from None
                else:
                    loaded.sources.append(job.source)
                    if len(files) < FEWEST_FILES or not bundler.take(job):
                        groups.setdefault(job.plan, []).append(job.lightened())
                self.progress.advance(1)

        self.progress.begin("Reading", sum(job.examined.file.size for jobs in groups.values() for job in jobs))
        for jobs in groups.values():
            self.progress.running = size = sum(job.examined.file.size for job in jobs)
            self.inserter.load_files(jobs)
            self.progress.advance(size)
        if any(source.skipped or source.unreadable for source in loaded.sources):
            self.database.run("load/account:drop_set_aside")
        self.database.run("store/file:add_sources", sources=as_json([vars(source) for source in loaded.sources]))
        return loaded

    def _job(
        self, file: InputFile, source_id: int, sample_size: int, describe: bool, on_sample: OnSample | None
    ) -> FileLoad:
        examined = examine(file, self.reading, self.database, sample_size)
        if on_sample:
            on_sample(file.name, examined.rows if examined.has_sure_keys else [])
        try:
            name, *others = formats_in(examined, self.reading)
        except NotALog:
            # Model calls may be rare among an application's other lines.
            examined = examine(file, self.reading, self.database, 20_000)
            name, *others = formats_in(examined, self.reading)
        if name == "response" and rows_inside(examined.rows[0], is_alone=False):
            others.append("further response")  # in the columns of a table, which cannot be taken apart
        plan = plan_for(examined, FORMATS[name], self.reading)
        # Stores keep this, so it must stay as it is.
        head = hashlib.sha256(json.dumps(examined.rows[0], sort_keys=True).encode()).hexdigest()[:16]
        mapped = {**self.reading.fields, **self.reading.labels}.values()
        source = Source(source_id, file.name, name, head, other_formats=others)
        source.unmatched_paths = [
            field.path
            for field in mapped
            if name != "otlp" and field.path != FILE_NAME and not find(field.path, examined.rows)
        ]
        source.paths = paths_found(plan, examined.rows) if describe else {}
        return FileLoad(source, examined, plan)

    def _revised(self, job: FileLoad, late: list[Row]) -> FileLoad | None:
        """Logging changes midway, and the sample may have missed the new shape."""
        name, seen = job.plan.format.name, [] if self.reading.input_format else recognize(late)
        if name in READ_AS_RESPONSES and READ_AS_RESPONSES.intersection(seen) - {name, "decision_record"}:
            name = "response"
        # Any two of the usual names pass for a decision record.
        readable = {name, "decision_record", *(READ_AS_RESPONSES if name == "response" else ())}
        job.source.other_formats = sorted({*job.source.other_formats, *seen} - readable)
        plan = plan_for(replace(job.examined, rows=job.examined.rows + late), FORMATS[name], self.reading)
        plan = plan.joined_with(job.plan)
        if plan == job.plan:
            return None
        job.source.format = name
        return replace(job, plan=plan, revised=True)


def _check(database: Database, reading: Reading) -> None:
    if reading.input_format and reading.input_format not in FORMATS:
        raise AuditError(f"--input-format: {not_one_of('format', reading.input_format, FORMATS)}")
    for name, mapped in (*reading.fields.items(), *reading.labels.items()):
        try:
            if mapped.pattern:
                re.compile(mapped.pattern)
                database.rows("load/read:try_pattern", pattern=mapped.pattern)
        except (re.error, QueryError):
            raise AuditError(f"the pattern for {name} is not a valid regular expression (RE2 syntax)") from None
    try:
        if reading.time_format:
            database.rows("load/read:try_time_format", time_format=reading.time_format)
    except QueryError:
        raise AuditError(f'time_format {reading.time_format!r} is not valid; write one like "%d/%m/%Y %H:%M"') from None

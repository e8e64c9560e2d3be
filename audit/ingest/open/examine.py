"""A first look at a file: how its rows are laid out, and a sample of them."""

import codecs
import csv
import io
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from audit.config import Reading
from audit.errors import AuditError, QueryError
from audit.ingest.load.formats import format_of, usual_names
from audit.ingest.open import containers, tables
from audit.ingest.open.containers import PARQUET, PLAIN
from audit.ingest.open.envelopes import rows_inside
from audit.ingest.open.files import InputFile, scratch_file
from audit.ingest.open.paths import find, segments, squashed
from audit.ingest.open.salvage import BETWEEN_ROWS, as_line, sound_objects
from audit.model import Row
from audit.store.database import Database, literal_path

RECORD_LIMIT = 64 << 20
LINES, ARRAY, CONCATENATED, CSV = "newline_delimited", "array", "unstructured", "csv"
_HEAD = 1 << 20
_PROBES = 12
_HOLE = bytes(4)
# Images, PDF, a store and its write-ahead log, compiled Python, and what desktops and Hadoop leave in folders.
_OTHER_BINARY = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8|%PDF|.{8}DUCK|d\x00b|..\r\n[\x00-\x03]\x00{3}"
    rb"|\x00{3}\x01Bud1|\x00\x05\x16\x07|\xd0\xcf\x11|crc\x00|b0VIM",
    re.DOTALL,
)
_DOCUMENTS = (".md", ".rst", ".html", ".toml", ".yaml", ".yml", ".py", ".sh", ".sql", ".ipynb")
_LOG_LINE = re.compile(rb"\[?\{\s*\"|\W?\d{4}-\d\d-\d\d[ T]\d\d:")
_SIGN_OF_A_LOG = re.compile(
    r"(?im)^.{0,40}\d\d:\d\d|^\W?\d{4}-\d\d-\d\d|^\d{10}|(finish|stop|done).?reason|\{\s*[\"']|[\x00-\x08]"
)
_SSE_DATA = re.compile(rb"(?:^|\r)data: ?(\{|\[DONE\])", re.MULTILINE)
_SSE_FRAMING = re.compile(rb"^(?:\xef\xbb\xbf)?(?:data: ?|(?:event|id|retry)?:[^\n]*)", re.MULTILINE)


class NotALog(AuditError):
    """Nothing in the file can be read as model calls."""

    def __init__(self, message: str, *, harmless: bool = False, quiet: bool = False) -> None:
        super().__init__(message)
        self.harmless = harmless or quiet  # no calls can be hiding in it
        self.quiet = quiet  # so plainly no log that only `inspect` mentions it


@dataclass(frozen=True)
class Examined:
    file: InputFile
    path: Path  # what DuckDB reads: the file, or a copy that it can parse
    layout: str
    rows: list[Row]
    codec: str = PLAIN
    unverified: str | None = None  # the container whose checksums have yet to be read through
    columns: tuple[tuple[str, str], ...] = ()  # of CSV and Parquet: name and type
    unreadable_lines: tuple[int, ...] = ()  # of CSV
    has_sure_keys: bool = True  # false if a table's first line may be data
    is_sse: bool = False
    content: bytes | None = None  # all of a small file

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        with containers.opened(self.file.name, self.path, self.codec) as stream:
            yield stream

    def copied_to(self, path: Path) -> "Examined":
        return replace(self, path=path, codec=PLAIN, unverified=None, content=None)


def too_large(name: str) -> AuditError:
    return AuditError(f"{name} holds a record over {RECORD_LIMIT >> 20} MB, which is the limit; split or remove it")


def examine(file: InputFile, reading: Reading, database: Database, sample_size: int) -> Examined:
    if file.path.is_dir():
        raise NotALog(f"{file.name} is a hidden folder, which is read only if it is named", harmless=True)
    container = containers.container_of(file.path)
    if container == PARQUET:
        return _parquet(file, database, sample_size)
    if container == containers.ARCHIVE:
        raise NotALog(f"{file.name} is a zip, xz or bzip2 archive or a workbook; unpack it, or save it as CSV")
    examined = Examined(file, file.path, LINES, [], container, None if container == PLAIN else container)
    return _text(examined, reading, database.resources.scratch, sample_size)


def _parquet(file: InputFile, database: Database, sample_size: int) -> Examined:
    path = literal_path(file.path, database.resources.scratch)
    try:
        columns = database.rows("load/read:parquet_columns", file=path)
        rows = database.rows("load/read:parquet_sample", file=path, rows=sample_size)
    except QueryError:
        raise containers.damaged(file.name, PARQUET) from None
    if not rows:
        raise NotALog(f"{file.name} has no rows", harmless=True)
    return Examined(
        file,
        file.path,
        PARQUET,
        [json.loads(row["document"]) for row in rows],
        unverified=PARQUET,
        columns=tuple((column["column_name"], column["column_type"]) for column in columns),
    )


def _text(examined: Examined, reading: Reading, scratch: Path, sample_size: int) -> Examined:
    head, is_whole = _head(examined, _HEAD)
    if is_whole:
        examined = replace(examined, unverified=None, content=head)
    if head.startswith(_HOLE):
        return _text(_without_hole(examined, scratch), reading, scratch, sample_size)
    if _OTHER_BINARY.match(head):
        raise NotALog(f"{examined.file.name} is not JSON, CSV, Parquet or a captured stream", quiet=True)
    if not (encoding := json.detect_encoding(head)).startswith("utf-8"):
        with _transcribed(examined, encoding, copy := scratch_file(scratch)) as (text, written):
            shutil.copyfileobj(text, written)
        return _text(examined.copied_to(copy), reading, scratch, sample_size)
    head = head.removeprefix(codecs.BOM_UTF8)
    if is_whole and head.strip() in (b"", b"[]"):
        raise NotALog(f"{examined.file.name} is empty", harmless=True)
    if not head.startswith(b"{") and not examined.is_sse and _SSE_DATA.search(head):
        return _text(_unframed(examined, scratch), reading, scratch, sample_size)
    if _is_document(examined.file, head):
        raise NotALog(f"{examined.file.name} is a document or a program, and not a log", quiet=True)
    examined = _json(examined, head, is_whole, sample_size)
    if examined.rows:
        return _unwrapped(examined, reading, scratch, sample_size)
    if head.lstrip().startswith((b"{", b"[{")):
        raise NotALog(f"{examined.file.name} begins like JSON, but no whole JSON object is in it")
    return _csv(examined, head, reading, scratch, sample_size)


def _is_document(file: InputFile, head: bytes) -> bool:
    """A README can quote a response. Its name counts only where its content does not begin like a log's."""
    if file.named or not file.name.lower().endswith(_DOCUMENTS):
        return False
    first = head.lstrip().partition(b"\n")[0]
    cells = re.split(r"[,;\t]", first.decode(errors="replace"))
    return not _LOG_LINE.match(first) and sum(squashed(cell) in usual_names() for cell in cells) < 2


def _without_hole(examined: Examined, scratch: Path) -> Examined:
    """After logrotate's copytruncate, a writer goes on at its old offset, and the file begins with NULs."""
    copy = scratch_file(scratch)
    with examined.opened() as stream, copy.open("wb") as written:
        while (block := stream.read(_HEAD)) and not (block := block.lstrip(b"\0")):
            pass
        written.write(block)
        shutil.copyfileobj(stream, written)
    return examined.copied_to(copy)


def _head(examined: Examined, size: int) -> tuple[bytes, bool]:
    with examined.opened() as stream:
        head = stream.read(size)
    return head, len(head) < size


def _json(examined: Examined, head: bytes, is_whole: bool, sample_size: int) -> Examined:
    lines = head.split(b"\n", sample_size)[:sample_size]
    if parsed_lines(lines[:1]):
        return replace(examined, rows=parsed_lines(lines) + ([] if is_whole else _probed(examined, sample_size)))
    while True:
        text = head.decode(errors="replace").removeprefix("\ufeff")
        found = list(islice(sound_objects(text), sample_size))
        if found or is_whole or not text.lstrip().startswith(("{", "[")):
            break
        if len(head) > RECORD_LIMIT:
            raise too_large(examined.file.name)
        head, is_whole = _head(examined, min(8 * len(head), RECORD_LIMIT + 1))
    alone = sum("\n" not in text[start:end] and text[end : end + 1] in "\r\n" for start, end, _ in found)
    if re.match(r"\s*\[\s*\{", text):
        layout = ARRAY
    else:
        layout = LINES if 2 * alone >= len(found) or examined.is_sse else CONCATENATED
    return replace(examined, layout=layout, rows=[row for _, _, row in found])


def parsed_lines(lines: list[bytes]) -> list[Row]:
    rows = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            rows.append(json.loads(line.decode(errors="replace")))
    return [row for row in rows if isinstance(row, dict)]


def _probed(examined: Examined, sample_size: int) -> list[Row]:
    """Rows from further down, since a long log is often several files joined."""
    if examined.codec != PLAIN:
        return []
    size = examined.path.stat().st_size
    rows = []
    with examined.opened() as stream:
        for probe in range(1, min(_PROBES, sample_size // 4) + 1):
            stream.seek(max(size * probe // _PROBES - (1 << 15), 0))
            rows += parsed_lines(stream.read(1 << 15).split(b"\n")[1:][-4:])
    return rows


def _unframed(examined: Examined, scratch: Path) -> Examined:
    """Server-sent events as one JSON value a line, with their line numbers kept."""
    copy = scratch_file(scratch)
    with examined.opened() as stream, copy.open("wb") as written:
        while block := stream.read(_HEAD) + stream.readline():
            events = _SSE_FRAMING.sub(b"", re.sub(rb"\r\n?", b"\n", block))
            written.write(re.sub(rb"(?m)^\[DONE\]", b'{"type":"done"}', events))
    return replace(examined.copied_to(copy), is_sse=True)


def _unwrapped(examined: Examined, reading: Reading, scratch: Path, sample_size: int) -> Examined:
    """Documents that each hold many rows, as those rows."""
    is_alone = len(examined.rows) == 1
    is_mapped = any(find(field.path, examined.rows) for field in reading.fields.values())
    rows = None if is_mapped and not format_of(examined.rows[0]) else rows_inside(examined.rows[0], is_alone=is_alone)
    if rows is None:
        return examined
    copy = scratch_file(scratch)
    with examined.opened() as stream, copy.open("wb") as written:
        text = stream.read().decode(errors="replace")
        end = 0
        for page in sound_objects(text):
            written.write(unreadable_row(text[end : page.start]))
            written.writelines(map(as_line, rows_inside(page.row, is_alone=is_alone) or [page.row]))
            end = page.end
        written.write(unreadable_row(text[end:]))
    return replace(examined.copied_to(copy), layout=LINES, rows=rows[:sample_size])


def unreadable_row(gap: str) -> bytes:
    """A line that stands for the damage between two sound rows, if there is any."""
    return b"!\n" if gap.strip(BETWEEN_ROWS) else b""


def _csv(examined: Examined, head: bytes, reading: Reading, scratch: Path, sample_size: int) -> Examined:
    own = [squashed(segments(field.path)[0]) for field in reading.fields.values()]
    text = head[: 1 << 18].decode(errors="replace")
    header = tables.find_header(text.replace("\0", ""), {*usual_names(), *own})
    if header is None:
        message = f"{examined.file.name} is not JSON, CSV, Parquet or a captured stream"
        raise NotALog(message, quiet=not examined.file.named and not _SIGN_OF_A_LOG.search(text))
    rows: list[Row] = []
    unreadable = []
    with _transcribed(examined, "utf-8-sig", copy := scratch_file(scratch)) as (lines, written):
        writer = csv.writer(written, quoting=csv.QUOTE_ALL, lineterminator="\n")
        for number, cells in tables.rows_under(header, lines):
            if cells is None:
                unreadable.append(number)
                continue
            writer.writerow(cells)
            if len(rows) < sample_size:
                rows.append({name: cell or None for name, cell in zip(header.names, cells, strict=True)})
    if not rows:
        raise NotALog(f"{examined.file.name} has no rows under its first line")
    return replace(
        examined.copied_to(copy),
        layout=CSV,
        rows=rows,
        columns=tuple((name, "VARCHAR") for name in header.names),
        unreadable_lines=tuple(unreadable),
        has_sure_keys=header.is_sure,
    )


@contextmanager
def _transcribed(examined: Examined, encoding: str, copy: Path) -> Iterator[tuple[TextIO, TextIO]]:
    with examined.opened() as stream, copy.open("w", encoding="utf-8", newline="") as written:
        yield io.TextIOWrapper(stream, encoding, errors="replace"), written

"""A first look at a file: how its rows are laid out. From then on it gives documents, whatever its layout."""

import csv
import io
import json
import mmap
import re
from collections import deque
from collections.abc import Collection, Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from audit.core.errors import QueryError
from audit.core.phrases import squashed
from audit.ingest.open import compression, tables
from audit.ingest.open.blocks import block_documents
from audit.ingest.open.compression import PARQUET, PLAIN
from audit.ingest.open.documents import REASON_IN_TEXT, REASON_KEY, Document, Documents, NotALog, in_parts, parse_json
from audit.ingest.open.evals import eval_documents
from audit.ingest.open.files import OUTPUTS, InputFile, scratch_file
from audit.ingest.open.lines import SHOW_THE_KEYS, Entries, entries_in
from audit.ingest.open.wrapping import COLOUR
from audit.store.database import Database, literal_path
from audit.store.sql import sql

LINES, ARRAY, BLOCKS, CSV, SSE, PROSE, EVAL = "newline_delimited", "array", "blocks", "csv", "sse", "prose", "eval"
DOCKER = "docker"  # a text log, each line of it in a JSON object
_HEAD, _SMALL = 1 << 18, 1 << 24  # bytes
_PROBES = 12
_TEXT_PER_PACKED_BYTE = 8
_MORE_THAN_EXAMPLES = 20  # stop reasons in a document, such as a recording in YAML or a dump in SQL
# Images, PDF, a store's write-ahead log, compiled Python, and what desktops and Hadoop leave in folders.
_OTHER_BINARY = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8|%PDF|d\x00b|..\r\n[\x00-\x03]\x00{3}"
    rb"|\x00{3}\x01Bud1|\x00\x05\x16\x07|crc\x00|b0VIM",
    re.DOTALL,
)
_DOCUMENTS = (".md", ".rst", ".html", ".toml", ".yaml", ".yml", ".py", ".sh", ".sql", ".ipynb")
_LOG_LINE = re.compile(r"\[?\{\s*\"|\W?\d{4}-\d\d-\d\d[ T]\d\d:")
_TIMED_LINES = re.compile(r"(?m)(?:^.{0,40}\d\d:\d\d:\d\d .*\n){3}")
_SIGN_OF_A_LOG = re.compile(
    r"(?im)^.{0,40}\d\d:\d\d|^\W?\d{4}-\d\d-\d\d|^\d{10}|(finish|stop|done).?reason|\{\s*[\"']|[\x00-\x08]"
)
_PAIR = re.compile(rf"(?i){REASON_KEY}\]? ?[=:]")
_DOCKER_LINE = re.compile(r'\{"log": ?".*", ?"stream": ?"std(out|err)", ?"time": ?"[^"]*"\}\n')
_SSE_DATA = re.compile(r"^data: ?(\{|\[DONE\])", re.MULTILINE)
_SSE_LINE = re.compile(r"\W?(data|event|id|retry)?:|[\w-]+: |HTTP/|[<>*] ")  # or a header of its response
_DATA_IN_A_LINE = re.compile(r"""\{\s*["']\w|\b[A-Z]\w+\(\s*\w+=|\bresponse_metadata=|\{\s*\w+: """)
_TEXT_LINE = re.compile(r"(?m)^[^\s{}\[\]\",].*[^\s,{}\[\]\"]$|^[^\s{}\"]+ [^\"\n]*\{")  # it is no part of JSON


@dataclass(frozen=True)
class OpenedFile:
    file: InputFile
    layout: str
    database: Database
    codec: str = PLAIN
    encoding: str = "utf-8-sig"
    newline: str | None = "\n"
    header: tables.Header | None = None
    content: bytes | None = None  # of a small file, unpacked

    @property
    def has_prose(self) -> bool:
        return self.layout in (PROSE, DOCKER)

    @property
    def text_size(self) -> int:
        """About how many bytes it has when unpacked."""
        return len(self.content or b"") or self.file.size * (1 if self.codec == PLAIN else _TEXT_PER_PACKED_BYTE)

    def documents(self, wanted: Container[int] | None = None) -> Documents:
        """All its rows, or those at the ``wanted`` positions."""
        yield from (row for row in self._all_documents(wanted) if wanted is None or row.position in wanted)

    def line_parts(self, size: int) -> Iterator[Entries | list[Document]]:
        """JSON lines in parts of about ``size`` characters. Only the first is parsed here."""
        with self._text() as text:
            entries = entries_in(self.file.name, text)
            first = Entries(islice(entries, SHOW_THE_KEYS))
            yield list(first)
            for lines in in_parts(entries, lambda line: len(line.text), size):
                yield Entries(lines, first.keys_seen)

    def probes(self) -> Documents:
        """A few rows from further down, since a long log is often several files joined."""
        if (self.layout, self.codec) != (LINES, PLAIN) or self.file.size < _HEAD:
            return
        with self.file.path.open("rb") as stream:
            for probe in range(1, _PROBES + 1):
                stream.seek(max(self.file.size * probe // _PROBES - (1 << 15), 0))
                lines = b"\n".join(stream.read(1 << 15).split(b"\n")[1:-1][-4:])
                yield from Entries(entries_in(self.file.name, io.StringIO(lines.decode(errors="replace"))))

    def columns(self) -> tuple[tuple[str, str], ...]:
        """The names and types of a table's columns."""
        if self.layout != PARQUET:
            return tuple((name, "VARCHAR") for name in self.header.names) if self.header else ()
        described = self.database.rows("load/read:parquet_columns", file=self._duckdb_name())
        return tuple((column["column_name"], column["column_type"]) for column in described)

    def for_duckdb(self) -> Path:
        """The file, or for CSV a copy with no header, in which a broken row is one of empty cells."""
        if self.header is None:
            return self.file.path
        copy, blank = scratch_file(self.database.resources.scratch), [""] * len(self.header.names)
        with self._text() as lines, copy.open("w", encoding="utf-8", newline="") as written:
            rows = (cells or blank for _, cells in tables.rows_under(self.header, lines))
            csv.writer(written, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
        return copy

    def _all_documents(self, wanted: Container[int] | None) -> Documents:
        if self.layout in (LINES, SSE, PROSE, DOCKER):
            with self._text() as text:
                flags = {"is_sse": self.layout == SSE, "is_docker": self.layout == DOCKER}
                yield from Entries(entries_in(self.file.name, text, wanted=wanted, **flags), has_prose=self.has_prose)
        elif self.layout == EVAL:
            yield from eval_documents(self.file.name, self.file.path)
        elif self.layout == PARQUET:
            yield from self._parquet_documents(wanted)
        else:
            with self._text() as text:
                if self.header is None:
                    yield from block_documents(self.file.name, text)
                    return
                for position, (line, cells) in enumerate(tables.rows_under(self.header, text), 1):
                    row = {name: cell or None for name, cell in zip(self.header.names, cells or (), strict=False)}
                    yield Document(position, line, row or None)

    def _parquet_documents(self, wanted: Container[int] | None) -> Documents:
        try:
            rows = self.database.each_row(sql("load/read:parquet_documents"), file=self._duckdb_name())
            for position, (text,) in enumerate(rows, 1):
                if wanted is None or position in wanted:
                    yield Document(position, position, parse_json(text))
        except QueryError:
            raise compression.damaged(self.file.name, PARQUET) from None

    def _duckdb_name(self) -> str:
        return literal_path(self.file.path, self.database.resources.scratch)

    def require_valid_text(self) -> None:
        if self.layout in (PARQUET, EVAL):
            return
        try:
            with self.binary() as stream, io.TextIOWrapper(stream, self.encoding) as text:
                deque(text, 0)
        except UnicodeError:
            name = self.file.name
            raise NotALog(f"{name} is not UTF-8 text, so its names cannot be told apart; save it as UTF-8") from None

    def binary(self) -> AbstractContextManager[BinaryIO]:
        if self.content:
            return io.BytesIO(self.content)
        return compression.opened(self.file.name, self.file.path, self.codec, past_hole=True)

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        with self.binary() as stream:
            yield io.TextIOWrapper(stream, self.encoding, errors="replace", newline=self.newline)


def open_file(file: InputFile, database: Database, column_names: Collection[str]) -> OpenedFile:
    """``column_names`` are those, squashed, that tell a table's header."""
    if file.path.is_dir():
        raise NotALog(f"{file.name} is a hidden folder, which is read only if it is named", harmless=True)
    codec = compression.codec_of(file.path)
    if codec == PARQUET:
        return OpenedFile(file, PARQUET, database, codec)
    with compression.opened(file.name, file.path, codec, past_hole=True) as stream:
        content = stream.read(_SMALL)
    head = content[:_HEAD]
    if head.startswith(b"PK\x03\x04"):  # any other zip has been unpacked
        return OpenedFile(file, EVAL, database)
    if file.name.endswith(("-wal", "-shm", "-journal")) and (b"\0" in head or not head):
        raise NotALog(f"{file.name} is read with its database", quiet=True)
    unknown = f"{file.name} is not JSON, CSV, Parquet or a captured stream"
    if head[8:12] == b"DUCK":
        message = f"{file.name} is a DuckDB database; give a store with --db, or copy a table out as Parquet"
        raise NotALog(message, quiet=_is_a_store(file.path))
    if _OTHER_BINARY.match(head) or file.name.lower().endswith("thumbs.db"):
        raise NotALog(unknown, quiet=True)
    encoding = json.detect_encoding(head).removesuffix("-sig").replace("utf-8", "utf-8-sig")
    text = COLOUR.sub("", head.decode(encoding, errors="replace"))
    if len(head) < _HEAD and text.strip() in ("", "[]"):
        raise NotALog(f"{file.name} is empty", harmless=True)
    if _is_document(file, text, column_names):
        if len(REASON_IN_TEXT.findall(text)) >= _MORE_THAN_EXAMPLES:
            raise NotALog(f"{file.name} looks like a document, but holds many stop reasons; name it to have it read")
        raise NotALog(f"{file.name} is a document or a program, and not a log", quiet=True)
    layout, header = _layout(re.sub("\r\n?", "\n", text) if "\r" in text else text, column_names)
    if file.kind == OUTPUTS:
        layout, header = PROSE, None
    if layout is None:
        raise NotALog(unknown, quiet=not file.named and not _SIGN_OF_A_LOG.search(text))
    newline = "\n" if "\n" in text else None
    return OpenedFile(
        file, layout, database, codec, encoding, newline, header, content if len(content) < _SMALL else None
    )


def _is_a_store(path: Path) -> bool:
    """By the name of a column, since a store that another process holds cannot be opened."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"reason_rewritten") >= 0


def _layout(text: str, column_names: Collection[str]) -> tuple[str | None, tables.Header | None]:
    lines = [line for line in text.lstrip().split("\n", 200)[:200] if line.strip()]
    if re.match(r'\s*\[\s*\{\s*["}]', text):
        return ARRAY, None
    if _DOCKER_LINE.match(text):
        return DOCKER, None
    if re.match(r'\s*\{\s*"(?!\w+" ?=>)', text):
        is_pretty = not lines[0].rstrip().endswith("}") and (len(lines) == 1 or lines[1][0] in ' \t"')
        # A text log may happen to begin with an object.
        text_lines = sum(map(bool, map(_TEXT_LINE.match, lines)))
        if text_lines > (1 if is_pretty else len(lines) // 2):
            return PROSE, None
        return BLOCKS if is_pretty else LINES, None
    if _SSE_DATA.search(text):  # a server's own log may quote its streams
        is_capture = _SSE_LINE.match(lines[0]) or 2 * sum(map(bool, map(_SSE_LINE.match, lines))) > len(lines)
        return SSE if is_capture else PROSE, None
    whole = sum(line.lstrip("\ufeff \t").startswith('{"') and line.rstrip().endswith("}") for line in lines)
    if 2 * whole > len(lines):
        return LINES, None
    header = tables.find_header(text.replace("\0", ""), column_names)
    has_data = _DATA_IN_A_LINE.search(text) or _PAIR.search(text)
    if header and (header.is_sure or not has_data):
        return CSV, header
    return (PROSE if has_data or _LOG_LINE.match(text) or _TIMED_LINES.search(text) else None), None


def _is_document(file: InputFile, text: str, column_names: Collection[str]) -> bool:
    """Whether it is a document, such as a README that quotes a response. A file that begins like a log is never one."""
    if file.named or not file.name.lower().endswith(_DOCUMENTS):
        return False
    first = text.lstrip().partition("\n")[0]
    return not _LOG_LINE.match(first) and sum(squashed(cell) in column_names for cell in re.split("[,;\t]", first)) < 2

"""Files that are folders of logs: a zip, a tar, a SQLite database, a workbook, a notebook.

Each member is copied to the private temporary folder, under a name of ours and never its own, and is then a file like
any other.
"""

import re
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from audit.ingest.open import compression, notebooks, sqlite, workbooks
from audit.ingest.open.documents import NotALog
from audit.ingest.open.evals import is_eval_log
from audit.ingest.open.files import OUTPUTS, TABLE, InputFile, member_path, reading_errors

DEEPEST = 3  # archives inside one another
MOST_MEMBERS = 100_000
ALWAYS_UNPACKED, LARGEST_RATIO = 256 << 20, 200  # past this many bytes, an archive may grow only so many times
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_TAR = re.compile(rb".{257}ustar[\0 ]", re.DOTALL)
_NO_LOGS = frozenset({".git", "__MACOSX"})
_BLOCK = 1 << 20


@dataclass
class Unpacked:
    files: list[InputFile] = field(default_factory=list)
    refused: list[tuple[InputFile, NotALog]] = field(default_factory=list)


def unpack(files: Sequence[InputFile], scratch: Path) -> Unpacked:
    """The files in order, with each container replaced by its members."""
    found = Unpacked()
    for file in files:
        _Unpacker(file, scratch, found).add(file, 0)
    return found


class _Unpacker:
    """One file that the user gave, whose limits hold for all that is nested in it."""

    def __init__(self, outermost: InputFile, scratch: Path, found: Unpacked) -> None:
        self._scratch, self._found = scratch, found
        self._bytes_left, self._members_left = max(ALWAYS_UNPACKED, LARGEST_RATIO * outermost.size), MOST_MEMBERS

    def add(self, file: InputFile, depth: int) -> None:
        try:
            with reading_errors(file):
                members = self._members(file, depth)
        except NotALog as why:
            self._found.refused.append((file, why))
            return
        if members is None:
            self._found.files.append(file)
        elif not members:
            self._found.refused.append((file, NotALog(f"{file.name} is empty", harmless=True)))
        for member in members or ():
            self.add(member, depth + 1)

    def _members(self, file: InputFile, depth: int) -> list[InputFile] | None:
        """None for a file that is no container."""
        if file.kind or file.path.is_dir() or (codec := compression.codec_of(file.path)) == compression.PARQUET:
            return None
        with compression.opened(file.name, file.path, codec) as stream:
            head = stream.read(512)
        is_packed = codec != compression.PLAIN
        if not is_packed and (head.startswith(sqlite.MAGIC) or self._is_workbook(file, head)):
            read = sqlite.tables_as_jsonl if head.startswith(sqlite.MAGIC) else workbooks.sheets_as_csv
            tables = read(file, self._scratch)
            return [_member(f"{file.name}/{name}", path, file, TABLE) for name, path in tables]
        if not is_packed and file.named and notebooks.is_notebook(file.name, head):
            return [_member(f"{file.name}/outputs", notebooks.outputs_as_text(file, self._scratch), file, OUTPUTS)]
        if _TAR.match(head):
            kind, entries = "tar", _tar_entries(file, codec)
        elif is_packed and (
            head.startswith((sqlite.MAGIC, workbooks.OLD_MAGIC, *_ZIP))
            or compression.codec_in(head) != compression.PLAIN
        ):
            kind, entries = codec, _only_entry(file, codec)
        elif head.startswith(_ZIP) and not is_eval_log(file.path):
            kind, entries = "zip", self._zip_entries(file)
        else:
            return None
        if depth >= DEEPEST:
            raise NotALog(f"{file.name} lies {DEEPEST} archives deep, which is the limit; unpack it first")
        try:
            return self._copied(file, entries)
        except (tarfile.TarError, zipfile.BadZipFile, NotImplementedError, ValueError, *compression.DECODER_ERRORS):
            raise compression.damaged(file.name, kind) from None

    def _is_workbook(self, file: InputFile, head: bytes) -> bool:
        if not head.startswith(_ZIP):
            return head.startswith(workbooks.OLD_MAGIC) and not file.name.lower().endswith("thumbs.db")
        try:
            with zipfile.ZipFile(file.path) as archive:
                self._require_room(file, sum(member.file_size for member in archive.infolist()), 0)
                return workbooks.is_workbook(archive.namelist())
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            return False

    def _copied(self, file: InputFile, entries: Iterator[tuple[str, int, IO[bytes]]]) -> list[InputFile]:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        members: list[InputFile] = []
        for inner, size, stream in entries:
            self._require_room(file, size, 1)
            self._members_left -= 1
            if not _NO_LOGS.isdisjoint(parts := PurePosixPath(inner.lstrip("/")).parts):
                continue
            name = "/".join([file.name, *parts]).encode(errors="replace").decode()
            if member_path(folder, name).exists():  # a tar that was appended to can hold a name twice
                name += f" ({len(members) + 1})"
            with member_path(folder, name).open("wb") as copy:
                while block := stream.read(_BLOCK):
                    self._require_room(file, len(block), 0)
                    self._bytes_left -= copy.write(block)
            members.append(_member(name, member_path(folder, name), file, ""))
        return sorted(members, key=lambda member: member.name.split("/"))

    def _zip_entries(self, file: InputFile) -> Iterator[tuple[str, int, IO[bytes]]]:
        with compression.opened(file.name, file.path, compression.PLAIN) as stream, zipfile.ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if any(member.flag_bits & 1 for member in members):
                raise NotALog(f"{file.name} needs a password; unpack it first")
            self._require_room(file, sum(member.file_size for member in members), len(members))
            for member in members:
                yield member.filename, member.file_size, compression.zip_member(archive, member)

    def _require_room(self, file: InputFile, size: int, members: int) -> None:
        if members > self._members_left:
            raise NotALog(f"{file.name} holds over {MOST_MEMBERS:,} files, which is the limit; unpack it first")
        if size > self._bytes_left:
            raise NotALog(
                f"{file.name} unpacks to over {ALWAYS_UNPACKED >> 20} MB and over {LARGEST_RATIO} times its size, "
                "which is the limit; unpack it first"
            )


def _tar_entries(file: InputFile, codec: str) -> Iterator[tuple[str, int, IO[bytes]]]:
    with compression.opened(file.name, file.path, codec) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, member.size, content
        # tarfile takes a damaged or missing header for the end. A whole archive ends in blocks of zeros.
        if (rest := archive.fileobj.read(_BLOCK)).strip(b"\0") or not rest:
            raise tarfile.ReadError


def _only_entry(file: InputFile, codec: str) -> Iterator[tuple[str, int, IO[bytes]]]:
    """A compressed file whose content cannot be read as a stream, such as a database."""
    with compression.opened(file.name, file.path, codec) as stream:
        yield PurePosixPath(file.name).stem, 0, stream


def _member(name: str, path: Path, container: InputFile, kind: str) -> InputFile:
    return InputFile(name, path, path.stat().st_size, named=False, container=container.name, kind=kind)

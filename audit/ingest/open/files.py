"""The files that the arguments name."""

import glob
import hashlib
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from audit.core.errors import DISK_FULL, NO_ROOM, AuditError

STDIN, STDIN_NAME = "-", "(standard input)"
TABLE, OUTPUTS = "table", "outputs"  # of a database or a workbook, and of a notebook


@dataclass(frozen=True)
class InputFile:
    name: str  # as the user would write it
    path: Path
    size: int
    named: bool  # given by name, not found in a folder
    container: str = ""  # the name of the archive, database or notebook that it was copied from
    kind: str = ""  # TABLE or OUTPUTS, if the container held it in another form

    def beside(self, relative: str) -> Path:
        """Where a neighbour of the file would be."""
        if self.container:
            return member_path(self.path.parent, f"{self.name.rpartition('/')[0]}/{relative}")
        return self.path.parent / relative


def member_path(folder: Path, name: str) -> Path:
    return folder / hashlib.sha256(name.encode()).hexdigest()


@contextmanager
def reading_errors(file: InputFile) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise AuditError(DISK_FULL) from None
        raise AuditError(f"cannot read {file.name}: {error.strerror}") from None


def find_files(arguments: Sequence[str], scratch: Path) -> list[InputFile]:
    """Each file once, in the order given, with folders walked in order of name.

    A hidden folder, such as .git, is not entered unless named. It is listed, to be accounted for.
    """
    found: dict[object, InputFile] = {}
    for argument in arguments:
        if argument == STDIN:
            if sys.stdin is None or sys.stdin.isatty():
                raise AuditError("- means standard input, but nothing is piped in")
            if STDIN not in found:
                found[STDIN] = _spooled(STDIN_NAME, sys.stdin.buffer, scratch)
            continue
        try:
            for name, named in _names(argument):
                status = Path(name).stat()
                shown = os.fsencode(name).decode(errors="replace")
                if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                    file = InputFile(shown, Path(name).absolute(), status.st_size, named)
                    found.setdefault((status.st_dev, status.st_ino or name), file)
                elif named:
                    with Path(name).open("rb") as pipe:
                        found[name] = _spooled(shown, pipe, scratch)
        except OSError as error:
            raise AuditError(f"cannot read {error.filename or argument}: {error.strerror}") from None
    if not found:
        raise AuditError(f"there are no files in {', '.join(arguments)}")
    return list(found.values())


def scratch_file(scratch: Path) -> Path:
    """A new name. Writing over an empty file, as mkstemp makes, would have ext4 flush it to disk on closing."""
    return scratch / uuid.uuid4().hex


def _names(argument: str) -> Iterator[tuple[str, bool]]:
    # A quoted pattern, or any pattern on Windows, arrives unexpanded.
    matches = [] if os.path.lexists(argument) else sorted(glob.glob(argument, recursive=True))  # noqa: PTH207
    for match in matches or [argument]:
        if match and Path(match).is_dir():
            yield from ((name, False) for name in _walk(Path(match), set()))
        else:
            yield match or "''", True


def _walk(folder: Path, seen: set[Path]) -> Iterator[str]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir() and not entry.name.startswith("."):
            yield from _walk(Path(entry.path), seen)
        elif Path(entry.path).exists() or not entry.name.startswith("."):  # an editor's lock is a dangling link
            yield str(Path(entry.path))


def _spooled(name: str, stream: BinaryIO, scratch: Path) -> InputFile:
    path = scratch_file(scratch)
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy, 1 << 20)
    return InputFile(name, path, path.stat().st_size, named=True)

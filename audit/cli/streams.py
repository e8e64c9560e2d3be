"""Standard output and error that report a failed write, and do not let a closed pipe change the exit code."""

import errno
import io
import os
import sys
from typing import Any


class ReaderLeft(Exception):
    """The pipe was closed. It is no OSError, because rich answers those with exit code 1."""


class _Output(io.RawIOBase):
    def __init__(self, number: int, *, is_open: bool) -> None:
        self._number, self._is_open, self._has_failed = number, is_open, False

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._number

    def isatty(self) -> bool:
        return self._is_open and os.isatty(self._number)

    def write(self, data: Any) -> int:
        """Only the first failure is raised, so that Python's own flush at exit does not fail again."""
        try:
            if not self._has_failed:
                if not self._is_open:
                    raise OSError(errno.EBADF, "it is closed")
                return os.write(self._number, data)
        except OSError as error:
            self._has_failed = True
            if self._number == 1:
                if error.errno == errno.EPIPE:
                    raise ReaderLeft from None
                raise OSError(error.errno, error.strerror, "standard output") from None
        return len(data)


def replace_standard_streams() -> None:
    """Always buffered: under PYTHONUNBUFFERED, Python ignores a write that the disk took only part of."""
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(
            io.BufferedWriter(_Output(number, is_open=stream is not None)),
            encoding="utf-8",
            errors="backslashreplace",
            line_buffering=number == 2,
        )
        for number, stream in ((1, sys.stdout), (2, sys.stderr))
    )

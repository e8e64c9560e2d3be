"""The command line. It imports no large library until a command needs one."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import click

from audit.cli.commands import app
from audit.cli.streams import ReaderLeft, replace_standard_streams
from audit.core.errors import DISK_FULL, NO_ROOM, AuditError, QueryError

_REFUSED, _OWN_FAULT, _STOPPED = 2, 70, 130


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code. This is the one place that reports an error."""
    try:
        _require_text(arguments)
        code = _invoked(list(arguments) or ["--help"])
        sys.stdout.flush()
    except ReaderLeft:
        return 0
    except KeyboardInterrupt:
        return _STOPPED
    except click.ClickException as error:
        return _fail(error, error.format_message())
    except OSError as error:
        if error.errno in NO_ROOM and not error.filename:
            return _fail(error, DISK_FULL)
        return _fail(error, f"{error.filename or 'cannot go on'}: {error.strerror or type(error).__name__}")
    except MemoryError as error:
        return _fail(error, "out of memory; lower --memory-limit or --threads, or give fewer files at a time")
    except BaseException as error:  # a panic in Polars is no Exception
        if isinstance(error, AuditError) and not isinstance(error, QueryError):
            return _fail(error, str(error))
        place = traceback.extract_tb(error.__traceback__)[-1]
        kind = error.kind if isinstance(error, QueryError) else type(error).__name__
        message = (
            f"a fault in audit itself ({kind} in {Path(place.filename).name}, line {place.lineno}); "
            "AUDIT_DEBUG=1 shows the details, which may quote a log"
        )
        return _fail(error, message, _OWN_FAULT)
    return code


def _invoked(arguments: list[str]) -> int:
    """Not by click's own main, which answers some errors itself."""
    try:
        with app.make_context("audit", arguments) as context:
            return int(app.invoke(context))
    except click.exceptions.Exit as shown:  # the help or the version
        return shown.exit_code


def main() -> None:
    # Imports make many objects that live until exit. Having the garbage collector scan them only slows a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # NumPy's threads would spin beside DuckDB's, and no array here is large enough to need them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    replace_standard_streams()
    sys.exit(run(sys.argv[1:]))


def _require_text(arguments: Sequence[str]) -> None:
    """Refuse an argument that is not valid text, unless it is a file's name, which may be in any encoding."""
    for before, word in pairwise(["", *arguments]):
        is_text = word == word.encode(errors="replace").decode()
        if not is_text and before not in ("-o", "--output") and not os.path.lexists(word.rpartition("=")[2]):
            raise AuditError(f"the argument {word} is not UTF-8 text")


def _fail(error: BaseException, message: str, code: int = _REFUSED) -> int:
    from audit.render.cells import printable

    if os.environ.get("AUDIT_DEBUG", "0") not in ("", "0"):
        cause: BaseException | None = error
        while cause:
            lines = "".join(traceback.format_exception(cause, chain=False)).splitlines()
            print(*map(printable, lines), sep="\n", file=sys.stderr)
            cause = cause.__context__
    print(f"error: {printable(message)}", file=sys.stderr)
    return code

"""The command line. It imports no engine until a command needs one."""

import atexit
import gc
import sys
from collections.abc import Sequence

import typer

from audit.cli.commands import app
from audit.errors import AuditError


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code. This is the one place that reports an error."""
    try:
        code = app(list(arguments) or ["--help"], prog_name="audit", standalone_mode=False)
    except typer.TyperException as error:
        return _refuse(error.format_message())
    except AuditError as error:
        return _refuse(str(error))
    except OSError as error:
        return _refuse(f"{error.filename or 'cannot go on'}: {error.strerror or type(error).__name__}")
    return int(code or 0)


def main() -> None:
    # Imports make many objects that live to the end; sweeping them, then again at exit, only slows a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:]))


def _refuse(message: str) -> int:
    from audit.render.cells import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    return 2

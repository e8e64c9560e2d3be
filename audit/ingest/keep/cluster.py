"""Run the staging tasks on the workers of an existing Dask scheduler."""

import hashlib
import importlib.metadata
import logging
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from audit.core.errors import AuditError
from audit.ingest.keep.staging import Staged, Task, stage_as_file
from audit.store.sql import names_in, sql

_CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 60
_PACKAGES = ("truncation-audit", "duckdb")


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    @property
    def threads(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def stage_all(self, tasks: Sequence[Task]) -> Iterator[Staged]:
        """Results come in the order of the tasks, so that the store is the same as one process would make."""
        self._check_workers(tasks)
        futures = [self._client.submit(_stage_on_worker, task, _loader_digest(), pure=False) for task in tasks]
        for future in futures:
            yield self._result(future)
            future.release()

    def _check_workers(self, tasks: Sequence[Task]) -> None:
        # Standard-library functions, so that a worker without audit can still answer.
        for package in _PACKAGES:
            here = importlib.metadata.version(package)
            for worker, there in self._client.run(importlib.metadata.version, package, on_error="return").items():
                if there != here:
                    found = f"{package} {there}" if isinstance(there, str) else f"no {package}"
                    raise AuditError(
                        f"worker {worker} has {found}, but this machine has version {here}; install the same on both"
                    )
        for path in (tasks[0].folder, *(task.files[0].path for task in tasks[:: len(tasks) // 8 + 1])):
            for worker, is_there in self._client.run(Path.exists, path, on_error="return").items():
                if is_there is not True:
                    raise AuditError(
                        f"worker {worker} cannot see {path}; "
                        "logs and --staging must have the same path on every machine"
                    )

    def _result(self, future: Any) -> Staged:
        from distributed import KilledWorker

        last_seen = time.monotonic()
        while True:
            try:
                staged: Staged = future.result(timeout=2)
                return staged
            except KilledWorker:
                raise AuditError(
                    "one share of the files killed several workers; give them more memory, or lower --memory-limit"
                ) from None
            except TimeoutError:
                last_seen = time.monotonic() if self.threads else last_seen
            if time.monotonic() - last_seen > _NO_WORKER_SECONDS:
                raise AuditError(f"every worker has left {self._address}; run the same command again to finish")


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        import distributed
    except ImportError:
        raise AuditError('--cluster needs the extra named cluster; in a clone, run: pip install ".[cluster]"') from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="distributed")
    try:
        client: Any = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError):
        raise AuditError(
            f"cannot reach a Dask scheduler at {address}; check the address, such as tcp://HOST:8786"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise AuditError(f"the Dask scheduler at {address} has no workers") from None
        try:
            yield Cluster(client, address)
        except (OSError, RuntimeError, distributed.CancelledError) as error:
            raise AuditError(
                f"the cluster at {address} failed ({type(error).__name__}); check that its scheduler is up and has "
                "audit installed, then run the same command again to finish"
            ) from None


def _stage_on_worker(task: Task, loader_digest: str) -> Staged:
    """Stage one task, checking the worker's version and paths first, since a worker may join at any time."""
    if loader_digest != _loader_digest():
        raise AuditError("a worker has a different version of audit from this machine; install the same on both")
    for path in (task.folder, *(file.path for file in task.files)):
        if not path.exists():
            raise AuditError(f"a worker cannot see {path}; logs and --staging must have the same path on every machine")
    return stage_as_file(task)


@cache
def _loader_digest() -> str:
    """A digest of the loader's source, since two checkouts can share a version number and still read a file
    differently.
    """
    queries = [sql(f"{folder}/{name}") for folder in ("formats", "load", "store") for name in names_in(folder)]
    modules = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.parent.rglob("*.py"))]
    return hashlib.sha256("".join(queries + modules).encode()).hexdigest()

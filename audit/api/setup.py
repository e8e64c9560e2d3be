"""`init`: from a log that nobody has mapped to a configuration for it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from audit.api.logs import Request
from audit.api.opening import Needs
from audit.config import Config
from audit.core.errors import AuditError
from audit.core.workspace import Workspace
from audit.detection.setup.proposal import candidates_in, propose
from audit.render.report import Report
from audit.reports.setup import config_text, present_proposal


def write_config(workspace: Workspace, paths: Sequence[str], target: str) -> Report:
    """The logs are read twice: as they are, and with each path that might have a role as a label."""
    if Path(target).exists():
        raise AuditError(f"{target} exists already, and init overwrites nothing; name another file with -o")
    request = Request(paths, None, Config(), None, (), None, "UTC", False)
    first = request.open(workspace, Needs(positions=False, surveys=True, logs=False))
    candidates = candidates_in(first._logs, first._opened.surveys)
    mapped = [f"{name}={path}" for name, path in candidates.found.items()]
    mapped += [f"labels.{name}={path}" for name, path in candidates.labels.items()]
    proposal = propose(replace(request, fields=mapped).open(workspace, Needs(positions=False))._logs, candidates)
    with Path(target).open("x", encoding="utf-8") as file:
        file.write(config_text(proposal))
    options = [] if target == "audit.toml" else ["--config", target]
    return present_proposal(proposal, target, shlex.join(["audit", "baseline", *paths, *options]))

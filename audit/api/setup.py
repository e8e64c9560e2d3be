"""`init`: from a log that nobody has mapped to a configuration for it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from audit.api.logs import Request
from audit.api.opening import Needs
from audit.config import Config
from audit.core.errors import AuditError
from audit.core.fields import SHORT_NAMES
from audit.core.phrases import counted, sentences
from audit.core.workspace import Workspace
from audit.detection.calls.arrays import joined
from audit.detection.calls.fetch import fetch_calls
from audit.detection.setup.roles import roles_of
from audit.render.report import Report
from audit.reports.setup import ROLES, config_text, role_section

_MOST_PATHS = 60


def write_config(workspace: Workspace, paths: Sequence[str], target: str) -> Report:
    """The logs are read twice: as they are, and with each path that might have a role as a label."""
    if Path(target).exists():
        raise AuditError(f"{target} exists already, and init overwrites nothing; name another file with -o")
    request = Request(paths, None, Config(), None, (), None, "UTC", False)
    opened = request.open(workspace, Needs(positions=False, surveys=True, logs=False))._opened
    known = {
        SHORT_NAMES.get(name, name): path for source in opened.dataset.sources for name, path in source.paths.items()
    }
    found = {name: path for survey in opened.surveys for name, path in survey.proposed_fields.items()}
    # A route is judged below, by its values. Where the calls were found unaided, only a missing time or cap is added.
    wanted = {"timestamp", "max_output_units"} if "native_reason" in known else found.keys() - {"route_id"}
    found = {name: path for name, path in found.items() if name in wanted and name not in known}
    taken = {path for name, path in (known | found).items() if name != "request_id"}
    candidates = list(
        dict.fromkeys(path for survey in opened.surveys for path in survey.name_paths if path not in taken)
    )
    names = {f"path_{i}": path for i, path in enumerate(candidates[:_MOST_PATHS])}
    mapped = [f"{name}={path}" for name, path in found.items()] + [
        f"labels.{name}={path}" for name, path in names.items()
    ]
    logs = replace(request, fields=mapped).open(workspace, Needs(positions=False))._logs
    calls = joined(list(fetch_calls(logs, ["model_alias", *names]).values()))
    models = calls.dimensions.get("model_alias")
    own = {
        names[name]: item
        for name, item in calls.dimensions.items()
        if name in names and not (models and {*item.values} & {*models.values})
    }
    roles = list(roles_of(replace(calls, dimensions=own), [role for role in ROLES if role not in known]))
    with Path(target).open("x", encoding="utf-8") as file:
        file.write(config_text(roles, found))
    has_route, unsure = (
        "route_id" in known or any(role.name == "route_id" and role.is_sure for role in roles),
        sum(not role.is_sure for role in roles),
    )
    verdict = sentences(
        f"Wrote {target}, from {counted(len(calls), 'call')}.",
        not has_route
        and "No field is clearly the route (the feature that made a call), so the model stands in for it.",
        unsure and f"Check the {counted(unsure, 'line that is', 'lines that are')} commented out as unsure.",
    )
    options = [] if target == "audit.toml" else ["--config", target]
    return Report(
        "init",
        verdict,
        [role_section(roles, known, found)],
        next_command=shlex.join(["audit", "baseline", *paths, *options]),
    )

"""What `init` found in a log, and the configuration that follows from it."""

import re
from collections.abc import Mapping, Sequence

import tomlkit

from audit.core.phrases import counted, duration, listed, percent, sentences
from audit.core.rows import Row
from audit.detection.setup.proposal import Proposal
from audit.detection.setup.roles import Role
from audit.render.content import Column, Section
from audit.render.report import Report

_ROLE_WORDS = {
    "route_id": "route",
    "tenant": "tenant",
    "release": "release",
    "user_key": "user",
    "action_scope": "action",
    "request_id": "call id",
}
_COLUMNS = (Column("role", "Role", "word"), Column("path", "Field", "name"), Column("evidence", "Evidence"))
_MOST_OWNERS = 30
_SIGNS = {"timestamp": "It holds times.", "native_reason": "It holds known stop reasons."}


def present_proposal(proposal: Proposal, target: str, command: str) -> Report:
    roles, unsure = proposal.roles, sum(not role.is_sure for role in proposal.roles)
    has_route = "route_id" in proposal.known or any(role.name == "route_id" and role.is_sure for role in roles)
    verdict = sentences(
        f"Wrote {target}, from {counted(proposal.calls, 'call')}.",
        not has_route
        and "No field is clearly the route (the feature that made a call), so the model stands in for it.",
        unsure and f"Check the {counted(unsure, 'line that is', 'lines that are')} commented out as unsure.",
        proposal.by_design
        and f"On {listed(list(proposal.by_design))}, most responses have always reached a short cap. "
        "If that is on purpose, take the comment marks off capped_by_design.",
    )
    return Report("init", verdict, [_role_section(roles, proposal.known, proposal.found)], next_command=command)


def _role_section(roles: Sequence[Role], known: Mapping[str, str], found: Mapping[str, str]) -> Section:
    """``known`` are the fields that need no mapping, and ``found`` those of the call itself that do."""
    rows: list[Row] = [
        {"role": name, "path": path, "evidence": _SIGNS.get(name, "Its values fit.")} for name, path in found.items()
    ]
    for name, word in _ROLE_WORDS.items():
        role = next((role for role in roles if role.name == name), None)
        evidence = _evidence(role) if role else "It is read already." if name in known else "None was found."
        rows.append({"role": word, "path": role.field.path if role else known.get(name), "evidence": evidence})
    rows += [
        {"role": "label", "path": role.field.path, "evidence": _evidence(role)}
        for role in roles
        if role.name == "label"
    ]
    return Section("roles", "", rows, _COLUMNS, show_all=True)


def _evidence(role: Role) -> str:
    field, is_shown = role.field, role.is_sure and role.name in ("route_id", "release", "label")
    separated = [
        word
        for word, share in (("caps", field.explains_caps), ("response lengths", field.explains_lengths))
        if share >= 0.1
    ]
    return sentences(
        not role.is_sure and "Unsure, so the line is commented out.",
        counted(len(field.values), "value") + (f" ({listed(field.values, 3)})." if is_shown else "."),
        field.filled < 0.95 and f"{percent(field.filled)} of the calls have one.",
        role.name == "route_id" and separated and f"They separate the {' and the '.join(separated)}.",
        role.name == "release" and field.is_version and "They replace each other over time.",
        role.name == "action_scope" and f"Calls that share one lie within {duration(field.lasts)}.",
        field.is_named(role.name) and "The name fits.",
    )


def config_text(proposal: Proposal) -> str:
    roles, fields, labels = proposal.roles, tomlkit.table(), tomlkit.table()
    fields.update(proposal.found)
    for role in roles:
        name = re.sub(r"\W+", "_", role.field.path.rpartition(".")[2]) if role.name == "label" else role.name
        table = labels if role.name in ("label", "tenant", "release") else fields
        if not role.is_sure:
            table.add(tomlkit.comment(f"{tomlkit.dumps({name: role.field.path}).strip()}  # unsure: check it first"))
        elif name not in table:
            table[name] = role.field.path
    routes = next((role.field.values for role in roles if role.name == "route_id" and role.is_sure), ["NAME"])
    settings: dict[str, Row] = {route: {"owner": "TEAM"} for route in routes[:_MOST_OWNERS]}
    settings |= {route: {"owner": "TEAM", "capped_by_design": True} for route in proposal.by_design}
    owners = tomlkit.dumps({"routes": settings})
    document = tomlkit.document().add(tomlkit.comment("Where audit finds each field in your logs.")).add(tomlkit.nl())
    document.update(fields=fields, labels=labels)
    document.add(tomlkit.nl()).add(tomlkit.comment("To have a problem name its owner, fill these in."))
    for line in filter(None, owners.splitlines()):
        document.add(tomlkit.comment(line))
    return document.as_string()

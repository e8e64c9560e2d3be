"""The SQL files, and what their opening comments declare."""

import re
from functools import cache
from importlib.resources import files

_DECLARATION = re.compile(r"^-- ([a-z_]+(?: [a-z_]+)?): (.*)$", re.MULTILINE)


@cache
def sql(name: str) -> str:
    """The text of ``queries/<name>.sql``."""
    return files("audit.queries").joinpath(f"{name}.sql").read_text(encoding="utf-8")


@cache
def declarations(name: str) -> dict[str, str]:
    """A file's ``-- key: value`` lines. The values of a repeated key are joined."""
    found: dict[str, str] = {}
    for key, value in _DECLARATION.findall(sql(name)):
        found[key] = f"{found.get(key, '')} {value}".strip()
    return found


def names_in(folder: str) -> list[str]:
    entries = files("audit.queries").joinpath(folder).iterdir()
    return sorted(entry.name.removesuffix(".sql") for entry in entries if entry.name.endswith(".sql"))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

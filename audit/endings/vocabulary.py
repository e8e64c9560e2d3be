"""The built-in tables, read from one TOML file per provider."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import chain

from audit.endings.spelling import folded

COMMON = "common"


@dataclass(frozen=True)
class Vocabulary:
    name: str
    source: str
    aliases: tuple[str, ...]
    words: tuple[str, ...]  # the reasons that this provider sends, as it spells them
    reasons: dict[str, str]  # word -> cause
    numbers: dict[str, str]  # enum number -> word
    errors: dict[str, str]  # error code -> cause


@cache
def vocabularies() -> dict[str, Vocabulary]:
    """Every vocabulary by name. The common one also knows each word that any other knows."""
    found = {}
    for file in sorted((files("audit.endings") / "vocabularies").iterdir(), key=lambda file: file.name):
        table = tomllib.loads(file.read_text(encoding="utf-8"))
        name = file.name.removesuffix(".toml")
        found[name] = Vocabulary(
            name=name,
            source=table["source"],
            aliases=tuple(table.get("aliases", ())),
            words=(*table.get("shares", ()), *chain(*table.get("reasons", {}).values())),
            reasons=_by_word(table.get("reasons", {})),
            numbers=table.get("numbers", {}),
            errors=_by_word(table.get("errors", {})),
        )
    common = found[COMMON]
    for vocabulary in found.values():
        for word, cause in vocabulary.reasons.items():
            common.reasons.setdefault(word, cause)
        for code, cause in vocabulary.errors.items():
            common.errors.setdefault(code, cause)
    return found


@cache
def vocabulary_names() -> dict[str, str]:
    """The vocabulary that each usual name of a provider selects."""
    return {folded(alias): name for name, vocabulary in vocabularies().items() for alias in (name, *vocabulary.aliases)}


def _by_word(words_by_cause: dict[str, list[str]]) -> dict[str, str]:
    return {folded(word): cause for cause, words in words_by_cause.items() for word in words}

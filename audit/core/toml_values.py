"""A TOML value with its file and key, so that an error can name both."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from audit.core.errors import AuditError, not_one_of


@dataclass(frozen=True)
class TomlValue:
    file: str
    key: str
    value: Any

    def refuse(self, problem: str) -> NoReturn:
        raise AuditError(f"{self.file}: {self.key + ': ' if self.key else ''}{problem}")

    def table(self, keys: Collection[str] | None = None, required: Iterable[str] = ()) -> dict[str, "TomlValue"]:
        if not isinstance(self.value, dict):
            self.refuse("must be a table")
        for key in self.value:
            if keys is not None and key not in keys:
                self.refuse(not_one_of("key", key, keys))
        for key in required:
            if key not in self.value:
                self.refuse(f"needs the key {key!r}")
        prefix = f"{self.key}." if self.key else ""
        return {key: TomlValue(self.file, prefix + key, value) for key, value in self.value.items()}

    def items(self) -> list["TomlValue"]:
        values = self.value if isinstance(self.value, list) else [self.value]
        return [replace(self, value=value) for value in values]

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value.strip():
            self.refuse("must be text in quotes")
        return self.value

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def choice(self, what: str, choices: Collection[str]) -> str:
        if not isinstance(self.value, str) or self.value not in choices:
            self.refuse(not_one_of(what, self.value, choices))
        return self.value

    def positive(self) -> float:
        if type(self.value) not in (int, float) or not 0 < self.value < 1e15:
            self.refuse("must be a number above 0")
        return float(self.value)

    def dollars(self) -> float:
        if type(self.value) not in (int, float) or not 0 <= self.value < 1e15:
            self.refuse("must be a number of dollars per million tokens, 0 or more")
        return float(self.value)

    def count(self) -> int:
        if type(self.value) is not int or self.value < 1:
            self.refuse("must be a whole number of 1 or more")
        return self.value

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            self.refuse("must be true or false")
        return self.value

    def fraction(self) -> float:
        if type(self.value) not in (int, float) or not 0 <= self.value <= 1:
            self.refuse("must be a fraction from 0 to 1, such as 0.01 for 1%")
        return float(self.value)

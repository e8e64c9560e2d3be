"""Joins the lines of a value that was printed over several: indented, wrapped by a logger, or by a terminal."""

import json
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from audit.ingest.open.documents import RECORD_LIMIT, too_large

COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\]8;[^\x1b]*\x1b\\")
_MOST_UNINDENTED = 2000  # lines of one value
# What Docker, Kubernetes and syslog put before every line of a program's output.
_COLLECTOR = re.compile(
    r"(?:[\w.-]+ +\| |\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+) (?:std(?:out|err) [FP] )?"
    r"|\w{3} [ \d]\d [\d:]{8} \S+ \S+: ){1,2}"
)
_SOURCE_AT_THE_MARGIN = re.compile(r" [\w-]+\.py:\d+\s*$")  # rich's
_NEW_ENTRY = re.compile(
    r"\[?(?:\d{2,4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d)|\s*\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL)[\s:\]]"
    r"|Traceback \("
)
_VALUE_START = re.compile(r"""\{|(?<![\w.])[A-Za-z_][\w.]*+(?:\(|=['"\[]|\[\w+[=\]])""")
_MARK = re.compile(r'''\\.?|"""|["'`()\[\]{}]''')
_NEXT_FIELD = re.compile(r"\s*([\w.]+=)")
_NEXT_NAME = re.compile(r"\s*[\w.]+(=|: | \{)")
_PART_OF_A_NAME = re.compile(r"[\s(,][a-z_.]+$")


class Line(NamedTuple):
    position: int  # from 1, not counting blank lines
    number: int
    text: str


def joined(name: str, lines: Iterator[Line]) -> Iterator[Line]:
    """Each line, with those that continue it."""
    again: deque[Line] = deque()
    tried_until = 0  # so that the work stays linear, a line is tried only once as an unindented continuation
    while first := again.popleft() if again else next(lines, None):
        # An object that is followed by another needs no look inside.
        while _is_object(first.text) and not again and (line := next(lines, None)):
            if not _is_object(line.text):
                again.append(line)
                break
            yield first
            first = line
        if _is_object(first.text) and _is_closed(first.text):
            yield first
            continue
        entry, taken, sure = _Entry(first.text), [first], 1
        while entry.may_go_on and (line := again.popleft() if again else next(lines, None)):
            may_be_unindented = line.position > tried_until and len(taken) - sure < _MOST_UNINDENTED
            if line.position != taken[-1].position + 1 or not entry.take(line.text, may_be_unindented):
                again.appendleft(line)
                break
            taken.append(line)
            sure += entry.is_indented
            if entry.size > RECORD_LIMIT:
                raise too_large(name)
        if entry.is_open and sure < len(taken):  # it broke off, so the lines below were no part of it
            tried_until = taken[-1].position
            again.extendleft(reversed(taken[sure:]))
            del entry.parts[sure:]
        yield first._replace(text="".join(entry.parts))


def from_docker(line: str) -> str:
    """A line of Docker's JSON log as Kubernetes would write it, where P marks a part of a long line."""
    try:
        row = json.loads(line)
        return f"{row['time']} stdout {'F' if row['log'].endswith(chr(10)) else 'P'} {row['log']}"
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return line


def _is_object(line: str) -> bool:
    return line.startswith('{"') and (line.endswith("}\n") or line.rstrip().endswith("}"))


def _is_closed(line: str) -> bool:
    try:
        return bool(msgspec.json.decode(line, type=msgspec.Raw))
    except (ValueError, RecursionError):
        return line.count("{") == line.count("}")


class _Entry:
    """One entry of a log, and the brackets and quotes that are still open in it."""

    def __init__(self, line: str) -> None:
        line = _cleaned(line)
        self._prefix = found[0] if (found := _COLLECTOR.match(line)) else ""
        self._opening, self._has_fields = line[len(self._prefix) :][:6], "=" in line
        self._depth, self._quote, self._is_escaping = 0, "", False
        self.parts, self.size, self.is_indented = [line], len(line), True
        is_balanced = line.endswith(("}", ")")) and all(line.count(a) == line.count(b) for a, b in ("{}", "()", "[]"))
        if not is_balanced and (start := _VALUE_START.search(line)):
            self._scan(line[start.start() :])

    @property
    def is_open(self) -> bool:
        return self._depth > 0 or bool(self._quote)

    @property
    def may_go_on(self) -> bool:
        return self.is_open or self._has_fields or self._prefix.endswith(" P ")

    def take(self, line: str, may_be_unindented: bool) -> bool:
        line = _cleaned(line)
        prefix = found[0] if self._prefix and (found := _COLLECTOR.match(line)) else ""
        line, last = line[len(prefix) :], self.parts[-1]
        is_indented = line[:1] in " \t}])" or (line[0] == '"' and last[-1:] in "{,")
        field = _NEXT_FIELD.match(line)
        if self._prefix.endswith(" P "):  # one long line was split
            continues = True
        elif _NEW_ENTRY.match(line) or (_is_object(line.lstrip()) and not (is_indented and last[-1:] in "[{(,:")):
            continues = False
        elif not self.is_open:
            continues = is_indented and field is not None and not any(field[1] in part for part in self.parts[:50])
        else:
            continues = is_indented or (may_be_unindented and not prefix and not line.startswith(self._opening))
        if continues:
            # A line may break inside a word, and a space matters only between two fields.
            gap = " " if _NEXT_NAME.match(line) and not _PART_OF_A_NAME.search(last[-80:]) else ""
            self.parts.append(gap + line.lstrip())
            self._scan(line.lstrip())
            self.size, self.is_indented = self.size + len(line), self.is_indented and is_indented
            self._prefix = prefix or self._prefix
        return continues

    def _scan(self, text: str) -> None:
        start, self._is_escaping = int(self._is_escaping), False
        for found in _MARK.finditer(text, start):
            mark = found[0]
            if mark[0] == "\\":
                self._is_escaping = mark == "\\"
            elif self._quote:
                self._quote = "" if mark.startswith(self._quote) else self._quote
            elif mark in "([{":
                self._depth += 1
            elif mark in ")]}":
                self._depth -= 1
            elif not text[found.start() - 1 : found.start()].replace("b", "").isalnum():  # not an apostrophe
                self._quote = mark


def _cleaned(line: str) -> str:
    line = COLOUR.sub("", line) if "\x1b" in line else line
    return (_SOURCE_AT_THE_MARGIN.sub("", line) if ".py:" in line[-20:] else line).rstrip()

"""The second look at rows from which DuckDB read nothing: mend, set aside, or name by line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from audit.ingest.load.formats import usual_names
from audit.ingest.open.examine import LINES, Examined, parsed_lines, unreadable_row
from audit.ingest.open.files import scratch_file
from audit.ingest.open.paths import squashed
from audit.ingest.open.salvage import BETWEEN_ROWS, as_line, sound_objects
from audit.model import Row


@dataclass
class Diagnosis:
    unreadable_lines: list[int] = field(default_factory=list)
    null_reasons: list[int] = field(default_factory=list)  # positions of sound rows with only a null reason
    mended: int = 0
    rewrites: dict[int, bytes] = field(default_factory=dict)  # line number -> the rows that replace it


def diagnose(examined: Examined, positions: Sequence[int], keys_read: frozenset[str]) -> Diagnosis:
    """Look at the lines behind the empty rows of a JSONL file. ``keys_read`` is in lower case."""
    diagnosis = Diagnosis()
    # An object that is spread over several lines fails as a run of them.
    runs = groupby(enumerate(_lines_at(examined, set(positions))), key=lambda item: item[1][0] - item[0])
    for _, run in runs:
        _diagnose_run([line for _, line in run], examined.rows, keys_read, diagnosis)
    return diagnosis


def rows_at(examined: Examined, positions: Sequence[int]) -> list[Row]:
    return parsed_lines([text.encode() for _, _, text in _lines_at(examined, set(positions))])


def rewritten(examined: Examined, diagnosis: Diagnosis, scratch: Path) -> Examined:
    copy = scratch_file(scratch)
    with examined.opened() as stream, copy.open("wb") as written:
        written.writelines(diagnosis.rewrites.get(number, line) for number, line in enumerate(stream, 1))
    return examined.copied_to(copy)


def as_lines(examined: Examined, scratch: Path) -> tuple[Examined, Diagnosis]:
    """A damaged array or pretty-printed file as JSONL, since in those one error fails the whole."""
    with examined.opened() as stream:
        text = stream.read().decode(errors="replace")
    copy, diagnosis = scratch_file(scratch), Diagnosis()
    end, counted_to, line = 0, 0, 1
    with copy.open("wb") as written:
        for start, stop, row in (*sound_objects(text, examined.rows), (len(text), len(text), None)):
            if stand_in := unreadable_row(gap := text[end:start]):
                damage = start - len(gap.lstrip(BETWEEN_ROWS))
                line, counted_to = line + text.count("\n", counted_to, damage), damage
                diagnosis.unreadable_lines.append(line)
            written.write(stand_in + (b"" if row is None else as_line(row)))
            end = stop
    return replace(examined.copied_to(copy), layout=LINES), diagnosis


def _lines_at(examined: Examined, positions: set[int]) -> Iterator[tuple[int, int, str]]:
    """Position, line number and text. DuckDB makes exactly one row of each line that is not blank."""
    position, last = 0, max(positions)
    with examined.opened() as stream:
        for number, line in enumerate(stream, 1):
            if line.isspace() or (number == 1 and line.strip() == b"\xef\xbb\xbf"):
                continue
            position += 1
            if position in positions:
                yield position, number, line.decode(errors="replace")
            if position == last:
                return


def _diagnose_run(
    run: list[tuple[int, int, str]], examples: Sequence[Row], keys_read: frozenset[str], diagnosis: Diagnosis
) -> None:
    found = sound_objects("".join(text for _, _, text in run), examples)
    upcoming = next(found, None)
    start = covered_to = 0
    for position, number, text in run:
        end = start + len(text)
        continues = covered_to > start
        rows, residue = [], ""
        while upcoming and upcoming.start < end:
            rows.append(upcoming.row)
            residue += text[max(covered_to - start, 0) : upcoming.start - start]
            covered_to, upcoming = upcoming.end, next(found, None)
        residue += text[max(covered_to - start, 0) :]
        if rows and not {*residue} & {*'{}"'}:
            residue = ""  # a logger's own prefix, such as the time and the level
        stand_in = unreadable_row(residue) if rows or continues else b"!\n"
        if stand_in:
            diagnosis.unreadable_lines.append(number)
        useful = sum(any(value is not None and key.lower() in keys_read for key, value in row.items()) for row in rows)
        if useful or continues or len(rows) > 1 or (rows and (stand_in or covered_to > end)):
            diagnosis.rewrites[number] = stand_in + b"".join(map(as_line, rows))
            diagnosis.mended += useful
        elif rows and any(usual_names().get(squashed(key)) == "native_reason" for key in rows[0]):
            diagnosis.null_reasons.append(position)
        start = end

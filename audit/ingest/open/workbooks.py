"""A spreadsheet's sheets, each as a CSV file."""

import csv
from collections.abc import Collection
from pathlib import Path

from audit.ingest.open.documents import NotALog
from audit.ingest.open.files import InputFile, scratch_file

OLD_MAGIC = b"\xd0\xcf\x11\xe0"  # of .xls, and of a workbook that has a password


def is_workbook(members_of_zip: Collection[str]) -> bool:
    return "[Content_Types].xml" in members_of_zip or {"mimetype", "content.xml"} <= {*members_of_zip}


def sheets_as_csv(file: InputFile, scratch: Path) -> list[tuple[str, Path]]:
    """The name and the copy of each sheet that has cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    copies = []
    try:
        with file.path.open("rb") as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
            for name in workbook.sheet_names:
                if rows := workbook.get_sheet_by_name(name, load_merged_cells=False).to_python():
                    copies.append((name, scratch_file(scratch)))
                    with copies[-1][1].open("w", encoding="utf-8", newline="") as copy:
                        csv.writer(copy).writerows(map(_as_typed, row) for row in rows)
    except CalamineError:
        raise NotALog(f"{file.name} is no workbook that audit can open; save it as CSV") from None
    return copies


def _as_typed(cell: object) -> object:
    """A sheet keeps every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

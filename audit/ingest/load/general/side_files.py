"""Bedrock writes a large body to a file of its own, in a folder named data beside the log."""

import json
import re
from contextlib import suppress
from pathlib import PurePosixPath

from audit.ingest.open import compression
from audit.ingest.open.documents import RECORD_LIMIT, Document, NotALog
from audit.ingest.open.files import InputFile

_NAME = re.compile(r"[0-9a-f-]{36}_(input|output)\.json(\.gz)?")


def refuse_side_file(file: InputFile) -> None:
    path = PurePosixPath(file.name) if file.container else file.path
    if path.parent.name == "data" and _NAME.fullmatch(path.name) and not file.named:
        raise NotALog(f"{file.name} is a body that is read with its record", quiet=True)


def with_side_files(document: Document, file: InputFile) -> Document:
    row = document.value or {}
    if "modelId" not in row:
        return document
    for side in ("input", "output"):
        part = row.get(side)
        name = PurePosixPath(str(part.get(f"{side}BodyS3Path"))).name if isinstance(part, dict) else ""
        if isinstance(part, dict) and _NAME.fullmatch(name):
            # Without its body, the record is a response with no reason.
            with suppress(OSError, ValueError, RecursionError):
                path = file.beside(f"data/{name}")
                with compression.opened(str(path), path, compression.codec_of(path)) as stream:
                    row = row | {side: part | {f"{side}BodyJson": json.loads(stream.read(RECORD_LIMIT))}}
    return document._replace(value=row)

"""Compression and Parquet: telling them by their first bytes, and proving that they are whole."""

import bz2
import io
import lzma
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from audit.ingest.open.documents import NotALog

PLAIN = "uncompressed"
PARQUET = "parquet"
DECODER_ERRORS = (EOFError, lzma.LZMAError, zlib.error)
_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # the skippable frame that parallel zstd writes first
    b"PAR1": PARQUET,
    b"\xfd7zXZ": "xz",
    **{b"BZh%d" % level: "bzip2" for level in range(1, 10)},
}
_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {"xz": lzma.open, "bzip2": bz2.open}
_ZSTD_IN_A_ZIP = 93  # Python reads this method only from 3.14
_CHUNK, _BUFFER = 1 << 20, 1 << 17


def codec_of(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return codec_in(file.read(8))


def codec_in(start: bytes) -> str:
    return next((name for magic, name in _MAGIC.items() if start.startswith(magic)), PLAIN)


@contextmanager
def opened(name: str, path: Path, codec: str, *, past_hole: bool = False) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed.

    After logrotate's copytruncate, a writer goes on at its old offset, and leaves a hole of NULs at the start.
    """
    with io.BufferedReader(path.open("rb", buffering=0), _BUFFER) as file:
        try:
            stream = file
            if codec in _OPENERS:
                stream = _OPENERS[codec](file)
            elif codec != PLAIN:
                import pyarrow as pa

                stream = io.BufferedReader(pa.input_stream(file, compression=codec))
            if past_hole and stream.peek(4).startswith(bytes(4)):
                while (block := stream.peek(_CHUNK)) and not block[0]:
                    stream.read(len(block) - len(block.lstrip(b"\0")))
            yield stream
        except (OSError, *DECODER_ERRORS) as error:
            if getattr(error, "errno", None):  # the system's error, such as a full disk, and not the decoder's
                raise
            raise damaged(name, codec) from None


def zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.compress_type != _ZSTD_IN_A_ZIP or archive.fp is None:
        return archive.open(member)
    import pyarrow as pa

    archive.fp.seek(member.header_offset + 26)
    archive.fp.seek(sum(struct.unpack("<HH", archive.fp.read(4))), 1)  # past the name and the extra field
    return cast(IO[bytes], pa.input_stream(pa.py_buffer(archive.fp.read(member.compress_size)), compression="zstd"))


def verify(name: str, path: Path, codec: str) -> None:
    """Check that a file is whole.

    DuckDB does not notice an incomplete zstd file, a wrong gzip checksum or a flipped Parquet byte.
    """
    if codec != PARQUET:
        with opened(name, path, codec) as stream:
            while stream.read(_CHUNK):
                pass
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            for _ in pq.ParquetFile(file, page_checksum_verification=True).iter_batches(8192, use_threads=False):
                pass
    except (OSError, pa.ArrowException):
        raise damaged(name, codec) from None


def damaged(name: str, kind: str) -> NotALog:
    kind = {PARQUET: "Parquet", PLAIN: "archive"}.get(kind, kind)
    return NotALog(f"{name} is an incomplete or corrupt {kind} file; export or copy it again")

"""Opening zip files that may be damaged or hostile: pk3s and recordings."""

import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from verimove.errors import BadInput

# What zipfile, and NumPy inside it, raise for bytes that they cannot read.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    tokenize.TokenError,
    EOFError,
    RuntimeError,
    TypeError,
    ValueError,
)


@contextmanager
def open_zip(file: Path | BinaryIO, kind: str) -> Iterator[zipfile.ZipFile]:
    """Open a zip file. Damage that the block meets is a BadInput, which calls the file a `kind`."""
    with damage_in(kind), zipfile.ZipFile(file) as archive:
        yield archive


@contextmanager
def damage_in(kind: str) -> Iterator[None]:
    """Turn what zipfile and NumPy raise for unreadable bytes into a BadInput about a `kind` of file."""
    try:
        yield
    except BadInput:
        raise
    except (*_DAMAGE, MemoryError, OverflowError, SyntaxError) as error:
        raise BadInput(f"not a {kind}, or a damaged one: {error}") from None


def inflate(archive: zipfile.ZipFile, member: zipfile.ZipInfo, limit: int) -> bytes:
    """A member's bytes. Raise BadInput if there would be more than `limit`."""
    check_inflation([member], limit)
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def check_inflation(members: list[zipfile.ZipInfo], limit: int) -> None:
    """Refuse more than `limit` bytes in all, and any compression for which zipfile does not bound memory."""
    for member in members:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput(f"{member.filename} is compressed by a method other than deflate")
    if (size := sum(member.file_size for member in members)) > limit:
        raise BadInput(f"it inflates to {size:,} bytes, past the limit of {limit >> 20} MiB")

"""Opening zip files that may be damaged or hostile: pk3s and recordings."""

import stat
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from verimove.errors import BadInput, reading

PK3 = "pk3 (zip) file"
# What zipfile, and NumPy inside it, raise for bytes that they cannot read.
_ZIP_DAMAGE = zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError
_ARRAY_DAMAGE = tokenize.TokenError, SyntaxError, TypeError, ValueError, MemoryError, OverflowError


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
    except (*_ZIP_DAMAGE, *_ARRAY_DAMAGE) as error:
        raise BadInput(f"not a {kind}, or a damaged one: {error}") from None


def members_of(pk3: Path | BinaryIO, source: str) -> list[zipfile.ZipInfo]:
    """A pk3's directory."""
    with reading(source):
        if isinstance(pk3, Path) and not stat.S_ISREG(pk3.stat().st_mode):
            raise BadInput("it is not an ordinary file, and the name of an unpacked pk3 ends in .pk3dir")
        with open_zip(pk3, PK3) as archive:
            return archive.infolist()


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

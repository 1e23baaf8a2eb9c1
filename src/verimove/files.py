"""Writing a file so that it is either whole or untouched."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]
_NAME_IN_DRAFT = 40  # characters, so that a long name does not make its draft's too long


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes take the place of `path` only if the block succeeds."""
    with drafting(path) as draft, draft.open("wb") as stream:
        yield stream


@contextmanager
def drafting(path: StrPath) -> Iterator[Path]:
    """The same for a writer that opens files itself: yield the name of an empty one."""
    target = Path(path).resolve()
    with _draft_of(path) as draft:
        yield draft
        sync(draft)
        draft.replace(target)


def sync(draft: Path) -> None:
    with draft.open("r+b") as stream:
        os.fsync(stream.fileno())


def check_writable(path: StrPath) -> None:
    """Raise now, before a long job, the error that writing `path` would raise after it."""
    with _draft_of(path):
        pass


@contextmanager
def _draft_of(path: StrPath) -> Iterator[Path]:
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:_NAME_IN_DRAFT]}.{secrets.token_hex(4)}.tmp")
    try:
        draft.touch(_mode_after(path), exist_ok=False)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):  # the block's own trouble
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _mode_after(path: StrPath) -> int:
    """A rename would take the place of anything, even a device or a protected file, and forget its mode."""
    try:
        mode = Path(path).stat().st_mode
    except FileNotFoundError:
        return 0o666
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "it is not an ordinary file", os.fspath(path))
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    return stat.S_IMODE(mode)

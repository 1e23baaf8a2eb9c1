"""Writing a file so that it is either whole or untouched."""

import errno
import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]
_NAME_IN_DRAFT = 40  # characters, so that a long name does not make its draft's too long
_WAITS = 0.05, 0.1, 0.2, 0.4  # seconds between tries of a rename


@contextmanager
def replacing(path: StrPath, *, expendable: bool = False) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes take the place of `path` only if the block succeeds.

    Windows will not replace a file that another program has open. The finished bytes are then kept beside it,
    unless they are `expendable`, and the OSError says where.
    """
    with drafting(path, expendable=expendable) as draft, draft.open("wb") as stream:
        yield stream


@contextmanager
def drafting(path: StrPath, *, expendable: bool = False) -> Iterator[Path]:
    """Like `replacing`, for a writer that opens files itself: yield the name of an empty temporary file."""
    target = Path(path).resolve()
    with _draft_of(path) as draft:
        yield draft
        sync(draft)
        if expendable:
            draft.replace(target)
            return
    try:
        _rename_patiently(draft, target)
    except OSError as error:
        if not draft.exists():
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        name = f"{target.stem[:_NAME_IN_DRAFT]}-{secrets.token_hex(4)}{target.suffix[:_NAME_IN_DRAFT]}"
        with suppress(OSError):
            draft = draft.rename(target.with_name(name))
        cause = f"it cannot be replaced ({error.strerror or error}), as when another program has it open"
        raise OSError(error.errno, f"{cause}. The new file is kept as {draft}", os.fspath(path)) from None


def _rename_patiently(draft: Path, target: Path) -> None:
    """Virus scanners and indexers hold a file for a moment."""
    for seconds in _WAITS:
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(seconds)
    draft.replace(target)


def sync(draft: Path) -> None:
    """Wait until a file's bytes are on the disk."""
    with draft.open("r+b") as stream:
        os.fsync(stream.fileno())


def check_writable(path: StrPath) -> None:
    """Raise now, before a long job, the error that writing `path` would raise after it."""
    with _draft_of(path) as draft:
        draft.unlink()


@contextmanager
def _draft_of(path: StrPath) -> Iterator[Path]:
    """An empty temporary file beside `path`, which is removed if the block fails."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:_NAME_IN_DRAFT]}.{secrets.token_hex(4)}.tmp")
    try:
        draft.touch(_mode_after(path), exist_ok=False)
        try:
            yield draft
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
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

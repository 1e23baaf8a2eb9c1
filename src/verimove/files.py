"""Writing a file so that it is either whole or untouched."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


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
    if target.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.touch(exist_ok=False)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):  # the block's own trouble
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None

"""What is kept on disk between runs. Damage counts as absence, and a write that fails is no error.

An item has a kind, which is its folder, and a key, whose `repr` names it. Its file is a row of records, each
with a length and a hash, since machine code with one wrong bit would crash or give wrong answers.
"""

import contextlib
import functools
import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from verimove.io.files import replacing

_KEPT_FOLDERS = 8
_KEPT_SECONDS = 24 * 3600
_LENGTH_BYTES = 8
_DIGEST_BYTES = 32


def _hash_of_source() -> str:
    digest = hashlib.sha256()
    for folder, _, names in sorted(os.walk(Path(__file__).parents[1])):
        for name in sorted(name for name in names if name.endswith((".py", ".toml"))):
            with contextlib.suppress(FileNotFoundError):  # an editor's lock is a link to nothing
                digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()[:16]


SOURCE = _hash_of_source()


@functools.cache
def folder() -> Path:
    """The cache's folder. Each state of the source has its own, since any edit can change any item."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    root = Path(chosen, "verimove") if chosen else platformdirs.user_cache_path("verimove", appauthor=False)
    ours = root.absolute() / "compiled" / SOURCE
    with contextlib.suppress(OSError):
        if ours.exists():
            os.utime(ours)
        else:
            ours.mkdir(parents=True)
            _remove_old(ours.parent)
    return ours


def _remove_old(parent: Path) -> None:
    used = sorted(((each.stat().st_mtime, each) for each in parent.iterdir()), reverse=True)
    for when, each in used[_KEPT_FOLDERS:]:
        if when < time.time() - _KEPT_SECONDS:
            shutil.rmtree(each, ignore_errors=True)


def path(kind: str, key: object) -> Path:
    """The file of an item."""
    return folder() / kind / _name(key)


def _name(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def read(kind: str, key: object) -> bytes | None:
    """An item's bytes, or None if it is missing or damaged."""
    return get(path(kind, key))


def write(kind: str, key: object, data: bytes) -> None:
    """Keep an item, for this state of the source."""
    if _hash_of_source() == SOURCE:  # if it was edited while we ran, this may come from a mixture of the two
        put(path(kind, key), data)


def lasting_path(kind: str, key: object) -> Path:
    """The file of an item that does not depend on the source, and so outlives its changes."""
    return folder().parents[1] / kind / _name(key)


def get(file: Path) -> bytes | None:
    """The bytes that `put` kept in a file, or None if it is missing or damaged."""
    with contextlib.suppress(OSError):
        return next(_records(file), None)
    return None


def put(file: Path, data: bytes) -> None:
    """Keep bytes in a file, with their hash."""
    with _writing(file), replacing(file, expendable=True) as stream:
        stream.write(_record(file, data))


def append(journal: Path, data: bytes) -> None:
    """Add a record to a journal, for `recover` to find after the process is killed."""
    with _writing(journal), journal.open("ab") as stream:
        stream.write(_record(journal, data))


def recover(journal: Path) -> list[bytes]:
    """The records before the first damaged one. The rest is cut off, so that new ones can follow."""
    whole: list[bytes] = []
    with contextlib.suppress(OSError):
        whole += _records(journal)
        os.truncate(journal, sum(_LENGTH_BYTES + _DIGEST_BYTES + len(each) for each in whole))
    return whole


def plain_file(kind: str, key: object, suffix: str, make: Callable[[Path], object]) -> Path:
    """A file for another program to read, which `make` writes. Its hash is kept beside it."""
    file = path(kind, key).with_suffix(suffix)
    with contextlib.suppress(OSError):
        if read(kind, key) == hashlib.sha256(file.read_bytes()).digest():
            return file
    with _writing(file):
        make(file)
        write(kind, key, hashlib.sha256(file.read_bytes()).digest())
        return file
    make(file := Path(_scratch().name, file.name))
    return file


@functools.cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="verimove-", ignore_cleanup_errors=True)


@contextlib.contextmanager
def _writing(file: Path) -> Iterator[None]:
    with contextlib.suppress(OSError):  # then the write itself fails
        file.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except OSError:
        _complain()


@functools.cache
def _complain() -> None:
    print(f"verimove: cannot write to the cache in {folder()}, so later runs start afresh", file=sys.stderr)


def _digest(file: Path, data: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + data).digest()


def _record(file: Path, data: bytes) -> bytes:
    return len(data).to_bytes(_LENGTH_BYTES) + _digest(file, data) + data


def _records(file: Path) -> Iterator[bytes]:
    content = file.read_bytes()
    end = 0
    while end < len(content):
        start = end + _LENGTH_BYTES + _DIGEST_BYTES
        end = start + int.from_bytes(content[end : end + _LENGTH_BYTES])
        data = content[start:end]
        if end > len(content) or content[start - _DIGEST_BYTES : start] != _digest(file, data):
            return
        yield data

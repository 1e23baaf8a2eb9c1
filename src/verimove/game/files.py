"""A module's read-only view of the user's pk3s and folders. A name is only ever a key of an index."""

import functools
import hashlib
import os
import re
import threading
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from verimove.errors import BadInput, reading
from verimove.io import (
    PK3,
    StrPath,
    damage_in,
    inflate,
    is_pk3dir,
    members_of,
    paks_in,
    read_file,
    say_skipped,
    skipping,
)

MAX_FILES = 500_000  # folders and hidden files count too
MAX_FILE_BYTES = 256 << 20
_STEPS_A_BYTE = 100
_MOST_HASHED = 64 << 20
_ESCAPE = re.compile(r"\.\.|::|^/|^[a-z]:")

# A name, the file that holds it, and its reader, or None for what is counted and not served.
_Entries = Iterator[tuple[str, Path, Callable[[], bytes] | None]]


def normal(name: str) -> str | None:
    """The name as the game compares it, or None if it tries to leave the game's folder."""
    plain = name.lower().replace("\\", "/").removeprefix("/")  # the game allows one leading slash
    return None if _ESCAPE.search(plain) else plain


class Shelf:
    """The files of some pk3s and folders. Later places win.

    In a folder, loose files win over its pk3s and .pk3dir folders, and one that cannot be read is skipped.
    """

    def __init__(self, places: Sequence[StrPath]) -> None:
        self._index: dict[str, Callable[[], bytes]] = {}
        self._holders: dict[str, Path] = {}
        count = 0
        for place in map(Path, places):
            for name, holder, fetch in _in_folder(place) if place.is_dir() else _Pk3(place).entries():
                if (count := count + 1) > MAX_FILES:
                    raise BadInput(f"{place}: the game's files are past the limit of {MAX_FILES:,}")
                if fetch and (key := normal(name)):
                    self._index[key] = fetch
                    self._holders[key] = holder

    def read(self, name: str) -> bytes | None:
        """None if there is no such file. One that is damaged or too large raises BadInput."""
        fetch = self._index.get(normal(name) or "")
        return fetch() if fetch else None

    def names(self) -> Collection[str]:
        return self._index.keys()

    def fingerprint(self) -> str:
        """It changes when a file is added, removed or written, or comes from another place."""
        stamps = {file: (str(file), each.st_size, each.st_mtime_ns) for file, each in self._statuses()}
        listing = [(name, stamps[file]) for name, file in self._holders.items()]
        return hashlib.sha256(repr(listing).encode()).hexdigest()

    @functools.cached_property
    def hashing_steps(self) -> int:
        """What a module may need beyond its usual budget to hash its pk3s, as Excessive Plus does."""
        size = sum(each.st_size for _, each in self._statuses(".pk3"))
        return _STEPS_A_BYTE * min(size, _MOST_HASHED)

    def _statuses(self, suffix: str = "") -> Iterator[tuple[Path, os.stat_result]]:
        for file in set(self._holders.values()):
            if file.name.lower().endswith(suffix):
                with reading(file):
                    status = file.stat()
                yield file, status


class _Pk3:
    """It stays open from its first read, because opening costs as much as listing it."""

    def __init__(self, file: Path, place: Path | None = None) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._place = place or file.absolute()
        self._archive: zipfile.ZipFile | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return _Pk3, (self._file, self._place)

    def entries(self) -> _Entries:
        for member in members_of(self._place, str(self._file)):
            fetch = None if member.filename.endswith("/") else partial(self._read, member)
            yield member.filename, self._place, fetch

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        with self._lock, reading(f"{self._file} ({member.filename})"), damage_in(PK3):
            self._archive = self._archive or zipfile.ZipFile(self._place)
            return inflate(self._archive, member, MAX_FILE_BYTES)


def _in_folder(folder: Path) -> _Entries:
    with reading(folder):
        paks = paks_in(folder)
    for pak in paks:
        with skipping(partial(_say_once, pak.absolute())):
            yield from _loose_files(pak.resolve()) if is_pk3dir(pak) else _Pk3(pak).entries()
    yield from _loose_files(folder.resolve())


@functools.cache
def _say_once(place: Path, complaint: str) -> None:
    """Each game makes its own shelf, and a search plays many."""
    say_skipped(complaint)


def _loose_files(root: Path) -> _Entries:
    waiting: list[tuple[str, tuple[Path, ...]]] = [("", (root,))]  # a prefix, and the real folders on its way
    while waiting:
        prefix, way = waiting.pop()
        entries = []
        with skipping(partial(_say_once, way[-1])), reading(way[-1]), os.scandir(way[-1]) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            real = Path(os.path.realpath(entry))
            inside = real.is_relative_to(root)
            if inside and real.is_dir() and real not in way:
                waiting.append((f"{prefix}{entry.name}/", (*way, real)))
            fetch = partial(_read_loose, real) if inside and real.is_file() else None
            yield prefix + entry.name, real, fetch


def _read_loose(file: Path) -> bytes:
    with reading(file):
        if Path(os.path.realpath(file)) != file or not file.is_file():
            raise BadInput("it was removed or replaced after the game started")
        return read_file(file, MAX_FILE_BYTES)

"""A module's read-only view of the user's pk3s and folders. A name is only ever a key of an index."""

import os
import re
import threading
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from verimove.archives import damage_in, inflate, open_zip
from verimove.errors import BadInput, reading
from verimove.files import StrPath
from verimove.gamefiles import PK3, pk3s_in, read_file

MAX_FILES = 500_000  # folders and hidden files count too
MAX_FILE_BYTES = 256 << 20
_ESCAPE = re.compile(r"\.\.|::|^/|^[a-z]:")

_Entries = Iterator[tuple[str, Callable[[], bytes] | None]]  # None for what is counted and not served


def normal(name: str) -> str | None:
    """The name as the game compares it, or None if it tries to leave the game's folder."""
    plain = name.lower().replace("\\", "/").removeprefix("/")  # the game allows one leading slash
    return None if _ESCAPE.search(plain) else plain


class Shelf:
    """The files of some pk3s and folders. Later places win, and in a folder, loose files win over pk3s."""

    def __init__(self, places: Sequence[StrPath]) -> None:
        self._index: dict[str, Callable[[], bytes]] = {}
        count = 0
        for place in map(Path, places):
            for name, fetch in _in_folder(place) if place.is_dir() else _Pk3(place).entries():
                if (count := count + 1) > MAX_FILES:
                    raise BadInput(f"{place}: the game's files are past the limit of {MAX_FILES:,}")
                if fetch and (key := normal(name)):
                    self._index[key] = fetch

    def read(self, name: str) -> bytes | None:
        """None if there is no such file. One that is damaged or too large raises BadInput."""
        fetch = self._index.get(normal(name) or "")
        return fetch() if fetch else None

    def names(self) -> Collection[str]:
        return self._index.keys()


class _Pk3:
    """It stays open from its first read, because opening costs as much as listing it."""

    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()
        self._archive: zipfile.ZipFile | None = None

    def entries(self) -> _Entries:
        with reading(self._file), open_zip(self._file, PK3) as archive:
            members = archive.infolist()
        for member in members:
            yield member.filename, None if member.filename.endswith("/") else partial(self._read, member)

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        with self._lock, reading(f"{self._file} ({member.filename})"), damage_in(PK3):
            self._archive = self._archive or zipfile.ZipFile(self._file)
            return inflate(self._archive, member, MAX_FILE_BYTES)


def _in_folder(folder: Path) -> _Entries:
    with reading(folder):
        pk3s = pk3s_in(folder)
    for file in pk3s:
        yield from _Pk3(file).entries()
    yield from _loose_files(folder.resolve())


def _loose_files(root: Path) -> _Entries:
    waiting: list[tuple[str, tuple[Path, ...]]] = [("", (root,))]  # a prefix, and the real folders on its way
    while waiting:
        prefix, way = waiting.pop()
        with reading(way[-1]), os.scandir(way[-1]) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            real = Path(os.path.realpath(entry))
            inside = real.is_relative_to(root)
            if inside and real.is_dir() and real not in way:
                waiting.append((f"{prefix}{entry.name}/", (*way, real)))
            yield prefix + entry.name, partial(_read_loose, real) if inside and real.is_file() else None


def _read_loose(file: Path) -> bytes:
    with reading(file):
        if Path(os.path.realpath(file)) != file or not file.is_file():
            raise BadInput("it was removed or replaced after the game started")
        return read_file(file, MAX_FILE_BYTES)

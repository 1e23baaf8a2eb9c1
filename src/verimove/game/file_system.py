"""The files that a module sees, as in `files.c`: a read-only search path, and what it writes, in memory.

A name from the module is only ever a key of an index, and never a path, so it can reach no other file.
"""

import copy
import hashlib
import os
import re
import struct
import threading
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from verimove import io
from verimove.errors import BadInput, reading
from verimove.io import StrPath

MAX_FILES = 500_000  # on the search path. Folders and hidden files count too
MAX_FILE_BYTES = 256 << 20
MAX_HANDLES = 64
MAX_WRITTEN_FILES = 4096
MAX_WRITTEN_BYTES = 64 << 20
FS_READ, FS_WRITE, FS_APPEND, FS_APPEND_SYNC = range(4)
FS_SEEK_CUR, FS_SEEK_END, FS_SEEK_SET = range(3)
_NOT_OPENED = 0, -1  # as a handle and a length
_WRITING = -1  # in place of a position
_CHUNK_BYTES = 1 << 14
_MOST_MISSING_MODELS = 16
_STEPS_PER_HASHED_BYTE = 100
_MOST_HASHED_BYTES = 64 << 20
_LEAVES_FOLDER = re.compile(r"\.\.|::|^/|^[a-z]:")

# An .md3 of version 15 with one frame, and no tags or surfaces: a header of 108 bytes, and the frame's 56.
BLANK_MODEL = struct.pack("<4si64x9i56x", b"IDP3", 15, 0, 1, 0, 0, 0, 108, 164, 164, 164)

# A name, the file that holds it, and its reader, or None for what is counted and not served.
_Entries = Iterator[tuple[str, Path, Callable[[], bytes] | None]]


def normalised(name: str) -> str | None:
    """The name as the game compares it, or None if it tries to leave the game's folder."""
    plain = name.lower().replace("\\", "/").removeprefix("/")  # the game allows one leading slash
    return None if _LEAVES_FOLDER.search(plain) else plain


class OpenFile(NamedTuple):
    """What a file handle stands for. A file that is open for reading holds its whole `data`."""

    name: str
    position: int
    data: bytes = b""

    @property
    def is_for_writing(self) -> bool:
        """Whether it was opened to write or to append."""
        return self.position < 0


class FileSystem:
    """The files of one game. Those that the module has written hide those of the search path.

    With no search path nothing can be read or written, apart from `stand_in`, which serves as any missing
    .md3.
    """

    def __init__(self, search_path: "SearchPath | None", stand_in: bytes) -> None:
        self.search_path = search_path
        self.stand_in = stand_in
        self.handles: dict[int, OpenFile] = {}
        self.missing_models: tuple[str, ...] = ()
        self._written: dict[str, tuple[bytes, ...]] = {}  # in chunks, which snapshots share
        self._written_bytes = 0

    @classmethod
    def holding(cls, written: dict[str, bytes], handles: dict[int, OpenFile]) -> "FileSystem":
        """The file system of a stored snapshot."""
        files = cls(None, b"")
        files.handles = handles
        files._written = {name: (data,) for name, data in written.items()}
        files._written_bytes = sum(map(len, written.values()))
        return files

    def copy(self) -> "FileSystem":
        """An independent copy, for a snapshot."""
        other = copy.copy(self)
        other.restore(self)
        return other

    def restore(self, saved: "FileSystem") -> None:
        """Take over another's written files and handles. The search path and the stand-in stay."""
        self.handles = saved.handles.copy()
        self.missing_models = saved.missing_models
        self._written = saved._written.copy()
        self._written_bytes = saved._written_bytes

    @property
    def file_count(self) -> int:
        """How many names `list` goes through."""
        return len(self._written) + (len(self.search_path.names()) if self.search_path else 0)

    def written_files(self) -> dict[str, bytes]:
        """The contents of the files that the module has written, by name."""
        return {name: b"".join(chunks) for name, chunks in self._written.items()}

    def contents(self, name: str) -> bytes | None:
        """FS_ReadFile, for a normalised name. The result is None if there is no such file."""
        if name in self._written:
            return b"".join(self._written[name])
        data = self.search_path.read(name) if self.search_path else None
        if data is None and name.endswith(".md3"):
            self.missing_models = tuple(dict.fromkeys((*self.missing_models, name)))[:_MOST_MISSING_MODELS]
            return self.stand_in or None
        return data

    def open(self, given_name: str, mode: int, keep_open: bool) -> tuple[int, int]:
        """FS_FOpenFileByMode. Returns the handle and the file's length, or 0 and -1."""
        name = normalised(given_name)
        handle = next((handle for handle in range(1, MAX_HANDLES) if handle not in self.handles), 0)
        if not name or not handle or not FS_READ <= mode <= FS_APPEND_SYNC:
            return _NOT_OPENED
        is_new = name not in self._written
        if mode == FS_READ:
            data = self.contents(name)
            if data is None:
                return _NOT_OPENED
            file = OpenFile(name, 0, data)
        elif self.search_path is None or (is_new and len(self._written) >= MAX_WRITTEN_FILES):
            return _NOT_OPENED
        else:
            if mode == FS_WRITE or is_new:
                self._written_bytes -= sum(map(len, self._written.get(name, ())))
                self._written[name] = (b"",)
            file = OpenFile(name, _WRITING)
        if keep_open:
            self.handles[handle] = file
        return handle, len(file.data)

    def read(self, handle: int, size: int) -> bytes:
        """FS_Read, for a handle that is open."""
        file = self.handles[handle]
        if file.is_for_writing:
            return b""
        data = file.data[file.position : file.position + size]
        self.handles[handle] = file._replace(position=file.position + len(data))
        return data

    def seek(self, handle: int, offset: int, origin: int) -> int:
        """FS_Seek, in a file that is open for reading. Returns 0, or -1 if it cannot."""
        file = self.handles.get(handle)
        if file is None or file.is_for_writing or not FS_SEEK_CUR <= origin <= FS_SEEK_SET:
            return -1
        base = {FS_SEEK_CUR: file.position, FS_SEEK_END: len(file.data), FS_SEEK_SET: 0}[origin]
        self.handles[handle] = file._replace(position=min(max(base + offset, 0), len(file.data)))
        return 0

    def write(self, handle: int, data: bytes) -> None:
        """FS_Write, for a handle that is open."""
        file = self.handles[handle]
        if not file.is_for_writing:
            return
        self._written_bytes += len(data)
        if self._written_bytes > MAX_WRITTEN_BYTES:
            raise BadInput(f"its files are past the limit of {MAX_WRITTEN_BYTES >> 20} MiB, at {file.name!r}")
        *full, last = self._written[file.name]
        self._written[file.name] = (*full, last + data) if len(last) < _CHUNK_BYTES else (*full, last, data)

    def list(self, folder: str, suffix: str) -> list[str]:
        """FS_GetFileList: the files in a folder and its subfolders, or for the suffix "/" those folders."""
        prefix = normalised(folder)
        if prefix is None or self.search_path is None:
            return []
        if prefix:
            prefix = prefix.rstrip("/") + "/"
        names = (*self._written, *self.search_path.names())
        inside = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        if suffix == "/":
            return sorted({name.partition("/")[0] for name in inside if "/" in name})
        return sorted({name for name in inside if name.endswith(suffix.lower()) and name.count("/") <= 1})


class SearchPath:
    """An index of the files in some pk3s and folders. Of two with one name, that of the later path wins.

    In a folder, loose files win over its pk3s and .pk3dir folders, and one that cannot be read is skipped.
    """

    def __init__(self, paths: Sequence[StrPath]) -> None:
        self._readers: dict[str, Callable[[], bytes]] = {}
        self._holders: dict[str, Path] = {}  # the pk3 or the loose file of each name
        count = 0
        for path in map(Path, paths):
            for name, holder, reader in _folder_entries(path) if path.is_dir() else _Pk3(path).entries():
                count += 1
                if count > MAX_FILES:
                    raise BadInput(f"{path}: the game's files are past the limit of {MAX_FILES:,}")
                if reader and (key := normalised(name)):
                    self._readers[key] = reader
                    self._holders[key] = holder

    def read(self, name: str) -> bytes | None:
        """A file's contents, or None if there is none. One that is damaged or too large raises `BadInput`."""
        reader = self._readers.get(normalised(name) or "")
        return reader() if reader else None

    def names(self) -> Collection[str]:
        """The normalised names of all the files."""
        return self._readers.keys()

    def fingerprint(self) -> str:
        """A hash that changes when a file is added, removed or written, or comes from another place."""
        stamps = {file: (str(file), status.st_size, status.st_mtime_ns) for file, status in self._statuses()}
        listing = [(name, stamps[file]) for name, file in self._holders.items()]
        return hashlib.sha256(repr(listing).encode()).hexdigest()

    @cached_property
    def hashing_steps(self) -> int:
        """The extra steps that a module may need to hash its pk3s, as Excessive Plus does."""
        size = sum(status.st_size for _, status in self._statuses(".pk3"))
        return _STEPS_PER_HASHED_BYTE * min(size, _MOST_HASHED_BYTES)

    def _statuses(self, suffix: str = "") -> Iterator[tuple[Path, os.stat_result]]:
        for file in set(self._holders.values()):
            if file.name.lower().endswith(suffix):
                with reading(file):
                    status = file.stat()
                yield file, status


class _Pk3:
    """A pk3, which stays open from its first read, because opening costs as much as listing it."""

    def __init__(self, file: Path, absolute: Path | None = None) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._absolute = absolute or file.absolute()
        self._archive: zipfile.ZipFile | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return _Pk3, (self._file, self._absolute)

    def entries(self) -> _Entries:
        for member in io.members_of(self._absolute, str(self._file)):
            reader = None if member.filename.endswith("/") else partial(self._read, member)
            yield member.filename, self._absolute, reader

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        with self._lock, reading(f"{self._file} ({member.filename})"), io.damage_in(io.PK3):
            self._archive = self._archive or zipfile.ZipFile(self._absolute)
            return io.inflate(self._archive, member, MAX_FILE_BYTES)


def _folder_entries(folder: Path) -> _Entries:
    with reading(folder):
        paks = io.paks_in(folder)
    for pak in paks:
        with io.skipping(partial(_report_skipped_once, pak.absolute())):
            yield from _loose_files(pak.resolve()) if io.is_pk3dir(pak) else _Pk3(pak).entries()
    yield from _loose_files(folder.resolve())


@cache
def _report_skipped_once(absolute: Path, complaint: str) -> None:
    """Name a skipped file only once, although each of many games may index it."""
    io.say_skipped(complaint)


def _loose_files(root: Path) -> _Entries:
    """The entries under a folder. A link is followed only if it stays inside and makes no loop."""
    waiting: list[tuple[str, tuple[Path, ...]]] = [("", (root,))]  # a prefix, and its real folders
    while waiting:
        prefix, parents = waiting.pop()
        folder = parents[-1]
        report = partial(_report_skipped_once, folder)
        entries = []
        with io.skipping(report), reading(folder), os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            real = Path(os.path.realpath(entry))
            inside = real.is_relative_to(root)
            if inside and real.is_dir() and real not in parents:
                waiting.append((f"{prefix}{entry.name}/", (*parents, real)))
            reader = partial(_read_loose, real) if inside and real.is_file() else None
            yield prefix + entry.name, real, reader


def _read_loose(file: Path) -> bytes:
    with reading(file):
        if Path(os.path.realpath(file)) != file or not file.is_file():
            raise BadInput("it was removed or replaced after the game started")
        return io.read_file(file, MAX_FILE_BYTES)

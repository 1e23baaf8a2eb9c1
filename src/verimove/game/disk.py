"""The files of one game: those that the user gave, and what the module writes, which stays in memory."""

import copy
from typing import NamedTuple

from verimove.errors import BadInput
from verimove.game.files import Shelf, normal

READ, WRITE, APPEND, APPEND_AND_SYNC = range(4)
MAX_HANDLES = 64
MAX_WRITTEN_FILES = 4096
MAX_WRITTEN_BYTES = 64 << 20
_CHUNK = 1 << 14
_MOST_MISSING = 16


def blank_model() -> bytes:
    """An .md3 of one frame, with no tags and no surfaces."""
    counts = (0, 1, 0, 0, 0, 108, 164, 164, 164)
    return b"IDP3\x0f" + bytes(67) + b"".join(each.to_bytes(4, "little") for each in counts) + bytes(56)


class Handle(NamedTuple):
    name: str
    place: int  # or -1 if it is open for writing
    data: bytes = b""


class Disk:
    """With no shelf there is no file system, and only the stand-in opens."""

    def __init__(self, shelf: Shelf | None, stand_in: bytes) -> None:
        self.shelf = shelf
        self.stand_in = stand_in
        self.written: dict[str, tuple[bytes, ...]] = {}  # in chunks, which snapshots share
        self.handles: dict[int, Handle] = {}
        self.missing_models: tuple[str, ...] = ()
        self.size = 0

    def copy(self) -> "Disk":
        other = copy.copy(self)
        other.written, other.handles = self.written.copy(), self.handles.copy()
        return other

    def contents(self, name: str) -> bytes | None:
        """Of the file with this normal name, or None."""
        if name in self.written:
            return b"".join(self.written[name])
        data = self.shelf.read(name) if self.shelf else None
        if data is None and name.endswith(".md3"):
            self.missing_models = tuple(dict.fromkeys((*self.missing_models, name)))[:_MOST_MISSING]
            return self.stand_in or None
        return data

    def open(self, given: str, mode: int, keep: bool = True) -> tuple[int, int]:
        """The handle, or 0; and the length, or -1."""
        name = normal(given)
        number = next((number for number in range(1, MAX_HANDLES) if number not in self.handles), 0)
        if not name or not number or not READ <= mode <= APPEND_AND_SYNC:
            return 0, -1
        if mode == READ:
            data = self.contents(name)
            if data is None:
                return 0, -1
            handle = Handle(name, 0, data)
        elif self.shelf is None or (name not in self.written and len(self.written) >= MAX_WRITTEN_FILES):
            return 0, -1
        else:
            if mode == WRITE or name not in self.written:
                self.size -= sum(map(len, self.written.get(name, ())))
                self.written[name] = (b"",)
            handle = Handle(name, -1)
        if keep:
            self.handles[number] = handle
        return number, len(handle.data)

    def read(self, number: int, size: int) -> bytes:
        handle = self.handles.get(number)
        if handle is None or handle.place < 0:
            return b""
        data = handle.data[handle.place : handle.place + size]
        self.handles[number] = handle._replace(place=handle.place + len(data))
        return data

    def seek(self, number: int, offset: int, origin: int) -> int:
        """From the place now, the end or the start, as 0, 1 or 2."""
        handle = self.handles.get(number)
        if handle is None or handle.place < 0 or not 0 <= origin <= 2:
            return -1
        place = offset + (handle.place, len(handle.data), 0)[origin]
        self.handles[number] = handle._replace(place=min(max(place, 0), len(handle.data)))
        return 0

    def write(self, number: int, data: bytes) -> None:
        handle = self.handles.get(number)
        if handle is None or handle.place >= 0:
            return
        self.size += len(data)
        if self.size > MAX_WRITTEN_BYTES:
            raise BadInput(
                f"its files are past the limit of {MAX_WRITTEN_BYTES >> 20} MiB, at {handle.name!r}"
            )
        *full, last = self.written[handle.name]
        self.written[handle.name] = (*full, last + data) if len(last) < _CHUNK else (*full, last, data)

    def list(self, folder: str, suffix: str) -> list[str]:
        """As the engine lists: the files in a folder and its folders' folders, or with "/", those folders."""
        start = normal(folder)
        if start is None or self.shelf is None:
            return []
        start = start.rstrip("/") + "/" * bool(start)
        inside = [
            name[len(start) :] for name in (*self.written, *self.shelf.names()) if name.startswith(start)
        ]
        if suffix == "/":
            return sorted({name.partition("/")[0] for name in inside if "/" in name})
        return sorted({name for name in inside if name.endswith(suffix.lower()) and name.count("/") < 2})

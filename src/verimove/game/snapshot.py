"""A game at one moment, in memory and in a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from verimove.errors import BadInput, reading
from verimove.files import StrPath, replacing
from verimove.game import records
from verimove.game.access import SPARE
from verimove.game.disk import MAX_HANDLES, Disk, Handle
from verimove.game.pages import PAGE, Block, Pages
from verimove.game.records import Annex
from verimove.lowlevel.structs import Array
from verimove.npz import Arrays
from verimove.qvm.module import MAX_MEMORY

FORMAT_VERSION = 1
_Word = Annotated[int, msgspec.Meta(ge=-(1 << 31), lt=1 << 31)]


class Origin(msgspec.Struct, frozen=True):
    """What a game is a game of."""

    module: str
    qvm_sha256: str
    map: str
    bsp_sha256: str
    memory_size: Annotated[int, msgspec.Meta(gt=0, le=MAX_MEMORY)]

    def require(self, theirs: "Origin") -> None:
        """That a snapshot is of the same module and map."""
        for what, key in (("module", "qvm_sha256"), ("map", "bsp_sha256")):
            if getattr(theirs, key) != getattr(self, key) or theirs.memory_size != self.memory_size:
                other, own = (f"{getattr(each, what)} ({getattr(each, key)[:12]})" for each in (theirs, self))
                raise BadInput(f"the snapshot is of the {what} {other}, not of {own}")


class Clock(NamedTuple):
    time: _Word
    next_frame: _Word
    restart_at: _Word | None = None


class _Header(msgspec.Struct):
    origin: Origin
    clock: Clock
    console: tuple[str, ...]
    written: dict[str, bytes]
    handles: dict[Annotated[int, msgspec.Meta(gt=0, lt=MAX_HANDLES)], Handle]


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    origin: Origin
    clock: Clock
    console: tuple[str, ...]
    disk: Disk
    pages: Pages
    first_pages: Pages | None  # None if it is from a file, and its pages lack the module's own
    history: Any = None

    def __repr__(self) -> str:
        return f"<Snapshot of {self.origin.module} on {self.origin.map} at {self.clock.time} ms>"

    def _own_pages(self) -> tuple[Array, Array]:
        return self.pages.beyond(self.first_pages or _no_pages(self.origin))

    def pages_over(self, first_pages: Pages) -> Pages:
        return self.pages if self.first_pages else first_pages.changed(*self._own_pages())

    def save(self, path: StrPath) -> None:
        written = {name: b"".join(chunks) for name, chunks in self.disk.written.items()}
        header = _Header(self.origin, self.clock, self.console, written, self.disk.handles)
        numbers, pages = self._own_pages()
        text = np.frombuffer(msgspec.json.encode(header), np.uint8)
        with replacing(path) as stream:
            np.savez_compressed(
                stream, game_version=FORMAT_VERSION, header=text, numbers=numbers, pages=pages
            )

    @classmethod
    def load(cls, path: StrPath) -> "Snapshot":
        with reading(path):
            arrays = Arrays.read(Path(path), "game snapshot")
            if (version := arrays.take("game_version", int)) != FORMAT_VERSION:
                raise BadInput(f"its format's version is {version}, and this release reads {FORMAT_VERSION}")
            try:
                header = msgspec.json.decode(arrays.take("header", np.uint8, None).tobytes(), type=_Header)
            except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
                raise BadInput(f"its header is damaged: {error}") from None
            numbers, empty = arrays.take("numbers", int, None), _no_pages(header.origin)
            if (np.diff(numbers, prepend=-1, append=empty.count) <= 0).any():
                raise BadInput("it is damaged: its pages are out of order or of range")
            pages = empty.changed(
                numbers, np.ascontiguousarray(arrays.take("pages", np.uint8, len(numbers), PAGE))
            )
            start = header.origin.memory_size + SPARE
            annex = Block(pages).memory[start : start + Annex.dtype.itemsize].view(Annex.dtype)[0]
            writing = {handle.name for handle in header.handles.values() if handle.place < 0}
            if not (_is_sound(annex) and writing <= header.written.keys()):
                raise BadInput("it is damaged: the server's own tables do not fit together")
        disk = Disk(None, b"")
        disk.written, disk.handles = {name: (data,) for name, data in header.written.items()}, header.handles
        disk.size = sum(map(len, header.written.values()))
        return cls(header.origin, header.clock, header.console, disk, pages, None)


def _no_pages(origin: Origin) -> Pages:
    return Pages.empty(origin.memory_size + SPARE + Annex.dtype.itemsize)


def _is_sound(annex: Any) -> bool:
    """All that the kernels take on trust. `next_token` depends on the map, and is bounded at a restore."""
    busy, members = annex["busy"], annex["members"].reshape(-1, records.MAX_ENTITIES)
    listed = [
        (number, sector + 1)
        for sector, count in enumerate(busy["counts"])
        for number in members[sector, :count].tolist()
    ]
    count, index = busy["cvar_count"], annex["cvar_index"]
    return bool(
        sorted(listed)
        == [(number, sector) for number, sector in enumerate(busy["sector"].tolist()) if sector]
        and len(listed) == busy["counts"].sum()
        and busy["counts"].min() >= 0
        and 0 <= count <= records.MAX_CVARS
        and np.array_equal(np.sort(index[index != 0]), np.arange(1, count + 1))
        and not annex["cvars"]["name"][:, -1].any()
        and not annex["cvars"]["value"][:, -1].any()
        and not annex["config"][records.CONFIG_BYTES - 1 :: records.CONFIG_BYTES].any()
        and not annex["userinfo"][records.INFO_BYTES - 1 :: records.INFO_BYTES].any()
        and 0 <= annex["word_count"] <= np.count_nonzero(annex["words"] == 0)
    )

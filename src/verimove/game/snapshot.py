"""A game at one moment, in memory and in a file."""

import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.game import records, texts
from verimove.game.access import SPARE
from verimove.game.command_buffer import MAX_TEXT, CommandBuffer
from verimove.game.disk import MAX_HANDLES, Disk, Handle
from verimove.game.history import Chain, flattened
from verimove.game.pages import PAGE, Block, Pages
from verimove.game.records import Annex
from verimove.game.schedule import frame_msec
from verimove.io import Arrays, StrPath, replacing
from verimove.qvm import MAX_MEMORY

FORMAT_VERSION = 2
_Word = Annotated[int, msgspec.Meta(ge=-(1 << 31), lt=1 << 31)]


class Origin(msgspec.Struct, frozen=True):
    """What a game is a game of. `module` is a file's last name, so that it shows nothing of its folders."""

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
    """The time of the latest command or frame; the server's own, at its last frame; and a restart's."""

    time: _Word
    frame_time: _Word
    restart_at: _Word | None = None


class _Header(msgspec.Struct):
    origin: Origin
    clock: Clock
    console: CommandBuffer
    written: dict[str, bytes]
    handles: dict[Annotated[int, msgspec.Meta(gt=0, lt=MAX_HANDLES)], Handle]


class _FirstHeader(_Header):
    """Version 1 has the time of the next frame in its clock, and the console as lines."""

    console: tuple[str, ...]  # type: ignore[assignment]


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """It never changes, so its copies are itself. Two are equal if they would save the same file."""

    origin: Origin
    clock: Clock
    console: CommandBuffer
    disk: Disk
    pages: Pages
    first_pages: Pages | None  # None if it is from a file, and its pages lack the module's own
    history: Chain | None = None

    def __repr__(self) -> str:
        return f"<Snapshot of {self.origin.module} on {self.origin.map} at {self.clock.time} ms>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Snapshot):
            return NotImplemented
        return self._header() == other._header() and all(
            map(np.array_equal, self._own_pages(), other._own_pages())
        )

    def __hash__(self) -> int:
        return hash((self.origin, self.clock))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """`Pages` hold addresses, which mean nothing to a copy."""
        return _assemble, (self._header(), *self._own_pages(), flattened(self.history))

    def _header(self) -> _Header:
        written = {name: b"".join(chunks) for name, chunks in self.disk.written.items()}
        return _Header(self.origin, self.clock, self.console, written, self.disk.handles)

    def _own_pages(self) -> tuple[Array, Array]:
        return self.pages.beyond(self.first_pages or _no_pages(self.origin))

    def pages_over(self, first_pages: Pages) -> Pages:
        return self.pages if self.first_pages else first_pages.changed(*self._own_pages())

    def save(self, path: StrPath) -> None:
        """Write it as an .npz file, with only the pages that differ from the module's own."""
        numbers, pages = self._own_pages()
        text = np.frombuffer(msgspec.json.encode(self._header()), np.uint8)
        with replacing(path) as stream:
            np.savez_compressed(
                stream, game_version=FORMAT_VERSION, header=text, numbers=numbers, pages=pages
            )

    @classmethod
    def load(cls, path: StrPath) -> "Snapshot":
        """Read a file of any version."""
        with reading(path):
            arrays = Arrays.read(Path(path), "game snapshot")
            if not 1 <= (version := arrays.take("game_version", int)) <= FORMAT_VERSION:
                raise BadInput(
                    f"its format's version is {version}, and this release reads 1 to {FORMAT_VERSION}"
                )
            try:
                text = arrays.take("header", np.uint8, None).tobytes()
                header = msgspec.json.decode(text, type=_FirstHeader if version == 1 else _Header)
            except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
                raise BadInput(f"its header is damaged: {error}") from None
            numbers = arrays.take("numbers", int, None)
            empty = _no_pages(header.origin)
            if (np.diff(numbers, prepend=-1, append=empty.count) <= 0).any():
                raise BadInput("it is damaged: its pages are out of order or of range")
            contents = np.ascontiguousarray(arrays.take("pages", np.uint8, len(numbers), PAGE))
            block = Block(empty.changed(numbers, contents))
            start = header.origin.memory_size + SPARE
            annex = block.memory[start : start + Annex.dtype.itemsize].view(Annex.dtype)[0]
            writing = {handle.name for handle in header.handles.values() if handle.place < 0}
            if not (_is_sound(annex) and writing <= header.written.keys()):
                raise BadInput("it is damaged: the server's own tables do not fit together")
            if isinstance(header, _FirstHeader):
                header = _migrate(header, annex)
                block.mark(start, Annex.dtype.itemsize)
                numbers, contents = block.save().beyond(empty)
            if header.console.wait < 0:
                raise BadInput("its header is damaged: the console waits for fewer than no frames")
            texts.checked(header.console.text, "the console's text", MAX_TEXT + 1)
        return _assemble(header, numbers, contents)


def _assemble(header: _Header, numbers: Array, contents: Array, calls: Chain | None = None) -> Snapshot:
    disk = Disk(None, b"")
    disk.written = {name: (data,) for name, data in header.written.items()}
    disk.handles = header.handles
    disk.size = sum(map(len, header.written.values()))
    pages = _no_pages(header.origin).changed(numbers, contents)
    return Snapshot(header.origin, header.clock, header.console, disk, pages, None, calls)


def _migrate(header: _FirstHeader, annex: Any) -> _Header:
    """From version 1, whose annex is changed in place. Each cvar's value stands in for its lost default."""
    cvars = annex["cvars"][: annex["busy"]["cvar_count"]]
    annex["busy"]["slots"] = records.MAX_CLIENTS
    named = {texts.decoded(cvar["name"].tobytes()).lower(): cvar for cvar in cvars}
    msec = frame_msec(
        int(named["sv_fps"]["integer"]) if "sv_fps" in named else 0,
        float(named["timescale"]["number"]) if "timescale" in named else 1,
    )
    time, next_frame, restart_at = header.clock
    return _Header(
        msgspec.structs.replace(header.origin, module=last_name(header.origin.module)),
        Clock(time, max(next_frame - msec, 0), restart_at),
        CommandBuffer("".join(f"{line}\n" for line in header.console)[:MAX_TEXT]),
        header.written,
        header.handles,
    )


def last_name(source: str) -> str:
    """Of a module's file, from a source such as `C:\\Games (old)\\pak8.pk3 (vm/qagame.qvm)`."""
    return PureWindowsPath(re.sub(r" \([^()]*\)$", "", source)).name


def _no_pages(origin: Origin) -> Pages:
    return Pages.empty(origin.memory_size + SPARE + Annex.dtype.itemsize)


def _is_sound(annex: Any) -> bool:
    """All that the kernels take on trust. `next_token` depends on the map, and is bounded at a restore."""
    busy = annex["busy"]
    members = annex["members"].reshape(-1, records.MAX_ENTITIES)
    listed = [
        (number, sector + 1)
        for sector, count in enumerate(busy["counts"])
        for number in members[sector, :count].tolist()
    ]
    count = busy["cvar_count"]
    index = annex["cvar_index"]
    return bool(
        sorted(listed)
        == [(number, sector) for number, sector in enumerate(busy["sector"].tolist()) if sector]
        and len(listed) == busy["counts"].sum()
        and busy["counts"].min() >= 0
        and 0 <= count <= records.MAX_CVARS
        and np.array_equal(np.sort(index[index != 0]), np.arange(1, count + 1))
        and not annex["cvars"]["name"][:, -1].any()
        and not annex["cvars"]["value"][:, -1].any()
        and not annex["cvar_strings"]["reset"][:, -1].any()
        and not annex["cvar_strings"]["latched"][:, -1].any()
        and 0 <= busy["slots"] <= records.MAX_CLIENTS
        and not annex["config"][records.CONFIG_BYTES - 1 :: records.CONFIG_BYTES].any()
        and not annex["userinfo"][records.INFO_BYTES - 1 :: records.INFO_BYTES].any()
        and 0 <= annex["word_count"] <= np.count_nonzero(annex["words"] == 0)
    )

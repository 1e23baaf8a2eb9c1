"""A game at one moment, in memory and in a file. `docs/formats.md` describes the file."""

import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import DEFAULT_SNAP, Snap
from verimove.errors import BadInput, reading
from verimove.game.calls import History, all_calls
from verimove.game.console import MAX_BUFFER_TEXT, CommandBuffer
from verimove.game.constants import CONFIG_BYTES, INFO_BYTES, MAX_CLIENTS, MAX_CVARS, MAX_ENTITIES
from verimove.game.file_system import MAX_HANDLES, FileSystem, OpenFile
from verimove.game.pages import PAGE_BYTES, PagedMemory, PageTable
from verimove.game.server import Clock, frame_msec_of
from verimove.game.state import ServerState, block_size, state_offset
from verimove.game.text import as_received, from_c_string
from verimove.io import Arrays, StrPath, replacing
from verimove.maps import DEFAULT_COLLISION, Collision
from verimove.qvm import MAX_MEMORY

FORMAT_VERSION = 2


class GameOrigin(msgspec.Struct, frozen=True, omit_defaults=True):
    """The module, map and arithmetic of a game. `module` is only a file's name, to show no folder."""

    module: str
    qvm_sha256: str
    map: str
    bsp_sha256: str
    memory_size: Annotated[int, msgspec.Meta(gt=0, le=MAX_MEMORY)]
    collision: Collision = DEFAULT_COLLISION
    snap: Snap = DEFAULT_SNAP

    def require_same(self, theirs: "GameOrigin") -> None:
        """Raise `BadInput` unless a snapshot's origin has the same module, map and arithmetic."""
        for what, key in (("module", "qvm_sha256"), ("map", "bsp_sha256")):
            if getattr(theirs, key) != getattr(self, key) or theirs.memory_size != self.memory_size:
                other, own = (f"{getattr(each, what)} ({getattr(each, key)[:12]})" for each in (theirs, self))
                raise BadInput(f"the snapshot is of the {what} {other}, not of {own}")
        for key in ("collision", "snap"):
            if getattr(theirs, key) != getattr(self, key):
                raise BadInput(f"the snapshot has the {key} {getattr(theirs, key)}, not {getattr(self, key)}")


class _Header(msgspec.Struct):
    """All of a snapshot but its pages, as the file has it in JSON."""

    origin: GameOrigin
    clock: Clock
    console: CommandBuffer
    written: dict[str, bytes]
    handles: dict[Annotated[int, msgspec.Meta(gt=0, lt=MAX_HANDLES)], OpenFile]


class _HeaderOfVersion1(_Header):
    """Version 1 has the time of the next frame in its clock, and the console as lines."""

    console: tuple[str, ...]  # type: ignore[assignment]


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """A game at one moment, from `Game.snapshot` or `load`, for `Game.restore`. Its fields are internal.

    It never changes, so its copies are itself. Two are equal if they would save the same file.

    The fields are the `origin`, which names the module, map and arithmetic; the `clock`; the lines that wait
    at the `console`; the `file_system`'s written and open files; the memory's `pages`, and the module's own
    `initial_pages`; and the `history` of calls, if the game records.
    """

    origin: GameOrigin
    clock: Clock
    console: CommandBuffer
    file_system: FileSystem
    pages: PageTable
    initial_pages: PageTable | None  # the module's own; None if it is from a file, and `pages` lacks them
    history: History | None = None

    def __repr__(self) -> str:
        return f"<Snapshot of {self.origin.module} on {self.origin.map} at {self.clock.time} ms>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Snapshot):
            return NotImplemented
        if self._header() != other._header():
            return False
        return all(map(np.array_equal, self._changed_pages(), other._changed_pages()))

    def __hash__(self) -> int:
        return hash((self.origin, self.clock))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A page table holds addresses, and pickle would recurse through a long history: so flatten both."""
        history = None if self.history is None else ((), *all_calls(self.history))
        return _assemble, (self._header(), *self._changed_pages(), history)

    def _header(self) -> _Header:
        files = self.file_system
        return _Header(self.origin, self.clock, self.console, files.written_files(), files.handles)

    def _changed_pages(self) -> tuple[Array, Array]:
        """The numbers and contents of the pages that differ from the module's as it is loaded."""
        return self.pages.difference(self.initial_pages or _zero_pages(self.origin))

    def _pages_over(self, initial_pages: PageTable) -> PageTable:
        """The whole block, given the module's own pages."""
        return self.pages if self.initial_pages else initial_pages.replaced(*self._changed_pages())

    def save(self, path: StrPath) -> None:
        """Write it to `path` as an .npz file, with only the pages that differ from the module's own."""
        numbers, pages = self._changed_pages()
        header = np.frombuffer(msgspec.json.encode(self._header()), np.uint8)
        with replacing(path) as out:
            np.savez_compressed(out, game_version=FORMAT_VERSION, header=header, numbers=numbers, pages=pages)

    @classmethod
    def load(cls, path: StrPath) -> "Snapshot":
        """Read a file of any version from `path`. Raises `BadInput` if it is missing or damaged."""
        with reading(path):
            arrays = Arrays.read(Path(path), "game snapshot")
            header = _read_header(arrays)
            zeros = _zero_pages(header.origin)
            numbers = arrays.take("numbers", int, None)
            if (np.diff(numbers, prepend=-1, append=zeros.page_count) <= 0).any():
                raise BadInput("it is damaged: its pages are out of order or of range")
            contents = np.ascontiguousarray(arrays.take("pages", np.uint8, len(numbers), PAGE_BYTES))

            block = PagedMemory(zeros.replaced(numbers, contents))
            start = state_offset(header.origin.memory_size)
            state = block.memory[start : start + ServerState.dtype.itemsize].view(ServerState.dtype)[0]
            being_written = {file.name for file in header.handles.values() if file.is_for_writing}
            if not (_is_consistent(state) and being_written <= header.written.keys()):
                raise BadInput("it is damaged: the server's own tables do not fit together")
            if isinstance(header, _HeaderOfVersion1):
                header = _upgrade_version_1(header, state)
                block.mark_dirty(start, ServerState.dtype.itemsize)
                numbers, contents = block.save().difference(zeros)
            if header.console.wait < 0:
                raise BadInput("its header is damaged: the console waits for fewer than no frames")
            as_received(header.console.text, "the console's text", MAX_BUFFER_TEXT + 1)
        return _assemble(header, numbers, contents)


def module_file_name(source: str) -> str:
    """The name of a module's file, from a source such as `C:\\Games (old)\\pak8.pk3 (vm/qagame.qvm)`."""
    return PureWindowsPath(re.sub(r" \([^()]*\)$", "", source)).name


def _read_header(arrays: Arrays) -> _Header:
    version = arrays.take("game_version", int)
    if not 1 <= version <= FORMAT_VERSION:
        raise BadInput(f"its format's version is {version}, and this release reads 1 to {FORMAT_VERSION}")
    try:
        text = arrays.take("header", np.uint8, None).tobytes()
        return msgspec.json.decode(text, type=_HeaderOfVersion1 if version == 1 else _Header)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise BadInput(f"its header is damaged: {error}") from None


def _assemble(header: _Header, numbers: Array, contents: Array, history: History | None = None) -> Snapshot:
    file_system = FileSystem.holding(header.written, header.handles)
    pages = _zero_pages(header.origin).replaced(numbers, contents)
    return Snapshot(header.origin, header.clock, header.console, file_system, pages, None, history)


def _zero_pages(origin: GameOrigin) -> PageTable:
    return PageTable.zeros(block_size(origin.memory_size))


def _upgrade_version_1(header: _HeaderOfVersion1, state: Any) -> _Header:
    """It changes `state` in place. Each cvar's value stands in for its lost default."""
    state["hot"]["slots"] = MAX_CLIENTS
    rows = state["cvars"][: state["hot"]["cvar_count"]]
    cvars = {from_c_string(row["name"].tobytes()).lower(): row for row in rows}
    sv_fps = int(cvars["sv_fps"]["integer"]) if "sv_fps" in cvars else 0
    timescale = float(cvars["timescale"]["number"]) if "timescale" in cvars else 1
    time, next_frame, restart_at = header.clock
    return _Header(
        msgspec.structs.replace(header.origin, module=module_file_name(header.origin.module)),
        Clock(time, max(next_frame - frame_msec_of(sv_fps, timescale), 0), restart_at),
        CommandBuffer("".join(f"{line}\n" for line in header.console)[:MAX_BUFFER_TEXT]),
        header.written,
        header.handles,
    )


def _is_consistent(state: Any) -> bool:
    """Check all that the kernels take on trust. `next_token` depends on the map, so `restore` bounds it."""
    hot = state["hot"]
    counts = hot["sector_counts"]
    members = state["sector_entities"].reshape(-1, MAX_ENTITIES)
    lists = [members[sector, :count].tolist() for sector, count in enumerate(counts)]
    listed = [(entity, sector + 1) for sector, entities in enumerate(lists) for entity in entities]
    linked = [(entity, sector) for entity, sector in enumerate(hot["entity_sectors"].tolist()) if sector]
    cvar_hash = state["cvar_hash"]
    string_tables = (
        state["cvars"]["name"],
        state["cvars"]["value"],
        state["cvar_strings"]["reset"],
        state["cvar_strings"]["latched"],
        state["config_strings"].reshape(-1, CONFIG_BYTES),
        state["userinfo"].reshape(-1, INFO_BYTES),
    )
    return bool(
        sorted(listed) == linked
        and len(listed) == counts.sum()
        and counts.min() >= 0
        and 0 <= hot["cvar_count"] <= MAX_CVARS
        and np.array_equal(np.sort(cvar_hash[cvar_hash != 0]), np.arange(1, hot["cvar_count"] + 1))
        and not any(table[:, -1].any() for table in string_tables)  # each string ends within its row
        and 0 <= hot["slots"] <= MAX_CLIENTS
        and 0 <= state["argc"] <= np.count_nonzero(state["argv"] == 0)
    )

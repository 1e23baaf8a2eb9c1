"""A game with one client as compiled code plays it: a step at a time, with rewinding, and with no Python.

Searches and environments use this. It leaves out the console: lines that the module sends there are not run,
and the frame rate stays as it was. Nor does it move the `Game`'s own clock or history, so a result is always
replayed through `Game.play`.
"""

import hashlib
from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.errors import BadInput
from verimove.game.calls import (
    ModuleCall,
    begin_call,
    begin_frame,
    call_module,
    player_state,
    set_player_state,
)
from verimove.game.constants import GAME_CLIENT_THINK, GAME_RUN_FRAME
from verimove.game.game import Game
from verimove.game.pages import LINE_BYTES, PAGE_BYTES, DiffLine, apply_diff, take_diff
from verimove.game.server import LONGEST_LEAP
from verimove.game.state import HotState, ServerContext
from verimove.game.syscalls.vm_memory import mark_dirty
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Elsewhere, Int64, Ptr, Struct, allocate
from verimove.qvm import STACK_BYTES, FaultKind, jit

_HOT_BYTES = HotState.dtype.itemsize
_NO_FAULT = int(FaultKind.NONE)


class SoloData(Struct):
    """A `SoloGame` as kernels see it."""

    server: Annotated[ServerContext, Elsewhere()]
    base: Ptr[Int64]  # the `PageTable` of the start
    page_count: int
    untracked_bytes: int  # at the start of the memory, whose writes nothing marks
    client: int
    frame_msec: int
    start_frame_time: int  # the server's clock at the start, which may be ahead of its last frame


class SoloGame:
    """A fork of a game that has one client. Its state now is the *start*, and `data` is its `SoloData`."""

    def __init__(self, game: Game) -> None:
        if len(game.clients) != 1:
            raise BadInput(f"this needs a game with one client, and it has {len(game.clients)}")
        self.game = game.fork()
        self._start = self.game.snapshot()
        instance = self.game._instance
        self._base = instance.save()
        self.most_lines = self._base.page_count * PAGE_BYTES // LINE_BYTES  # that a diff can have
        self.data = allocate(SoloData, 1)
        self.data["server"] = address_of(instance.context_array)
        self.data["base"] = address_of(self._base.addresses)
        self.data["page_count"] = self._base.page_count
        if not isinstance(instance.engine, jit.Compiler):
            self.data["untracked_bytes"] = len(instance.memory) - STACK_BYTES
        self.data["client"] = game.clients[0]
        self.data["frame_msec"] = self.game._server.frame_msec
        self.data["start_frame_time"] = self.game._server.clock.frame_time

    @property
    def player_address(self) -> int:
        """Of the client's state, in the module's own memory."""
        instance = self.game._instance
        offset = instance.hot.states_at + self.game.clients[0] * instance.hot.state_size
        return address_of(instance.block.memory) + int(offset & len(instance.memory) - 1)

    def reset(self) -> None:
        """Go back to the start, also in what `rewind` leaves: written files and the console's buffer."""
        self.game.restore(self._start)

    def reset_host(self) -> None:
        """Take back only what `rewind` leaves. It is needed only once `has_entered_python`."""
        self.game._instance.file_system.restore(self._start.file_system)
        self.game._instance.cvars.forget_handles()
        self.game._console.buffer = self._start.console

    def failure(self) -> BaseException:
        """Why `play_step` has just returned False: `Ended`, or an interrupt during a system call."""
        instance = self.game._instance
        has_fault = instance.context.host.machine.fault
        error = instance._end_at_fault() if has_fault else instance.end("its client was dropped")
        instance.ended = None  # `rewind` revives it
        return error

    def start_digest(self) -> bytes:
        """A hash of the start. Games that have the same one can load each other's diffs."""
        numbers, contents = self._base.difference(self.game._instance.initial_pages)
        digest = hashlib.sha256(f"{self.game.module.sha256} {self.game.world.sha256}".encode())
        digest.update(numbers.tobytes() + contents.tobytes())
        return digest.digest()


@inline
def solo_player(solo: SoloData) -> PlayerState:
    """The client's state, in the module's own memory."""
    return player_state(solo.server, solo.client)


@inline
def set_solo_player(solo: SoloData, state: PlayerState) -> None:
    """Give the client a state, as `Game.set_state` does with no shift."""
    set_player_state(solo.server, solo.client, state)


@inline
def has_entered_python(solo: SoloData) -> bool:
    """Whether Python has served a system call, such as for a file, since this was last asked."""
    has_entered = solo.server.handler_finished
    solo.server.handler_finished = False
    return has_entered


@inline
def mark_stack(solo: SoloData) -> None:
    """Have the next `rewind` take in the stack, in case the module reads a local before writing it."""
    machine = solo.server.host.machine
    mark_dirty(solo.server, machine.memory + (machine.mask + 1 - STACK_BYTES), STACK_BYTES)


@kernel
def play_step(solo: SoloData, command: Command) -> bool:
    """Let the client think, and run the frames that are then due. Returns False if the game has ended.

    So it does for a command that is over a minute ahead, which `Game.play` refuses.
    """
    server = solo.server
    hot = server.state.hot
    call = local(ModuleCall)
    call.number = GAME_CLIENT_THINK
    call.arguments[0] = solo.client
    call.arguments[1] = 0
    call.arguments[2] = 0
    copy(call.command, command)
    copy(hot.commands[solo.client], command)
    due = max(hot.time, solo.start_frame_time) + solo.frame_msec
    if command.server_time > due + LONGEST_LEAP:
        return False
    while hot.connected[solo.client] and not server.host.machine.fault:
        begin_call(server)
        if call.number == GAME_RUN_FRAME:
            begin_frame(server, call.arguments[0])
        call_module(server, call)
        if due > command.server_time:
            return not server.host.machine.fault
        call.number = GAME_RUN_FRAME
        call.arguments[0] = due
        due += solo.frame_msec
    return False


@kernel
def rewind(solo: SoloData, diff: Ptr[DiffLine], room: int) -> int:
    """Go back to the start, even if the game has ended, and write what differed from it to `diff`.

    Returns the number of lines. If that is more than `room`, the diff is of no use.
    """
    server = solo.server
    machine = server.host.machine
    mark_dirty(server, server.state.hot, _HOT_BYTES)
    mark_dirty(server, machine.memory, solo.untracked_bytes)
    machine.fault = _NO_FAULT
    server.sector_version += 1
    return take_diff(machine.memory, solo.base, solo.page_count, diff, room)


@inline
def load_diff(solo: SoloData, diff: Ptr[DiffLine], count: int) -> None:
    """Go from the start to the state that `rewind` left, in this or any `SoloGame` with the same start."""
    apply_diff(solo.server.host.machine.memory, diff, count)
    solo.server.sector_version += 1

"""The entry point that moves a batch of players by a module's code."""

from typing import Annotated

from verimove.compiled import entry, inline
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import call_address, copy, local, shift, view
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, UInt8
from verimove.maps.collision.tables import Tracer
from verimove.movement.modules.host import POINT_CONTENTS, TRACE, Host
from verimove.movement.modules.profile import MAX_FRAME_BYTES, MAX_SETTINGS
from verimove.movement.records import FINAL, MAX_TOUCHED, WITH_DETAILS, Details, Memory
from verimove.movement.sharing import Share, my_turns
from verimove.qvm.machine import ENTRY_FRAME
from verimove.qvm.module import STACK_BYTES

STEPS_A_FRAME = 1_000_000_000
_DETAIL_WORDS = Details.dtype.itemsize // 4


class Call(Struct):
    """How to call the module. Offsets are in its pmove_t."""

    run: Int64
    program: Int64
    entry: int
    size: int
    state: int
    command: int
    trace: int
    contents: int
    setting_count: int
    settings: Annotated[Ptr[int], Inline(MAX_SETTINGS)]
    details: Annotated[Ptr[int], Inline(_DETAIL_WORDS)]  # where each word of Details is, or -1


class Seat(Struct, size=256):
    """One thread's host, on cache lines of its own."""

    host: Host


class _Word(Struct):
    value: int


@inline
def _word(frame: Ptr[UInt8], offset: int) -> _Word:
    return view(_Word, frame + offset)


@inline
def _report(details: Details, call: Call, frame: Ptr[UInt8]) -> None:
    for index in range(_DETAIL_WORDS):
        offset = call.details[index]
        view(_Word, shift(details, 4 * index)).value = _word(frame, offset).value if offset >= 0 else 0
    for index in range(max(details.numtouch, 0), MAX_TOUCHED):
        details.touchents[index] = 0


@entry("the modules' movement")
def move_all(
    thread: int,
    tracer: Tracer,
    threads: int,
    memories: Ptr[Memory],
    remembered: bool,
    tickets: Ptr[int],
    order: Ptr[Int64],
    ordered: bool,
    seats: Ptr[Seat],
    call: Call,
    settings: Ptr[int],
    settings_step: int,
    states: Ptr[PlayerState],
    commands: Ptr[Command],
    state_stride: int,
    player_stride: int,
    frame_stride: int,
    frames: int,
    keep: int,
    results: Ptr[PlayerState],
    details: Ptr[Details],
    begin: int,
    end: int,
) -> int:
    """As Quake 3's `move_all`. A player that cannot be played leaves its fault in the thread's machine.

    The pmove_t and the state lie at the far end of the module's stack, where none of its data is.
    """
    host = seats[thread].host
    machine, host.tracer = host.machine, tracer
    frame_at = machine.mask + 1 - STACK_BYTES
    frame, ps = machine.memory + frame_at, view(PlayerState, machine.memory + (frame_at + MAX_FRAME_BYTES))
    for turn in my_turns(local(Share), tickets, 1 if ordered else threads, thread, end - begin, frames):
        player = order[begin + turn] if ordered else begin + turn
        host.memory = memories[player if remembered else thread]
        copy(ps, shift(states, player * state_stride)[0])
        for number in range(frames):
            for offset in range(call.size):
                frame[offset] = 0
            copy(
                view(Command, frame + call.command),
                shift(commands, player * player_stride + number * frame_stride)[0],
            )
            _word(frame, call.state).value = frame_at + MAX_FRAME_BYTES
            _word(frame, call.trace).value, _word(frame, call.contents).value = ~TRACE, ~POINT_CONTENTS
            for index in range(call.setting_count):
                _word(frame, call.settings[index]).value = settings[player * settings_step + index]
            _word(machine.memory, machine.mask + 1 - ENTRY_FRAME + 8).value, machine.steps = (
                frame_at,
                STEPS_A_FRAME,
            )
            call_address(call.run, machine, call.program, call.entry)
            if machine.fault:
                return player
            if keep != FINAL:
                results[player * frames + number] = ps
            if keep == WITH_DETAILS:
                _report(details[player * frames + number], call, frame)
        if keep == FINAL:
            results[player] = ps
    return -1

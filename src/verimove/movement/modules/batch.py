"""The entry point that moves a batch of players by a module's code."""

from typing import Annotated

from verimove.arithmetic import expect_turns
from verimove.compiled import entry, inline
from verimove.game import Host
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import call_address, copy, local, shift, view
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, UInt8, Word
from verimove.maps.collision import Memory, Tracer
from verimove.movement.clock import overflows
from verimove.movement.modules.profile import MAX_SETTINGS
from verimove.movement.records import FINAL, MAX_TOUCHED, WITH_DETAILS, Details
from verimove.movement.sharing import Share, my_turns
from verimove.qvm import MAX_ARGUMENTS, Machine

_MAX_STEADY = 4
_DETAIL_WORDS = Details.dtype.itemsize // 4


class Patch(Struct):
    """The word at the address keeps some of its bits, and gets others."""

    address: int
    keep: int
    value: int


class Call(Struct):
    """How to call the module. Offsets are in its pmove_t."""

    run: Int64
    program: Int64
    steps: Int64  # the budget of a frame
    patches: Ptr[Patch]  # a row for each physics: those to make before each frame, then before each player
    frame_patches: int
    row_length: int
    physics_column: int  # the setting that is one less than the row, or -1
    entry: int
    size: int
    command: int
    frame_at: int
    state_at: int
    pitch_offset: int
    steady_count: int
    steady_at: Annotated[Ptr[int], Inline(_MAX_STEADY)]  # the addresses of pointers that must not change
    steady: Annotated[Ptr[int], Inline(_MAX_STEADY)]
    setting_count: int
    settings: Annotated[Ptr[int], Inline(MAX_SETTINGS)]
    details: Annotated[Ptr[int], Inline(_DETAIL_WORDS)]  # where each word of Details is, or -1


class Seat(Struct, size=1408):
    """One thread's host, on cache lines of its own."""

    host: Host


@inline
def _word(frame: Ptr[UInt8], offset: int) -> Word:
    return view(Word, frame + offset)


@inline
def _report(row: Ptr[Details], call: Call, frame: Ptr[UInt8]) -> None:
    details = row[0]
    for index in range(_DETAIL_WORDS):
        offset = call.details[index]
        view(Word, shift(row, 4 * index)).value = _word(frame, offset).value if offset >= 0 else 0
    for index in range(max(details.numtouch, 0), MAX_TOUCHED):
        details.touchents[index] = 0


@inline
def _patch(memory: Ptr[UInt8], patches: Ptr[Patch], first: int, end: int) -> None:
    for index in range(first, end):
        patch = patches[index]
        word = _word(memory, patch.address)
        word.value = word.value & patch.keep | patch.value


@inline
def _play_frame(
    machine: Machine, call: Call, command: Command, settings: Ptr[int], patches: Ptr[Patch]
) -> bool:
    memory = machine.memory
    frame = machine.memory + call.frame_at
    for offset in range(call.size):
        frame[offset] = 0
    _patch(memory, patches, 0, call.frame_patches)
    copy(view(Command, frame + call.command), command)
    for index in range(call.setting_count):
        _word(frame, call.settings[index]).value = settings[index]
    for index in range(call.steady_count):
        _word(memory, call.steady_at[index]).value = call.steady[index]
    _word(memory, machine.mask + 1 - 4 * MAX_ARGUMENTS).value = call.frame_at
    machine.steps = call.steps
    call_address(call.run, machine, call.program, call.entry)
    index = 0
    while index < call.steady_count and _word(memory, call.steady_at[index]).value == call.steady[index]:
        index += 1
    return index == call.steady_count and not machine.fault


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
    may_overflow: bool,
    results: Ptr[PlayerState],
    details: Ptr[Details],
    begin: int,
    end: int,
) -> int:
    """As Quake 3's `move_all`. A player that cannot be played leaves any fault in the thread's machine."""
    host = seats[thread].host
    machine = host.machine
    host.tracer = tracer
    ps = view(PlayerState, machine.memory + call.state_at)
    for turn in my_turns(local(Share), tickets, 1 if ordered else threads, thread, end - begin, frames):
        player = order[begin + turn] if ordered else begin + turn
        host.memory = memories[player if remembered else thread]
        script = shift(commands, player * player_stride)
        copy(ps, shift(states, player * state_stride)[0])
        own = settings + player * settings_step
        patches = call.patches + call.row_length * (
            own[call.physics_column] + 1 if call.physics_column >= 0 else 0
        )
        _patch(machine.memory, patches, call.frame_patches, call.row_length)
        time = ps.commandTime
        for number in range(frames):
            command = shift(script, number * frame_stride)[0]
            if overflows(time, command.server_time) and not may_overflow:
                return player
            time = command.server_time
            following = shift(script, min(number + 1, frames - 1) * frame_stride)[0]
            expect_turns(host.turns, ps, following, call.pitch_offset)
            if not _play_frame(machine, call, command, own, patches):
                return player
            if keep != FINAL:
                results[player * frames + number] = ps
            if keep == WITH_DETAILS:
                _report(details + (player * frames + number), call, machine.memory + call.frame_at)
        if keep == FINAL:
            results[player] = ps
    return -1

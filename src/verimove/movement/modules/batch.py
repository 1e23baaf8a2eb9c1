"""The kernel that moves a batch of players by calling a module's `Pmove`, and serves its system calls."""

from typing import Annotated

from verimove.arithmetic import prefetch_sines
from verimove.compiled import apart, entry, inline
from verimove.game import POINT_CONTENTS, PRINT, SNAP_VECTOR, TRACE, Host, queries
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import call_address, copy, local, shift, view
from verimove.lowlevel.structs import CACHE_LINE, Elsewhere, Inline, Int64, Ptr, Struct, UInt8, Word
from verimove.maps.collision import TraceHit
from verimove.movement.clock import overflows
from verimove.movement.job import (
    FINAL,
    MAX_TOUCHED,
    NONE_REFUSED,
    WITH_DETAILS,
    Details,
    MoveJob,
    WorkShare,
    player_at,
    setting_of,
    shared_range,
    trace_cache_of,
)
from verimove.movement.modules.profile import MAX_SETTINGS
from verimove.qvm import COS, MAX_ARGUMENTS, SIN, Machine, serve

ABSENT = -1  # as an offset or an index
_MAX_POINTERS = 4
_DETAIL_WORDS = Details.dtype.itemsize // 4


class MemoryPatch(Struct):
    """A write to one word of a module's memory: `word = word & keep | value`."""

    address: int
    keep: int
    value: int


class PmoveCall(Struct):
    """How to call a module's `Pmove`. Addresses are in the module's memory, and offsets in its pmove_t."""

    run: Int64  # the address of the engine's function that runs bytecode
    program: Int64  # that function's own data
    steps: Int64  # the most instructions that a frame may take
    patches: Ptr[MemoryPatch]  # a row for the model's own physics, then one for each named physics
    frame_patches: int  # so many of a row are made before each frame, and the rest before each player
    row_length: int
    physics_setting: int  # the index of the setting that is one less than the row, or ABSENT
    entry: int  # the first instruction of Pmove
    pmove_size: int
    command_offset: int
    pmove_address: int
    state_address: int
    pitch_offset: int
    # The pointers that Pmove is given. The compiler takes them for constants, so they must not change.
    pointer_count: int
    pointer_addresses: Annotated[Ptr[int], Inline(_MAX_POINTERS)]
    pointer_values: Annotated[Ptr[int], Inline(_MAX_POINTERS)]
    setting_count: int
    setting_offsets: Annotated[Ptr[int], Inline(MAX_SETTINGS)]
    detail_offsets: Annotated[Ptr[int], Inline(_DETAIL_WORDS)]  # of each word of Details, or ABSENT


class ThreadContext(Struct, size=22 * CACHE_LINE):
    """One thread's virtual machine and system-call state, on cache lines of its own."""

    host: Host


class ModuleData(Struct):
    """What `MoveJob.model_data` points to."""

    call: Annotated[PmoveCall, Elsewhere()]
    contexts: Ptr[ThreadContext]


@apart
def _trace(host: Host, arguments: int) -> None:
    machine = host.machine
    call = queries.trace_call(machine, arguments)
    start = queries.vector_at(machine, call.start)
    end = queries.vector_at(machine, call.end)
    queries.report_trace(machine, call, queries.trace_world(host, local(TraceHit), call, start, end))


@entry("the modules' system calls")
def system_call(host: Host, number: int, arguments: int) -> int:
    """Serve the few system calls that `Pmove` makes, as SV_GameSystemCalls would with no entities."""
    if number == TRACE:
        _trace(host, arguments)
    elif number == POINT_CONTENTS:
        return queries.world_contents(host, queries.vector(host.machine, arguments))
    elif SIN <= number <= COS:
        return queries.sin_or_cos(host, number, arguments)
    elif number == SNAP_VECTOR:
        queries.snap_vector(host, arguments)
    elif number != PRINT:
        return serve(host.machine, number, arguments)
    return 0


@inline
def _word(base: Ptr[UInt8], offset: int) -> Word:
    return view(Word, base + offset)


@inline
def _read_details(row: Ptr[Details], call: PmoveCall, pmove: Ptr[UInt8]) -> None:
    details = row[0]
    for index in range(_DETAIL_WORDS):
        offset = call.detail_offsets[index]
        view(Word, shift(row, 4 * index)).value = _word(pmove, offset).value if offset >= 0 else 0
    for index in range(max(details.numtouch, 0), MAX_TOUCHED):
        details.touchents[index] = 0


@inline
def _apply_patches(memory: Ptr[UInt8], patches: Ptr[MemoryPatch], first: int, end: int) -> None:
    for index in range(first, end):
        patch = patches[index]
        word = _word(memory, patch.address)
        word.value = word.value & patch.keep | patch.value


@inline
def _call_pmove(
    machine: Machine, call: PmoveCall, command: Command, job: MoveJob, player: int, patches: Ptr[MemoryPatch]
) -> bool:
    """Fill in the pmove_t as ClientThink_real does, and play a frame. Return whether that went well."""
    memory = machine.memory
    pmove = memory + call.pmove_address
    for offset in range(call.pmove_size):
        pmove[offset] = 0
    _apply_patches(memory, patches, 0, call.frame_patches)
    copy(view(Command, pmove + call.command_offset), command)
    for index in range(call.setting_count):
        _word(pmove, call.setting_offsets[index]).value = setting_of(job, player, index)
    for index in range(call.pointer_count):
        _word(memory, call.pointer_addresses[index]).value = call.pointer_values[index]
    first_argument = _word(memory, machine.mask + 1 - 4 * MAX_ARGUMENTS)
    first_argument.value = call.pmove_address
    machine.steps = call.steps
    call_address(call.run, machine, call.program, call.entry)
    for index in range(call.pointer_count):
        if _word(memory, call.pointer_addresses[index]).value != call.pointer_values[index]:
            return False
    return not machine.fault


@entry("the modules' movement")
def move_all(job: MoveJob, begin: int, end: int) -> int:
    """Play players as `movement.job` describes. A refused player leaves any fault in the thread's machine."""
    data = view(ModuleData, job.model_data)
    call = data.call
    host = data.contexts[job.thread].host
    machine = host.machine
    host.tracer = job.tracer
    ps = view(PlayerState, machine.memory + call.state_address)
    pmove = machine.memory + call.pmove_address
    frames = job.frames
    for index in shared_range(local(WorkShare), job.tickets, job.parts, job.thread, end - begin, frames):
        player = player_at(job, begin + index)
        host.trace_cache = trace_cache_of(job, player)[0]
        commands = shift(job.commands, player * job.player_stride)
        copy(ps, shift(job.states, player * job.state_stride)[0])
        patches = call.patches
        if call.physics_setting != ABSENT:
            patches = patches + call.row_length * (setting_of(job, player, call.physics_setting) + 1)
        _apply_patches(machine.memory, patches, call.frame_patches, call.row_length)
        time = ps.commandTime
        for frame in range(frames):
            command = shift(commands, frame * job.frame_stride)[0]
            if overflows(time, command.server_time) and not job.may_overflow:
                return player
            time = command.server_time
            next_command = shift(commands, min(frame + 1, frames - 1) * job.frame_stride)[0]
            prefetch_sines(host.turns, ps, next_command, call.pitch_offset)
            if not _call_pmove(machine, call, command, job, player, patches):
                return player
            if job.keep != FINAL:
                job.results[player * frames + frame] = ps
            if job.keep == WITH_DETAILS:
                _read_details(job.details + (player * frames + frame), call, pmove)
        if job.keep == FINAL:
            job.results[player] = ps
    return NONE_REFUSED

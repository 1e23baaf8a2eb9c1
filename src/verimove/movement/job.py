"""The contract between Python and a model's kernel, and how threads share out a batch of players.

Every model has an entry point `move_all(job: MoveJob, begin: int, end: int) -> int`. It plays the players
from `begin` up to `end`, and returns NONE_REFUSED or the number of a player that it cannot play.
Only `runner.Workspace` fills in a `MoveJob`.
"""

from collections.abc import Iterator
from typing import Annotated

from verimove.compiled import inline
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import FINISHED, call_address, numbers_from, take_ticket
from verimove.lowlevel.structs import CACHE_LINE, Elsewhere, Inline, Int64, Ptr, Struct, Vec3
from verimove.maps import TriggerTable
from verimove.maps.collision import TraceCache, Tracer

FINAL, EVERY_FRAME, WITH_DETAILS = range(3)  # which results a call keeps
NONE_REFUSED = -1
MAX_TOUCHED = 32  # MAXTOUCH
TICKET_WORDS = 32  # from one part's counter to the next, to keep them on separate cache lines
_FRAMES_PER_TICKET = 64


class Details(Struct):
    """The results that pmove_t holds after a frame, under id's names."""

    waterlevel: int
    watertype: int
    mins: Vec3
    maxs: Vec3
    xyspeed: float
    numtouch: int
    touchents: Annotated[Ptr[int], Inline(MAX_TOUCHED)]


class MoveJob(Struct, size=3 * CACHE_LINE):
    """All that one thread needs to play a batch of N players for F frames each."""

    # The input. The arrays may be views, so their strides are in bytes.
    states: Ptr[PlayerState]  # (N,)
    commands: Ptr[Command]  # (N, F)
    state_stride: Int64
    player_stride: Int64  # of the commands
    frame_stride: Int64
    frames: Int64
    settings: Ptr[int]  # (settings, settings_width), in the order of the model's `default_settings`
    settings_width: Int64  # N, or 1 if all players have the same settings
    model_data: Int64  # the address of a struct that only the model's own `move_all` knows
    triggers: Annotated[TriggerTable, Elsewhere()]  # the world's, if the kernel has `triggers`
    # The output.
    results: Ptr[PlayerState]  # (N,) if only FINAL states are kept, and otherwise (N, F)
    details: Ptr[Details]  # (N, F), if they are kept
    keep: Int64
    # This thread's scratch space and its share of the work.
    tracer: Annotated[Tracer, Elsewhere()]
    trace_caches: Ptr[TraceCache]  # one for each player if `cache_per_player`, and otherwise for each thread
    order: Ptr[Int64]  # the players in the order in which to start them, if `ordered`
    tickets: Ptr[int]  # the counters of a `WorkShare`
    parts: Int64  # into which the threads divide the players
    thread: Int64
    cache_per_player: bool
    ordered: bool
    may_overflow: bool  # whether a frame may run past the end of the 32-bit clock


class WorkShare(Struct):
    """One thread's place in a work-stealing loop over range(count).

    The range is divided into parts, each with an atomic counter of tickets, and a ticket is good for one
    chunk of that part. A thread starts on its own part, so that a player who is stepped call after call
    stays in one core's cache. Then it helps with the other parts.
    """

    tickets: Ptr[int]
    parts: Int64
    part: Int64
    parts_left: Int64
    count: Int64
    chunk_size: Int64
    next: Int64
    chunk_end: Int64


@inline
def _next_index(share: WorkShare) -> int:
    while share.next >= share.chunk_end:
        if share.parts_left == 0:
            return FINISHED
        part = share.part % share.parts
        ticket = take_ticket(share.tickets + TICKET_WORDS * part)
        share.next = share.count * part // share.parts + ticket * share.chunk_size
        share.chunk_end = min(share.next + share.chunk_size, share.count * (part + 1) // share.parts)
        if share.next >= share.chunk_end:
            share.part = part + 1
            share.parts_left -= 1
    share.next += 1
    return share.next - 1


_indices = numbers_from(WorkShare, _next_index)


@inline
def shared_range(
    share: WorkShare, tickets: Ptr[int], parts: int, thread: int, count: int, frames: int
) -> Iterator[int]:
    """This thread's numbers from range(count), each of which stands for `frames` frames of work.

    All threads are given the same `tickets`, which start at 0. `share` is uninitialised room for the loop.
    """
    share.tickets = tickets
    share.parts = parts
    share.part = thread
    share.parts_left = parts
    share.count = count
    share.chunk_size = _FRAMES_PER_TICKET // (frames + 1) + 1
    share.next = 0
    share.chunk_end = 0
    return _indices(share)


@inline
def player_at(job: MoveJob, position: int) -> int:
    """The player who is at this position in the job's order."""
    return job.order[position] if job.ordered else position


@inline
def trace_cache_of(job: MoveJob, player: int) -> Ptr[TraceCache]:
    """The address of the trace cache with which to play a player."""
    return job.trace_caches + (player if job.cache_per_player else job.thread)


@inline
def setting_of(job: MoveJob, player: int, setting: int) -> int:
    """A player's value of the setting that has this index."""
    column = player if job.settings_width > 1 else 0
    return job.settings[setting * job.settings_width + column]


@inline
def play_one(
    job: MoveJob,
    move_all: int,
    state: Ptr[PlayerState],
    commands: Ptr[Command],
    frames: int,
    results: Ptr[PlayerState],
) -> bool:
    """From a kernel, play one player with a job from `Workspace.bind_in_place`, and keep every frame.

    Returns False if the model refuses.
    """
    job.keep = EVERY_FRAME
    return _play_alone(job, move_all, state, commands, frames, results)


@inline
def play_frame(
    job: MoveJob,
    move_all: int,
    state: Ptr[PlayerState],
    command: Ptr[Command],
    result: Ptr[PlayerState],
    details: Ptr[Details],
) -> bool:
    """As `play_one`, for one frame and with its details."""
    job.keep = WITH_DETAILS
    job.details = details
    return _play_alone(job, move_all, state, command, 1, result)


@inline
def _play_alone(
    job: MoveJob,
    move_all: int,
    state: Ptr[PlayerState],
    commands: Ptr[Command],
    frames: int,
    results: Ptr[PlayerState],
) -> bool:
    job.states = state
    job.commands = commands
    job.frames = frames
    job.results = results
    job.cache_per_player = False
    job.tickets[0] = 0
    return call_address(move_all, job, 0, 1) == NONE_REFUSED

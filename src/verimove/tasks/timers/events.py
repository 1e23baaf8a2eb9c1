"""Kernels that tell what a module's timer did in one step.

Defrag shows its timer in the player's state, where a flag flips at each start, checkpoint and finish. Urban
Terror writes a line to its log, which also names the course. So the *memo*, which is all that is remembered
of the time before the step, is the flags or the count of messages. It holds for that one step of that one
server.

The caller keeps track of whether a run is under way: from STARTED until FINISHED or CANCELLED. Other events
mean nothing, since Defrag's courses share their checkpoints and finishes.
"""

from typing import Annotated

from verimove.compiled import apart, inline
from verimove.demos import (
    STAT_TIME_HIGH,
    STAT_TIME_LOW,
    STAT_TIMER_FLAGS,
    TIMER_CHECKPOINT,
    TIMER_FINISH,
    TIMER_RUNNING,
    TIMER_START,
)
from verimove.game import MAX_MESSAGES, MESSAGE_KINDS, ServerContext
from verimove.layouts import PlayerState
from verimove.lowlevel.structs import Inline, Ptr, Struct, UInt8
from verimove.tasks.timers.bounds import Bounds, nearest_bounds

STARTED = 1  # at this course's start. In Defrag, that also happens during a run, which then begins afresh
CHECKPOINT = 2
FINISHED = 4
CANCELLED = 8  # the timer stopped with no result, or another course's start took it over

# How the lines of Urban Terror's log begin. They go on as in ": 0 - way: 1 - time: 900".
LOG_LINES = b"ClientJumpRunStarted", b"ClientJumpRunStopped", b"ClientJumpRunCanceled"
LOG_LINE_BYTES = 24
_STARTED_LINE, _STOPPED_LINE, _CANCELLED_LINE = range(len(LOG_LINES))
_WAY_FIELD = 1
_TIME_FIELD = 2
_PRINT = MESSAGE_KINDS.index("print")
_COLON, _MINUS, _ZERO, _NINE = b":-09"


class TimerData(Struct):
    """A `Timer` as kernels see it. It never changes, so threads may share it."""

    starts: Ptr[Bounds]  # the course's own, and then those of the map's other courses
    finishes: Ptr[Bounds]
    own_start_count: int
    start_count: int
    finish_count: int
    is_logged: bool  # as in Urban Terror
    way: int
    log_lines: Annotated[Ptr[UInt8], Inline(len(LOG_LINES) * LOG_LINE_BYTES)]


@inline
def timer_memo(timer: TimerData, server: ServerContext, ps: PlayerState) -> int:
    """What `timer_events` must know of the time before a step. Read it just before the step."""
    return server.message_count if timer.is_logged else ps.stats[STAT_TIMER_FLAGS]


@inline
def timer_events(timer: TimerData, server: ServerContext, ps: PlayerState, memo: int) -> int:
    """The bits STARTED, CHECKPOINT, FINISHED and CANCELLED of the step since `memo`; nearly always 0."""
    if timer_memo(timer, server, ps) == memo:
        return 0
    return _logged_events(timer, server, memo) if timer.is_logged else _flagged_events(timer, ps, memo)


@apart
def reported_msec(timer: TimerData, server: ServerContext, ps: PlayerState, memo: int) -> int:
    """The module's time in ms, just after a step whose events have CHECKPOINT or FINISHED."""
    if not timer.is_logged:
        return _shown_msec(ps)
    for count in range(max(memo, server.message_count - MAX_MESSAGES), server.message_count):
        text = server.messages[count % MAX_MESSAGES].text
        if _is_line(timer, text, _STOPPED_LINE):
            return _field(text, _TIME_FIELD)
    return 0


@inline
def _shown_msec(ps: PlayerState) -> int:
    """Defrag scrambles this only offline, and a hosted game is online."""
    return (ps.stats[STAT_TIME_HIGH] & 0xFFFF) << 16 | ps.stats[STAT_TIME_LOW] & 0xFFFF


@apart
def _flagged_events(timer: TimerData, ps: PlayerState, flags_before: int) -> int:
    flags = ps.stats[STAT_TIMER_FLAGS]
    flipped = flags ^ flags_before
    checkpoint = CHECKPOINT if flipped & TIMER_CHECKPOINT else 0
    if flags & TIMER_RUNNING:
        if flipped & (TIMER_START | TIMER_RUNNING):
            # Defrag does not say which start was fired, so it is taken to be the nearest.
            is_own = nearest_bounds(timer.starts, timer.start_count, ps.origin) < timer.own_start_count
            return STARTED if is_own else CANCELLED
        return checkpoint
    if not flipped & TIMER_RUNNING:
        return 0
    # A respawn clears all the flags, which may flip any of them, and it clears the time.
    return FINISHED | checkpoint if flipped & TIMER_FINISH and _shown_msec(ps) else CANCELLED


@apart
def _logged_events(timer: TimerData, server: ServerContext, count_before: int) -> int:
    events = 0
    for count in range(max(count_before, server.message_count - MAX_MESSAGES), server.message_count):
        message = server.messages[count % MAX_MESSAGES]
        if message.kind != _PRINT:
            continue
        if _is_line(timer, message.text, _STARTED_LINE):
            events = STARTED if _field(message.text, _WAY_FIELD) == timer.way else CANCELLED
        elif _is_line(timer, message.text, _CANCELLED_LINE):
            events = CANCELLED
        elif _is_line(timer, message.text, _STOPPED_LINE) and _field(message.text, _WAY_FIELD) == timer.way:
            return events | FINISHED
    return events


@inline
def _is_line(timer: TimerData, text: Ptr[UInt8], line: int) -> bool:
    expected = timer.log_lines + line * LOG_LINE_BYTES
    index = 0
    while expected[index] and text[index] == expected[index]:
        index += 1
    return not expected[index]


@inline
def _field(text: Ptr[UInt8], number: int) -> int:
    """The integer after a colon of a line. The first colon has the number 0."""
    colons = 0
    value = 0
    sign = 1
    index = 0
    while text[index] and colons <= number + 1:
        if text[index] == _COLON:
            colons += 1
        elif colons == number + 1 and _ZERO <= text[index] <= _NINE:
            sign = -1 if text[index - 1] == _MINUS else sign
            value = 10 * value + (text[index] - _ZERO)
        index += 1
    return sign * value

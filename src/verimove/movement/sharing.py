"""How threads share out a batch of players.

Each thread starts on its own part, so a player that is stepped call after call stays in one core's cache.
Then it helps with the other parts.
"""

from collections.abc import Iterator

from verimove.compiled import inline
from verimove.lowlevel.loops import FINISHED, numbers_from
from verimove.lowlevel.pointers import take_ticket
from verimove.lowlevel.structs import Int64, Ptr, Struct

TICKET_WORDS = 32  # from one part's counter to the next, to keep them on separate cache lines
_FRAMES_A_TICKET = 64


class Share(Struct):
    tickets: Ptr[int]
    parts: Int64
    part: Int64
    parts_left: Int64
    count: Int64
    bite: Int64
    next: Int64
    last: Int64


@inline
def _next_turn(share: Share) -> int:
    while share.next >= share.last:
        if share.parts_left == 0:
            return FINISHED
        part = share.part % share.parts
        ticket = take_ticket(share.tickets + TICKET_WORDS * part)
        share.next = share.count * part // share.parts + ticket * share.bite
        share.last = min(share.next + share.bite, share.count * (part + 1) // share.parts)
        if share.next >= share.last:
            share.part = part + 1
            share.parts_left = share.parts_left - 1
    share.next += 1
    return share.next - 1


_turns = numbers_from(Share, _next_turn)


@inline
def my_turns(
    room: Share, tickets: Ptr[int], parts: int, thread: int, count: int, frames: int
) -> Iterator[int]:
    """This thread's numbers from range(count). The `tickets` start at 0, and all threads have the same."""
    room.tickets = tickets
    room.parts = parts
    room.part = thread
    room.parts_left = parts
    room.count = count
    room.bite = _FRAMES_A_TICKET // (frames + 1) + 1
    room.next = 0
    room.last = 0
    return _turns(room)

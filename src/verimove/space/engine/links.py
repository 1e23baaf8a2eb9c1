"""Lists of bodies, from one pool. A link is void once its body's round has moved on, and readers drop it."""

from verimove.compiled import inline
from verimove.lowlevel.pointers import prefetch
from verimove.lowlevel.structs import Ptr
from verimove.space.engine.records import Engine


@inline
def add(e: Engine, head: Ptr[int], slot: int) -> None:
    row = e.free_link
    if row:
        e.free_link = e.links[row].next[0]
    elif e.link_count < e.link_rows:
        row = e.link_count
        e.link_count += 1
    else:
        e.broken = True
        return
    link = e.links[row]
    link.slot = slot
    link.round = e.balls[slot].round
    link.next[0] = head[0]
    head[0] = row


@inline
def _drop(e: Engine, head: Ptr[int]) -> None:
    row = head[0]
    head[0] = e.links[row].next[0]
    e.links[row].next[0] = e.free_link
    e.free_link = row


@inline
def clear(e: Engine, head: Ptr[int]) -> None:
    while head[0]:
        _drop(e, head)


@inline
def follow(e: Engine, head: Ptr[int]) -> tuple[int, Ptr[int]]:
    """The first body of a list, or 0, and the rest of the list."""
    while head[0] and e.links[head[0]].round != e.balls[e.links[head[0]].slot].round:
        _drop(e, head)
    link = e.links[head[0]]
    return link.slot, link.next


@inline
def list_all(e: Engine, head: Ptr[int]) -> int:
    """Into `e.found`, and start to fetch their motions. No body is in a list twice in one round."""
    count = 0
    slot, rest = follow(e, head)
    while slot:
        prefetch(e.balls + slot)
        e.found[count] = slot
        count += 1
        slot, rest = follow(e, rest)
    return count

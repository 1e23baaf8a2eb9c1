"""The queue: each body is in it once, at its next event.

Buckets of time are unsorted lists. The next few are drained into a short sorted row, which tells the loop
what to prefetch. What falls before the buckets waits in a heap, and what falls past them in one overflow
list. A body bound for a bucket first waits among the arrivals.
"""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import prefetch
from verimove.lowlevel.triples import lesser, whole
from verimove.lowlevel.vectors import zero
from verimove.space.engine import lanes
from verimove.space.engine.records import EXPIRY, NEVER, NEWS, NOBODY, RENEWAL, Engine

WORDS_IN_NODE = 4
NEXT_WORD = 2
DRAINED = 32  # buckets at a time
READY = 96
ARRIVALS = 64
LOOKAHEAD = 8  # spare words after the ready row
_NOWHERE = NEXT_WORD  # nobody's `next`, which nothing reads
SORTING_ROOM = 2 * (READY + 4)  # in `Engine.found` and `Engine.lows`
_PLACES = READY + 4
_KEY_SCALE = 2.0**22 / DRAINED
_LAST_KEY = (1 << 31) - 1
_LAST_BUCKET = 2.0**52


@inline
def rank(slot: int, partner: int) -> int:
    """Orders the events of one instant, whoever found them: housekeeping, expiries, renewals, pairs, news."""
    if partner > 0:
        return min(slot, partner) << 32 | max(slot, partner)
    if partner == NOBODY:
        return 0
    if partner in (EXPIRY, RENEWAL):
        return (partner == RENEWAL) << 31 | slot
    return (1 << 62 | slot) if partner == NEWS else slot << 32 | 1 << 31 | -partner


@kernel
def _queued_rank(e: Engine, slot: int) -> int:
    ball = e.balls[slot]
    return 0 if ball.exit <= ball.due or ball.rough else rank(slot, ball.partner)


@inline
def _before(e: Engine, one: int, other: int) -> bool:
    first = e.nodes[one].when
    second = e.nodes[other].when
    return first < second or (first == second and _queued_rank(e, one) < _queued_rank(e, other))


@inline
def _above(e: Engine, one: int, other: int) -> bool:
    first = e.nodes[one].when
    second = e.nodes[other].when
    return first < second or (first == second and e.ranks[one] < e.ranks[other])


@kernel
def _sift(e: Engine, slot: int, place: int) -> None:
    """Fill the hole at `place` in the heap, which counts from 1."""
    heap = e.heap
    while place > 1 and _above(e, slot, heap[place >> 1]):
        heap[place] = heap[place >> 1]
        e.nodes[heap[place]].back = -place
        place >>= 1
    while 2 * place <= e.heaped:
        left = 2 * place
        child = left + (left < e.heaped and _above(e, heap[left + 1], heap[left]))
        if not _above(e, heap[child], slot):
            break
        heap[place] = heap[child]
        e.nodes[heap[place]].back = -place
        place = child
    heap[place] = slot
    e.nodes[slot].back = -place


@inline
def _push(e: Engine, slot: int) -> None:
    e.heaped, e.ranks[slot] = e.heaped + 1, _queued_rank(e, slot)
    _sift(e, slot, e.heaped)


@inline
def withdraw(e: Engine, slot: int) -> None:
    """In the ready row, this leaves a 0."""
    node = e.nodes[slot]
    back = node.back
    following = node.next
    if back >= 0:
        e.words[back] = following
        e.nodes[following].back = back
    else:
        e.heaped -= 1
        if -back <= e.heaped:
            _sift(e, e.heap[e.heaped + 1], -back)


@inline
def _bucket(e: Engine, when: float) -> int:
    return whole(lesser((when - e.start) * e.rate, _LAST_BUCKET))


@inline
def file(e: Engine, slot: int, when: float) -> None:
    """Put in a body that is not in the queue."""
    node = e.nodes[slot]
    node.when = when
    if when == NEVER:
        node.next = NOBODY
        node.back = _NOWHERE
    elif _bucket(e, when) < e.cursor:
        _push(e, slot)
    else:
        at = e.end_arrivals
        prefetch(e.words + (e.first_bucket + (_bucket(e, when) & (e.buckets - 1))))
        e.words[at] = slot
        node.next = NOBODY
        node.back = at
        e.end_arrivals = at + 1
        if at + 1 == e.first_bucket:
            _sort_arrivals(e)


@kernel
def _sort_arrivals(e: Engine) -> None:
    """Done for many at once, the waits for the buckets' memory overlap."""
    words = e.words
    nodes = e.nodes
    cursor = e.cursor
    buckets = e.buckets
    first_bucket = e.first_bucket
    for at in range(first_bucket - ARRIVALS, e.end_arrivals):
        slot = words[at]
        if slot:
            bucket = _bucket(e, nodes[slot].when)
            head = first_bucket + (bucket & (buckets - 1) if bucket - cursor < buckets else buckets)
            following = words[head]
            nodes[slot].next = following
            nodes[slot].back = head
            words[head] = slot
            nodes[following].back = WORDS_IN_NODE * slot + NEXT_WORD
    e.end_arrivals = first_bucket - ARRIVALS


@inline
def schedule(e: Engine, slot: int) -> None:
    withdraw(e, slot)
    file(e, slot, lesser(e.balls[slot].exit, e.balls[slot].due))


@kernel
def _refile_overflow(e: Engine) -> None:
    head = e.first_bucket + e.buckets
    slot = e.words[head]
    e.words[head] = NOBODY
    while slot:
        following = e.nodes[slot].next
        file(e, slot, e.nodes[slot].when)
        slot = following
        e.work += 1
    _sort_arrivals(e)


@kernel
def _leap(e: Engine) -> bool:
    """With every bucket empty, start them again from the overflow's first event, if it has one."""
    soonest = NEVER
    slot = e.words[e.first_bucket + e.buckets]
    while slot:
        soonest = lesser(soonest, e.nodes[slot].when)
        slot = e.nodes[slot].next
    if soonest == NEVER:
        return False
    e.start = soonest
    e.cursor = 0
    _refile_overflow(e)
    return True


@inline
def _drain_buckets(e: Engine) -> int:
    """The lists are followed side by side, so that only the end of the last takes a branch."""
    nodes = e.nodes
    ready = e.words + e.first_ready
    count = 0
    at = 0
    heads = e.words + (e.first_bucket + (e.cursor & (e.buckets - 1)))
    for bucket in range(DRAINED):
        slot = heads[bucket]
        heads[bucket] = NOBODY
        ready[count] = slot
        count += slot != NOBODY
    while at < count:
        slot = nodes[ready[at]].next
        while count == READY and slot:
            following = nodes[slot].next
            _push(e, slot)
            slot = following
        ready[count] = slot
        at = at + 1
        count = count + (slot != NOBODY)
    e.cursor += DRAINED
    if e.cursor & (e.buckets - 1) == 0:
        _refile_overflow(e)
    return count


@inline
def drain(e: Engine) -> int:
    """With the row and the heap empty, bring the next events into the row, in any order, and count them."""
    count = passed = 0
    _sort_arrivals(e)
    while not count:
        if passed > e.buckets:  # the overflow was refiled on the way, so look at what that brought in too
            if not (_any_bucket(e) or _leap(e)):
                return 0
            passed = 0
        count = _drain_buckets(e)
        passed += DRAINED
        e.work += DRAINED // 4
    return count


@inline
def put_in_order(e: Engine, count: int) -> None:
    """Sort the row, whose times may have been put off since it was drained."""
    nodes = e.nodes
    ready = e.words + e.first_ready
    keys = e.lows
    slots = e.found
    start = e.start
    rate = e.rate
    cursor = e.cursor
    kept = 0
    for at in range(count):
        slot = slots[kept] = ready[at]
        when = nodes[slot].when
        if _bucket(e, when) < cursor and when < NEVER:
            keys[kept] = whole(((when - start) * rate - (cursor - DRAINED)) * _KEY_SCALE) << 7 | kept
            kept += 1
        else:
            file(e, slot, when)
    for at in range(kept, kept + 4):
        keys[at] = _LAST_KEY
    for at in range(0, kept, 4):  # each one's place is how many come before it
        four = lanes.load(keys + at)
        places = zero()
        for other in range(0, kept, 4):
            for lane in range(4):
                places = lanes.counting(places, four, keys[other + lane])
        lanes.store(keys + _PLACES + at, places)
    for at in range(kept):
        ready[keys[_PLACES + at]] = slots[at]
    for at in range(1, kept):  # which leaves only near ties out of order
        slot = ready[at]
        place = at
        while place and _before(e, slot, ready[place - 1]):
            ready[place] = ready[place - 1]
            ready[place - 1] = slot
            place -= 1
    for at in range(kept):
        nodes[ready[at]].next = NOBODY
        nodes[ready[at]].back = e.first_ready + at
    e.next_ready = e.first_ready
    e.end_ready = e.first_ready + kept


@inline
def _any_bucket(e: Engine) -> bool:
    filled = 0
    for bucket in range(e.buckets):
        filled |= e.words[e.first_bucket + bucket]
    return filled != 0


@inline
def first(e: Engine) -> int:
    """The body whose event is next, which stays in the queue; or NOBODY if the row needs refilling."""
    at = e.next_ready
    end = e.end_ready
    while at < end and not e.words[at]:
        at += 1
    e.next_ready = at
    if e.heaped:
        return e.words[at] if at < end and _before(e, e.words[at], e.heap[1]) else e.heap[1]
    return e.words[at] if at < end else NOBODY


@kernel
def refile_all(e: Engine) -> None:
    """After a change of `rate`."""
    for word in range(e.first_ready, e.first_bucket + e.buckets + 1):
        e.words[word] = NOBODY
    e.start = e.now
    e.heaped = 0
    e.next_ready = e.first_ready
    e.end_ready = e.first_ready
    e.end_arrivals = e.first_bucket - ARRIVALS
    e.cursor = DRAINED  # at a rate of 0, everything then goes to the heap
    for slot in range(1, e.slots):
        file(e, slot, e.nodes[slot].when)

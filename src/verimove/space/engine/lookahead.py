"""Getting the next few events ready: their exact times, their order, and the memory that they will need."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import prefetch
from verimove.lowlevel.triples import choose, lesser
from verimove.space.engine import calendar, grid
from verimove.space.engine.records import NEVER, NOBODY, Ball, Engine
from verimove.space.engine.sieve import exactly


@inline
def confirm(e: Engine, slot: int) -> None:
    """Put the exact time in place of a rough one, or fall back if that is not the body's first after all."""
    ball = e.balls[slot]
    other = ball.partner
    fallback = ball.fallback
    time = exactly(e, slot, other)
    holds = (time < fallback) & (e.balls[other].changed <= ball.found)
    ball.due, ball.fallback = choose(holds, time, fallback), choose(holds, fallback, NEVER)
    ball.partner = choose(holds, other, NOBODY)
    ball.rough = False


@inline
def fetch_body(e: Engine, slot: int) -> None:
    prefetch(e.balls + slot)
    prefetch(e.balls[slot].cell)


@kernel
def refill(e: Engine) -> bool:
    """Returns whether the calendar had anything left. With no branch on each event, their waits overlap."""
    count = calendar.drain(e)
    ready = e.words + e.first_ready
    rough = e.found
    roughs = 0
    for at in range(count):
        fetch_body(e, ready[at])
    for at in range(count):
        ball = e.balls[ready[at]]
        rough[roughs] = ready[at]
        is_rough = ball.rough & (ball.due < ball.exit)
        fetch_body(e, choose(is_rough, ball.partner, NOBODY))
        roughs += is_rough
    for at in range(roughs):
        slot = rough[at]
        confirm(e, slot)
        e.nodes[slot].when = lesser(e.balls[slot].exit, e.balls[slot].due)
    calendar.put_in_order(e, count)
    return count + e.heaped > 0


@inline
def _fetch_block(e: Engine, ball: Ball) -> None:
    """The 27 cells around a body."""
    layers = grid.ring(e, ball, 2)
    rows = grid.ring(e, ball, 1)
    columns = grid.ring(e, ball, 0)
    down = rows[0], rows[1], rows[2]
    for layer in range(3):
        sheet = e.cells + layers[layer]
        left = sheet + columns[0]
        right = sheet + columns[2]
        for row in range(3):
            prefetch(left + down[row])
            prefetch(right + down[row])
    if e.has_cages:
        prefetch(e.tenants + (layers[1] + down[1] + columns[1]))


@inline
def _fetch_crossing(e: Engine, ball: Ball, deep: bool) -> None:
    """The cells that a crossing will use; or if `deep`, most of what they hold."""
    axis = ball.face >> 1
    step = 2 * (ball.face & 1) - 1
    shadows = e.shadows
    layers = grid.ring(e, ball, axis) + 1
    rows, columns = grid.rings_across(e, ball, axis)
    sheet = e.cells + layers[2 * step]
    middle = rows[1] + columns[1]
    for row in range(3):
        for column in range(3):
            slots = sheet[rows[row] + columns[column]].slots
            if deep:
                prefetch(shadows + slots[0])
                prefetch(shadows + slots[1])
            else:
                prefetch(slots)
    if not deep:
        prefetch(e.cells + (layers[0] + middle))
        prefetch(e.cells + (layers[step] + middle))
    if e.has_cages:
        tenants = e.tenants + (layers[step] + middle)
        if deep:
            prefetch(e.links + tenants[0])
        else:
            prefetch(tenants)


@inline
def _fetch_next_row(e: Engine) -> None:
    """A bucket with each event, since a burst of prefetches would stall."""
    heads = e.words + e.first_bucket
    bucket = e.cursor + e.next_ready - e.first_ready
    prefetch(e.nodes + heads[(bucket + calendar.DRAINED) & (e.buckets - 1)])
    head = heads[bucket & (e.buckets - 1)]
    second = e.nodes[head].next
    prefetch(e.nodes + second)
    fetch_body(e, head)
    fetch_body(e, second)


@inline
def fetch_ahead(e: Engine) -> None:
    """Cells three events ahead, and the shadows in them one event ahead."""
    _fetch_next_row(e)
    ball = e.balls[e.words[e.next_ready + 1]]
    if ball.exit <= ball.due:
        _fetch_crossing(e, ball, True)
    slot = e.words[e.next_ready + 3]
    ball = e.balls[slot]
    prefetch(e.shadows + slot)
    if ball.exit <= ball.due:
        _fetch_crossing(e, ball, False)
    else:
        partner = max(ball.partner, NOBODY)
        prefetch(e.shadows + partner)
        prefetch(e.nodes + partner)
        _fetch_block(e, ball)
        _fetch_block(e, e.balls[partner])

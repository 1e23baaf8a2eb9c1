"""The hot path: a plain body looks for its next events in the cells around it."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local, prefetch
from verimove.lowlevel.triples import choose
from verimove.lowlevel.vectors import zero
from verimove.space.engine import grid, lanes, shadows, sieve
from verimove.space.engine.calendar import schedule
from verimove.space.engine.meetings import finish_look, visit_tenants
from verimove.space.engine.offers import deliver, forget
from verimove.space.engine.records import NOBODY, Engine
from verimove.space.engine.sieve import FRESH_CELLS, Glance


@inline
def _open(e: Engine, g: Glance, slot: int, turn: int) -> None:
    g.slot = slot
    g.found = e.found + turn * e.found_rows
    g.lows = e.lows + turn * e.found_rows


@inline
def _close(g: Glance, count: int) -> None:
    """Slot 0 pads the list, and is always a miss."""
    g.count = count
    lanes.store(g.found + count, zero())


@inline
def gather(e: Engine, g: Glance, slot: int, turn: int) -> None:
    """List the bodies in the cells around one. Two lists can be in use at once, with turns 0 and 1."""
    ball = e.balls[slot]
    _open(e, g, slot, turn)
    shadows.hide(e, slot)
    layers = grid.ring(e, ball, 2)
    rows = grid.ring(e, ball, 1)
    columns = grid.ring(e, ball, 0)
    if ball.wide:
        _close(g, grid.list_wide(e, layers + -1, 5, rows, columns, g.found))
    else:
        _close(g, grid.list_cells(e, layers, 3, rows, columns, 3, g.found))
    if e.outgrows_cache:
        for at in range(sieve.FETCHED):
            prefetch(e.shadows + g.found[at])


@inline
def take_sight(e: Engine, g: Glance, strays: bool) -> None:
    g.spot, g.pace = shadows.sight(e, e.balls[g.slot], True, strays)


@inline
def conclude(e: Engine, g: Glance, exact: bool) -> None:
    ball = e.balls[g.slot]
    shadows.cast_shadow(e, g.slot, g.spot, g.pace)
    forget(ball)
    ball.crossed = 0
    if exact:
        sieve.settle(e, g)
    else:
        sieve.guess(e, g)
    if e.has_cages:
        visit_tenants(e, g.slot)
    finish_look(e, g.slot)


@kernel
def look_plain(e: Engine, slot: int) -> None:
    """This is what a guess falls back on, so it must not guess."""
    ball = e.balls[slot]
    g = local(Glance)
    gather(e, g, slot, 0)
    take_sight(e, g, ball.strays)
    sieve.bound(e, g, True)
    conclude(e, g, True)
    if ball.strays:
        deliver(e, slot, shadows.end_of_leash(e, ball), NOBODY)


@inline
def cross(e: Engine, slot: int) -> None:
    """Move a body to the next cell, and look at the nine that are new to it."""
    ball = e.balls[slot]
    g = local(Glance)
    axis = ball.face >> 1
    ahead = 2 * (ball.face & 1)
    grid.evict(e, slot)
    at = ball.cell[axis] + ahead - 1
    last = e.last_cell[axis]
    ball.cell[axis] = choose(at < 0, last, choose(at > last, 0, at))
    grid.insert(e, slot)
    e.crossings += 1
    ball.crossed += 1
    if ball.crossed == FRESH_CELLS:
        look_plain(e, slot)
        return
    _open(e, g, slot, 0)
    rows, columns = grid.rings_across(e, ball, axis)
    layer = grid.ring(e, ball, axis) + ahead
    count = grid.list_cells(e, layer, 1, rows, columns, 3, g.found)
    if ball.wide:  # the nine too, since a narrow body there may have changed without seeing this one
        count += grid.list_wide(e, layer + (ahead - 1), 1, rows, columns, g.found + count)
    _close(g, count)
    g.spot, g.pace = shadows.sight(e, ball, False, ball.strays)
    shadows.cast_shadow(e, slot, g.spot, g.pace)
    sieve.bound(e, g, False)
    sieve.guess(e, g)
    if e.has_cages:
        visit_tenants(e, slot)
    schedule(e, slot)

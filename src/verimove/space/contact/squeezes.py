"""Telling that immovable bodies leave a pile no room."""

from verimove.compiled import kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.triples import extent, greater, nought
from verimove.space.contact.records import Workshop
from verimove.space.contact.touches import measure_bond
from verimove.space.engine.gauge import Gauge
from verimove.space.engine.records import NEVER

CRUSHING = 1e-3  # an overlap, as a share of the smaller radius
_PUMPED = 1e3  # times the speed of what squeezes


@kernel
def is_driven(w: Workshop) -> bool:
    driven = False
    for at in range(w.count):
        driven |= w.touches[at].driven
    return driven


@kernel
def is_sunk(w: Workshop) -> bool:
    """A narrow wedge always seems to have a way out, along its tangent. This is the overlap that there is."""
    sunk = False
    for at in range(w.count):
        touch = w.touches[at]
        sunk |= touch.sunk < -CRUSHING * touch.size and touch.gap < touch.sunk
    return sunk and is_driven(w)


@kernel
def is_pumped(w: Workshop, vigour: float) -> bool:
    """Whether an elastic squeeze has driven endless impacts to that speed. No overlap would ever show it.

    If so, the bonds in touch are given a force, by which they are named.
    """
    e, g, drive = w.e, local(Gauge), 0.0
    for at in range(w.count):
        if w.touches[at].driven:
            measure_bond(e, g, e.bonds[w.touches[at].bond], e.now)
            jaw = g.first if e.balls[g.a].mass == NEVER else g.second
            drive = greater(drive, extent(jaw.velocity) * (g.gap < e.turn * w.touches[at].size))
    if not vigour > _PUMPED * drive > 0.0:
        return False
    for at in range(w.count):
        bond = e.bonds[w.touches[at].bond]
        measure_bond(e, g, bond, e.now)
        bond.force = g.normal if g.gap < e.turn * w.touches[at].size else nought()
    return True

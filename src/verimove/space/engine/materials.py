"""The restitution, friction and resistances of a pair."""

import math

from verimove.compiled import inline, kernel
from verimove.space.engine.gauge import surface_of
from verimove.space.engine.records import FIRST_TETHER, FRICTION, RESTITUTION, Engine


@inline
def material(e: Engine, slot: int, partner: int, which: int) -> float:
    """A tether has only restitution."""
    return _mixed(e, slot, partner, which) if e.varied else e.material[which]


@kernel
def _mixed(e: Engine, slot: int, partner: int, which: int) -> float:
    one = e.traits[e.balls[slot].traits].material[which]
    if partner > 0:
        other = e.traits[e.balls[partner].traits].material[which]
    elif partner > FIRST_TETHER:
        other = e.planes[surface_of(e, partner)].material[which]
    else:
        one = other = e.tethers[FIRST_TETHER - partner].restitution
    if math.isnan(one):
        return e.material[which] if math.isnan(other) else other
    return one if math.isnan(other) or one == other else math.sqrt(one * other)


@inline
def is_elastic(e: Engine, slot: int, partner: int) -> bool:
    """Whether the pair can neither lose energy nor gain it. A tether has no friction."""
    smooth = partner <= FIRST_TETHER or material(e, slot, partner, FRICTION) == 0.0
    return smooth and material(e, slot, partner, RESTITUTION) == 1.0

"""Where the laws do not say how hard a body is squeezed, and its motion depends on that."""

from verimove.compiled import inline, kernel
from verimove.oracles.space.algebra import across, load, norm, subtract
from verimove.oracles.space.impacts import slip
from verimove.oracles.space.records import NONE, Stepping, Touch, Watch, World

_APART = 0.01  # radians between the normals of two contacts that are not one, on a seam


@inline
def _rubbed(world: World, watch: Watch, touch: Touch) -> int:
    """The body that bears on an immovable thing with friction in this contact, or NONE."""
    if not touch.lasting or not watch.friction:
        return NONE
    if watch.b == NONE or not world.motions[watch.b].inverse_mass:
        return watch.a
    return NONE if world.motions[watch.a].inverse_mass else watch.b


@kernel
def _grips(world: World, watch: Watch, touch: Touch) -> bool:
    return norm(slip(world, watch, world.late, load(touch.ending))) <= touch.slow


@kernel
def is_wedged(world: World, work: Stepping) -> bool:
    """Any squeeze can stand between a contact that grips and another, if that grips too or the first holds
    the body from rolling. Resistances and sliding friction grow with it, and slow a body that turns.
    """
    for first in range(work.near_count):
        watch = world.watches[work.near[first]]
        touch = work.touches[work.near[first]]
        row = _rubbed(world, watch, touch) if watch.rolling_resistance or watch.spinning_resistance else NONE
        if row == NONE or not _grips(world, watch, touch):
            continue
        spin = load(world.late[row].spin)
        least = touch.slow / watch.lever
        holds = watch.rolling_resistance > 0 and norm(across(spin, load(touch.ending))) <= least
        for second in range(work.near_count if norm(spin) > least else 0):
            beside = world.watches[work.near[second]]
            other = work.touches[work.near[second]]
            is_apart = norm(subtract(load(other.ending), load(touch.ending))) > _APART
            if is_apart and _rubbed(world, beside, other) == row and (holds or _grips(world, beside, other)):
                return True
    return False

"""Random scenes, in families. They are plain data, and know no engine."""

from collections.abc import Callable
from functools import partial

from verimove.arguments import flag, integer
from verimove.errors import BadInput, suggestion
from verimove.scene import Scene
from verimove.verify.space.generators import (
    bullets,
    crowds,
    exact,
    gases,
    heaps,
    levels,
    machines,
    rolling,
    typed,
)
from verimove.verify.space.generators.draft import AIMED, Draft, vector
from verimove.verify.space.generators.units import converted

__all__ = ["AIMED", "BULLETS", "CROWDS", "FAMILIES", "LASTING", "TYPED", "converted", "generate"]

Drawing = Callable[[Draft], object]

_ORDINARY: list[Drawing] = [
    gases.box,
    gases.periodic,
    gases.tiny_periodic,
    gases.slab,
    gases.sensors,
    gases.layers,
    gases.accelerations,
    gases.expiry,
    gases.planes,
    gases.friction,
    gases.inelastic,
    machines.chain,
    machines.tree,
    machines.tethered_parts,
    machines.immovables,
    machines.medley,
    gases.materials,
    levels.obstacles,
]
_BULLETS: list[Drawing] = [
    bullets.bullet_centred,
    bullets.bullet_grazing,
    bullets.bullets_crossing,
    bullets.thin_part,
    levels.thin_obstacle,
]
_CROWDS: list[Drawing] = [crowds.giant, crowds.crowd_periodic, crowds.crowd_walled, crowds.crowd_open]
_SPECIAL: list[Drawing] = [
    bullets.open_world,
    gases.resting,
    exact.touching,
    exact.simultaneous,
    exact.corners,
]
_LASTING: list[Drawing] = [
    rolling.dropping,
    rolling.sliding,
    rolling.billiards,
    rolling.groove,
    rolling.dome,
    rolling.pendulum,
    rolling.hanging_chain,
    rolling.moving_support,
    heaps.stack,
    heaps.collapse,
    heaps.support_removed,
    heaps.heap,
    levels.seams,
    levels.stairs,
    levels.rubble,
    levels.pegs,
    levels.terrain,
    levels.cage,
]
_TYPED: list[Drawing] = [
    typed.queue,
    typed.column,
    typed.lattice,
    typed.rack,
    typed.pyramid,
    typed.rope,
    typed.bridge,
    typed.cradle,
    typed.ring,
    typed.cup,
    typed.marbles,
]


def _drawn(drawing: Drawing) -> Callable[[Draft], Scene]:
    def make(draft: Draft) -> Scene:
        drawing(draft)
        return draft.scene()

    return make


def _earthly(drawing: Drawing) -> Drawing:
    def draw(draft: Draft) -> None:
        draft.make_earthly()
        drawing(draft)

    return draw


def _scaled(drawings: list[Drawing], draft: Draft) -> Scene:
    scene = _drawn(draft.pick(drawings))(draft)
    factor = draft.pick([1e-9, 1e9])
    length, time = draft.pick([(factor, 1), (factor, factor), (1, factor), (factor, 1 / factor)])
    return converted(scene, length, time, mass=draft.pick([1e-9, 1, 1e9]))


def _far(drawings: list[Drawing], draft: Draft) -> Scene:
    distance = draft.log_between(1e3, 1e8)
    return converted(_drawn(draft.pick(drawings))(draft), shift=vector(draft.arrow(distance, distance)))


_MAKERS = {each.__name__: _drawn(each) for each in (*_ORDINARY, *_BULLETS, *_SPECIAL, *_CROWDS)}
_MAKERS["scaled"] = partial(_scaled, [*_ORDINARY, *_BULLETS, crowds.giant, gases.resting])
_MAKERS["far"] = partial(_far, [*_ORDINARY, crowds.giant, gases.resting])

_LASTING_MAKERS = {each.__name__: _drawn(_earthly(each)) for each in (*_LASTING, heaps.pile)}
_LASTING_MAKERS["lasting_scaled"] = partial(_scaled, list(map(_earthly, _LASTING)))
_LASTING_MAKERS["lasting_far"] = partial(_far, list(map(_earthly, _LASTING)))
_MAKERS |= _LASTING_MAKERS | {each.__name__: _drawn(each) for each in _TYPED}

FAMILIES = tuple(_MAKERS)
BULLETS = tuple(each.__name__ for each in _BULLETS)
CROWDS = tuple(each.__name__ for each in _CROWDS)
LASTING = tuple(_LASTING_MAKERS)  # these always have gravity
TYPED = tuple(each.__name__ for each in _TYPED)  # in these a body has several impacts at one instant


def generate(family: str, *seed: int, gravity: bool = False, size: int = 1) -> Scene:
    """`size` multiplies the number of bodies, in the families that have many."""
    if family not in _MAKERS:
        raise BadInput(f"there is no family {family!r}{suggestion(family, _MAKERS)}")
    numbers = [*family.encode(), *(integer(each, "seed") for each in seed)]
    return _MAKERS[family](Draft(numbers, flag(gravity, "gravity"), integer(size, "size", 1)))

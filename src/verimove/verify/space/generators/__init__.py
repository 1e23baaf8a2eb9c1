"""Random scenes, in families. They are plain data, and know no engine.

To add a family, write a function that fills in a `SceneBuilder`, and add it to one of the lists here.
"""

from collections.abc import Callable
from functools import partial

from verimove.arguments import flag, integer
from verimove.errors import BadInput, suggestion
from verimove.scene import Scene
from verimove.verify.space.generators import exact_ties, free_bodies, lasting, linkages, obstacles, typed
from verimove.verify.space.generators.scene_builder import AIMED, SceneBuilder, converted, xyz

__all__ = ["AIMED", "BULLETS", "CROWDS", "FAMILIES", "LASTING", "TYPED", "converted", "generate"]

_Family = Callable[[SceneBuilder], object]  # it fills in a scene; the family has the function's name

_ORDINARY: list[_Family] = [
    free_bodies.box,
    free_bodies.periodic,
    free_bodies.tiny_periodic,
    free_bodies.slab,
    free_bodies.sensors,
    free_bodies.layers,
    free_bodies.accelerations,
    free_bodies.expiry,
    free_bodies.planes,
    free_bodies.friction,
    free_bodies.inelastic,
    linkages.chain,
    linkages.tree,
    linkages.tethered_parts,
    linkages.immovables,
    linkages.medley,
    free_bodies.materials,
    obstacles.obstacles,
]
_BULLETS: list[_Family] = [
    free_bodies.bullet_centred,
    free_bodies.bullet_grazing,
    free_bodies.bullets_crossing,
    free_bodies.thin_part,
    obstacles.thin_obstacle,
]
_CROWDS: list[_Family] = [
    free_bodies.giant,
    free_bodies.crowd_periodic,
    free_bodies.crowd_walled,
    free_bodies.crowd_open,
]
_SPECIAL: list[_Family] = [
    free_bodies.open_world,
    free_bodies.resting,
    exact_ties.touching,
    exact_ties.simultaneous,
    exact_ties.corners,
]
_LASTING: list[_Family] = [
    lasting.dropping,
    lasting.sliding,
    lasting.billiards,
    lasting.groove,
    lasting.dome,
    lasting.pendulum,
    lasting.hanging_chain,
    lasting.moving_support,
    lasting.stack,
    lasting.collapse,
    lasting.support_removed,
    lasting.heap,
    obstacles.seams,
    obstacles.stairs,
    obstacles.rubble,
    obstacles.pegs,
    obstacles.terrain,
    obstacles.cage,
]
_TYPED: list[_Family] = [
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


def _build(family: _Family, builder: SceneBuilder) -> Scene:
    family(builder)
    return builder.scene()


def _with_gravity(family: _Family) -> _Family:
    def fill(builder: SceneBuilder) -> None:
        builder.choose_gravity_and_material()
        family(builder)

    return fill


def _scaled(families: list[_Family], builder: SceneBuilder) -> Scene:
    """A scene of one of these families, in other units."""
    scene = _build(builder.pick(families), builder)
    factor = builder.pick([1e-9, 1e9])
    length, time = builder.pick([(factor, 1), (factor, factor), (1, factor), (factor, 1 / factor)])
    return converted(scene, length, time, mass=builder.pick([1e-9, 1, 1e9]))


def _far(families: list[_Family], builder: SceneBuilder) -> Scene:
    """A scene of one of these families, far from the origin."""
    distance = builder.log_uniform(1e3, 1e8)
    scene = _build(builder.pick(families), builder)
    return converted(scene, shift=xyz(builder.vector(distance, distance)))


_MAKERS = {each.__name__: partial(_build, each) for each in (*_ORDINARY, *_BULLETS, *_SPECIAL, *_CROWDS)}
_MAKERS["scaled"] = partial(_scaled, [*_ORDINARY, *_BULLETS, free_bodies.giant, free_bodies.resting])
_MAKERS["far"] = partial(_far, [*_ORDINARY, free_bodies.giant, free_bodies.resting])

_LASTING_MAKERS = {each.__name__: partial(_build, _with_gravity(each)) for each in (*_LASTING, lasting.pile)}
_LASTING_MAKERS["lasting_scaled"] = partial(_scaled, list(map(_with_gravity, _LASTING)))
_LASTING_MAKERS["lasting_far"] = partial(_far, list(map(_with_gravity, _LASTING)))
_MAKERS |= _LASTING_MAKERS | {each.__name__: partial(_build, each) for each in _TYPED}

FAMILIES = tuple(_MAKERS)
BULLETS = tuple(each.__name__ for each in _BULLETS)
CROWDS = tuple(each.__name__ for each in _CROWDS)
LASTING = tuple(_LASTING_MAKERS)  # these always have gravity
TYPED = tuple(each.__name__ for each in _TYPED)  # in these a body has several impacts at one instant


def generate(family: str, *seed: int, gravity: bool = False, size: int = 1) -> Scene:
    """A random scene of a `family`, which is one of `FAMILIES`. The same `seed` numbers give the same scene.

    `gravity` adds gravity, which the lasting families have anyway. `size` multiplies the number of bodies, in
    the families that have many. An unknown family, a negative seed or a size below 1 raises `BadInput`.
    """
    if family not in _MAKERS:
        raise BadInput(f"there is no family {family!r}{suggestion(family, _MAKERS)}")
    numbers = [*family.encode(), *(integer(each, "seed") for each in seed)]
    return _MAKERS[family](SceneBuilder(numbers, flag(gravity, "gravity"), integer(size, "size", 1)))

"""Scenes as people type them: round numbers, exact fits, and counts beside the engine's thresholds.

Something in each is free to move, so that no blow is trapped, which would lose even elastic energy.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.scene import ZERO, Box, Mesh, Plane, Tether
from verimove.verify.space.generators.draft import Draft, vector

# The engine changes its method at 4, 16, 48, 100 and 128 bodies, 12 facets, 24 supports, 32 impacts in a row,
# 200, 256 and 800 contacts, and a mass ratio of 30. A body that strikes the others is one more, and one in a
# row on a floor has two contacts.
FEW = (2, 3, 4, 5, 8, 11, 12, 13, 15, 16, 17, 23, 24, 25, 31, 32, 33)
MANY = (47, 48, 49, 99, 100, 101, 127, 128, 129, 199, 200, 201, 255, 256, 257, 399, 400, 401)
ODD_MASSES = (2.0, 10.0, 30.0, 31.0, 100.0, 1e3, 1e6, 0.1, 1e-3, 1e-6)
_X, _Y, _Z = np.eye(3)


def _typed(values: ArrayLike) -> Array:
    """0.3, and not 0.1 + 0.2. Roots keep all their digits."""
    exact = np.asarray(values, float)
    return np.where(np.abs(exact.round(6) - exact) < 1e-12, exact.round(6), exact) + 0.0


def _begin(draft: Draft) -> tuple[int, float]:
    """Choose the settings. Returns a count of bodies, and their radius."""
    draft.gravity = (0.0, 0.0, -draft.pick([9.81, 9.8, 10.0])) if any(draft.gravity) else ZERO
    draft.duration = 1.0
    if not draft.one_in(3):
        draft.restitution = draft.pick([0.0, 0.0, 0.1, 0.5, 0.9, 1.0])
        draft.friction = draft.pick([0.0, 0.0, 0.2, 0.5, 1.0])
        draft.settings = draft.pick([{}, {}, {}, {"rolling_resistance": 0.01, "spinning_resistance": 0.01}])
    radius = draft.pick([0.5, 0.5, 0.25, 0.1, 0.1, 0.05, 0.3, 1.0])
    return draft.pick(FEW if draft.size == 1 else MANY), radius


def _is_elastic(draft: Draft) -> bool:
    return draft.restitution == 1 and not draft.friction and not draft.settings


def _cloth(draft: Draft) -> float | None:
    """A restitution for what the balls lie on. One of 0 makes it a support."""
    return None if _is_elastic(draft) else draft.pick([None, None, 0.0])


def _odd_mass(draft: Draft) -> float:
    return 1.0 if draft.one_in(3) else draft.pick(ODD_MASSES)


def _masses(draft: Draft, count: int) -> Array:
    """All 1, but perhaps for the first, the last, or every other.

    Hundreds of light balls that rattle between far heavier ones would have billions of impacts.
    """
    masses = np.ones(count)
    odd = _odd_mass(draft)
    which = draft.pick([slice(0, 1), slice(-1, None), slice(-1, None), slice(1, None, 2)])
    masses[which] = np.clip(odd, 1e-3, 1e3) if which.step and count in MANY else odd
    return masses


def _balls(draft: Draft, radius: float, places: ArrayLike, **fields: Any) -> list[str]:
    centres = _typed(places)
    return [
        draft.add(radius=radius, position=centre, mass=mass, **fields)
        for centre, mass in zip(centres, _masses(draft, len(centres)).tolist(), strict=True)
    ]


def _strike(draft: Draft, radius: float, target: ArrayLike, way: Array) -> None:
    """A ball that heads for a centre, from a touch or from a little way off."""
    masses = [each.mass or 1.0 for each in draft.bodies.values()]
    mass = _odd_mass(draft) if max(masses) == min(masses) == 1 else 1.0
    speed = draft.pick([1.0, 1.0, 2.0, 5.0, 10.0, 0.1, 0.01])
    position = _typed(np.asarray(target) - way * (2 * radius + draft.pick([0, 0.1, 0.25]) * speed))
    draft.add("striker", radius=radius, position=position, velocity=_typed(way * speed), mass=mass)


def _wall(draft: Draft, normal: ArrayLike, point: ArrayLike = ZERO) -> None:
    draft.planes.append(Plane(f"wall{len(draft.planes)}", point=vector(_typed(point)), normal=vector(normal)))


def _floor(draft: Draft, needed: bool = False) -> None:
    if needed or any(draft.gravity) or draft.one_in(2):
        draft.planes.append(Plane("floor", normal=vector(_Z), restitution=_cloth(draft)))


def _fence(draft: Draft, width: float, depth: float) -> None:
    for normal, point in ((_X, ZERO), (-_X, _X * width), (_Y, ZERO), (-_Y, _Y * depth)):
        _wall(draft, normal, point)


def _anchor(draft: Draft, place: ArrayLike) -> str:
    return draft.add(radius=0, mass=math.inf, position=_typed(place))


def _tie(draft: Draft, names: list[str], length: float) -> None:
    draft.tethers += [Tether(ends, length) for ends in itertools.pairwise(names)]


def _cells(count: int, width: int, depth: int) -> Array:
    """The first cells of a grid, layer by layer."""
    return np.column_stack(np.unravel_index(np.arange(count), (count, depth, width))[::-1]).astype(float)


def queue(draft: Draft) -> None:
    """A row that is struck at one end. It may be drifting, or have a wall at the other."""
    count, radius = _begin(draft)
    pitch = 2 * radius + draft.pick([0, 0, 0, 0.001, 0.1])
    _floor(draft)
    walled = draft.one_in(2)
    if walled:
        _wall(draft, -_X, _X * (pitch * (count - 1) + radius))
    drift = draft.pick([0.0, 0.0, 0.001, 1.0]) * _Y
    _balls(draft, radius, np.outer(np.arange(count), _X * pitch) + _Z * radius, velocity=drift)
    _strike(draft, radius, _Z * radius, _X)


def column(draft: Draft) -> None:
    """Balls on top of each other, perhaps in a shaft that they fit, which are dropped or struck."""
    count, radius = _begin(draft)
    _floor(draft, needed=True)
    if draft.one_in(3):
        _fence(draft, 2 * radius, 2 * radius)
    height = draft.pick([0, 0, 0.1, 1])
    gap = draft.pick([0, 0, 0, 0.001, 0.01])
    places = np.outer(np.arange(count), _Z * (2 * radius + gap)) + radius + _Z * height
    _balls(draft, radius, places)
    if not (height and any(draft.gravity)):
        _strike(draft, radius, places[-1], -_Z)


def lattice(draft: Draft) -> None:
    """A square or cubic lattice: in the open and struck from the side, or in a tray and struck from above."""
    count, radius = _begin(draft)
    side = math.ceil(count ** (1 / draft.pick([2, 3])))
    places = _cells(count, side, side) * 2 * radius + radius
    _balls(draft, radius, places)
    if draft.one_in(2):
        _floor(draft, needed=True)
        _fence(draft, 2 * radius * side, 2 * radius * side)
        aside = draft.pick([0, 0.5]) * radius * (_X if places[-1, 0] == radius else -_X)
        _strike(draft, radius, places[-1] + aside, -_Z)
    else:
        _floor(draft)
        _strike(draft, radius, places[0] + _Y * radius * draft.pick([0, 0.5, 1]), _X)


def rack(draft: Draft) -> None:
    """A triangle of pool balls, whose rows are √3 radii apart, or 1.7321."""
    count, radius = _begin(draft)
    pitch = draft.pick([math.sqrt(3), math.sqrt(3), 1.7321, 1.75])
    places = ((row * pitch, 2 * at - row, 1) for row in itertools.count() for at in range(row + 1))
    _floor(draft)
    _balls(draft, radius, np.multiply(list(itertools.islice(places, count)), radius))
    _strike(draft, radius, np.array([0, draft.pick([0, 0, 0.1]), 1]) * radius, _X)


def pyramid(draft: Draft) -> None:
    """Cannonballs on a square base, or a triangle on its edge, which a tray may hold."""
    count, radius = _begin(draft)
    flat = draft.one_in(2)
    side = next(n for n in itertools.count(2) if sum(k ** (2 - flat) for k in range(n + 1)) >= count)
    places = [
        (2 * x + up + 1, 1 if flat else 2 * y + up + 1, up * math.sqrt(2 + flat) + 1)
        for up in range(side)
        for y in range(1 if flat else side - up)
        for x in range(side - up)
    ][:count]
    _floor(draft, needed=True)
    if not draft.one_in(3):
        _fence(draft, 2 * radius * side, 2 * radius * (1 if flat else side))
    _balls(draft, radius, np.multiply(places, radius))
    _strike(draft, radius, np.multiply(places[-1], radius), -_Z)


def rope(draft: Draft) -> None:
    """Taut links, level or hanging, with one anchor or none. The last link is flicked."""
    count, radius = _begin(draft)
    length = float(_typed(radius * draft.pick([2, 2.5, 4])))
    way = draft.pick([_X, _X, -_Z])
    names = _balls(draft, radius, np.outer(np.arange(1, count + 1), way * length))
    rigid = length == 2 * radius  # so that a blow along it would be trapped
    draft.change(names[-1], velocity=draft.pick([_Y, 5 * _Y, *([] if rigid else [_X, _X + _Y, -2 * _Z])]))
    _tie(draft, [_anchor(draft, ZERO)] * (not draft.one_in(4)) + names, length)


def bridge(draft: Draft) -> None:
    """A rope between two anchors, which is plucked. It hangs in a V, or if it is lossy may be straight."""
    count, radius = _begin(draft)
    length = float(_typed(radius * draft.pick([2.5, 4])))
    sides = np.sign(np.arange(count + 1) - count / 2)
    slope = draft.pick([0.6, 0.8, 0.6 * _is_elastic(draft)]) * sides
    places = np.cumsum(np.outer(np.sqrt(1 - slope**2), _X) + np.outer(slope, _Z), axis=0) * length
    names = _balls(draft, radius, places[:-1])
    draft.change(names[count // 2], velocity=draft.pick([_Y, 5 * _Y, _Z]))
    _tie(draft, [_anchor(draft, ZERO), *names, _anchor(draft, places[-1])], length)


def cradle(draft: Draft) -> None:
    """Newton's: balls that hang side by side, of which the first swings in."""
    count, radius = _begin(draft)
    length = 10 * radius
    pitch = 2 * radius + draft.pick([0, 0, 0.001])
    pivots = np.outer(np.arange(count), _X * pitch)
    places = pivots - _Z * length
    places[0] = length * draft.pick([-_Z, -0.6 * _X - 0.8 * _Z])
    names = _balls(draft, radius, places)
    draft.change(names[0], velocity=_typed(np.cross(places[0], _Y) * draft.pick([0.2, 1])))
    for name, pivot in zip(names, pivots, strict=True):
        _tie(draft, [_anchor(draft, pivot), name], length)


def ring(draft: Draft) -> None:
    """A row that closes on itself round a periodic box, and is struck from the side."""
    count, radius = _begin(draft)
    pitch = 2 * radius + draft.pick([0, 0, 0.001])
    draft.box = Box(ZERO, vector(_typed((pitch * count, 20 * radius + 3, 20 * radius))), periodic=True)
    places = np.outer(np.arange(count), _X * pitch) + radius + _Y * (10 * radius + 2.5)
    _balls(draft, radius, places)
    _strike(draft, radius, places[0] + _X * radius * draft.pick([0, 0.5]), _Y)


def cup(draft: Draft) -> None:
    """A ball in the point of a cone, which touches each of its many triangles. Another falls on it."""
    count, radius = _begin(draft)
    sides = max(count, 3)
    angles = np.arange(sides) * math.tau / sides
    reach = 4 * radius / math.cos(math.pi / sides)
    rim = np.column_stack([reach * np.cos(angles), reach * np.sin(angles), np.full(sides, 3 * radius)])
    triangles = tuple((sides, side, (side + 1) % sides) for side in range(sides))
    draft.obstacles.append(Mesh("cup", (*rim.tolist(), ZERO), triangles, restitution=_cloth(draft)))
    _balls(draft, radius, [centre := 1.25 * radius * _Z])
    _strike(draft, radius, centre + _X * radius * draft.pick([0, 0.5]), -_Z)


def marbles(draft: Draft) -> None:
    """A grid that is let go in a box, a funnel or a trough, or without gravity is thrown into it."""
    count, radius = _begin(draft)
    side = draft.pick([2, math.ceil(count ** (1 / 3))])
    pitch = radius * draft.pick([2, 2.5, 3])
    places = (_cells(count, side, side) - ((side - 1) / 2, (side - 1) / 2, 0)) * pitch
    half = side * pitch / 2
    places[:, 0] += draft.pick([0, 0.1]) * (pitch - 2 * radius) * (np.arange(count) % 3 - 1)
    if sloping := draft.pick([[], [], [_X, -_X], [_X, -_X, _Y, -_Y]]):
        for inward in sloping:
            _wall(draft, inward + _Z)
        places[:, 2] += half + radius
    else:
        places[:, 2] += 2 * radius
        draft.box = Box(vector(_typed((-half, -half, 0))), vector(_typed((half, half, places.max() + pitch))))
    _balls(draft, radius, places, velocity=ZERO if any(draft.gravity) else vector(_typed(-10 * radius * _Z)))

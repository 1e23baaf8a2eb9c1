"""Scenes on binary fractions, where touches and ties are exact.

The order of simultaneous impacts is free, so they are laid out to give the same result in any order.
"""

import math

import numpy as np

from verimove.arguments import Array
from verimove.scene import Box, Tether
from verimove.verify.space.generators.draft import Draft, vector

_LANE = 4.0  # between rows, so that they never meet


def _axes(draft: Draft) -> tuple[Array, Array, Array]:
    """Along the rows, from row to row, and the way of gravity."""
    along, across, down = draft.random.permutation(np.eye(3)) * draft.random.choice([-1, 1], (3, 1))
    draft.gravity = vector(down * 8 * any(draft.gravity))
    return along, across, down


def touching(draft: Draft) -> None:
    """Rows that start in touch or with a tether at its length: closing, parting, or neither."""
    along, across, _ = _axes(draft)
    for row in range(draft.count(3, 5)):
        start = across * _LANE * row
        speed = draft.pick([-2, -0.5, 0, 0.25, 1, 4])
        first = draft.add(radius=0.5, position=start, velocity=along * speed)
        if draft.one_in(3):
            other = draft.add(radius=0.25, mass=draft.pick([1, 3]), position=start + along * 2)
            draft.tethers.append(Tether((first, other), 2))
        else:
            for place in range(1, draft.pick([2, 3, 5])):
                draft.add(radius=0.5, position=start + along * place)


def simultaneous(draft: Draft) -> None:
    """Unrelated impacts, crossings and expiries, on a few shared instants."""
    along, across, _ = _axes(draft)
    draft.restitution = draft.pick([1, 0.5])
    for row in range(draft.count(4, 7)):
        start = across * _LANE * row
        when = draft.pick([0.5, 1])
        speed = draft.pick([0.5, 1, 2, 8])
        one = draft.add(radius=0.5, position=start, velocity=along * speed, mass=draft.pick([1, 3]))
        kind = draft.pick(["contact", "contact", "sensor", "tether", "expire"])
        if kind == "expire":
            draft.change(one, valid_until=when)
        elif kind == "tether":
            other = draft.add(radius=0.25, position=start - along)
            draft.tethers.append(Tether((one, other), 1 + speed * when))
        else:
            place = start + along * (1 + speed * when)
            mass = draft.pick([1, math.inf])
            draft.add(radius=0.5, position=place, mass=mass, gravity_scale=1, sensor=kind == "sensor")


def corners(draft: Draft) -> None:
    """Bodies that reach two or three walls at once, some from a start against them, and ignore each other."""
    draft.gravity = vector(np.sign(draft.gravity) * (0, 0, 3))  # so that no flight tops out at a wall
    draft.box = Box((-1.5, -1.5, -1.5), (1.5, 1.5, 1.5))
    draft.duration = 4
    for number in range(draft.count(2, 3)):
        heading = draft.random.choice([-1.0, 1.0], 3)
        speed = draft.pick([1, 2])
        position = heading * draft.pick([-1, 0, 0.5, 1])
        draft.add(
            radius=0.5, position=position, velocity=heading * speed, layer=1 << number, mask=1 << number
        )

"""What an impact or the snap of a tether does to two bodies."""

import math

import numpy as np

from verimove.lowlevel.structs import Array
from verimove.oracles.space.bodies import Bodies
from verimove.oracles.space.lookout import Meeting
from verimove.oracles.space.pairs import Pair

INERTIA = 2 / 5  # of a uniform solid sphere, in units of its mass times its radius squared


def collide(
    bodies: Bodies, pair: Pair, meeting: Meeting, poses: Array, restitution: float, friction: float
) -> None:
    """Impulses are per unit of reduced mass, which makes them changes of the relative velocity."""
    normal, rows = meeting.direction, pair.rows
    ends = list(zip(rows, (1, -1), strict=False))  # the normal points from b to a
    push = (1 + restitution) * meeting.closing
    impulse, twist = push * normal, np.zeros(3)
    rubs = friction > 0 and pair.kind == "contact"
    if rubs:
        centres = sum(sign * poses["velocity"][row] for row, sign in ends)
        rims = sum(bodies.radii[row] * poses["spin"][row] for row in rows)
        grip = _grip(centres - np.cross(rims, normal), normal, friction * push)
        impulse, twist = impulse + grip, np.cross(grip, normal) / INERTIA

    total, pace = sum(bodies.inverse_masses[row] for row in rows), poses["pace"][rows].max()
    for row, sign in ends:
        if share := bodies.inverse_masses[row] / total:
            spin = share * twist / bodies.radii[row] if rubs else twist
            bodies.kick(row, meeting.time, sign * share * impulse, spin, pace)


def _grip(velocity: Array, normal: Array, most: float) -> Array:
    """Friction's impulse on a, whose surface has this velocity against b's."""
    slip: Array = velocity - (velocity @ normal) * normal
    speed = math.hypot(*slip)
    to_stop = speed / (1 + 1 / INERTIA)  # it changes the slip both by pushing and by turning
    return slip * (-min(to_stop, most) / speed if speed > 0 else 0.0)

"""Running error analysis: how far one rounding error in the coordinates and the time can move each result.

These are first-order bounds, carried through each impact. They are computed from the scene and the oracle
alone, so a faulty engine cannot widen them. "Budgets" in docs/verify-space.md has the formulas.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space import OracleEvent, PairInfo, PairTable
from verimove.scene import Scene
from verimove.verify.space.simulators import BodyStates, norms

_SLIP_SHARE = 2 / 7  # the part of a solid sphere's slip that friction can take from its centre's velocity
_MR2_OVER_I = 5 / 2
_POSITION, _VELOCITY, _SPIN = range(3)  # the rows of the bounds


class EventBounds(NamedTuple):
    """An event's normal, and bounds on the rounding errors in its time, centres and point of contact."""

    normal: Array  # from `b` to `a`
    time: float
    centres: list[float]
    point: float


def _norm(vector: Array | tuple[float, ...]) -> float:
    return math.hypot(*(vector.tolist() if isinstance(vector, np.ndarray) else vector))


class RoundingBounds:
    """Follows the oracle's run, and bounds the rounding error in each body's state."""

    def __init__(self, scene: Scene, pairs: PairTable, start: BodyStates) -> None:
        table = scene.table
        box = scene.box
        self._scene = scene
        self._pairs = pairs
        self._columns = table.columns
        self.rows = {table.name(row): row for row in range(len(table))}
        self._period = np.subtract(box.max, box.min) if box and box.periodic else None
        self._gravities = np.outer(self._columns["gravity_scale"], scene.gravity)
        trees = np.array([self._tree_bounds(row) for row in range(len(table))]).reshape(-1, 4)
        self._tree_offset, self._tree_speed, self._tree_spin, self._constant_acceleration = trees.T
        # This adds the centripetal and Coriolis terms.
        self._acceleration = self._constant_acceleration + 2 * self._tree_spin * self._tree_speed
        self._last_impact = np.zeros(len(table))  # when each body's present motion began
        self._last_closing_speed = np.zeros(len(table))
        self._carried = np.zeros((3, len(table)))  # the errors left by earlier impacts
        self._time = 0.0
        self._incoming = start.velocity  # the velocities just before the events at `_time`
        self._state = start
        self._fresh = self._evaluation_errors()

    @property
    def errors(self) -> Array:
        """The bounds now: a row each for position, velocity and spin, and a column for each body."""
        return np.add(self._carried, self._fresh)

    def is_turning(self, name: str) -> bool:
        """Whether this is a part with an ancestor that spins."""
        return name in self.rows and bool(self._tree_spin[self.rows[name]])

    def restart(self, state: BodyStates) -> None:
        """Forget the carried errors, because the oracle has taken over the engine's state."""
        self._carried[:] = 0
        self._state = state

    def advance(self, time: float, state: BodyStates) -> None:
        """Follow the oracle to its next events or a sample time. `state` is the one after any events."""
        is_valid = (self._time < self._columns["valid_until"])[:, None]
        own = np.where(is_valid, self._columns["acceleration"], 0.0)
        arriving = self._state.velocity + (self._gravities + own) * (time - self._time)
        self._incoming = np.where(np.isfinite(self._columns["mass"])[:, None], arriving, state.velocity)
        self._carried[_POSITION] += self._carried[_VELOCITY] * (time - self._time)
        self._time = time
        self._state = state
        self._fresh = self._evaluation_errors()

    def propagate(self, event: OracleEvent) -> EventBounds:
        """Carry the errors through an event, and return the bounds for the event itself."""
        rows = [self.rows[name] for name in (event.a, event.b) if name in self.rows]
        position_errors, speed_errors, spin_errors = self.errors[:, rows].tolist()
        if event.b is None:
            self._carried[_POSITION, rows[0]] = position_errors[0]
            self._carried[_VELOCITY, rows[0]] = speed_errors[0]
            return EventBounds(np.zeros(3), math.ulp(event.time), position_errors, 0.0)

        normal, distance, gap_error = self._line_of_centres(event, rows)
        gap_error += sum(position_errors)
        relative = self._incoming[rows[0]] - (self._incoming[rows[1]] if rows[1:] else 0.0)
        closing = abs(float(relative @ normal))
        speed = _norm(relative)
        sideways = math.sqrt(max(speed**2 - closing**2, 0.0))
        # If an impact is passed on within one instant, the velocities just before it are not on record.
        for row in rows:
            if self._last_impact[row] == event.time:
                closing = max(closing, self._last_closing_speed[row])
                speed = max(speed, self._last_closing_speed[row])

        # The gap is closing·t + curvature·t²/2, and `delay` is the time in which that comes to `gap_error`.
        acceleration = sum(self._acceleration[row] for row in rows)
        curvature = acceleration + sideways**2 / distance
        rate = closing + math.sqrt(closing**2 + 2 * curvature * gap_error)
        delay = math.ulp(event.time) + (2 * gap_error / rate if rate else 0.0)
        tilt = (gap_error + sideways * delay) / distance  # of the normal, in radians
        centres = [position_errors[end] + _norm(self._incoming[row]) * delay for end, row in enumerate(rows)]

        radii = self._columns["radius"][rows].tolist()
        inverse_masses = (1 / self._columns["mass"][rows]).tolist()
        if event.kind in ("contact", "taut") and any(inverse_masses):
            restitution, friction, *_ = max(pair.material for pair in self._pairs_of(event))
            rebound = 1 + restitution
            closing_error = sum(speed_errors) + acceleration * delay + speed * tilt
            rim_speed = sum(radii[end] * _norm(self._state.spin[row]) for end, row in enumerate(rows))
            slip_error = closing_error + float(np.dot(radii, spin_errors)) + rim_speed * tilt
            friction_error = _SLIP_SHARE * slip_error + friction * rebound * closing_error if friction else 0
            jump = rebound * closing + min(friction * rebound * closing, _SLIP_SHARE * (speed + rim_speed))
            for end, row in enumerate(rows):
                if share := inverse_masses[end] / sum(inverse_masses):
                    spin_error = share * _MR2_OVER_I * friction_error / radii[end] if friction_error else 0.0
                    position_error = position_errors[end] + share * jump * delay
                    speed_error = speed_errors[end] + share * (rebound * closing_error + friction_error)
                    self._carried[:, row] = position_error, speed_error, spin_errors[end] + spin_error
                    self._last_impact[row] = event.time
                    self._last_closing_speed[row] = closing
        return EventBounds(normal, delay, centres, max(centres) + min(radii) * tilt)

    def minimum_image(self, apart: Array) -> Array:
        """The shortest of the vectors that are equal to this one in the periodic box, if there is one."""
        return apart if self._period is None else apart - self._period * np.round(apart / self._period)

    def _pairs_of(self, event: OracleEvent) -> list[PairInfo]:
        return [self._pairs[each] for each in self._pairs.between(event.kind, event.a, str(event.b))]

    def _line_of_centres(self, event: OracleEvent, rows: list[int]) -> tuple[Array, float, float]:
        """The normal, the distance between the centres, and the rounding error that is not a body's own."""
        if event.b not in self.rows:
            pairs = self._pairs_of(event)
            size = max(_norm(pair.point) + (pair.piece.extent if pair.piece else 0.0) for pair in pairs)
            return event.normal, pairs[0].limit if pairs[0].piece else math.inf, math.ulp(size)
        apart = event.positions[0] - event.positions[1]
        if self._period is not None:
            apart = self._touching_image(event, rows, apart, self._period)
        distance = _norm(apart)
        if not distance:  # a sensor may start on a body's very centre
            return apart, math.inf, 0.0
        return apart / distance, distance, math.ulp(distance)

    def _touching_image(self, event: OracleEvent, rows: list[int], apart: Array, period: Array) -> Array:
        """In a small box, the image that touches need not be the nearest."""
        if event.kind == "taut":
            limits = [each.length for each in self._scene.tethers if set(each.between) == {event.a, event.b}]
        else:
            limits = [float(self._columns["radius"][rows].sum())]
        spans = [range(-count, count + 1) for count in np.round(max(limits) / period).astype(int).tolist()]
        images = self.minimum_image(apart) + np.array(list(itertools.product(*spans))) * period
        misfits = np.abs(np.subtract.outer(norms(images), limits)).min(axis=1)
        return np.asarray(images[misfits.argmin()])

    def _evaluation_errors(self) -> Array:
        """What is lost in evaluating each motion once, at a time that is itself rounded."""
        tick = math.ulp(self._time)
        age = self._time - self._last_impact
        gained = self._constant_acceleration * age
        speed = norms(self._state.velocity) + self._tree_speed
        position = norms(self._state.position) + self._tree_offset + gained * age
        spin = norms(self._state.spin) + self._tree_spin
        in_position = np.spacing(position) + speed * tick
        in_velocity = np.spacing(speed + gained) + self._acceleration * tick
        in_spin = np.spacing(spin) + spin * self._tree_spin * tick
        return np.array([in_position, in_velocity, in_spin])

    def _tree_bounds(self, row: int) -> tuple[float, float, float, float]:
        """Four bounds on what a body's ancestors and its own accelerations do to it.

        They are the sums of the offsets that lead to it, of the speeds that make up its own, of its
        ancestors' spins, and of the constant accelerations.
        """
        columns = self._columns
        parents = self._scene.table.parents
        duration = self._scene.duration or 0.0
        offset = 0.0
        speed = 0.0
        spin = 0.0
        acceleration = 0.0
        while row in parents:
            own_acceleration = _norm(columns["acceleration"][row])
            own_speed = _norm(columns["velocity"][row])
            travel = (own_speed + own_acceleration * duration / 2) * duration
            offset += _norm(columns["position"][row]) + travel
            row = self.rows[parents[row]]
            parent_spin = _norm(columns["spin"][row])
            speed = speed + own_speed + own_acceleration * duration + parent_spin * offset
            spin += parent_spin
            acceleration += own_acceleration
        box = self._scene.box
        if box and box.periodic:  # a simulator may keep its coordinates inside the box
            offset += max(_norm(box.min), _norm(box.max))
        acceleration = acceleration + _norm(columns["acceleration"][row]) + _norm(self._gravities[row])
        return offset, speed, spin, acceleration

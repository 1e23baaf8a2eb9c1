"""How far one rounding step in the coordinates and the clock can move each compared number.

These are first-order bounds, carried through each impact. They are computed from the scene and the oracle
alone, so a faulty engine cannot widen them.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space import Event, Pair, Pairs
from verimove.scene import Scene
from verimove.verify.space.sides import State

_GRIP = 2 / 7  # the part of a solid sphere's slip that friction can take from its centre's velocity
_LEVERAGE = 5 / 2  # r²m/I


class Touch(NamedTuple):
    """Of an event: its line, and the doubt in its time, its centres and its point."""

    normal: Array  # from `b` to `a`
    time: float
    centres: list[float]
    point: float


class _Travel(NamedTuple):
    """Bounds on what a body's tree and its own accelerations do to it."""

    reach: float  # the sum of the offsets that lead to it
    pace: float  # the sum of the speeds that make up its own
    turn: float  # the sum of its ancestors' spins
    pull: float  # the sum of the constant accelerations


def _size(vector: Array | tuple[float, ...]) -> float:
    return math.hypot(*(vector.tolist() if isinstance(vector, np.ndarray) else vector))


def sizes(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("...j,...j->...", vectors, vectors)))


class Rounding:
    """Follows the oracle's run. `doubt` has a row each for position, velocity and spin."""

    def __init__(self, scene: Scene, pairs: Pairs, start: State) -> None:
        table = scene.table
        box = scene.box
        self._scene = scene
        self._pairs = pairs
        self._columns = table.columns
        self.rows = {table.name(row): row for row in range(len(table))}
        self._period = np.subtract(box.max, box.min) if box and box.periodic else None
        self._fall = np.outer(self._columns["gravity_scale"], scene.gravity)
        travels = np.array([self._travel(row) for row in range(len(table))]).reshape(-1, len(_Travel._fields))
        self._reach, self._pace, self._turn, self._pull = travels.T
        self._swing = self._pull + 2 * self._turn * self._pace  # with the centripetal and Coriolis terms
        self._struck = np.zeros(len(table))  # when each body's present motion began
        self._blow = np.zeros(len(table))  # the closing speed then
        self._carried = np.zeros((3, len(table)))
        self._time = 0.0
        self._before = start.velocity
        self._now = start
        self._steps = self._rounding_steps()

    @property
    def doubt(self) -> Array:
        return np.add(self._carried, self._steps)

    def is_turning(self, name: str) -> bool:
        return name in self.rows and bool(self._turn[self.rows[name]])

    def restart(self, state: State) -> None:
        self._carried[:] = 0
        self._now = state

    def move(self, time: float, state: State) -> None:
        """The oracle has reached its next events, or a sample time, and has this state after them."""
        own = self._columns["acceleration"] * (self._time < self._columns["valid_until"])[:, None]
        arriving = self._now.velocity + (self._fall + own) * (time - self._time)
        self._before = np.where(np.isfinite(self._columns["mass"])[:, None], arriving, state.velocity)
        self._carried[0] += self._carried[1] * (time - self._time)
        self._time = time
        self._now = state
        self._steps = self._rounding_steps()

    def meet(self, event: Event) -> Touch:
        rows = [self.rows[name] for name in (event.a, event.b) if name in self.rows]
        places, speeds, spins = self.doubt[:, rows].tolist()
        if event.b is None:
            self._carried[:2, rows[0]] = places[0], speeds[0]
            return Touch(np.zeros(3), math.ulp(event.time), places, 0.0)

        normal, distance, blur = self._line(event, rows)
        blur += sum(places)
        relative = self._before[rows[0]] - (self._before[rows[1]] if rows[1:] else 0.0)
        closing = abs(float(relative @ normal))
        speed = _size(relative)
        across = math.sqrt(max(speed**2 - closing**2, 0.0))
        # The velocities just before a blow that is passed on within one instant are not on record.
        passed_on = max(self._blow[row] * (self._struck[row] == event.time) for row in rows)
        closing = max(closing, passed_on)
        speed = max(speed, passed_on)

        # The gap is closing·t + bend·t²/2, and `delay` is the time in which that comes to `blur`.
        swing = sum(self._swing[row] for row in rows)
        bend = swing + across**2 / distance
        rate = closing + math.sqrt(closing**2 + 2 * bend * blur)
        delay = math.ulp(event.time) + (2 * blur / rate if rate else 0.0)
        tilt = (blur + across * delay) / distance
        centres = [place + _size(self._before[row]) * delay for row, place in zip(rows, places, strict=True)]

        radii = self._columns["radius"][rows].tolist()
        yields = (1 / self._columns["mass"][rows]).tolist()
        if event.kind in ("contact", "taut") and any(yields):
            restitution, friction, *_ = max(pair.material for pair in self._pairs_of(event))
            rebound = 1 + restitution
            approach = sum(speeds) + swing * delay + speed * tilt
            rims = [(radius * _size(self._now.spin[row])) for row, radius in zip(rows, radii, strict=True)]
            slip = approach + float(np.dot(radii, spins)) + sum(rims) * tilt
            rub = _GRIP * slip + friction * rebound * approach if friction else 0.0
            kick = rebound * closing + min(friction * rebound * closing, _GRIP * (speed + sum(rims)))
            for each, row in enumerate(rows):
                if share := yields[each] / sum(yields):
                    self._carried[:, row] = (
                        places[each] + share * kick * delay,
                        speeds[each] + share * (rebound * approach + rub),
                        spins[each] + (share * _LEVERAGE * rub / radii[each] if rub else 0.0),
                    )
                    self._struck[row] = event.time
                    self._blow[row] = closing
        return Touch(normal, delay, centres, max(centres) + min(radii) * tilt)

    def nearest(self, apart: Array) -> Array:
        return apart if self._period is None else apart - self._period * np.round(apart / self._period)

    def _pairs_of(self, event: Event) -> list[Pair]:
        return [self._pairs[each] for each in self._pairs.between(event.kind, event.a, str(event.b))]

    def _line(self, event: Event, rows: list[int]) -> tuple[Array, float, float]:
        """The normal, the distance between the centres, and the rounding of what is not a body."""
        if event.b not in self.rows:
            pairs = self._pairs_of(event)
            size = max(_size(pair.point) + (pair.piece.extent if pair.piece else 0.0) for pair in pairs)
            return event.normal, pairs[0].limit if pairs[0].piece else math.inf, math.ulp(size)
        apart = event.positions[0] - event.positions[1]
        if self._period is not None:
            apart = self._touching_image(event, rows, apart, self._period)
        distance = _size(apart)
        if not distance:  # a sensor may start on a body's very centre
            return apart, math.inf, 0.0
        return apart / distance, distance, math.ulp(distance)

    def _touching_image(self, event: Event, rows: list[int], apart: Array, period: Array) -> Array:
        """In a small box it need not be the nearest."""
        limits = [each.length for each in self._scene.tethers if set(each.between) == {event.a, event.b}]
        limits = limits if event.kind == "taut" else [float(self._columns["radius"][rows].sum())]
        spans = [range(-count, count + 1) for count in np.round(max(limits) / period).astype(int).tolist()]
        images = self.nearest(apart) + np.array(list(itertools.product(*spans))) * period
        misfits = np.abs(np.subtract.outer(sizes(images), limits)).min(axis=1)
        return np.asarray(images[misfits.argmin()])

    def _rounding_steps(self) -> Array:
        """What is lost in evaluating each motion once, at a time that is itself rounded."""
        tick = math.ulp(self._time)
        age = self._time - self._struck
        gained = self._pull * age
        speed = sizes(self._now.velocity) + self._pace
        place = sizes(self._now.position) + self._reach + gained * age
        spin = sizes(self._now.spin) + self._turn
        return np.array(
            [
                np.spacing(place) + speed * tick,
                np.spacing(speed + gained) + self._swing * tick,
                np.spacing(spin) + spin * self._turn * tick,
            ]
        )

    def _travel(self, row: int) -> _Travel:
        columns = self._columns
        parents = self._scene.table.parents
        duration = self._scene.duration or 0.0
        reach = pace = turn = pull = 0.0
        while row in parents:
            own = _size(columns["acceleration"][row])
            speed = _size(columns["velocity"][row])
            reach += _size(columns["position"][row]) + (speed + own * duration / 2) * duration
            row = self.rows[parents[row]]
            spin = _size(columns["spin"][row])
            pace = pace + speed + own * duration + spin * reach
            turn = turn + spin
            pull = pull + own
        if self._period is not None:  # a side may keep its coordinates inside the box
            assert self._scene.box
            reach += max(_size(self._scene.box.min), _size(self._scene.box.max))
        return _Travel(reach, pace, turn, pull + _size(columns["acceleration"][row]) + _size(self._fall[row]))

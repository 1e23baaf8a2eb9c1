"""Timing a game's frame on the event engine, and on pymunk if that is installed.

Ships start on a square lattice. Each is given a new acceleration in every frame, and some fire a bullet.
"""

import importlib
import importlib.util
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.space import Space

SHIP_COUNTS = (200, 5000)
FRAMES = 600
_FRAME = 1 / 60
_SPACING = 20.0
_SHIP_RADIUS = 1.0
_SHIP_SPEED = 5.0  # with the next: the standard deviation on each axis
_THRUST = 10.0
_FIRING_SHARE = 0.02
_BULLET_RADIUS = 0.05
_BULLET_MASS = 0.001
_BULLET_SPEED = 300.0  # five radii of a ship in a frame
_BULLET_FRAMES = 20
_MUZZLE = 1.1  # from the ship's centre
_SHIP_LAYER = 1
_BULLET_LAYER = 2
_THRUST_FRAMES = 16  # after which the accelerations repeat


@dataclass(frozen=True)
class GameFrameTiming:
    """The mean CPU seconds of a frame and of its three parts, and what became of the bullets."""

    ships: int
    frame: float
    steering: float
    bullets: float
    advance: float
    pymunk: float | None  # with each ship's force set from Python
    pymunk_batch: float | None  # with all set by `pymunk.batch`
    fired: int
    hits: int
    missed: int


class Battle:
    """A game of so many ships, in the plane z = 0. The same count gives the same game."""

    def __init__(self, ships: int) -> None:
        random = np.random.default_rng(ships)
        flat = np.array([1.0, 1.0, 0.0])
        row, column = np.divmod(np.arange(ships), math.ceil(math.sqrt(ships)))
        self.positions = _SPACING * np.stack([column, row, 0 * row], 1)
        self.velocities = random.normal(0, _SHIP_SPEED, (ships, 3)) * flat
        thrusts = random.normal(0, _THRUST, (_THRUST_FRAMES, ships, 3)) * flat
        self.thrusts = thrusts - thrusts.mean(0)  # or each ship would gain speed without end
        volley = math.ceil(_FIRING_SHARE * ships)
        self._gunners = np.array([random.choice(ships, volley, replace=False) for _ in range(FRAMES)])
        angles = random.uniform(0, 2 * math.pi, (FRAMES, volley))
        aims = np.stack([np.cos(angles), np.sin(angles), 0 * angles], 2)
        self._muzzles = _MUZZLE * aims
        self._shots = _BULLET_SPEED * aims

    def start(self) -> Space:
        """The space at the first frame."""
        return Space.from_arrays(self.positions, self.velocities, _SHIP_RADIUS, layer=_SHIP_LAYER)

    def play(self, space: Space) -> Iterator[None]:
        """Yield after the steering, after the bullets and after the `advance` of each frame."""
        ships = space.ids
        volleys: deque[Array] = deque()
        for frame in range(FRAMES):
            space.redirect(ships, acceleration=self.thrusts[frame % _THRUST_FRAMES])
            yield
            if len(volleys) == _BULLET_FRAMES:
                space.remove(volleys.popleft())
            volleys.append(self._fire(space, frame))
            yield
            space.advance(_FRAME)
            yield

    def _fire(self, space: Space, frame: int) -> Array:
        """A ship holds its fire if another is at its muzzle. That is rare, so it asks only on a refusal."""
        muzzles = space.positions[self._gunners[frame]] + self._muzzles[frame]
        shots = self._shots[frame]
        kind: dict[str, Any] = {"layer": _BULLET_LAYER, "mask": _SHIP_LAYER}
        try:
            return space.add_arrays(muzzles, shots, _BULLET_RADIUS, _BULLET_MASS, **kind)
        except BadInput:
            clear = [not len(space.overlapping(each, _BULLET_RADIUS, _SHIP_LAYER)) for each in muzzles]
            return space.add_arrays(muzzles[clear], shots[clear], _BULLET_RADIUS, _BULLET_MASS, **kind)


def _engine_seconds(battle: Battle) -> Array:
    """Those of the three parts, in a mean frame."""
    space = battle.start()
    clock = [time.process_time()]
    clock += [time.process_time() for _ in battle.play(space)]
    return np.asarray(np.diff(clock).reshape(-1, 3).mean(0))


def count_shots(battle: Battle, space: Space) -> tuple[int, int, int]:
    """How many bullets are fired, how many times one hits a ship, and how many times one should and does not.

    It should if its straight path through a frame, seen from a ship, goes deeper into that ship than the
    ship's thrust can explain, and neither has an event in that frame.
    """
    from scipy.spatial import KDTree

    ships = len(battle.positions)
    reach = _SHIP_RADIUS + _BULLET_RADIUS
    bend = 0.5 * np.linalg.norm(battle.thrusts, axis=2).max() * _FRAME**2
    fired = set()
    hits = missed = 0
    parts = battle.play(space)
    for _ in parts:
        next(parts)
        ids, positions, travels = space.ids, space.positions, space.velocities * _FRAME
        space.clear_events()
        next(parts)
        events = space.events
        fired |= set(ids[ships:].tolist())
        hits += int((events["b"] >= ships).sum())
        undisturbed = ~np.isin(ids, [events["a"], events["b"]])
        farthest = reach + 2 * np.linalg.norm(travels, axis=1).max()
        near = KDTree(positions[:ships]).sparse_distance_matrix(
            KDTree(positions[ships:]), farthest, output_type="ndarray"
        )
        ship, bullet = near["i"], ships + near["j"]
        offsets = positions[bullet] - positions[ship]
        paths = travels[bullet] - travels[ship]
        shares = (-(offsets * paths).sum(1) / (paths * paths).sum(1)).clip(0, 1)
        nearest = np.linalg.norm(offsets + shares[:, None] * paths, axis=1)
        missed += int(((nearest < reach - bend) & undisturbed[ship] & undisturbed[bullet]).sum())
    return len(fired), hits, missed


def _pymunk_seconds(battle: Battle, in_batches: bool) -> float:
    """Those of a mean frame of the same ships, in two dimensions and with no bullets."""
    pymunk = importlib.import_module("pymunk")
    space = pymunk.Space()
    ships = []
    for position, velocity in zip(battle.positions[:, :2], battle.velocities[:, :2], strict=True):
        ship = pymunk.Body(1.0, pymunk.moment_for_circle(1.0, 0.0, _SHIP_RADIUS))
        ship.position = position.tolist()
        ship.velocity = velocity.tolist()
        hull = pymunk.Circle(ship, _SHIP_RADIUS)
        hull.elasticity = 1.0
        space.add(ship, hull)
        ships.append(ship)
    forces = np.ascontiguousarray(battle.thrusts[:, :, :2])
    steer = _batch_steering(space, forces) if in_batches else _looped_steering(ships, forces)
    start = time.process_time()
    for frame in range(FRAMES):
        steer(frame % _THRUST_FRAMES)
        space.step(_FRAME)
    return (time.process_time() - start) / FRAMES


def _looped_steering(ships: list[Any], forces: Array) -> Callable[[int], None]:
    tuples = [list(map(tuple, each)) for each in forces.tolist()]

    def steer(frame: int) -> None:
        for ship, force in zip(ships, tuples[frame], strict=True):
            ship.force = force

    return steer


def _batch_steering(space: Any, forces: Array) -> Callable[[int], None]:
    batch = importlib.import_module("pymunk.batch")
    buffer = batch.Buffer()

    def steer(frame: int) -> None:
        buffer.set_float_buf(forces[frame].reshape(-1))
        batch.set_space_bodies(space, batch.BodyFields.FORCE, buffer)

    return steer


def time_game_frame(ships: int, repeats: int) -> GameFrameTiming:
    """Take the best of several games on each side, which take turns."""
    battle = Battle(ships)
    shots = count_shots(battle, battle.start())  # this also compiles
    has_peer = importlib.util.find_spec("pymunk") is not None
    ours, looped, batched = [], [], []
    for _ in range(repeats):
        ours.append(_engine_seconds(battle).tolist())
        if has_peer:
            looped.append(_pymunk_seconds(battle, False))
            batched.append(_pymunk_seconds(battle, True))
    steering, bullets, advance = min(ours, key=sum)
    peers = min(looped, default=None), min(batched, default=None)
    return GameFrameTiming(ships, steering + bullets + advance, steering, bullets, advance, *peers, *shots)

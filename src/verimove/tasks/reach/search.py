"""Which sweep to make next. Each is a share of the work so far, so a search can stop at any time."""

import math
import time
from typing import Any

import numpy as np

from verimove.arguments import Array, Progress
from verimove.tasks.reach.atlas import Atlas
from verimove.tasks.reach.crowd import Players
from verimove.tasks.reach.guides import Field, Guiding
from verimove.tasks.reach.outposts import Outposts
from verimove.tasks.reach.records import NO_CELL, Crowding
from verimove.tasks.reach.sweep import Outcome, Plan, sweep
from verimove.tasks.reach.trails import Trail

MAX_ROUTE_MSEC = 600_000
_PACE = 1.6  # times the player's running speed
_DEPTH = 256  # below the map, at which a fall is given up
_SETTLED = 60  # sweeps in a row that gain no frame


class Search:
    def __init__(
        self, players: Players, seconds: float, frames: float, rng: np.random.Generator, progress: Progress
    ) -> None:
        self.players = players
        self._rng = rng
        self.atlas = Atlas(_PACE * max(float(players.start["speed"][0]), 320))
        self._empty = Trail.empty(players.stride)
        self.best = Outcome(lambda: self._empty)
        self.sweeps = 0
        self._seconds = seconds
        self._frames = frames
        self._progress = progress
        self._began: float | None = None
        # the frames of sweeps from the start
        self._over = False
        self._roamed = 0
        self._outposts = Outposts(players.world, self._rng)
        self._ends: list[int] = []
        self._field: tuple[Field, int] | None = None  # and the frames played when it was made
        self._track: Array | None = None
        self._longest = MAX_ROUTE_MSEC // (players.stride * players.msec)

    def find(self) -> None:
        while self.best.frames == math.inf and not self._over:
            self._sweep(self._seeking())
        idle = 0
        while idle < _SETTLED and not self._over:
            before = self.best.frames
            self._sweep(self._shortening())
            idle = idle + 1 if int(self.best.frames) == int(before) else 0

    def survey(self) -> None:
        while not self._over:
            self._sweep(self._surveying())

    def _is_over(self) -> bool:
        """The clock starts after the first stride, which may have to wait for the compiler."""
        self._began = self._began or time.monotonic()
        spent = max((time.monotonic() - self._began) / self._seconds, self.players.played / self._frames)
        self._progress(min(int(1000 * spent), 1000), 1000)
        self._over = spent >= 1
        return self._over

    def _sweep(self, plan: Plan) -> None:
        played = self.players.played
        outcome = sweep(self.players, self.atlas, plan, self._rng, self._is_over)
        self._is_over()
        self.sweeps += 1
        self._roamed += (self.players.played - played) * (plan.first == 0)
        if outcome.last_cell != NO_CELL:
            self._ends.append(outcome.last_cell)
        if (outcome.frames, outcome.gap) < (self.best.frames, self.best.gap):
            self.best = outcome
            self._track = None

    def _between(self, least: float, most: float) -> float:
        """As likely in each octave."""
        return math.exp(self._rng.uniform(math.log(least), math.log(most)))

    def _width(self, strides: int, share: float) -> int:
        """For a sweep of this length to cost this share of the work so far."""
        players = self.players
        width = share * players.played / (max(strides, 8) * players.stride * players.branches)
        return int(min(max(width, players.narrowest), players.widest))

    def _guiding(self, target: Array | None = None, **keywords: Any) -> Guiding:
        floor = self.players.world.model_bounds[0, 0, 2] - _DEPTH
        goal = self.players.goal
        return Guiding(goal if target is None else target, floor=min(floor, goal[2] - _DEPTH), **keywords)

    def _crowding(self, weight: float, grain: float) -> Array:
        weights = (weight * self._between(*each) for each in ((0.3, 1), (0.5, 2), (0.3, 2)))
        return np.array([(*weights, grain)], Crowding.dtype)

    def _roaming(self, guiding: Guiding, crowding: float, last: int) -> Plan:
        """A wide sweep from the start."""
        width = 2 * self._width(min(last, 200), 0.15)
        patience = int(self._between(8, 12 + self.sweeps))
        crowded = self._crowding(crowding, self._between(16, 48))
        size = width, self.players.branches
        return Plan(guiding, *size, crowded, self._empty, 0, last, min(patience, 200), self._outposts)

    def _foray(self, guiding: Guiding, trail: Trail | None) -> Plan:
        """A short sweep from near the end of a trail."""
        trail = trail or self._empty
        first = max(len(trail.actions) + 1 - int(self._between(1, 40)), 0)
        last = min(len(trail.actions) + int(self._between(15, 80)), self._longest - 1) + 1
        crowded = self._crowding(self._between(0.05, 0.6), self._between(8, 40))
        size = self._width(last - first, 0.003), self.players.branches
        return Plan(guiding, *size, crowded, trail.cut(first), min(first, last - 1), last, 16, self._outposts)

    def _is_time_to_roam(self, share: float) -> bool:
        return self._roamed <= share * self.players.played

    def _searching(self, target: Array, greedy: bool) -> Guiding:
        return self._guiding(
            target,
            pull=1 if greedy else self._between(0.02, 0.3),
            foresight=self._between(0.1, 1),
            haste=self._between(0.03, 1),
            ambition=self._between(0.1, 4) if self.sweeps else 0.5,
            weariness=self._between(0.01, 0.3),
            ballistics=not self.sweeps or self._rng.random() < 0.7,
            whimsy=0.25,
        )

    def _lured(self) -> Plan | None:
        """Now and then, a foray to a trigger that has not been tried."""
        lures = self.players.lures()
        if not len(lures) or self._rng.random() > 0.4:
            return None
        lure = self._rng.choice(lures)
        return self._foray(self._searching(lure, True), self._outposts.pick(lure, 8))

    def _seeking(self) -> Plan:
        """Greedy or broad: from the start, from the nearest miss, or from a rare situation."""
        goal = self.players.goal
        guiding = self._searching(goal, self._rng.random() < 0.5 if self.sweeps > 1 else not self.sweeps)
        if self.sweeps < 2 or self._is_time_to_roam(0.3):
            return self._roaming(guiding, self._between(0.3, 1), min(100 + 5 * self.sweeps, self._longest))
        if self._rng.random() < 0.1:
            return self._foray(guiding, self.best.trail)
        return self._lured() or self._foray(guiding, self._outposts.pick(goal, self._rng.choice([0, 2, 5])))

    def _surveying(self) -> Plan:
        """For new ground, or for coming sooner to the known."""
        haste = self._between(0.1, 0.6)
        if self.sweeps and self._is_time_to_roam(0.5):
            guiding = self._guiding(haste=haste, punctuality=self._between(0.5, 3), whimsy=0.2)
            return self._roaming(guiding, self._between(0.1, 0.4), self._longest)
        weights = {"weariness": self._between(0.05, 0.5), "ambition": self._between(0.1, 4)}
        guiding = self._guiding(None, haste=haste, whimsy=0.3, **weights)
        return self._lured() or self._foray(guiding, self._outposts.pick(self.players.goal, 0))

    def _shortening(self) -> Plan:
        """Across the atlas, along the best route, or now and then into ground that may hide a short cut."""
        trail = self.best.trail
        die = self._rng.random()
        last = len(trail.actions)
        if die < 0.12:
            guiding = self._guiding(pull=self._between(0.2, 1), foresight=0.3, haste=0.3, whimsy=0.2)
            return self._roaming(guiding, self._between(0.2, 0.6), last)._replace(outposts=None)
        if die < 0.55 or self._field is None:
            guiding = self._across_the_atlas()
            weight = self._between(0.04, 0.3)
        else:
            guiding = self._along_the_route()
            weight = self._between(0.02, 0.15)
        first = 0 if self._rng.random() < 0.6 else int(self._rng.integers(last))
        grain = self._between(8, 30)
        branches = self.players.branches
        if self._rng.random() < 0.4:  # variety finds better lines, and likeness polishes one
            weight = weight / 6
            grain = grain / 2
            branches = 4
        width = self._width(last, 0.1) * self.players.branches // branches
        return Plan(guiding, width, branches, self._crowding(weight, grain), trail, first, last, last)

    def _across_the_atlas(self) -> Guiding:
        posts = self._current_field().signposts(int(self._rng.integers(2, 5)))
        weights = {"foresight": self._between(0.1, 0.7), "haste": self._between(0.05, 0.4)}
        return self._guiding(None, signposts=posts, pull=1, whimsy=0.05, **weights)

    def _along_the_route(self) -> Guiding:
        return self._guiding(
            track=(self._current_track(), self.best.trail.actions),
            foresight=self._between(0.15, 0.8),
            loyalty=self._between(0.1, 1.2),
            mimicry=self._between(0.08, 0.8),
            whimsy=0.02,
        )

    def _current_field(self) -> Field:
        """It is made again when the work has grown by a third."""
        if self._field is None or self.players.played > 1.33 * self._field[1]:
            self._field = Field(self.atlas, self.players.goal, self._ends), self.players.played
        return self._field[0]

    def _current_track(self) -> Array:
        if self._track is None:
            self._track = self.players.replay(self.best.trail.commands.ravel()[: int(self.best.frames) + 1])
        return self._track

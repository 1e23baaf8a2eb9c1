"""`Problem`: all that stays the same throughout a search. It can be sent to another process."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.game import Game, atoi
from verimove.maps import World
from verimove.movement import Model
from verimove.tasks.reach.calibration import Calibration
from verimove.tasks.reach.goals import Goals
from verimove.tasks.timers import Timer

MAX_ROUTE_MSEC = 600_000
_STEP_MSEC = 64  # the usual length of a macro-action
_NOMINAL_SPEED_FACTOR = 1.6  # a good player's speed, over that of running
_MIN_RUNNING_SPEED = 320
_FALL_DEPTH = 256  # below the map and the goals, at which a player counts as lost


class InputLimits(NamedTuple):
    """The most degrees that the view may turn in a second, and whether each key is up or fully down."""

    turn_rate: float = math.inf
    whole_keys: bool = False


@dataclass(frozen=True, eq=False)
class Problem:
    """Who starts where, under which rules, and what it must reach. A survey has no goals.

    With a `game`, which is at the start, all frames are played there, and `model` is only calibrated.
    """

    world: World
    model: Model
    start: Array  # (1,)
    goals: Goals
    msec: int
    limits: InputLimits
    calibration: Calibration
    game: Game | None = None
    timer: Timer | None = None

    @property
    def is_urban_terror(self) -> bool:
        """Whether the rules are that game's, which has weapons and keys of its own."""
        return self.model._game == "urt"

    @property
    def fixed_msec(self) -> int:
        """The steps in which a game with `pmove_fixed` moves a player, or else 0."""
        cvars = self.game.cvars if self.game else {}
        return atoi(cvars.get("pmove_msec", "")) if atoi(cvars.get("pmove_fixed", "")) else 0

    @property
    def step_frames(self) -> int:
        """The frames of a usual macro-action."""
        return max(round(_STEP_MSEC / self.msec), 1)

    @property
    def max_frames(self) -> int:
        """Of a route."""
        return MAX_ROUTE_MSEC // self.msec

    @functools.cached_property
    def nominal_speed(self) -> float:
        """The speed by which the search turns any distance into a time."""
        return _NOMINAL_SPEED_FACTOR * max(float(self.start["speed"][0]), _MIN_RUNNING_SPEED)

    @functools.cached_property
    def min_height(self) -> float:
        """A player below this has fallen out of the map."""
        lowest = [shapes["low"][:, 2].min() for shapes in self.goals.stages]
        return float(np.min([self.world.model_bounds[0, 0, 2], *lowest])) - _FALL_DEPTH

    @functools.cached_property
    def first_stage(self) -> int:
        """1 if the timer already runs at the start, and otherwise 0."""
        return int(bool(self.timer and self.game and self.timer.is_running(self.game)))

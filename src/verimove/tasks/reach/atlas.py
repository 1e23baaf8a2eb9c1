"""`Atlas`: the roadmap and the distance fields of one search, made when its work so far can pay for them."""

import numpy as np

from verimove.arguments import Array
from verimove.tasks.reach.actions import NEVER
from verimove.tasks.reach.distance_field import DistanceField, Terrain
from verimove.tasks.reach.problem import Problem
from verimove.tasks.reach.roadmap import Roadmap

# With a weapon or a high jump, a wall may be the way; without, it is a trap. So searches try each of these.
ARMED_TERRAIN = Terrain(climbing=3, flying=1.15, teleporting=10_000)
TERRAINS = (
    Terrain(climbing=12, flying=2, teleporting=0),
    ARMED_TERRAIN,
    Terrain(climbing=80, flying=6, teleporting=0),
)
_ROADMAP_SIZES = 4_000, 24_000, 150_000, 600_000  # in cells
_MOST_STAGE_CELLS = 1_800_000  # in the fields of all stages, for one terrain
_MOST_SIDE_FIELDS = 12  # that are kept
# Making these may take about a tenth of the time. Each number is of frames of movement alone.
_FRAMES_PER_CELL = 100  # that have been played, before a roadmap of so many cells is made
_FRAMES_PER_FIELD_CELL = 40  # likewise between two fields
_GAME_FRAME_COST = 4
_Key = tuple[int | str, Terrain]  # a stage's number, or a side goal's name


class Atlas:
    """Makes and keeps the fields of a problem. `work` is the number of frames played so far."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._roadmap: Roadmap | None = None
        self._sizes = [
            each for each in _ROADMAP_SIZES if each * len(problem.goals.stages) <= _MOST_STAGE_CELLS
        ]
        self._fields: dict[_Key, DistanceField] = {}
        self._next_field_work = 0
        self._frame_cost = _GAME_FRAME_COST if problem.game else 1
        if problem.goals.stages:  # so that the compiler is not waited for in the budget's time
            tiny = Roadmap(problem.world, problem.start["origin"], 0, triggers=None)
            DistanceField(tiny, problem.goals.stages[0], TERRAINS[0], 1).seconds(problem.start["origin"])

    def stage_fields(self, terrain: Terrain, work: int) -> tuple[list[DistanceField], list[float]]:
        """A field for each stage, and the estimate for the stages after each.

        They may be for another terrain. There are none as long as the work does not pay for a roadmap.
        """
        self._grow(work)
        stages = self._problem.goals.stages
        fields = []
        if self._roadmap:
            is_made = [each for each in TERRAINS if (0, each) in self._fields]
            if is_made and terrain not in is_made and work < self._next_field_work:
                terrain = is_made[0]
            fields = [
                self._field((stage, terrain), shapes, terrain, work) for stage, shapes in enumerate(stages)
            ]
        points = np.array([shapes["point"][0] for shapes in stages])
        legs = np.linalg.norm(np.diff(points, axis=0), axis=1) / self._problem.nominal_speed
        for stage, field in enumerate(fields[1:]):
            seconds = field.seconds(points[stage : stage + 1])[0]
            legs[stage] = seconds if seconds < NEVER else legs[stage]
        return fields, np.append(legs[::-1].cumsum()[::-1], 0).tolist()

    @property
    def floors(self) -> Array:
        """Origins (N, 3) at which a player can stand, as far as the roadmap has been made."""
        return self._roadmap.floors if self._roadmap else np.zeros((0, 3))

    def side_field(self, name: str, shapes: Array, terrain: Terrain, work: int) -> DistanceField | None:
        """A field that leads to something other than a goal, if it is made or can be paid for."""
        if not self._roadmap or ((name, terrain) not in self._fields and work < self._next_field_work):
            return None
        others = [key for key in self._fields if isinstance(key[0], str) and key != (name, terrain)]
        if len(others) >= _MOST_SIDE_FIELDS:
            del self._fields[others[0]]
        return self._field((name, terrain), shapes, terrain, work)

    def _field(self, key: _Key, shapes: Array, terrain: Terrain, work: int) -> DistanceField:
        assert self._roadmap
        if key not in self._fields:
            self._fields[key] = DistanceField(self._roadmap, shapes, terrain, self._problem.nominal_speed)
            self._next_field_work = (
                max(self._next_field_work, work)
                + _FRAMES_PER_FIELD_CELL * len(self._roadmap.cells) // self._frame_cost
            )
        return self._fields[key]

    def _grow(self, work: int) -> None:
        problem = self._problem
        size = max(
            (each for each in self._sizes if each * _FRAMES_PER_CELL <= work * self._frame_cost), default=0
        )
        if size:
            has_triggers = problem.game is not None or bool(getattr(problem.model, "triggers", False))
            triggers = problem.model._game if has_triggers else None
            self._roadmap = Roadmap(problem.world, problem.start["origin"], size, triggers)
            self._sizes = [] if self._roadmap.is_whole else [each for each in self._sizes if each > size]
            self._fields = {}

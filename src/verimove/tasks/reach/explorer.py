"""`Explorer`: planning the beam searches that look for a first route, or that make a reach map.

As in Go-Explore, each returns to a niche of the archive and goes on from there.
"""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.maps import entities, spawning
from verimove.tasks import places
from verimove.tasks.reach import parameters
from verimove.tasks.reach.actions import NEVER, NO_ACTIONS, NO_ROW, frame_actions
from verimove.tasks.reach.archive import Archive, Root, path_to
from verimove.tasks.reach.atlas import TERRAINS, Atlas
from verimove.tasks.reach.distance_field import DistanceField
from verimove.tasks.reach.goals import brushes_shape, course_shapes, item_shape
from verimove.tasks.reach.incumbent import Incumbent
from verimove.tasks.reach.jobs import Job, Outcome, Plan
from verimove.tasks.reach.parameters import Ranges, Setting
from verimove.tasks.reach.problem import Problem

_WORK_SHARE = 1 / 150  # of the work so far, for one search. Many small ones learn more than a few large ones
_SURVEY_WORK_SHARE = 1 / 40
_WIDTHS = 24, 4096
_OVERRUN = 2.5  # a search that keeps making progress may go this many times as deep as it is sized for
_DIRECT_JOBS = 2  # the first searches all go from the start
_DIRECT_SHARE = 0.05  # of the later ones
_ADVANCE_SHARE = 0.45
_SIDE_GOAL_SHARE = 0.25  # of those that advance, while there is something to pick up or to press
_SOONER_SHARE = 0.4  # of a survey's searches
_MOST_CANDIDATES = 30_000  # niches among which a start is chosen
_ONE_SITUATION_CHANCE = 0.5  # that only those of one seldom tried situation are
# A niche's score is a sum of these, and of the logarithm of its sightings. The least, after noise, is chosen.
_REGION_SIZE = 192
_REGION_WEIGHT = 1.0  # times the logarithm of the searches that began in its region
_AIR_PENALTY = 2.0
_STAGE_REWARD = 8.0
_REGION_SLOTS = 1 << 16
_TOUCH_MARGIN = 8  # within which a niche counts as having touched a side goal
_USEFUL_ITEMS = ("weapon_rocketlauncher", "weapon_plasmagun", "weapon_grenadelauncher", "weapon_bfg")
_USEFUL_POWERUPS = ("item_haste", "item_flight", "item_enviro", "item_quad")
_MOST_SIDE_GOALS = 64


class SideGoal(NamedTuple):
    """Something that may open a way: an item, a button, a checkpoint or a trigger."""

    name: str
    shapes: Array
    is_needed_again: bool  # as a button is, whose door shuts


class Explorer:
    """Plans searches for a problem that has no route yet, and keeps what they find in `archive`."""

    def __init__(
        self, problem: Problem, atlas: Atlas, incumbent: Incumbent, rng: np.random.Generator
    ) -> None:
        self._problem = problem
        self._atlas = atlas
        self._incumbent = incumbent
        self._rng = rng
        self.archive = Archive()
        self._planned = 0
        self._region_tries = np.zeros(_REGION_SLOTS, np.float32)
        self._situation_tries = Counter[int]()
        self._side_goals = _side_goals(problem)
        self._side_tries = np.zeros(len(self._side_goals))

    def plan(self, work: int) -> Plan:
        """The next search, when so many frames have been played."""
        rng = self._rng
        self._planned += 1
        is_early = self._planned <= _DIRECT_JOBS or not len(self.archive.niches)
        if not self._problem.goals.stages:
            from_start = not is_early and rng.random() < _SOONER_SHARE
            return self._plan(
                parameters.SURVEY_SOONER if from_start else parameters.SURVEY_FURTHER, [], [], work
            )
        terrain = TERRAINS[rng.integers(len(TERRAINS))]
        fields, later_seconds = self._atlas.stage_fields(terrain, work)
        draw = rng.random()
        if is_early or draw < _DIRECT_SHARE:
            return self._plan(parameters.DIRECT, fields, later_seconds, work)
        if draw > _DIRECT_SHARE + _ADVANCE_SHARE:
            return self._plan(parameters.EXPLORE, fields, later_seconds, work)
        side = self._choose_side_goal() if rng.random() < _SIDE_GOAL_SHARE else None
        if side and (field := self._atlas.side_field(side.name, side.shapes, terrain, work)):
            return self._plan(parameters.ADVANCE, [field] * len(fields), later_seconds, work)
        return self._plan(parameters.ADVANCE, fields, later_seconds, work)

    def untouched(self) -> list[str]:
        """The names of the side goals that no player has come to."""
        return [each.name for each in self._side_goals if not self._is_touched(each)]

    def _plan(
        self, ranges: Ranges, fields: list[DistanceField], later_seconds: list[float], work: int
    ) -> Plan:
        problem = self._problem
        setting = parameters.draw(ranges, self._rng)
        row, actions = self._choose_root(setting, fields) if "back_up" in setting else (NO_ROW, NO_ACTIONS)
        branching = int(setting["branching"])
        node_frames = branching * problem.step_frames * int(setting["depth"])
        share = _WORK_SHARE if problem.goals.stages else _SURVEY_WORK_SHARE
        width = int(np.clip(share * work / node_frames, *_WIDTHS))
        steps_left = (problem.max_frames - len(actions)) // problem.step_frames
        job = Job(
            root=actions,
            seed=int(self._rng.integers(1 << 62)),
            weights=parameters.weights_of(setting),
            width=width,
            branching=branching,
            step_frames=problem.step_frames,
            most_steps=min(int(2 * _OVERRUN * setting["depth"]), steps_left),
            most_frames=int(_OVERRUN * width * node_frames),
            patience=int(setting["patience"]),
            later_seconds=later_seconds,
            memos=self.archive.memos(),
        )
        return Plan(job, fields, partial(self._take, Root(row, self.archive.edition)))

    def _take(self, root: Root, outcome: Outcome) -> None:
        self._incumbent.offer(outcome)
        if outcome.niches is not None and outcome.tree is not None:
            self.archive.add(outcome.niches, outcome.tree, root)

    def _choose_root(self, setting: Setting, fields: list[DistanceField]) -> tuple[int, Array]:
        """A row of the archive's tree a little before some niche, and the actions that lead to it."""
        niches = self.archive.niches
        rows = np.arange(len(niches))
        if len(rows) > _MOST_CANDIDATES:  # the newest are likeliest to be at the frontier
            older = self._rng.integers(len(rows), size=_MOST_CANDIDATES // 2)
            rows = np.append(older, rows[-_MOST_CANDIDATES // 2 :])
        rows = rows[niches["may_return"][rows]]
        if not len(rows):
            return NO_ROW, NO_ACTIONS
        niche = niches[self._best_scored(rows, setting["greed"], fields)]
        step_frames = self._problem.step_frames
        path = path_to(self.archive.tree, niche["step"]["parent"], niche["frame"] // step_frames)
        path = path[: max(len(path) + 1 - int(setting["back_up"]), 0)]
        return int(path[-1]) if len(path) else NO_ROW, frame_actions(self.archive.tree[path], step_frames)

    def _best_scored(self, rows: Array, greed: float, fields: list[DistanceField]) -> int:
        niches = self.archive.niches
        rng = self._rng
        situations = niches["situation"][rows].astype(np.int64) << 8 | niches["stage"][rows]
        if rng.random() < _ONE_SITUATION_CHANCE:
            kinds = np.unique(situations)
            tries = np.array([self._situation_tries[kind] for kind in kinds.tolist()])
            is_chosen = situations == kinds[(2 * np.log1p(tries) - rng.gumbel(size=len(kinds))).argmin()]
            rows, situations = rows[is_chosen], situations[is_chosen]
        origins = niches["origin"][rows]
        stages = niches["stage"][rows]
        boxes = (origins // _REGION_SIZE).astype(np.int64)
        regions = (boxes @ (73856093, 19349663, 83492791) + situations * 2654435761 // 256) % _REGION_SLOTS
        scores = np.log(niches["sightings"][rows]) + _REGION_WEIGHT * np.log1p(self._region_tries[regions])
        scores += _AIR_PENALTY * ~niches["on_ground"][rows] - _STAGE_REWARD * stages
        for stage in np.unique(stages).tolist() if greed else ():
            seconds = self._estimates(origins[stages == stage], stage, fields)
            scores[stages == stage] += greed * (seconds - seconds.min())
        best = (scores - rng.gumbel(size=len(rows))).argmin()
        self._region_tries[regions[best]] += 1
        self._situation_tries[int(situations[best])] += 1
        return int(rows[best])

    def _estimates(self, origins: Array, stage: int, fields: list[DistanceField]) -> Array:
        """The seconds to a stage's goal. Off the roadmap, they are as many as anywhere on it."""
        if fields and (is_known := (seconds := fields[stage].seconds(origins)) < NEVER).any():
            return np.where(is_known, seconds, seconds[is_known].max())
        goal = self._problem.goals.stages[stage]["point"][0]
        return np.asarray(np.linalg.norm(origins - goal, axis=1) / self._problem.nominal_speed)

    def _choose_side_goal(self) -> SideGoal | None:
        """The one that has been tried least, if it is still of use."""
        if not len(self._side_goals) or np.isinf(self._side_tries).all():
            return None
        index = (np.log1p(self._side_tries) - self._rng.gumbel(size=len(self._side_tries))).argmin()
        side = self._side_goals[index]
        self._side_tries[index] += 1 if side.is_needed_again or not self._is_touched(side) else np.inf
        return side

    def _is_touched(self, side: SideGoal) -> bool:
        origins = self.archive.niches["origin"]
        return any(
            ((origins >= shape["low"] - _TOUCH_MARGIN) & (origins <= shape["high"] + _TOUCH_MARGIN))
            .all(1)
            .any()
            for shape in side.shapes
        )


def _side_goals(problem: Problem) -> list[SideGoal]:
    """The entities of a whole game that may have to be visited, the likeliest first."""
    if not problem.game:
        return []
    world = problem.world
    found = []
    for entity in world.entities:
        kind = spawning.class_of(entity)
        has_brushes = entities.brush_bounds(entity, world.model_bounds) is not None
        if kind in (*_USEFUL_ITEMS, *_USEFUL_POWERUPS) and "targetname" not in entity:
            shapes = item_shape(world, entity)
        elif has_brushes and (
            kind == "func_button" or (kind == "trigger_multiple" and _opens_a_way(entity, problem))
        ):
            shapes = brushes_shape(world, entity)
        else:
            continue
        name = f"{kind} at {places.text(shapes['point'][0].round())}"
        found.append(SideGoal(name, shapes, kind == "func_button"))
    for model in problem.timer.course.checkpoints if problem.timer else ():
        shapes = course_shapes(world, [model], [])
        found.append(SideGoal(f"the checkpoint at {places.text(shapes['point'][0].round())}", shapes, False))
    return found[:_MOST_SIDE_GOALS]


def _opens_a_way(trigger: dict[str, str], problem: Problem) -> bool:
    """Whether a trigger gives something, or fires a mover or a relay."""
    target = trigger.get("target", "").lower()
    fired = (
        spawning.class_of(each)
        for each in problem.world.entities
        if each.get("targetname", "").lower() == target
    )
    return bool(target) and any(
        kind.startswith(("func_", "target_give", "target_relay", "target_delay")) for kind in fired
    )

"""`Explorer`: planning the beam searches that look for a first route, or that make a reach map.

As in Go-Explore, each returns to a niche of the archive and goes on from there.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from verimove.arguments import Array
from verimove.tasks.reach import frontier, parameters
from verimove.tasks.reach.actions import NEVER, NO_ROW, frame_actions
from verimove.tasks.reach.archive import Archive, Root, path_to
from verimove.tasks.reach.atlas import ARMED_TERRAIN, TERRAINS, Atlas
from verimove.tasks.reach.distance_field import DistanceField, Terrain
from verimove.tasks.reach.goals import MAX_STAGES
from verimove.tasks.reach.incumbent import Incumbent
from verimove.tasks.reach.jobs import Job, Outcome, Plan
from verimove.tasks.reach.nodes import WEAPON_BITS
from verimove.tasks.reach.parameters import Ranges, Setting
from verimove.tasks.reach.problem import Problem
from verimove.tasks.reach.side_goals import SideGoals

_WORK_SHARE = 1 / 150  # of the work so far, for one search. Many small ones learn more than a few large ones
_SURVEY_WORK_SHARE = 1 / 60
_WIDTHS = 24, 4096
_OVERRUN = 2.5  # a search that keeps making progress may go this many times as deep as it is sized for
_ATLAS_HASTE = 3  # while there is no route, roadmaps and fields are made this many times as soon
_DIRECT_JOBS = 2  # the first searches all go from the start
_DIRECT_SHARE = 0.03  # of the later ones. What these three leave goes to exploring
_ADVANCE_SHARE = 0.3
_JUMP_SHARE = 0.42
_SIDE_GOAL_SHARE = 0.35  # of those that advance, while there is something to pick up or to press
_SOONER_SHARE = 0.35  # of a survey's searches
_ARMED_TERRAIN_CHANCE = 0.4  # once a weapon has been found; otherwise any terrain is as likely as another
_MOST_CANDIDATES = 30_000  # niches among which a start is chosen
_ONE_SITUATION_CHANCE = 0.5  # that only those of one situation are
# A niche's score is a sum of these, and of the logarithm of its sightings. The least, after noise, is chosen.
_REGION_WEIGHT = 1.0  # times the logarithm of the searches that began in its region
_AIR_PENALTY = 2.0
_STAGE_REWARD = 5.0
# Likewise for a situation, with that reward, and for a floor of the frontier.
_SITUATION_TRY_WEIGHT = 2.0  # times the logarithm of the times that it was chosen
_SITUATION_SIZE_WEIGHT = 2.0  # times the logarithm of its niches, since a passing one has few
_FULL_SITUATION = 60  # niches, past which more do not count
_BIT_REWARD = 1.0  # for each weapon, powerup and open door
_ARMED_REWARD = 2.0
_LANDING_REGION_WEIGHT = 1.5
_REGION_SIZE = 192
_LANDING_REGION_SIZE = 160
_REGION_FLATNESS = 2  # a region is this many times as wide as it is high
_REGION_SLOTS = 65521
_HASH_PRIMES = 73856093, 19349663, 83492791, 2654435761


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
        self._side_goals = SideGoals(problem)

    def plan(self, work: int) -> Plan:
        """The next search, when so many frames have been played."""
        rng = self._rng
        self._planned += 1
        is_early = self._planned <= _DIRECT_JOBS or not len(self.archive.niches)
        if not self._problem.goals.stages:
            from_start = not is_early and rng.random() < _SOONER_SHARE
            ranges = parameters.SURVEY_SOONER if from_start else parameters.SURVEY_FURTHER
            return self._plan(ranges, [], [], work)
        terrain = self._choose_terrain()
        fields, later_seconds = self._atlas.stage_fields(terrain, _ATLAS_HASTE * work)
        draw = rng.random()
        if is_early or draw < _DIRECT_SHARE:
            return self._plan(parameters.DIRECT, fields, later_seconds, work)
        if draw > 1 - _JUMP_SHARE and (jump := self._plan_jump(fields, work)):
            return jump
        if draw > _DIRECT_SHARE + _ADVANCE_SHARE:
            return self._plan(parameters.EXPLORE, fields, later_seconds, work)
        side = self._side_goals.choose(self.archive, rng) if rng.random() < _SIDE_GOAL_SHARE else None
        if side and (field := self._atlas.side_field(side.name, side.shapes, terrain, _ATLAS_HASTE * work)):
            return self._plan(parameters.ADVANCE, [field] * len(fields), later_seconds, work)
        return self._plan(parameters.ADVANCE, fields, later_seconds, work)

    def untouched(self) -> list[str]:
        """The names of the side goals that no player has come to."""
        return self._side_goals.untouched(self.archive)

    def _choose_terrain(self) -> Terrain:
        is_armed = (self.archive.niches["situation"][-_MOST_CANDIDATES:] & WEAPON_BITS).any()
        if is_armed and self._rng.random() < _ARMED_TERRAIN_CHANCE:
            return ARMED_TERRAIN
        return TERRAINS[self._rng.integers(len(TERRAINS))]

    def _plan(
        self, ranges: Ranges, fields: list[DistanceField], later_seconds: list[float], work: int
    ) -> Plan:
        setting = parameters.draw(ranges, self._rng)
        niche = self._choose_niche(setting, fields) if "back_up" in setting else None
        job, take = self._job(setting, niche, _WIDTHS[1], work)
        return Plan(dataclasses.replace(job, later_seconds=later_seconds), fields, take)

    def _plan_jump(self, fields: list[DistanceField], work: int) -> Plan | None:
        """A search for a jump to the frontier. It is narrow unless that place has been tried before."""
        niches = self.archive.niches
        rows = np.flatnonzero(niches["on_ground"])
        floors = self._atlas.floors
        if not (len(rows) and len(floors)):
            return None
        setting = parameters.draw(parameters.JUMP, self._rng)
        rows = self._of_one_situation(rows)
        floors = floors[frontier.floor_sample(len(floors), self._rng)]
        regions = _regions(floors, ~_situations(niches, rows[:1]), _LANDING_REGION_SIZE)
        penalties = _LANDING_REGION_WEIGHT * np.log1p(self._region_tries[regions])
        if setting["greed"]:
            penalties += setting["greed"] * self._estimates(floors, int(niches["stage"][rows[0]]), fields)
        visited = niches["origin"][rows]
        jump = frontier.easiest_jump(
            self._problem.world, visited, floors, penalties, setting["rise_unit"], self._rng
        )
        if jump is None:
            return None
        tries = self._region_tries[regions[jump.landing]]
        self._region_tries[regions[jump.landing]] += 1
        job, take = self._job(setting, int(rows[jump.take_off]), int(_WIDTHS[0] * (1 + tries)), work)
        return Plan(dataclasses.replace(job, landing=floors[jump.landing]), [], take)

    def _job(
        self, setting: Setting, niche: int | None, most_width: int, work: int
    ) -> tuple[Job, Callable[[Outcome], None]]:
        """A job from a little before a niche, or from the start; and the function that takes its outcome."""
        problem = self._problem
        path = np.zeros(0, int)
        if niche is not None:
            last = self.archive.niches[niche]
            path = path_to(self.archive.tree, last["step"]["parent"], last["frame"] // problem.step_frames)
            path = path[: max(len(path) + 1 - int(setting["back_up"]), 0)]
        depth = int(setting["depth"] + setting.get("back_up", 0) / 2)
        branching = int(setting["branching"])
        node_frames = branching * problem.step_frames * depth
        share = (_WORK_SHARE if problem.goals.stages else _SURVEY_WORK_SHARE) * setting.get("work_share", 1)
        width = int(np.clip(share * work / node_frames, _WIDTHS[0], most_width))
        job = Job(
            root=frame_actions(self.archive.tree[path], problem.step_frames),
            seed=int(self._rng.integers(1 << 62)),
            weights=parameters.weights_of(setting),
            width=width,
            branching=branching,
            step_frames=problem.step_frames,
            most_steps=min(int(2 * _OVERRUN * depth), problem.max_frames // problem.step_frames - len(path)),
            most_frames=int(_OVERRUN * width * node_frames),
            patience=int(setting["patience"]),
            memos=self.archive.memos(),
        )
        return job, partial(self._take, Root(int(path[-1]) if len(path) else NO_ROW, self.archive.edition))

    def _take(self, root: Root, outcome: Outcome) -> None:
        self._incumbent.offer(outcome)
        if outcome.niches is not None and outcome.tree is not None:
            self.archive.add(outcome.niches, outcome.tree, root)

    def _choose_niche(self, setting: Setting, fields: list[DistanceField]) -> int | None:
        """The row of a niche to return to."""
        niches = self.archive.niches
        rng = self._rng
        rows = np.arange(len(niches))
        if len(rows) > _MOST_CANDIDATES:  # the newest are likeliest to lead on
            rows = np.append(
                rng.integers(len(rows), size=_MOST_CANDIDATES // 2), rows[-_MOST_CANDIDATES // 2 :]
            )
        rows = rows[niches["may_return"][rows]]
        if not len(rows):
            return None
        if rng.random() < _ONE_SITUATION_CHANCE:
            rows = self._of_one_situation(rows)
        origins, stages, frames = (niches[name][rows] for name in ("origin", "stage", "frame"))
        regions = _regions(origins, _situations(niches, rows), _REGION_SIZE)
        scores = np.log(niches["sightings"][rows]) + _REGION_WEIGHT * np.log1p(self._region_tries[regions])
        scores += _AIR_PENALTY * ~niches["on_ground"][rows] - _STAGE_REWARD * stages
        scores -= setting.get("depth_reward", 0) * frames / frames.max()
        for stage in np.unique(stages).tolist() if setting["greed"] else ():
            seconds = self._estimates(origins[stages == stage], stage, fields)
            scores[stages == stage] += setting["greed"] * (seconds - seconds.min())
        best = (scores - rng.gumbel(size=len(rows))).argmin()
        self._region_tries[regions[best]] += 1
        return int(rows[best])

    def _of_one_situation(self, rows: Array) -> Array:
        """Those of the rows of one stage and situation, which is likely to be rich and seldom tried."""
        situations = _situations(self.archive.niches, rows)
        kinds, sizes = np.unique(situations, return_counts=True)
        tries = np.array([self._situation_tries[kind] for kind in kinds.tolist()])
        scores = _SITUATION_TRY_WEIGHT * np.log1p(tries) - _SITUATION_SIZE_WEIGHT * np.log(
            np.minimum(sizes, _FULL_SITUATION)
        )
        scores -= _STAGE_REWARD * (kinds % MAX_STAGES) + _BIT_REWARD * np.bitwise_count(kinds // MAX_STAGES)
        scores -= _ARMED_REWARD * (kinds // MAX_STAGES & WEAPON_BITS != 0)
        kind = int(kinds[(scores - self._rng.gumbel(size=len(kinds))).argmin()])
        self._situation_tries[kind] += 1
        return np.asarray(rows[situations == kind])

    def _estimates(self, origins: Array, stage: int, fields: list[DistanceField]) -> Array:
        """The seconds to a stage's goal. Off the roadmap, they are as many as anywhere on it."""
        if fields and (is_known := (seconds := fields[stage].seconds(origins)) < NEVER).any():
            return np.where(is_known, seconds, seconds[is_known].max())
        goal = self._problem.goals.stages[stage]["point"][0]
        return np.asarray(np.linalg.norm(origins - goal, axis=1) / self._problem.nominal_speed)


def _situations(niches: Array, rows: Array) -> Array:
    """A number for the situation and the stage of each of some niches."""
    return np.asarray(niches["situation"][rows].astype(np.int64) * MAX_STAGES + niches["stage"][rows])


def _regions(origins: Array, situations: Array, size: float) -> Array:
    """A hash of the large box that each origin is in, and of its situation."""
    boxes = (origins * (1, 1, _REGION_FLATNESS) // size).astype(np.int64)
    return np.asarray((boxes @ _HASH_PRIMES[:3] + situations * _HASH_PRIMES[3]) % _REGION_SLOTS)

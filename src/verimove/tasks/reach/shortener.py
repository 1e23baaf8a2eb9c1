"""`Shortener`: planning the beam searches that make a route faster.

Each starts at some frame of the best route, and has to get to the end sooner. One that takes the lead and
then fails, as at a hard jump, is taken up again from a little before that place. The strategies that have
lately gained most are drawn most often.
"""

import dataclasses
import math
from collections import deque
from functools import partial
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.tasks.reach import parameters
from verimove.tasks.reach.actions import NEVER
from verimove.tasks.reach.atlas import TERRAINS, Atlas
from verimove.tasks.reach.distance_field import DistanceField, Terrain
from verimove.tasks.reach.goals import point_shape
from verimove.tasks.reach.guide import GuideShape, guide_points
from verimove.tasks.reach.incumbent import Incumbent
from verimove.tasks.reach.jobs import MOST_TREE_ROWS, Attempt, Job, Outcome, Plan, Trajectory
from verimove.tasks.reach.parameters import Setting
from verimove.tasks.reach.problem import Problem

_STRATEGIES = {
    "reroute": parameters.REROUTE,
    "straighten": parameters.STRAIGHTEN,
    "track": parameters.TRACK,
    "polish": parameters.POLISH,
}
_LEAST_SHARES = np.array([0.15, 0.1, 0.2, 0.05])  # of the searches, for each. The rest go by their gains
_USUAL_GAINS = np.array([0.5, 0.2, 0.6, 0.1])  # frames that each is credited with, beside what it has gained
_FIRST_REROUTES = 4  # a first route has no run-up, and seldom the best line
_FORGETTING = 0.75  # the share of a strategy's past gains that still counts after each of its searches
_WORK_SHARE = 1 / 30  # of the work so far, for one search
_LEAST_WORK = 30_000  # frames, below which planning a search would take much of its time
_MOST_OVERRUN = 3  # a search along a demo may take this many times as long as the demo
_WIDTHS = 24, 8192
_WHOLE_ROUTE_CHANCE = 0.55  # that a search starts at the start, or with a new run-up
_POLISHED_SECONDS = parameters.Range(0.3, 4)  # at the end of a route
_LONG_ROUTE_SECONDS = 10  # a shorter one is soon rerouted whole
_SHORT_CUT_CHANCE = 0.25  # that a search of a longer one tries a short cut,
_SHORT_CUT_WORK_SHARE = 0.35
_SHORT_CUT_CANDIDATES = 4  # across the greatest detour of so many stretches
_SHORT_CUT_SECONDS = parameters.Range(3, 20)  # of the route, that one tries to cut short
_REUSE_CHANCE = 0.6  # that a setting is drawn near one that has gained
_REMEMBERED_SETTINGS = 3  # of each strategy
_RUN_UP_REDONE = parameters.Range(0.4, 1.2)  # of a new run-up's length; the rest makes the old one longer
_FROM_SPAWN_CHANCE = 0.3  # that a new run-up keeps nothing of the old one
# Going on after a failure
_KEPT_FAILURES = 4
_RETRY_CHANCE = 0.8  # if there is a failure
_LEAST_LEAD = 0.01  # of the time that is left, for a failure to be worth another try
_SMALL_LEAD = 0.25  # seconds. A greater lead gets more tries from one place,
_RETRIES_PER_OCTAVE = 1.5
_RETRY_PROGRESS = 0.5  # seconds of the route, by which a try must get further to count as another place
_CAREFUL_SECONDS = 2.5  # past the place, for which the beam is wide and the guide has all its loops
_FURTHER_BACK = 0.25  # the share by which each try backs up more
_WIDENING = 1.7  # for each try
_RETRY_CAREFUL_SHARE = 0.75
_RETRY_DIVERSITY = parameters.Range(0.03, 0.4)  # at least
_LOOK_BACK = 4  # times as many of the route's frames as it backs up, in which its root's anchor may lie


class _Trial(NamedTuple):
    """One try at beating a `route`, which may take several searches."""

    strategy: str
    setting: Setting
    route: Trajectory
    terrain: Terrain
    rejoins: int | None = None  # the frame of the route that a reroute heads for, in place of the goal


class _Failure(NamedTuple):
    """A trial that was in the lead when it came to a stop."""

    trial: _Trial
    attempt: Attempt
    route_frame: int  # of the trial's route, at that place
    retries: int


class Shortener:
    """Plans searches for a problem that has a route, or a guide that is not yet one."""

    def __init__(
        self, problem: Problem, atlas: Atlas, incumbent: Incumbent, rng: np.random.Generator
    ) -> None:
        self._problem = problem
        self._atlas = atlas
        self._incumbent = incumbent
        self._rng = rng
        self._gains = dict.fromkeys(_STRATEGIES, 0.0)
        self._good_settings = {name: deque[Setting](maxlen=_REMEMBERED_SETTINGS) for name in _STRATEGIES}
        self._trials = 0
        self._failures = list[_Failure]()
        self.searches_without_gain = 0  # of a whole frame

    @property
    def has_long_route(self) -> bool:
        """Whether the best route is too long to be rerouted whole."""
        return self._incumbent.arrival > self._frames(_LONG_ROUTE_SECONDS)

    def plan(self, work: int) -> Plan:
        """The next search, when so many frames have been played."""
        route = self._incumbent.soonest
        assert route
        if retry := self._retry(work):
            return retry
        gains = np.array(list(self._gains.values())) + _USUAL_GAINS
        chances = _LEAST_SHARES + (1 - _LEAST_SHARES.sum()) * gains / gains.sum()
        strategy = str(self._rng.choice(list(_STRATEGIES), p=chances))
        self._trials += 1
        if self._trials <= _FIRST_REROUTES:
            return self._first_plan(self._trial("reroute", route), 0, work)
        if self.has_long_route and self._rng.random() < _SHORT_CUT_CHANCE:
            return self._plan_short_cut(self._trial("reroute", route), work)
        trial = self._trial(strategy, route)
        return self._first_plan(trial, self._first_frame(trial), work)

    def _plan_short_cut(self, trial: _Trial, work: int) -> Plan:
        """A reroute to a later place on the route, but not past an item or a button that it may need.

        It ends there as a failure, and is taken up along the route if it has a lead.
        """
        stretches = [self._stretch(trial.route) for _ in range(_SHORT_CUT_CANDIDATES)]
        origins = trial.route.samples["origin"][np.array(stretches)]
        straight_seconds = np.linalg.norm(origins[:, 1] - origins[:, 0], axis=1) / self._problem.nominal_speed
        detours = np.diff(stretches)[:, 0] * self._problem.msec / 1000 - straight_seconds
        first, last = stretches[detours.argmax()]
        setting = trial.setting | {"work_share": _SHORT_CUT_WORK_SHARE}
        job = self._sized_job(trial.route.actions[:first], setting, last - first, work)
        job = dataclasses.replace(job, most_steps=(last - first) // job.step_frames + 1)
        return self._steered(job, trial._replace(rejoins=last), first, 0, None, work)

    def _stretch(self, route: Trajectory) -> tuple[int, int]:
        """The first and last frames of a random part of a route, in which it gains nothing before the end."""
        first = int(self._rng.integers(route.start_frame, len(route.actions)))
        part = route.samples[first : first + self._frames(_SHORT_CUT_SECONDS.draw(self._rng)) + 1]
        changes = np.flatnonzero(np.diff(part["gained"]) | np.diff(part["stage"]))
        return first, first + (int(changes[0]) + 1 if len(changes) else len(part) - 1)

    def plan_along(self, guide: Trajectory, work: int) -> Plan:
        """The next search along a guide that need not be playable, such as a demo."""
        trial = self._trial(str(self._rng.choice(["straighten", "track"])), guide)
        trial.setting["keeps_elite"] = 0
        return self._retry(work) or self._first_plan(trial, 0, work)

    def _trial(self, strategy: str, route: Trajectory) -> _Trial:
        rng = self._rng
        good = self._good_settings[strategy]
        like = good[rng.integers(len(good))] if good and rng.random() < _REUSE_CHANCE else None
        setting = parameters.draw(_STRATEGIES[strategy], rng, like)
        return _Trial(strategy, setting, route, TERRAINS[rng.integers(len(TERRAINS))])

    def _first_frame(self, trial: _Trial) -> int:
        """A new run-up begins at the start, or takes over from the old one before that ends."""
        frames = len(trial.route.actions)
        started = trial.route.start_frame
        if trial.strategy == "polish":
            return max(frames - self._frames(_POLISHED_SECONDS.draw(self._rng)), started)
        if self._rng.random() > _WHOLE_ROUTE_CHANCE:
            return int(self._rng.integers(started, frames))
        if trial.setting["run_up_speed_weight"] and self._rng.random() < _FROM_SPAWN_CHANCE:
            return 0
        return max(
            started - self._frames(trial.setting["run_up_seconds"] * _RUN_UP_REDONE.draw(self._rng)), 0
        )

    def _frames(self, seconds: float) -> int:
        return max(round(1000 * seconds / self._problem.msec), 1)

    def _first_plan(self, trial: _Trial, first: int, work: int) -> Plan:
        setting = trial.setting
        started = trial.route.start_frame
        run_up_frames = 0
        if self._problem.goals.timed and first < started:
            run_up_frames = started - first + self._problem.step_frames
            if setting["run_up_speed_weight"]:
                run_up_frames = self._frames(setting["run_up_seconds"]) + self._problem.step_frames
        frames = 2 * run_up_frames + len(trial.route.actions) - max(first, started)
        job = self._sized_job(trial.route.actions[:first], setting, frames, work)
        run_up_steps = math.ceil(run_up_frames / job.step_frames)
        keeps_elite = bool(setting.get("keeps_elite"))
        job = dataclasses.replace(job, run_up_steps=run_up_steps, keeps_elite=keeps_elite)
        return self._steered(job, trial, first, 0, None, work)

    def _sized_job(self, root: Array, setting: Setting, frames: int, work: int) -> Job:
        """A job whose width makes it cost its share of the work, if each line of it plays so many frames."""
        problem = self._problem
        step_frames = max(round(setting.get("step_share", 1) * problem.step_frames), 1)
        branching = int(setting["branching"])
        frames = max(frames, step_frames)
        width = max(_WORK_SHARE * setting.get("work_share", 1) * work, _LEAST_WORK) / (branching * frames)
        width = min(width, MOST_TREE_ROWS / (2 * frames / step_frames))
        return Job(
            root=root,
            seed=int(self._rng.integers(1 << 62)),
            weights=parameters.weights_of(setting),
            width=int(np.clip(width, *_WIDTHS)),
            branching=branching,
            step_frames=step_frames,
            most_steps=min(_MOST_OVERRUN * frames, problem.max_frames - len(root)) // step_frames + 2,
            most_frames=1 << 62,
            patience=int(setting["patience"]) * problem.step_frames // step_frames,
            limit=min(int(self._incumbent.arrival) + 1, NEVER),
        )

    def _steered(
        self, job: Job, trial: _Trial, first: int, uncut: int, earlier: _Failure | None, work: int
    ) -> Plan:
        """Give a job its fields, or the route from frame `first` on as its guide."""
        setting = trial.setting
        fields: list[DistanceField] = []
        if trial.strategy == "reroute":
            fields, later_seconds = self._atlas.stage_fields(trial.terrain, work)
            job = dataclasses.replace(job, later_seconds=later_seconds)
            if trial.rejoins is not None:
                shapes = point_shape(self._problem.world, trial.route.samples["origin"][trial.rejoins])
                field = self._atlas.side_field(str(shapes["point"]), shapes, trial.terrain, work)
                fields = [field] * len(fields) if field else fields
        else:
            lengths = setting["look_ahead"], setting["loop_radius"], setting["loop_speed_loss"]
            shape = GuideShape(*lengths, needs_items=not setting.get("skips_items"))
            guide = guide_points(trial.route.samples[first:], shape, self._problem.msec, uncut)
            guide["frame"] += first
            job = dataclasses.replace(job, guide=guide, guide_actions=trial.route.actions)
        return Plan(job, fields, partial(self._take, trial, job, earlier))

    def _lead(self, failure: _Failure) -> float:
        """The frames by which a failed trial would beat the best route, if it went on as its own does."""
        frames_left = len(failure.trial.route.actions) - failure.route_frame
        return self._incumbent.arrival - failure.attempt.clock - (1 + _LEAST_LEAD) * frames_left - 1

    def _retry(self, work: int) -> Plan | None:
        """A search from before the failure with the greatest lead. It is wide and careful until past that."""
        self._failures = sorted((each for each in self._failures if self._lead(each) > 0), key=self._lead)
        del self._failures[:-_KEPT_FAILURES]
        if not self._failures or self._rng.random() > _RETRY_CHANCE:
            return None
        failure = self._failures.pop()
        trial, attempt, route_frame, retries = failure
        if trial.strategy == "reroute" or retries:
            trial = self._trial(str(self._rng.choice(["straighten", "track"])), trial.route)
        setting = trial.setting | {"careful_share": _RETRY_CAREFUL_SHARE}
        setting["diversity"] = max(setting["diversity"], _RETRY_DIVERSITY.draw(self._rng))
        back = min(
            int(setting["back_up"] * (1 + _FURTHER_BACK * retries)) * self._problem.step_frames, attempt.clock
        )
        frames = len(trial.route.actions) - route_frame + back
        job = self._sized_job(attempt.actions[: len(attempt.actions) - back], setting, frames, work)
        careful_frames = back + self._frames(_CAREFUL_SECONDS)
        widest = (
            min(_WORK_SHARE * work / job.branching, MOST_TREE_ROWS * job.step_frames / 2) / careful_frames
        )
        width = max(int(min(job.width * _WIDENING ** (1 + retries), widest, _WIDTHS[1])), job.width)
        job = dataclasses.replace(
            job, width=width, wide_steps=careful_frames // job.step_frames, later_width=job.width
        )
        first = max(route_frame - _LOOK_BACK * back, 0)
        uncut = route_frame - first + self._frames(_CAREFUL_SECONDS)
        return self._steered(job, trial._replace(setting=setting), first, uncut, failure, work)

    def _take(self, trial: _Trial, job: Job, earlier: _Failure | None, outcome: Outcome) -> None:
        before = self._incumbent.arrival
        gain = min(self._incumbent.offer(outcome), self._incumbent.arrival)
        has_stalled = before < NEVER and int(self._incumbent.arrival) == int(before)
        self.searches_without_gain = self.searches_without_gain + 1 if has_stalled else 0
        self._gains[trial.strategy] = _FORGETTING * self._gains[trial.strategy] + gain
        if gain >= 1 and not earlier:
            self._good_settings[trial.strategy].append(trial.setting)
        attempt = outcome.furthest
        if outcome.route or not attempt or not attempt.clock:
            return
        route_frame = (
            int(job.guide["frame"][attempt.anchor]) if len(job.guide) else _nearest_frame(trial, attempt)
        )
        failure = _Failure(trial, attempt, route_frame, 0)
        if earlier and route_frame < earlier.route_frame + self._frames(_RETRY_PROGRESS):
            failure = earlier._replace(retries=earlier.retries + 1)
        lead = min(self._lead(failure), len(trial.route.actions)) * self._problem.msec / 1000
        if lead > 0 and failure.retries < _RETRIES_PER_OCTAVE * math.log2(2 + lead / _SMALL_LEAD):
            self._failures.append(failure)


def _nearest_frame(trial: _Trial, attempt: Attempt) -> int:
    """The frame of a trial's route that is nearest to where an attempt ends, in the same stage."""
    samples = trial.route.samples[: trial.rejoins]
    distances = np.linalg.norm(samples["origin"] - attempt.origin, axis=1)
    return int(np.where(samples["stage"] == attempt.stage, distances, np.inf).argmin())

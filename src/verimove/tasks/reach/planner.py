"""`Planner`: running one beam search after another, until the budget is spent.

Several searches are under way at once, and their outcomes are taken in the order in which they were planned.
Each is sized by the frames played so far, and never by the clock or the budget. So the clock decides only
where the series is cut off, and more budget never gives a slower route.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Progress
from verimove.tasks.reach.archive import Archive
from verimove.tasks.reach.atlas import Atlas
from verimove.tasks.reach.explorer import Explorer
from verimove.tasks.reach.incumbent import Incumbent
from verimove.tasks.reach.jobs import Plan, Trajectory
from verimove.tasks.reach.pools import Pool, Waiter
from verimove.tasks.reach.problem import Problem
from verimove.tasks.reach.restarts import Restarts
from verimove.tasks.reach.shortener import Shortener

_CONVERGED_SEARCHES = 80  # shortening ends after this many in a row gain no frame
_USUAL_JOBS_AHEAD = 5  # enough to keep two cores busy, though jobs differ in length
_JOBS_AHEAD_PER_THREAD = 2.5
_RAMP_JOBS = (
    6  # one more job may be under way after each so many, since early ones learn most from each other
)
_GUIDED_SHARE = 0.7  # of the searches follow a demo, as long as no route is as fast
_POLL_SECONDS = 0.05
_PROGRESS_STEPS = 1000


@dataclass(frozen=True)
class Budget:
    """The most `seconds` and `frames` that all beam searches together may take."""

    seconds: float
    frames: float
    progress: Progress


class _Saved(NamedTuple):
    work: int
    searches: int
    seconds: float
    random_state: Mapping[str, Any]
    incumbent: Incumbent
    archive: Archive | None


class Planner:
    """Plans the searches of a problem. They have so far played `work` frames, in so many `seconds`."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._rng = rng
        self.incumbent = Incumbent()
        atlas = Atlas(problem)
        self._new_explorer = partial(Explorer, problem, atlas, self.incumbent, rng)
        self.explorer = self._new_explorer()
        self._restarts: Restarts | None = None
        self._shortener = Shortener(problem, atlas, self.incumbent, rng)
        self.guide: Trajectory | None = None  # an earlier run
        self.work = 0
        self.searches = 0
        self.seconds = 0.0

    def saved(self) -> "_Saved":
        """What `restore` needs to go on. The archive is of no more use once there is a route."""
        archive = None if self.incumbent.soonest else self.explorer.archive
        return _Saved(
            self.work, self.searches, self.seconds, self._rng.bit_generator.state, self.incumbent, archive
        )

    def restore(self, saved: "_Saved") -> None:
        """Go on from where another planner of the same problem was."""
        self.work, self.searches, self.seconds, self._rng.bit_generator.state = saved[:4]
        vars(self.incumbent).update(vars(saved.incumbent))
        self.explorer.archive = saved.archive or self.explorer.archive

    def run(self, pool: Pool, budget: Budget, now_and_then: Callable[[], None]) -> None:
        """Search until the budget is spent or the route has long stopped improving. It closes the pool."""
        ahead = _USUAL_JOBS_AHEAD
        if budget.frames == math.inf:  # with a limit on frames, the result must not depend on the pool
            ahead = max(ahead, int(_JOBS_AHEAD_PER_THREAD * pool.size))
        under_way = deque[tuple[Plan, Waiter]]()
        began = time.monotonic() - self.seconds
        share = 0.0
        try:
            while share < 1 and self._shortener.searches_without_gain < _CONVERGED_SEARCHES:
                while len(under_way) < min(ahead, 2 + self.searches // _RAMP_JOBS):
                    plan = self._plan()
                    under_way.append((plan, pool.submit(plan.job, plan.fields)))
                if outcome := under_way[0][1](_POLL_SECONDS):
                    under_way.popleft()[0].take(outcome)
                    self.work += max(outcome.frames_played, 1)
                    self.searches += 1
                now_and_then()
                self.seconds = time.monotonic() - began
                share = max(self.seconds / budget.seconds if self.searches else 0, self.work / budget.frames)
                budget.progress(min(int(_PROGRESS_STEPS * share), _PROGRESS_STEPS), _PROGRESS_STEPS)
        finally:
            cut_short = pool.close()
        if budget.frames == math.inf:
            self.work += cut_short

    def _plan(self) -> Plan:
        if self.guide and self.guide.arrival < self.incumbent.arrival and self._rng.random() < _GUIDED_SHARE:
            return self._shortener.plan_along(self.guide, self.work)
        if self.incumbent.soonest:
            self._restarts = self._restarts or Restarts(self._new_explorer, self.work)
            restart = self._restarts.plan(self.work) if self._shortener.has_long_route else None
            return restart or self._shortener.plan(self.work)
        return self.explorer.plan(self.work)

"""`Planner`: choosing one beam search after another, until the budget is spent.

No one heuristic suits every map, so each beam search draws its kind and its weights at random. Its width is
set to cost a fixed share of the work so far. Beams therefore widen as time passes, and the planner can stop
at any moment with its best route. Only the moment of stopping depends on the clock.

The chances and ranges here were tuned by trial. `tests/support/recorded_goals.py` measures a change to them.
"""

import math
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.tasks.reach.beam import NO_CELL, SearchTrajectory
from verimove.tasks.reach.beam_search import BeamResult, BeamSettings, Budget, DiversityWeights, beam_search
from verimove.tasks.reach.heuristics import Heuristic, ShortestPaths
from verimove.tasks.reach.novelty_archive import NoveltyArchive
from verimove.tasks.reach.simulator import Simulator

MAX_ROUTE_MSEC = 600_000
_CONVERGED_SEARCHES = 60  # shortening ends after this many beam searches in a row gain no frame
_FALL_DEPTH = 256  # below the map and the goal, at which a player counts as lost
_PATHS_REBUILD_GROWTH = 1.33  # the shortest paths are found again when the work has grown by this factor


class Planner:
    """Runs beam searches until the `budget` is spent.

    `best` is the result with the soonest arrival, or failing any, the nearest miss.
    """

    def __init__(self, simulator: Simulator, budget: Budget, rng: np.random.Generator) -> None:
        self._simulator = simulator
        self._budget = budget
        self._rng = rng
        self._max_depth = MAX_ROUTE_MSEC // (simulator.action_frames * simulator.msec)
        self._searches = 0  # so far
        self._frames_from_start = 0  # played by the beam searches that began at depth 0
        self._empty = SearchTrajectory.empty(simulator.action_frames)
        self.best = BeamResult(lambda: self._empty)
        self._best_states: Array | None = None  # its replay, once that has been needed
        self._archive = NoveltyArchive(simulator.world, rng)
        self._entry_cells: list[int] = []  # from which the goal has been reached
        self._paths: ShortestPaths | None = None
        self._frames_at_paths = 0  # the work done when they were found

    def find_route(self) -> None:
        """Look for any route to the goal, and then shorten it until it stops improving."""
        while self.best.arrival == math.inf and not self._budget.is_spent:
            self._run(self._plan_to_find())
        without_gain = 0
        while without_gain < _CONVERGED_SEARCHES and not self._budget.is_spent:
            before = self.best.arrival
            self._run(self._plan_to_shorten())
            without_gain = without_gain + 1 if int(self.best.arrival) == int(before) else 0

    def survey(self) -> None:
        """Spend the whole budget on filling the cell graph."""
        while not self._budget.is_spent:
            self._run(self._plan_to_survey())

    def _run(self, settings: BeamSettings) -> None:
        frames_before = self._simulator.frames_played
        result = beam_search(self._simulator, settings, self._budget, self._rng)
        self._budget.update(self._simulator.frames_played)
        self._searches += 1
        if settings.first_depth == 0:
            self._frames_from_start += self._simulator.frames_played - frames_before
        if result.entry_cell != NO_CELL:
            self._entry_cells.append(result.entry_cell)
        if (result.arrival, result.distance) < (self.best.arrival, self.best.distance):
            self.best = result
            self._best_states = None

    # The three phases. Each method chooses the next beam search.

    def _plan_to_find(self) -> BeamSettings:
        """While there is no route: search from the start, the nearest miss, or an entry of the archive."""
        goal = self._simulator.goal
        is_early = self._searches < 2  # the first search is greedy, and the second is not
        greedy = self._searches == 0 if is_early else self._chance(0.5)
        heuristic = self._towards(goal, greedy)
        if is_early or self._is_global_search_due(work_share=0.3):
            last_depth = min(100 + 5 * self._searches, self._max_depth)
            return self._global_search(heuristic, last_depth, diversity=self._log_uniform(0.3, 1))
        if self._chance(0.1):
            return self._local_search(heuristic, self.best.trajectory)
        if settings := self._maybe_try_trigger():
            return settings
        return self._local_search(heuristic, self._archive.sample(goal, greed=self._rng.choice([0, 2, 5])))

    def _plan_to_shorten(self) -> BeamSettings:
        """Once there is a route: follow the graph's shortest paths, track the route, or seek a short cut."""
        route = self.best.trajectory
        kind = self._rng.random()
        if kind < 0.12:  # seek a short cut
            heuristic = self._heuristic(
                distance_weight=self._log_uniform(0.2, 1),
                approach_weight=0.3,
                speed_weight=0.3,
                exploration_rate=0.2,
            )
            settings = self._global_search(heuristic, route.depth, diversity=self._log_uniform(0.2, 0.6))
            return settings._replace(archive=None)  # nothing samples it any more
        if kind < 0.55 or self._paths is None:
            heuristic = self._along_shortest_paths()
            diversity = self._log_uniform(0.04, 0.3)
        else:
            heuristic = self._along_best_route()
            diversity = self._log_uniform(0.02, 0.15)
        first_depth = 0 if self._chance(0.6) else int(self._rng.integers(route.depth))
        bucket_size = self._log_uniform(8, 30)
        branching = self._simulator.branching
        if self._chance(0.4):  # a diverse beam finds better lines, and a uniform one polishes a single line
            diversity /= 6
            bucket_size /= 2
            branching = 4
        return BeamSettings(
            heuristic,
            width=self._width(route.depth, work_share=0.1) * self._simulator.branching // branching,
            branching=branching,
            diversity=self._diversity(diversity, bucket_size),
            elite=route,
            first_depth=first_depth,
            last_depth=route.depth,
            patience=route.depth,
        )

    def _plan_to_survey(self) -> BeamSettings:
        """With no goal: try to reach known cells sooner, or to find new ones."""
        speed_weight = self._log_uniform(0.1, 0.6)
        if self._searches and self._is_global_search_due(work_share=0.5):
            heuristic = self._heuristic(
                speed_weight=speed_weight, lateness_penalty=self._log_uniform(0.5, 3), exploration_rate=0.2
            )
            return self._global_search(heuristic, self._max_depth, diversity=self._log_uniform(0.1, 0.4))
        heuristic = self._heuristic(
            speed_weight=speed_weight,
            visit_penalty=self._log_uniform(0.05, 0.5),
            height_weight=self._log_uniform(0.1, 4),
            exploration_rate=0.3,
        )
        if settings := self._maybe_try_trigger():
            return settings
        return self._local_search(heuristic, self._archive.sample(self._simulator.goal, greed=0))

    # Where a beam search starts, and how wide and deep it is.

    def _is_global_search_due(self, work_share: float) -> bool:
        return self._frames_from_start <= work_share * self._simulator.frames_played

    def _global_search(self, heuristic: Heuristic, last_depth: int, diversity: float) -> BeamSettings:
        """A wide search from the start."""
        patience = min(int(self._log_uniform(8, 12 + self._searches)), 200)
        return BeamSettings(
            heuristic,
            width=2 * self._width(min(last_depth, 200), work_share=0.15),
            branching=self._simulator.branching,
            diversity=self._diversity(diversity, bucket_size=self._log_uniform(16, 48)),
            elite=self._empty,
            first_depth=0,
            last_depth=last_depth,
            patience=patience,
            archive=self._archive,
        )

    def _local_search(self, heuristic: Heuristic, trajectory: SearchTrajectory | None) -> BeamSettings:
        """A narrow search that starts a little before the end of a trajectory, and goes a little past it."""
        trajectory = trajectory or self._empty
        first_depth = max(trajectory.depth + 1 - int(self._log_uniform(1, 40)), 0)
        last_depth = min(trajectory.depth + 1 + int(self._log_uniform(15, 80)), self._max_depth)
        return BeamSettings(
            heuristic,
            width=self._width(last_depth - first_depth, work_share=0.003),
            branching=self._simulator.branching,
            diversity=self._diversity(self._log_uniform(0.05, 0.6), bucket_size=self._log_uniform(8, 40)),
            elite=trajectory.prefix(first_depth),
            first_depth=min(first_depth, last_depth - 1),
            last_depth=last_depth,
            patience=16,
            archive=self._archive,
        )

    def _maybe_try_trigger(self) -> BeamSettings | None:
        """Now and then, in a whole game, a local search that heads for an untried trigger."""
        triggers = self._simulator.untried_triggers()
        if not (len(triggers) and self._chance(0.4)):
            return None
        trigger = self._rng.choice(triggers)
        return self._local_search(self._towards(trigger, greedy=True), self._archive.sample(trigger, greed=8))

    def _width(self, steps: int, work_share: float) -> int:
        """The width at which a beam search of so many steps costs this share of the work so far."""
        simulator = self._simulator
        frames_per_node = max(steps, 8) * simulator.action_frames * simulator.branching
        width = work_share * simulator.frames_played / frames_per_node
        return int(min(max(width, simulator.min_beam_width), simulator.max_beam_width))

    def _diversity(self, weight: float, bucket_size: float) -> Array:
        cell = weight * self._log_uniform(0.3, 1)
        motion = weight * self._log_uniform(0.5, 2)
        cluster = weight * self._log_uniform(0.3, 2)
        return np.array([(cell, motion, cluster, bucket_size)], DiversityWeights.dtype)

    # Heuristics. `HeuristicData` explains each weight.

    def _heuristic(self, target: Array | None = None, **fields: Any) -> Heuristic:
        """One with these fields, whose target is the goal unless another is given."""
        goal = self._simulator.goal
        min_height = min(self._simulator.world.model_bounds[0, 0, 2], goal[2]) - _FALL_DEPTH
        target = goal if target is None else target
        return Heuristic(target, goal_height=goal[2], min_height=min_height, **fields)

    def _towards(self, target: Array, greedy: bool) -> Heuristic:
        """Straight at a target. Unless it is `greedy`, distance counts for little beside novelty."""
        is_first = self._searches == 0
        return self._heuristic(
            target,
            distance_weight=1 if greedy else self._log_uniform(0.02, 0.3),
            approach_weight=self._log_uniform(0.1, 1),
            speed_weight=self._log_uniform(0.03, 1),
            height_weight=0.5 if is_first else self._log_uniform(0.1, 4),
            visit_penalty=self._log_uniform(0.01, 0.3),
            predict_landing=is_first or self._chance(0.7),
            exploration_rate=0.25,
        )

    def _along_shortest_paths(self) -> Heuristic:
        simulator = self._simulator
        if self._paths is None or simulator.frames_played > _PATHS_REBUILD_GROWTH * self._frames_at_paths:
            self._paths = ShortestPaths(simulator.graph, simulator.goal, self._entry_cells)
            self._frames_at_paths = simulator.frames_played
        return self._heuristic(
            waypoints=self._paths.waypoints(doublings=int(self._rng.integers(2, 5))),
            distance_weight=1,
            approach_weight=self._log_uniform(0.1, 0.7),
            speed_weight=self._log_uniform(0.05, 0.4),
            exploration_rate=0.05,
        )

    def _along_best_route(self) -> Heuristic:
        route = self.best.trajectory
        if self._best_states is None:
            self._best_states = self._simulator.replay(route.commands.ravel()[: int(self.best.arrival) + 1])
        heuristic = self._heuristic(
            approach_weight=self._log_uniform(0.15, 0.8),
            tracking_weight=self._log_uniform(0.1, 1.2),
            velocity_tracking_weight=self._log_uniform(0.08, 0.8),
            exploration_rate=0.02,
        )
        heuristic.track(self._best_states, route.actions)
        return heuristic

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _log_uniform(self, least: float, most: float) -> float:
        """A random number that is as likely to be in each octave."""
        return math.exp(self._rng.uniform(math.log(least), math.log(most)))

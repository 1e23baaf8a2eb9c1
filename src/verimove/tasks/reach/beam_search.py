"""One beam search: expand the beam, play the children, select the best of them, and repeat.

Selection adds a *diversity penalty* to the heuristic's cost. Without it the beam would fill with near copies
of its best node, and all of them would run into the same dead end.
"""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array, Progress
from verimove.compiled import entry, inline
from verimove.layouts import ENTITY_NONE, PlayerState
from verimove.lowlevel.structs import Int64, Ptr, Struct
from verimove.lowlevel.vectors import f32, vec
from verimove.movement.quake3 import PMF_DUCKED
from verimove.tasks.reach.action_sampling import expand
from verimove.tasks.reach.beam import NEVER, NO_CELL, Beam, BeamData, SearchTrajectory, SearchTree
from verimove.tasks.reach.cell_graph import cell_key, grid_key, hash_key
from verimove.tasks.reach.heuristics import Heuristic
from verimove.tasks.reach.novelty_archive import NoveltyArchive
from verimove.tasks.reach.simulator import Simulator

_ARCHIVE_INTERVAL = 3  # steps between updates of the novelty archive
_PROGRESS_STEPS = 1000
_ARRIVAL_BONUS = 1000  # seconds, which put the nodes that reached the goal before all others
# Each node falls in three buckets of one hash table of counts. `DiversityWeights` describes them.
_BUCKETS = 3
_CELL_BUCKET, _MOTION_BUCKET, _CLUSTER_BUCKET = range(_BUCKETS)
_COUNTERS_PER_NODE = 2048
_MAX_COUNTERS = 1 << 22
_MOTION_VELOCITY_SCALE = f32(4)  # a motion bucket's extent in velocity, over its extent in space
_CLUSTER_SCALE = f32(6)  # a cluster's extent in both, over a motion bucket's extent in space


class DiversityWeights(Struct):
    """What a node pays, in seconds, for the logarithm of its rank in each of its three buckets."""

    cell: float  # among the nodes in its cell, in this step or selected in an earlier one
    motion: float  # among those with nearly its position and velocity, likewise
    cluster: float  # among those with roughly its position and velocity, in this step only
    bucket_size: float  # of a motion bucket, in map units


class BeamSettings(NamedTuple):
    """What the planner chooses for one beam search. A depth counts macro-actions from the start."""

    heuristic: Heuristic
    width: int  # how many nodes are selected in each step
    branching: int  # the children of each
    diversity: Array  # (1,) of DiversityWeights
    elite: SearchTrajectory  # row 0 of the beam follows it to its end, and is always selected until then
    first_depth: int  # the search starts from the state that the elite has at this depth
    last_depth: int  # at which to give up
    patience: int  # it also gives up after this many steps in which the beam enters no new cell
    archive: NoveltyArchive | None = None  # to update


@dataclass
class Budget:
    """The most `seconds` and `frames` that all beam searches together may take."""

    seconds: float
    frames: float
    progress: Progress
    is_spent: bool = False
    _start_time: float | None = None

    def update(self, frames_played: int) -> None:
        """Report progress, and set `is_spent`.

        The clock starts at the first call, since the step before it may have had to wait for the compiler.
        """
        self._start_time = self._start_time or time.monotonic()
        share = max((time.monotonic() - self._start_time) / self.seconds, frames_played / self.frames)
        self.progress(min(int(_PROGRESS_STEPS * share), _PROGRESS_STEPS), _PROGRESS_STEPS)
        self.is_spent = share >= 1


@dataclass
class BeamResult:
    """The best node of a beam search: the first to reach the goal, or else the one that came nearest."""

    read_trajectory: Callable[[], SearchTrajectory]
    arrival: float = math.inf  # frames from the start to the goal, with a fraction
    distance: float = math.inf  # the least to the goal
    entry_cell: int = NO_CELL  # where the macro-action that reached the goal began

    @functools.cached_property
    def trajectory(self) -> SearchTrajectory:
        """The trajectory from the start to that node."""
        return self.read_trajectory()


def beam_search(
    simulator: Simulator, settings: BeamSettings, budget: Budget, rng: np.random.Generator
) -> BeamResult:
    """Search until a node reaches the goal, or there is a reason to give up. It adds to the cell graph."""
    heuristic = settings.heuristic
    root = settings.elite.prefix(settings.first_depth)
    beam = simulator.root_beam(root.commands.ravel(), heuristic)
    tree = SearchTree(root)
    result = BeamResult(lambda: root)
    counts = np.zeros(min(1 << (settings.width * _COUNTERS_PER_NODE).bit_length(), _MAX_COUNTERS), np.int32)
    last_new_cell = settings.first_depth
    for depth in range(settings.first_depth, settings.last_depth):
        # Expand. The nodes of a beam that is not yet full have more children each.
        branching = settings.branching * max(settings.width // (2 * len(beam.nodes)), 1)
        nodes = expand(simulator, beam, heuristic, branching, rng)
        has_elite = depth < settings.elite.depth
        if has_elite:
            nodes["action"][0] = settings.elite.actions[depth]

        # Play, select and record.
        children = simulator.play(beam, nodes, heuristic)
        selected, buckets = _select(children, settings, counts, has_elite)
        trusted = simulator.confirm(beam, children, selected, heuristic)
        simulator.graph.add_moves(beam, children, trusted)
        _update_result(result, tree, beam, children, trusted, depth)
        if result.arrival < math.inf:
            break

        # Give up, or go on with the selected children.
        alive = children.nodes["cost"][selected] < NEVER
        if not counts[buckets[selected, _CELL_BUCKET]].all():
            last_new_cell = depth
        is_stuck = depth - last_new_cell > settings.patience and not has_elite
        budget.update(simulator.frames_played)
        if budget.is_spent or not alive.any() or is_stuck:
            break
        np.add.at(counts, buckets[selected, :_CLUSTER_BUCKET].ravel(), np.int32(1))
        beam = children.survivors(selected, alive)
        tree.add(beam)
        if settings.archive is not None and depth % _ARCHIVE_INTERVAL == 0:
            settings.archive.update(beam, tree)
    return result


def _select(children: Beam, settings: BeamSettings, counts: Array, has_elite: bool) -> tuple[Array, Array]:
    """Return the rows with the least scores, in rising order, and each child's indices into `counts`."""
    nodes = children.nodes
    count = len(nodes)
    buckets = np.empty((count, _BUCKETS), np.int32)
    scores = np.empty(count, np.float32)
    by_cost = nodes["cost"].argsort()
    _score.call(settings.diversity, children.data, by_cost, counts, len(counts), buckets, scores)
    scores = np.where(nodes["arrival"] < NEVER, nodes["arrival"] - _ARRIVAL_BONUS, scores)
    if has_elite:
        scores[0] = -np.inf
    width = min(settings.width, count)
    return np.sort(scores.argpartition(width - 1)[:width]), buckets


def _update_result(
    result: BeamResult, tree: SearchTree, parents: Beam, children: Beam, trusted: Array, depth: int
) -> None:
    """Take the trusted child that arrived first, or else any that came nearer than the result so far."""
    arrivals = np.where(trusted, children.nodes["arrival"], NEVER)
    distances = np.where(trusted, children.nodes["least_distance"], NEVER)
    arrived = bool(arrivals.min() < NEVER)
    row = int(arrivals.argmin() if arrived else distances.argmin())
    if arrived or distances[row] < min(result.distance, NEVER):
        result.read_trajectory = tree.lazy_trajectory(children, row)
        result.distance = float(distances[row])
    if arrived:
        result.arrival = depth * children.commands.shape[1] + float(arrivals[row])
        result.entry_cell = int(parents.nodes["cell"][children.nodes["parent"][row]])


@inline
def _motion_key(ps: PlayerState, position_step: float, velocity_step: float) -> int:
    """A number for a player's rounded position and velocity, and its footing.

    Height is rounded more finely than the other coordinates, and vertical speed more coarsely.
    """
    position = grid_key(ps.origin * vec(f32(1), f32(1), f32(1.5)) / position_step)
    velocity = grid_key(ps.velocity * vec(f32(1), f32(1), f32(0.5)) / velocity_step + f32(0.5))
    footing = (2 if ps.groundEntityNum != ENTITY_NONE else 0) + (ps.pm_flags & PMF_DUCKED)
    return hash_key(position) + 4 * velocity + footing


@inline
def _log_rank(counts: Ptr[int], bucket: int) -> float:
    """Count one more node in a bucket, and return the logarithm of its place there: 0 for the first."""
    counts[bucket] += 1
    return math.log(f32(counts[bucket]))


@entry("the search's selection")
def _score(
    weights: DiversityWeights,
    beam: BeamData,
    by_cost: Ptr[Int64],
    counts: Ptr[int],
    table_size: int,
    buckets: Ptr[int],
    scores: Ptr[float],
) -> None:
    """Write each node's `buckets`, and its score: its cost plus the diversity penalty.

    Nodes are counted in the order `by_cost`, so each pays for the cheaper ones in its buckets, and for those
    that `counts` holds from earlier steps. `counts` is left as it was. Its size is a power of two.
    """
    mask = table_size - 1
    size = weights.bucket_size
    cluster_size = _CLUSTER_SCALE * size
    for row in range(beam.count):
        ps = beam.states[row]
        own = buckets + _BUCKETS * row
        own[_CELL_BUCKET] = hash_key(cell_key(ps)) & mask
        own[_MOTION_BUCKET] = hash_key(_motion_key(ps, size, _MOTION_VELOCITY_SCALE * size)) & mask
        own[_CLUSTER_BUCKET] = hash_key(~_motion_key(ps, cluster_size, cluster_size)) & mask
    for rank in range(beam.count):
        row = by_cost[rank]
        own = buckets + _BUCKETS * row
        penalty = weights.cell * _log_rank(counts, own[_CELL_BUCKET])
        penalty += weights.motion * _log_rank(counts, own[_MOTION_BUCKET])
        cluster_penalty = weights.cluster * _log_rank(counts, own[_CLUSTER_BUCKET])
        scores[row] = beam.nodes[row].cost + penalty + cluster_penalty
    for index in range(_BUCKETS * beam.count):
        counts[buckets[index]] -= 1

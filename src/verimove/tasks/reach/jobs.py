"""`Job`: one beam search as plain data, and `Worker`, which runs jobs on one thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.tasks.reach.actions import NEVER, NO_ACTIONS, NO_ROW, MacroAction, frame_actions
from verimove.tasks.reach.archive import Niche, path_to, pruned
from verimove.tasks.reach.beam import Beam
from verimove.tasks.reach.beam_search import replay, search
from verimove.tasks.reach.distance_field import DistanceField, FieldData
from verimove.tasks.reach.game_simulator import GameSimulator
from verimove.tasks.reach.grid import Table
from verimove.tasks.reach.guide import GuidePoint, Sample
from verimove.tasks.reach.nodes import Node
from verimove.tasks.reach.problem import Problem
from verimove.tasks.reach.selection import BUCKETS
from verimove.tasks.reach.simulator import Simulator

_STATE_ROOM_FACTOR = 8  # over the usual size of a state. Children for whom there is no room are lost
_LEAST_STATE_ROOM = 1 << 22
MOST_TREE_ROWS = 1 << 22
_MOST_NICHES = 1 << 19  # that one search reports
_COUNTERS_PER_NODE = 2048
_MOST_COUNTERS = 1 << 22
_NO_GUIDE = np.zeros(0, GuidePoint.dtype)


class Trajectory(NamedTuple):
    """The `actions` of each frame from the start, and a `Sample` of the start and after each.

    `arrival` is the clock, with a fraction, at which it reaches the last goal, or NEVER. `turning` is the sum
    of the squares of its view's turns.
    """

    actions: Array
    samples: Array
    arrival: float
    turning: float

    @property
    def start_frame(self) -> int:
        """The frame from which its clock counts, which is after any run-up."""
        return len(self.actions) - int(self.samples["clock"][-1])

    def if_it_arrives(self) -> "Trajectory | None":
        """Itself if it is a route."""
        return self if self.arrival < NEVER else None


@dataclass(frozen=True, eq=False)
class Job:
    """A beam search from the end of the actions of `root`. `Beam` describes the fields that it also has."""

    root: Array
    seed: int
    weights: Array
    width: int
    branching: int
    step_frames: int
    most_steps: int
    most_frames: int
    patience: int
    limit: float = NEVER
    wide_steps: int = 0
    later_width: int = 0
    run_up_steps: int = 0
    guide: Array = field(default_factory=lambda: _NO_GUIDE)
    guide_actions: Array = field(default_factory=lambda: NO_ACTIONS)
    keeps_elite: bool = False  # the root is the beginning of the guide's route
    later_seconds: Sequence[float] = ()
    landing: Array | None = None
    memos: Array | None = None  # with these, it explores


class Attempt(NamedTuple):
    """The `actions` that lead to a node that did not arrive, and some fields of that `Node`."""

    actions: Array
    stage: int
    distance: float
    clock: int
    anchor: int
    origin: tuple[float, ...]


class Plan(NamedTuple):
    """A `job`, the `fields` that it needs, and a function that takes its outcome."""

    job: Job
    fields: Sequence[DistanceField]
    take: "Callable[[Outcome], None]"


class Outcome(NamedTuple):
    """What a job found: a `route` within its limit, or else its `nearest` or `furthest` node.

    A job that explores also has the `niches` that it saw, and the `tree` of steps from its root to them.
    """

    frames_played: int
    route: Trajectory | None = None
    nearest: Attempt | None = None
    furthest: Attempt | None = None
    niches: Array | None = None
    tree: Array | None = None


class Worker:
    """Runs the jobs of a problem, one at a time. A job ends early once `cancelled[0]` is set."""

    def __init__(self, problem: Problem, cancelled: Array | None = None) -> None:
        self._problem = problem
        self._simulator = (GameSimulator if problem.game else Simulator)(problem)
        self._cancelled = np.zeros(1, np.int32) if cancelled is None else cancelled
        self._replay = replay.compiled_for(problem.world._variant).call
        self._search = search.compiled_for(problem.world._variant).call
        self._states = np.empty(0, np.uint8)
        self._reserve(_LEAST_STATE_ROOM)

    def replay(self, actions: Array) -> Trajectory:
        """Play actions from the start. They are cut where the player arrives or cannot go on."""
        node = np.zeros(1, Node.dtype)
        samples, _ = self._play_root(actions, node)
        frames = int(node["frame"][0])
        return Trajectory(
            actions[:frames], samples[: frames + 1], float(node["arrival"][0]), float(node["turning"][0])
        )

    def run(self, job: Job, fields: Sequence[DistanceField] = ()) -> Outcome:
        """Run a job, which heads along the `fields` of its stages if it has no guide."""
        most_children = job.width * (job.branching + 1)
        state_bytes = _STATE_ROOM_FACTOR * self._simulator.usual_state_bytes * most_children
        self._reserve(min(state_bytes, np.iinfo(np.int32).max // 2))
        nodes = np.zeros(2 * job.width, Node.dtype)
        if not self._play_root(job.root, nodes)[1]:
            return Outcome(len(job.root))
        nodes["row"][0] = NO_ROW
        nodes["anchor"][0] = 0 if len(job.guide) else NO_ROW
        nodes["is_elite"][0] = job.keeps_elite
        tree = np.zeros(min(job.width * (job.most_steps + 2), MOST_TREE_ROWS), MacroAction.dtype)
        counters = min(1 << (job.width * _COUNTERS_PER_NODE).bit_length(), _MOST_COUNTERS)
        niches = Table(
            Niche, 0 if job.memos is None else min(job.most_frames // job.step_frames, _MOST_NICHES)
        )
        stages = max(len(self._problem.goals.stages), 1)
        arrays = {
            "simulator": self._simulator.data,
            "guide": job.guide,
            "guide_actions": job.guide_actions,
            "fields": np.concatenate([each.data for each in fields] or [np.zeros(stages, FieldData.dtype)]),
            "later_seconds": np.array(job.later_seconds or [0] * stages, np.float32),
            "memos": nodes if job.memos is None else job.memos,
            "cancelled": self._cancelled,
            "nodes": nodes,
            "children": np.empty(most_children, Node.dtype),
            "tree": tree,
            "order": np.empty(most_children, np.int64),
            "buckets": np.empty(most_children * BUCKETS, np.int32),
            "counts": np.zeros(counters, np.int32),
        }
        beam = self._beam(job, arrays, niches)
        beam["has_fields"] = len(fields) > 0
        self._search(beam)
        niches.data[:] = beam["niche_index"]
        return self._outcome(job, beam[0], tree[: beam["tree_rows"][0] + 1], niches.rows)

    def _reserve(self, state_room: int) -> None:
        """Which children fit must not depend on what this worker ran before."""
        self._state_room = state_room = max(state_room, _LEAST_STATE_ROOM)
        if 2 * state_room > len(self._states):
            self._states = np.empty(2 * state_room, np.uint8)
            self._simulator.data["states"] = address_of(self._states)

    def _play_root(self, actions: Array, node: Array) -> tuple[Array, bool]:
        self._simulator.reset()
        node["stage"][0] = self._problem.first_stage
        samples = np.zeros(len(actions) + 1, Sample.dtype)
        actions = np.ascontiguousarray(actions)
        return samples, self._replay(
            self._simulator.data, node, actions, len(actions), samples, self._state_room
        )

    def _beam(self, job: Job, arrays: dict[str, Array], niches: Table) -> Array:
        beam = allocate(Beam, 1)
        for name, array in arrays.items():
            beam[name] = address_of(array)
        for name in (
            "weights",
            "width",
            "wide_steps",
            "later_width",
            "branching",
            "step_frames",
            "most_steps",
            "most_frames",
            "patience",
            "limit",
        ):
            beam[name] = getattr(job, name)
        beam["run_up_steps"] = job.run_up_steps if arrays["nodes"]["stage"][0] == 0 else 0
        if job.landing is not None:
            beam["has_landing"] = True
            beam["landing"] = job.landing
        beam["random"] = job.seed
        beam["guide_count"] = len(job.guide)
        beam["guide_action_count"] = len(job.guide_actions)
        beam["niche_index"] = niches.data
        beam["niches"] = niches.data["rows"]
        beam["memo_mask"] = len(arrays["memos"]) - 1
        beam["explores"] = job.memos is not None
        beam["is_survey"] = not self._problem.goals.stages
        beam["count_mask"] = len(arrays["counts"]) - 1
        beam["node_count"] = 1
        beam["tree_room"] = len(arrays["tree"])
        beam["state_room"] = self._state_room
        beam["first"]["arrival"] = beam["nearest"]["least_distance"] = beam["furthest"]["estimate"] = NEVER
        return beam

    def _outcome(self, job: Job, beam: Array, tree: Array, niches: Array) -> Outcome:
        def actions_to(node: Array) -> Array:
            path = path_to(tree, int(node["step"]["parent"]), job.most_steps)
            steps = tree.take(np.append(path, 0), mode="clip")
            steps[-1] = node["step"]
            return frame_actions(steps, job.step_frames, job.guide_actions, job.root)

        def attempt(node: Array) -> Attempt | None:
            facts = (node[name].tolist() for name in ("stage", "least_distance", "clock", "anchor", "origin"))
            return Attempt(actions_to(node), *facts) if node["frame"] else None

        route = self.replay(actions_to(beam["first"])) if beam["first"]["arrival"] < NEVER else None
        outcome = Outcome(
            int(beam["frames_played"]) + len(job.root),
            route and route.if_it_arrives(),
            None if route or job.limit < NEVER else attempt(beam["nearest"]),
            None if route or job.memos is not None else attempt(beam["furthest"]),
        )
        if job.memos is None:
            return outcome
        niches["step"]["parent"][~niches["may_return"]] = NO_ROW
        tree, niches["step"]["parent"] = pruned(tree, niches["step"]["parent"])
        return outcome._replace(niches=niches, tree=tree)

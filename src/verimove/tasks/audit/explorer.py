"""`Explorer`: chooses the manoeuvres that grow a roadmap.

It first *floods*: from each place it walks to the eight cells around. Where a walk falls, or meets a wall
that has room over or under it, that is an *obstacle*, at which it also jumps or crouches. Then it tries
manoeuvres at random, and floods from any place that is new. Most take a run-up to an obstacle, and up to half
are aimed at floors that traces find beyond one.
"""

import functools
import math

import numpy as np

from verimove.arguments import Array
from verimove.maps import PLAYER_MINS
from verimove.movement import wander
from verimove.tasks import places, reach
from verimove.tasks.audit.cells import CELL, cell_centres, cell_widths
from verimove.tasks.audit.manoeuvres import CROUCH, HOLD_JUMP, NO_KEY, TAP_JUMP, towards
from verimove.tasks.audit.map_features import MIN_WALK_NORMAL
from verimove.tasks.audit.playing import HANGS, STANDS, STEP_HEIGHT, SWIMS
from verimove.tasks.audit.roadmap import MAX_NODES, WAYPOINT, Roadmap

BATCH = 2048  # manoeuvres that are played between two looks at the budget
_NEIGHBOURS = np.array([(x, y, 0) for x in (1, 0, -1) for y in (1, 0, -1) if x or y])
_PROBE_HEIGHTS = np.array([0, 24, 48, 72, 96, 128])  # at which a crouched box looks for room beyond a wall
_PROBE_GAIN = 6  # by which it must get further than the walk did
_SHORT_JUMP = 2 * CELL
_LONG_JUMP = 7 * CELL  # about as far as a running jump goes
_MAX_RUN_UP = 640
_MAX_LEAP = 1024
_MAX_EARLY_JUMP = 192  # before a wall: the top of a jump comes so much later
_AIM_SPREAD = math.radians(25)
_AT_OBSTACLES = 0.75  # the share of the random manoeuvres
_TRIES_PER_OBSTACLE = 24
_LOOKS_PER_TRY = 8  # for a floor that has not been reached
_LEAST_TRIES = 1024
_LEAST_BATCHES = 16  # so that a small budget is not spent at once
_STRUGGLERS = 64
_BEST_STRUGGLERS = 4
_STRUGGLE_MSEC = 15_000
_LANDINGS = 64  # manoeuvres that are tried from the end of a route


class Explorer:
    """Grows a `roadmap`. Each method stops when the share of the budget that is spent comes to `until`."""

    def __init__(self, roadmap: Roadmap, rng: np.random.Generator) -> None:
        self.roadmap = roadmap
        self.rng = rng
        self.flooded = 0  # the nodes before this one have been walked from
        self.obstacle_nodes = np.zeros(0, int)
        self._obstacle_bearings = np.zeros(0)
        self._budget = roadmap.simulator.budget
        self._tries = 0

    @property
    def is_flooded(self) -> bool:
        """Whether every place has been walked from."""
        return self.flooded == len(self.roadmap)

    def flood(self, until: float) -> None:
        """Walk from each place that is new, until there is none."""
        while not self.is_flooded and self._budget.spent < until and len(self.roadmap) < MAX_NODES:
            nodes = np.arange(self.flooded, min(len(self.roadmap), self.flooded + BATCH // len(_NEIGHBOURS)))
            self.flooded += len(nodes)
            self._walk_from(nodes[self.roadmap.nodes["kind"][nodes] != WAYPOINT])

    def explore(self, until: float) -> None:
        """Try random manoeuvres, until each obstacle has had its share. What they find is always flooded."""
        while self.explore_once(until):
            pass

    def explore_once(self, until: float) -> bool:
        """Try one batch of random manoeuvres if more are due, and return whether they were."""
        wanted = max(_TRIES_PER_OBSTACLE * len(self.obstacle_nodes), _LEAST_TRIES)
        everywhere = self.roadmap.places
        if not (self.is_flooded and len(everywhere) and self._tries < wanted and self._budget.spent < until):
            return False
        count = min(wanted // _LEAST_BATCHES, BATCH)
        self._tries += count
        self.try_from(everywhere, count - self._try_unreached_floors(count // 2))
        self.flood(1)
        return True

    def try_from(self, nodes: Array, count: int) -> None:
        """Try so many random manoeuvres from these nodes."""
        own = np.flatnonzero(np.isin(self.obstacle_nodes, nodes))
        chosen = self.rng.choice(own, int(_AT_OBSTACLES * count)) if len(own) else own
        anywhere = self.rng.choice(nodes, count - len(chosen))
        points = self.roadmap.origins[np.concatenate([self.obstacle_nodes[chosen], anywhere])]
        aimed = self._obstacle_bearings[chosen] + self.rng.normal(0, _AIM_SPREAD, len(chosen))
        courses = unit_vectors(np.concatenate([aimed, self.rng.uniform(0, math.tau, len(anywhere))]))
        leaps = np.geomspace(CELL, _MAX_LEAP, count)[self.rng.permutation(count), None]
        self.try_passing(nodes, points, points + courses * leaps)

    def try_passing(self, nodes: Array, points: Array, targets: Array) -> None:
        """From among these nodes, take a run-up through each point to its target, with random keys."""
        ways = (targets - points) * (1, 1, 0)
        courses = ways / np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1)
        run_ups = _MAX_RUN_UP * self.rng.random((len(points), 1)) ** 3
        sources = self.roadmap.nearest(points - courses * run_ups, nodes)
        distances = np.linalg.norm((points - self.roadmap.origins[sources])[:, :2], axis=1)
        self.roadmap.extend(sources, self._random_manoeuvres(targets, distances))

    def struggle(self, node: int) -> None:
        """Press keys at random for a long time from a node, and add where the furthest players land."""
        roadmap = self.roadmap
        simulator = roadmap.simulator
        states = roadmap.states[[node] * _STRUGGLERS]
        seed = int(self.rng.integers(1 << 31))
        commands = wander(
            states, _STRUGGLE_MSEC // simulator.msec, simulator.msec, seed, model=simulator.model
        )
        ends = simulator.model.run(simulator.world, states, commands, simulator.threads)
        self._budget.count(commands.size)
        distances = np.linalg.norm(ends["origin"] - states["origin"], axis=1)
        for row in np.argsort(-distances, kind="stable")[:_BEST_STRUGGLERS]:
            end = roadmap.add_waypoint(node, commands[row].copy(), ends[[row]])
            roadmap.extend(np.array([end]), towards(ends["origin"][[row]]))

    def search(self, source: int, goal: Array, play_seconds: float) -> None:
        """Let `reach.find` look for a route from a node to a point, and add the places where it can end."""
        roadmap = self.roadmap
        simulator = roadmap.simulator
        arguments = simulator.world, roadmap.states[[source]], goal, simulator.model
        find = functools.partial(reach.find, *arguments, msec=simulator.msec, threads=simulator.threads)
        self._budget.warm_up(lambda: find(frames=1))
        frames = min(1000 * play_seconds / simulator.msec, self._budget.frames - self._budget.played)
        seconds = self._budget.seconds_left
        if frames < 1 or seconds <= 0:
            return
        route = find(budget=seconds, frames=int(frames), seed=int(self.rng.integers(1 << 31)))
        self._budget.count(route.searched)
        if route.commands.size:  # even a miss may have come a good way
            end = roadmap.add_waypoint(source, route.commands[0], route.frames[0, -1:])
            targets = goal + self.rng.normal(0, CELL, (_LANDINGS, 3))
            roadmap.extend(np.full(_LANDINGS, end), self._random_manoeuvres(targets, np.zeros(_LANDINGS)))

    def _try_unreached_floors(self, most: int) -> int:
        """Look beyond obstacles for floors with no place yet, and aim manoeuvres there. Return how many."""
        roadmap = self.roadmap
        world = roadmap.simulator.world
        if not len(self.obstacle_nodes):
            return 0
        count = _LOOKS_PER_TRY * most
        chosen = self.rng.choice(len(self.obstacle_nodes), count)
        edges = roadmap.origins[self.obstacle_nodes[chosen]]
        courses = unit_vectors(self.rng.normal(self._obstacle_bearings[chosen], _AIM_SPREAD))
        raised = edges + np.outer(self.rng.choice(_PROBE_HEIGHTS[:-1], count), (0, 0, 1))
        beyond = raised + courses * _MAX_LEAP * self.rng.random((count, 1)) ** 2
        across = world.trace(raised, beyond, PLAYER_MINS, places.CROUCHED_MAXS)
        down = world.trace(
            across.endpos, across.endpos - (0, 0, _MAX_LEAP), PLAYER_MINS, places.CROUCHED_MAXS
        )
        rows = np.flatnonzero((across.startsolid == 0) & (down.normal[:, 2] >= MIN_WALK_NORMAL))
        nearest = roadmap.origins[roadmap.nearest(down.endpos[rows], roadmap.places)]
        is_new = (abs(nearest - down.endpos[rows]) > (CELL, CELL, STEP_HEIGHT)).any(1)
        rows = rows[is_new][:most]
        if len(rows):
            targets = down.endpos[rows] + courses[rows] * self.rng.exponential(CELL, (len(rows), 1))
            self.try_passing(roadmap.places, edges[rows], targets)
        return len(rows)

    def _random_manoeuvres(self, targets: Array, distances: Array) -> Array:
        """`distances` are from each start to where it should be in the air."""
        rng = self.rng
        count = len(targets)
        early = distances - rng.uniform(0, _MAX_EARLY_JUMP, count)
        return towards(
            targets,
            run_up=early + rng.choice([-math.inf, 0, 0, math.inf, math.inf], count),
            jumps=rng.choice([0, 1, 1, 1, 1, 2, 2, 3], count),
            air_key=rng.choice([NO_KEY] * 5 + [HOLD_JUMP, TAP_JUMP, CROUCH], count),
            climb=rng.choice([-1, 0, 0, 0, 1, 1], count),
            strafes=rng.random(count) < 1 / 2,
            crouches=rng.random(count) < 1 / 32,
            is_gentle=rng.random(count) < 1 / 8,
            lands_running=rng.random(count) < 1 / 2,
            steered_throw=rng.choice([0, 0, 1, 1, 1, 2, 3], count),
            later_target=targets + rng.normal(0, _MAX_LEAP, (count, 3)),
        )

    def _walk_from(self, nodes: Array) -> None:
        roadmap = self.roadmap
        sources = nodes.repeat(len(_NEIGHBOURS))
        kinds = roadmap.nodes["kind"][sources]
        origins = roadmap.origins[sources]
        steps = np.tile(_NEIGHBOURS, (len(nodes), 1))
        targets = cell_centres(origins, kinds) + steps * cell_widths(kinds)[:, None]
        ends, outcomes = roadmap.extend(sources, towards(targets, climb=kinds == HANGS))
        swimmers = kinds == SWIMS
        for climb in (1, -1) if swimmers.any() else ():
            roadmap.extend(sources[swimmers], towards(targets[swimmers], climb=climb))

        courses = steps / np.linalg.norm(steps, axis=1, keepdims=True)
        progress = ((ends["origin"] - origins) * courses).sum(1)
        fell = (outcomes["ending"] != STANDS) | (ends["origin"][:, 2] < origins[:, 2] - STEP_HEIGHT)
        fell &= ~swimmers
        blocked = ~fell & (((targets - ends["origin"]) * courses).sum(1) > _PROBE_GAIN)
        room = np.zeros((len(sources), len(_PROBE_HEIGHTS)), bool)
        room[blocked] = self._room_beyond(origins[blocked], courses[blocked], progress[blocked])
        climbable = room[:, 1:].any(1)
        for chosen, distance, fields in (
            (room[:, 0] & ~climbable, _SHORT_JUMP, {"crouches": True}),
            (climbable, _SHORT_JUMP, {"jumps": 1, "run_up": math.inf, "air_key": HOLD_JUMP}),
            (fell, _LONG_JUMP, {"jumps": 1, "run_up": math.inf}),
        ):
            if chosen.any():
                roadmap.extend(sources[chosen], towards((origins + distance * courses)[chosen], **fields))
        obstacles = fell | room.any(1)
        self.obstacle_nodes = np.append(self.obstacle_nodes, sources[obstacles])
        self._obstacle_bearings = np.append(self._obstacle_bearings, bearings(steps[obstacles]))

    def _room_beyond(self, origins: Array, courses: Array, progress: Array) -> Array:
        """For each walk that a wall stopped and each of _PROBE_HEIGHTS, whether a box gets further there."""
        starts = origins[:, None] + np.outer(_PROBE_HEIGHTS, (0, 0, 1))
        ends = starts + (courses * (progress.clip(0) + _PROBE_GAIN)[:, None])[:, None]
        hits = self.roadmap.simulator.world.trace(starts, ends, PLAYER_MINS, places.CROUCHED_MAXS)
        return np.asarray((hits.fraction == 1) & (hits.startsolid == 0))


def unit_vectors(angles: Array) -> Array:
    """The level unit vector (N, 3) at each angle, in radians."""
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))])


def bearings(vectors: Array) -> Array:
    """The angle of each vector's level part, in radians."""
    return np.asarray(np.arctan2(vectors[..., 1], vectors[..., 0]))

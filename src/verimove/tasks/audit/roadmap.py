"""`Roadmap`: the places that a player has come to, the manoeuvres that join them, and how to get to each."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from verimove.arguments import Array
from verimove.maps import ENTITY_NONE, PLAYER_MINS, World
from verimove.movement import COMMAND, PLAYER_STATE
from verimove.tasks import places
from verimove.tasks.audit.cells import CELL, cell_keys
from verimove.tasks.audit.manoeuvres import Manoeuvre, towards
from verimove.tasks.audit.map_features import Start
from verimove.tasks.audit.playing import FALLS_OUT, HANGS
from verimove.tasks.audit.simulator import Simulator

NOWHERE = -1  # as a node's number
WAYPOINT = -1  # as a node's kind. The others are the endings STANDS, SWIMS and HANGS
MAX_NODES = 1 << 19
HEIGHT_WEIGHT = (1, 1, 4)  # the nearest place to a point is seldom on another floor
_MAX_EDGE_BATCHES = 256  # before repeated edges are dropped
_NODE = np.dtype(
    [
        ("kind", np.int8),
        ("parent", np.int32),
        ("manoeuvre", Manoeuvre.dtype),  # that led here from the parent
        ("frames", np.int32),  # from the start
        ("has_exit", bool),  # a manoeuvre from here died, left the map or touched a zone
    ]
)


class Departure(NamedTuple):
    """A `manoeuvre` (1,) from the node `source` that left the map, and its `Outcome`."""

    source: int
    manoeuvre: Array
    outcome: np.void
    has_landed: bool


class Roadmap:
    """A directed graph. Each *node* is a player's exact state, and the chain of its parents replays to it.

    A *place* is the first node in a cell. A *waypoint* is a start, or the end of given commands. An edge says
    that a manoeuvre from one node ended in another's cell, so edges cannot be chained bit for bit.
    """

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.starts: dict[int, Start] = {}  # by node
        self.departures: dict[int, Departure] = {}  # the quickest through each cell
        self._count = 0
        self._states = np.zeros(0, PLAYER_STATE)
        self._nodes = np.zeros(0, _NODE)
        self._by_cell: dict[int, int] = {}
        self._given_commands: dict[int, Array] = {}
        self._edges = [np.zeros(0, np.int64)]

    def __len__(self) -> int:
        return self._count

    @property
    def nodes(self) -> Array:
        """A record for each node, with the fields of _NODE."""
        return self._nodes[: self._count]

    @property
    def states(self) -> Array:
        """Each node's state."""
        return self._states[: self._count]

    @property
    def origins(self) -> Array:
        """Each node's origin."""
        return self.states["origin"]

    @property
    def places(self) -> Array:
        """The numbers of the nodes that are not waypoints."""
        return np.flatnonzero(self.nodes["kind"] != WAYPOINT)

    def edges(self) -> tuple[Array, Array]:
        """The sources and destinations of the distinct edges."""
        self._edges = [np.unique(np.concatenate(self._edges))]
        return np.divmod(self._edges[0], 1 << 32)

    def nearest(self, points: Array, among: Array) -> Array:
        """For each point, the nearest of these nodes."""
        tree = KDTree(self.origins[among] * HEIGHT_WEIGHT, balanced_tree=False)
        return np.asarray(among[tree.query(points * HEIGHT_WEIGHT)[1]])

    def places_in(self, keys: Array) -> Array:
        """The place in each of the cells that have these keys, or NOWHERE."""
        return np.array([self._by_cell.get(key, NOWHERE) for key in keys.tolist()], int)

    def add_starts(self, starts: list[Start]) -> None:
        """Put a player at each start, and let it land."""
        if not starts:
            return
        origins = np.array([each.origin for each in starts])
        states = self.simulator.model.spawn(self.simulator.world, len(starts), origin=origins)
        states["velocity"] = np.rint([each.velocity for each in starts])
        added = self._append(states, WAYPOINT, NOWHERE, 0)
        self.starts |= zip(added.tolist(), starts, strict=True)
        self.extend(added, towards(origins + states["velocity"] * CELL))

    def add_waypoint(self, parent: int, commands: Array, state: Array) -> int:
        """Add the state (1,) to which commands (F,) lead from a node, and return its number."""
        node = int(self._append(state, WAYPOINT, parent, self.nodes["frames"][parent] + len(commands))[0])
        self._given_commands[node] = commands
        self._edges.append(np.array([parent << 32 | node]))
        return node

    def extend(self, sources: Array, manoeuvres: Array) -> tuple[Array, Array]:
        """Play a manoeuvre from each of these nodes, and add what is new. Returns as `Simulator.play`."""
        ends, outcomes = self.simulator.play(self._states[sources], manoeuvres)
        arrived = np.flatnonzero(outcomes["ending"] <= HANGS)
        keys = cell_keys(self.simulator.world, ends["origin"][arrived], outcomes["ending"][arrived])
        unknown = np.flatnonzero(self.places_in(keys) == NOWHERE)
        outside = unknown[self._is_outside(ends["origin"][arrived[unknown]])]
        unknown = np.setdiff1d(unknown, outside)
        firsts = np.sort(unknown[np.unique(keys[unknown], return_index=True)[1]])
        new = arrived[firsts]
        frames = self._nodes["frames"][sources[new]] + outcomes["frames"][new]
        added = self._append(ends[new], outcomes["ending"][new], sources[new], frames)
        self._nodes["manoeuvre"][added] = manoeuvres[new]
        self._by_cell.update(zip(keys[firsts].tolist(), added.tolist(), strict=True))

        destinations = np.full(len(sources), NOWHERE)
        destinations[arrived] = self.places_in(keys)
        self._nodes["has_exit"][sources[(destinations == NOWHERE) | outcomes["touched_zone"]]] = True
        edges = sources.astype(np.int64) << 32 | destinations
        self._edges.append(np.unique(edges[destinations != NOWHERE]))
        if len(self._edges) > _MAX_EDGE_BATCHES:
            self.edges()
        gone = np.union1d(np.flatnonzero(outcomes["ending"] == FALLS_OUT), arrived[outside])
        self._note_departures(sources, manoeuvres, outcomes, gone[~outcomes["touched_zone"][gone]])
        return ends, outcomes

    def takeoff_for(self, node: int) -> Array:
        """Where the player last stood before the flight that took it to a place, or else where it set out."""
        parent = self._nodes["parent"][node]
        steps = [parent, node] if parent in self._given_commands else [node]
        start = self._states[self._nodes["parent"][steps[:1]]]
        commands = np.concatenate([self._commands_to(each) for each in steps], dtype=COMMAND)
        states = np.append(start, self.simulator.model.record(self.simulator.world, start, commands[None]))
        is_grounded = states["groundEntityNum"] != ENTITY_NONE
        is_apart = np.linalg.norm(states["origin"] - states["origin"][-1], axis=1) > CELL / 2
        takeoffs = np.flatnonzero(is_grounded[:-1] & ~is_grounded[1:] & is_apart[:-1])
        return np.array(states["origin"][takeoffs[-1] if len(takeoffs) else 0])

    def way_to(self, node: int, then: Array | None = None) -> tuple[Array, Array]:
        """A start's state (1,), and the commands (1, F) from it to a node and `then` through a manoeuvre."""
        start, *later = self._lineage(node)
        parts = [np.zeros(0, COMMAND), *map(self._commands_to, later)]
        if then is not None:
            parts.append(self.simulator.commands(self._states[[node]], then))
        return self._states[[start]], np.concatenate(parts, dtype=COMMAND)[None]

    def _lineage(self, node: int) -> list[int]:
        chain = [int(node)]
        while (parent := int(self._nodes["parent"][chain[-1]])) != NOWHERE:
            chain.append(parent)
        return chain[::-1]

    def _commands_to(self, node: int) -> Array:
        if node in self._given_commands:
            return self._given_commands[node]
        record = self._nodes[[node]]
        return self.simulator.commands(self._states[record["parent"]], record["manoeuvre"])

    def _append(self, states: Array, kinds: Array | int, parents: Array | int, frames: Array | int) -> Array:
        added = np.arange(self._count, self._count + len(states))
        self._count += len(states)
        if self._count > len(self._nodes):
            more = self._count - len(self._nodes) + self._count // 2
            self._states = np.concatenate([self._states, np.zeros(more, PLAYER_STATE)], dtype=PLAYER_STATE)
            self._nodes = np.concatenate([self._nodes, np.zeros(more, _NODE)], dtype=_NODE)
        self._states[added] = states
        self._nodes["kind"][added] = kinds
        self._nodes["parent"][added] = parents
        self._nodes["frames"][added] = frames
        return added

    def _is_outside(self, origins: Array) -> Array:
        """Whether each player is behind the map's walls, and not in one."""
        if not len(origins):
            return np.zeros(0, bool)
        world = self.simulator.world
        return np.asarray(~places.is_free(world, origins, crouched=True) & ~is_in_solid(world, origins))

    def _note_departures(self, sources: Array, manoeuvres: Array, outcomes: Array, rows: Array) -> None:
        keys = cell_keys(self.simulator.world, outcomes["descent"][rows], np.full(len(rows), HANGS))
        for row, key in zip(rows, keys.tolist(), strict=True):
            outcome = outcomes[row].copy()
            known = self.departures.get(key)
            if known is None or outcome["frames"] < known.outcome["frames"]:
                has_landed = bool(outcome["ending"] != FALLS_OUT)
                self.departures[key] = Departure(int(sources[row]), manoeuvres[[row]], outcome, has_landed)


def is_in_solid(world: World, origins: Array) -> Array:
    """Whether even a crouched player's box overlaps something solid at each origin."""
    return np.asarray(world.trace(origins, origins, PLAYER_MINS, places.CROUCHED_MAXS).startsolid, bool)

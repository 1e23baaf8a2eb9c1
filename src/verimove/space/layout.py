"""Choosing the grid: its cells, its drift, and which bodies are plain. No choice here changes a result."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.space.engine import costs
from verimove.space.engine.queries import POSITION, VELOCITY
from verimove.space.engine.records import LONGEST_SIDE
from verimove.space.state import State

CLEARANCE = 1 + 2.0**-10  # a cell's edge over the widest plain body: room for two overhangs
# on a side, so that a neighbour's nearest image is the neighbour
FEWEST_CELLS = 5
FEWEST_WIDE_CELLS = 7
FARTHEST = 2.0**33  # edges
_LARGEST = 1e100
_SAMPLE = 8192
_PROBES = 24
_NEAREST = 12
_SHARES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
_MOST_RUNAWAYS = 8
_RUNAWAY_LINKS = 1_000_000
_CELLS_A_BODY = 6
_FEW_STRAYS = 0.005  # of the bodies: so few cost less in cages than their leashes would cost all the others


class OutOfRange(BadInput):
    pass


class Plan(NamedTuple):
    edge: float
    share: float = 0.5  # of an edge, that the radius of a plain body may be


@dataclass(frozen=True)
class Load:
    """What a run by some plan has cost, in the units of `costs`."""

    plan: Plan
    looks: float
    sieving: float  # grows with the cube of the edge
    crossing: float  # falls with the edge
    crowding: float = 0  # the same two for cages, and the rest of their cost
    roaming: float = 0
    caging: float = 0
    links: int = 0


class Survey:
    """How the bodies are spread now, from a sample of them."""

    def __init__(self, state: State, roamed: bool) -> None:
        """Until bodies have `roamed` far, no runaway is looked for among a few."""
        balls = state.balls
        radii = balls["radius"][state.living]
        positions = state.read(POSITION)
        velocities = state.read(VELOCITY)
        if len(radii) and not max(abs(positions).max(), abs(velocities).max()) < _LARGEST:
            raise OutOfRange(
                f"by time {state.e.now:.6g}, a body's coordinates are past the limit of {_LARGEST:g}"
            )
        solid = np.flatnonzero(radii)
        self.count = len(solid)
        self.period = state.period.copy()
        self.radii = np.unique(radii)
        if self.count > _SAMPLE:
            solid = solid[np.random.default_rng(0).choice(self.count, _SAMPLE, replace=False)]
        masses = balls["mass"][state.living]
        traits = state.traits[balls["traits"][state.living][solid]]
        self.positions = positions[solid]
        everyone = velocities
        velocities = velocities[solid]
        in_contact = traits["first_contact"] != 0
        free = np.isfinite(masses[solid]) & ~traits["sensor"] & ~in_contact
        self.fall = _ranked(traits["pull"][free])
        strays = abs(traits["pull"] - self.fall).max(1) * free
        if np.count_nonzero(strays) < _FEW_STRAYS * len(strays):
            free = free & (strays == 0)
            strays = strays[:0]
        self.stray = float(strays.max(initial=0))

        # With nothing fixed to run into, the grid goes along with the crowd.
        drifts = not state.e.plane_count | state.e.facet_count and np.isfinite(masses[radii > 0]).all()
        self.origin = _ranked(self.positions)
        self.drift: Array = _ranked(velocities) * drifts
        self.drift_pull: Array = self.fall * drifts
        self.speed = float(abs(velocities).max(initial=0))
        may_run = not self.period.any() and len(everyone) > (0 if roamed else 4 * _MOST_RUNAWAYS)
        # Out of an open world, many may fall. Each is then listed in every cell, which bounds their number.
        many = min(_RUNAWAY_LINKS // (_CELLS_A_BODY * self.count + 1000), 3 * len(everyone) // 4)
        most = max(_MOST_RUNAWAYS, many if roamed and not state.box else 0)
        self.fastest = _runaway_speed(everyone, self.drift, most) if may_run else math.inf
        sizes = 2 * abs(self.positions).max(1) + abs(self.origin).max()
        sizes += 16 * state.e.now * (abs(velocities).max(1) + abs(self.drift).max())
        state.wrapped(self.positions)
        self.widths = np.maximum(2 * CLEARANCE * radii[solid], sizes / FARTHEST)
        self._free_widths = np.sort(self.widths[free])
        greatest = 2 * CLEARANCE * radii.max(initial=0)
        if free.any() and self._free_widths[-1] < greatest < 1.1 * self._free_widths[-1]:
            self._free_widths[-1] = greatest  # which the sample has just missed
        self.least_edge = float(_ranked(sizes / FARTHEST))
        # The share of the looks that falls to bodies above each width. Wide ones are struck more often.
        mean, spread = (self._free_widths.mean(), self._free_widths.var()) if free.any() else (0, 0)
        weights = (self._free_widths + mean) ** 2 + spread
        # Cells gain nothing by being narrower than every radius, or than most of a pile.
        least = (
            _ranked(self.widths[in_contact])
            if 4 * in_contact.sum() > len(in_contact)
            else 0.5 * self.widths.min(initial=_LARGEST)
        )
        self._least_width = float(least) if self.count else 0.0
        self._always_caged = 1 - free.sum() / max(len(free), 1)
        shares = weights * (1 - self._always_caged) / (weights.sum() or 1)
        self._wider = np.append(np.cumsum(shares[::-1])[::-1], 0)

    def first_load(self) -> Load:
        """A first guess, from the room that a body has and the free path that this gives it."""
        places = self.positions
        if len(places) == 0:
            return Load(Plan(1.0), 1.0, 1.0, 3.0)
        probes = places[:: -(-len(places) // _PROBES)]
        nearest = min(_NEAREST, len(places) - 1)
        squares = sum((places[:, axis] - probes[:, axis, None]) ** 2 for axis in range(3))
        reaches = np.partition(squares, nearest)[:, nearest]
        room = 4.19 / (nearest + 1) * len(places) / self.count
        width = float(_ranked(self.widths))
        spacing = max(math.sqrt(_ranked(reaches, 0.4)) * room ** (1 / 3), 0.5 * width)
        crossings = min((spacing / width) ** 2 / 3, 100)
        caging = costs.CAGED_LOOK * self._share_above(spacing)
        sieving = min(27 + 9 * crossings, 4 * self.count)
        return Load(Plan(spacing), 1.0, sieving, costs.CROSSING * crossings, caging=float(caging))

    def _share_above(self, widths: ArrayLike) -> Array:
        return np.asarray(self._wider[self._free_widths.searchsorted(widths, "right")])

    def _shares(self, edges: Array, shares: Array) -> tuple[Array, Array]:
        """Of the looks that would be a caged body's, and a wide one's."""
        caged = self._share_above(2 * shares * edges)
        widest = np.minimum(2 * shares * edges, self._free_widths.max(initial=0))
        return caged, (self._share_above(2 * edges - widest) - caged).clip(0)

    def cost(self, load: Load, edges: Array, shares: Array) -> Array:
        """What that load would have cost by other plans."""
        (caged, wide) = self._shares(edges, shares)
        (caged_now, wide_now) = self._shares(*np.array(load.plan))
        ratios = edges / load.plan.edge
        more = 125 / 27 - 1
        sieving = load.sieving * ratios**3 * (1 + more * wide) / (1 + more * wide_now)
        looks = (
            costs.EVENT + costs.LOOK + costs.WIDE_LOOK * wide + costs.CAGED_LOOK * (caged - caged_now).clip(0)
        )
        cages = load.crowding * ratios**3 + load.roaming / ratios + load.caging
        always = self._always_caged + 1e-9
        cages *= (np.minimum(caged, caged_now) + always) / (caged_now + always)
        return np.asarray(sieving + load.crossing / ratios + load.looks * looks + cages)

    def _narrowest(self, load: Load) -> float:
        """Narrower cells would give the cages too many to be listed in."""
        share = min(max(load.links / (32 * self.count + 100_000), 1 / 512) ** (1 / 3), 1)
        return max(load.plan.edge * share, self._least_width)

    def best_plan(self, load: Load) -> Plan:
        widths = self._free_widths
        shares = np.array(_SHARES)[:, None]
        picks = widths[np.linspace(0, len(widths) - 1, 33).astype(int)] if len(widths) else np.zeros(0)
        around = np.broadcast_to(load.plan.edge * 2 ** np.linspace(-3, 3, 49), (len(shares), 49))
        edges = np.hstack([around, picks * (1 + 2.0**-40) / (2 * shares)]).clip(
            self._narrowest(load), _LARGEST
        )
        if self.period.any():
            edges[0] = edges[0].clip(0, max(self.period.min() / FEWEST_CELLS, _ranked(self.widths)))
            edges[1:] = edges[1:].clip(0, self.period.min() / FEWEST_WIDE_CELLS)
        row, column = np.unravel_index(self.cost(load, edges, shares).argmin(), edges.shape)
        return Plan(float(edges[row, column]), _SHARES[row])

    def cells(self, plan: Plan) -> tuple[Array, Array]:
        """How many cells the grid has on each axis, and their edges. It may wrap many times."""
        edge = plan.edge
        if self.period.any():
            whole = np.floor(self.period / edge * (1 + 2.0**-40)).clip(1, 2.0**60)
        else:
            span = _ranked(self.positions, 0.995) - _ranked(self.positions, 0.005)
            whole = np.ceil(span * 1.02 / edge + 1).clip(FEWEST_WIDE_CELLS, 2.0**60)
        folds = np.ceil(whole / LONGEST_SIDE)
        while (sides := whole // folds).prod() > _CELLS_A_BODY * self.count + 1000:
            longest = sides.argmax()
            folds[longest] = max(folds[longest] + 1, np.floor(folds[longest] * 1.1))
            if not self.period.any():  # any length will do
                whole[longest] = np.floor(sides[longest] * 0.9)
                folds[longest] = 1
        return sides, self.period / (folds * sides) if self.period.any() else np.full(3, edge)

    def radii_held(self, plan: Plan, sides: Array, edges: Array) -> tuple[float, float]:
        """The greatest radius of a plain body, and of one that is not wide."""
        reach = edges.min() / CLEARANCE * (1 + 2.0**-30)
        share = plan.share if sides.min() >= FEWEST_WIDE_CELLS else 0.5 * (sides.min() >= FEWEST_CELLS)
        widest = float(self.radii[self.radii <= share * reach].max(initial=0))
        return widest, reach - widest


def _runaway_speed(velocities: Array, drift: Array, most: int) -> float:
    """A speed that only a few bodies exceed, each of which crosses more cells than all the slower ones."""
    speeds = np.maximum.reduce([abs(velocities[:, axis] - drift[axis]) for axis in range(3)])
    speeds.partition(-min(most, len(speeds)))
    top = np.sort(speeds[-most:])
    slower = speeds[:-most].sum() + np.cumsum([0, *top[:-1]])
    return float(0.75 * top[top > 2 * slower].min(initial=math.inf))


def _ranked(values: Array, share: float = 0.5) -> Array:
    """A quantile that is one of the values, on each axis. NumPy's own costs more than a small scene's run."""
    if len(values) == 0:
        return np.zeros(values.shape[1:])
    rank = int(share * len(values))
    return np.asarray(np.partition(values, rank, 0)[rank])

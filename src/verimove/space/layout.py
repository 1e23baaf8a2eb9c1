"""Choosing the grid: its cells, its drift, and which bodies are plain. No choice here changes a result."""

import math
from dataclasses import dataclass

import numpy as np

from verimove.errors import BadInput
from verimove.lowlevel.structs import Array
from verimove.space.engine import costs
from verimove.space.engine.queries import POSITION, VELOCITY
from verimove.space.engine.records import LONGEST_SIDE
from verimove.space.state import State

CLEARANCE = 1 + 2.0**-10  # a cell's edge over the widest plain body: room for two overhangs
FEWEST_CELLS = 5  # on a side, so that a neighbour's nearest image is the neighbour
FARTHEST = 2.0**32  # edges
_LARGEST = 1e100
_SAMPLE, _PROBES, _NEAREST = 8192, 24, 12
_CELLS_A_BODY = 6


class OutOfRange(BadInput):
    pass


@dataclass(frozen=True)
class Load:
    """What a run with cells of some edge has cost, in the units of `costs`."""

    edge: float
    looks: float
    sieving: float  # grows with the cube of the edge
    crossing: float  # falls with the edge
    crowding: float = 0  # the same two for cages, and the rest of their cost
    roaming: float = 0
    caging: float = 0


class Survey:
    """How the bodies are spread now, from a sample of them."""

    def __init__(self, state: State) -> None:
        balls = state.balls
        radii, positions, velocities = (
            balls["radius"][state.living],
            state.read(POSITION),
            state.read(VELOCITY),
        )
        if len(radii) and not max(abs(positions).max(), abs(velocities).max()) < _LARGEST:
            raise OutOfRange(
                f"by time {state.e.now:.6g}, a body's coordinates are past the limit of {_LARGEST:g}"
            )
        solid = np.flatnonzero(radii)
        self.count, self.period = len(solid), state.period.copy()
        self.radii = np.unique(radii)
        if self.count > _SAMPLE:
            solid = solid[np.random.default_rng(0).choice(self.count, _SAMPLE, replace=False)]
        masses, traits = balls["mass"][state.living], state.traits[balls["traits"][state.living][solid]]
        self.positions, velocities = positions[solid], velocities[solid]
        free = np.isfinite(masses[solid]) & ~traits["sensor"]
        self.fall = _middle(traits["pull"][free])
        free &= (traits["pull"] == self.fall).all(1)

        # With nothing fixed to run into, the grid goes along with the crowd.
        drifts = not state.e.plane_count and np.isfinite(masses[radii > 0]).all()
        self.origin = _middle(self.positions)
        self.drift: Array = _middle(velocities) * drifts
        self.drift_pull: Array = self.fall * drifts
        self.speed = float(abs(velocities).max(initial=0))
        sizes = abs(self.positions).max(1) + abs(self.origin).max() + (self.speed * state.e.now)
        state.wrapped(self.positions)
        self.widths = np.maximum(2 * CLEARANCE * radii[solid], 16 * sizes / FARTHEST)
        self._free_widths = np.sort(self.widths[free])
        self.least_edge = float(_middle(16 * sizes / FARTHEST))
        # The share of the looks that falls to bodies above each width. Wide ones are struck more often.
        weights = (self._free_widths + self._free_widths.sum() / max(free.sum(), 1)) ** 2
        self._always_caged = 1 - free.sum() / max(len(free), 1)
        shares = weights * (1 - self._always_caged) / (weights.sum() or 1)
        self._wider = np.append(np.cumsum(shares[::-1])[::-1], 0)

    def first_load(self) -> Load:
        """A first guess, from the room that a body has and the free path that this gives it."""
        places = self.positions
        if len(places) == 0:
            return Load(1.0, 1.0, 1.0, 3.0)
        probes = places[:: -(-len(places) // _PROBES)]
        nearest = min(_NEAREST, len(places) - 1)
        reaches = [np.partition(((places - probe) ** 2).sum(1), nearest)[nearest] for probe in probes]
        room = 4.19 / (nearest + 1) * len(places) / self.count
        width = float(_middle(self.widths))
        spacing = max(math.sqrt(np.quantile(reaches, 0.4)) * room ** (1 / 3), 0.5 * width)
        crossings = min((spacing / width) ** 2 / 3, 100)
        caging = costs.CAGED_LOOK * self._wider[self._free_widths.searchsorted(spacing, "right")]
        sieving = min(27 + 9 * crossings, 4 * self.count)
        return Load(spacing, 1.0, sieving, costs.CROSSING * crossings, caging=caging)

    def cost(self, load: Load, edges: Array) -> Array:
        """What that load would have cost with other edges."""
        caged, now = (
            self._wider[self._free_widths.searchsorted(each, "right")] for each in (edges, load.edge)
        )
        ratios = edges / load.edge
        plain = load.sieving * ratios**3 + load.crossing / ratios + load.looks * (costs.EVENT + costs.LOOK)
        cages = load.crowding * ratios**3 + load.roaming / ratios + load.caging
        kept = (np.minimum(caged, now) + self._always_caged + 1e-9) / (now + self._always_caged + 1e-9)
        return np.asarray(plain + cages * kept + load.looks * costs.CAGED_LOOK * (caged - now).clip(0))

    def best_edge(self, load: Load) -> float:
        widths = self._free_widths
        picks = widths[np.linspace(0, len(widths) - 1, 65).astype(int)] if len(widths) else []
        edges = np.concatenate([load.edge * 2 ** np.linspace(-3, 3, 49), picks]).clip(0, _LARGEST)
        if self.period.any():
            edges = edges.clip(0, max(self.period.min() / FEWEST_CELLS, _middle(self.widths)))
        return float(edges[self.cost(load, edges).argmin()])

    def cells(self, edge: float) -> tuple[Array, Array]:
        """How many cells the grid has on each axis, and their edges. It may wrap many times."""
        if self.period.any():
            whole = np.floor(self.period / edge * (1 + 2.0**-40)).clip(1, 2.0**60)
        else:
            low, high = np.quantile(self.positions, (0.005, 0.995), 0) if self.count else (0, np.zeros(3))
            whole = np.ceil((high - low) * 1.02 / edge + 1).clip(FEWEST_CELLS, 2.0**60)
        folds = np.ceil(whole / LONGEST_SIDE)
        while (sides := whole // folds).prod() > _CELLS_A_BODY * self.count + 1000:
            longest = sides.argmax()
            folds[longest] = max(folds[longest] + 1, np.floor(folds[longest] * 1.1))
            if not self.period.any():  # any length will do
                whole[longest], folds[longest] = np.floor(sides[longest] * 0.9), 1
        return sides, self.period / (folds * sides) if self.period.any() else np.full(3, edge)

    def widest(self, sides: Array, edges: Array) -> float:
        """The radius of the widest body that fits a cell."""
        limit = edges.min() / (2 * CLEARANCE) * (1 + 2.0**-30) if sides.min() >= FEWEST_CELLS else 0
        return float(self.radii[self.radii <= limit].max(initial=0))


def _middle(values: Array) -> Array:
    """A median that is one of the values, on each axis."""
    if len(values) == 0:
        return np.zeros(values.shape[1:])
    return np.asarray(np.partition(values, len(values) // 2, 0)[len(values) // 2])

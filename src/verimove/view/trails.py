"""What a picture needs from a run, gathered as it goes: the paths of some bodies, and totals against time."""

from typing import TYPE_CHECKING

import numpy as np

from verimove.arguments import Array
from verimove.scene import Box

if TYPE_CHECKING:
    from verimove.space import Event, Space

CROWD = 100  # bodies, above which only a few are followed
_FOLLOWED_IN_A_CROWD = 5
_MOST_CORNERS = 20_000
_MOST_CORNERS_IN_A_CROWD = 500
# each time the run's age grows by a factor of e
_LOOKS = 400
_LOOKS_AT_A_CROWD = 30
_EARLY = 0.01  # of the run: the age before which looks are evenly spaced
MOST_TETHERS = 2000
_MOST_WRAPS = 2000


class Trails:
    """Call `begin`, and then `look` at the times that it asks for.

    `ids`, `names` and `fixed` are of the followed bodies. `marks` has their events' points, by kind.
    """

    def begin(self, space: "Space", end: float) -> None:
        ids = space.ids
        self.crowd = len(ids) > CROWD
        fastest = np.argsort(-np.linalg.norm(space.velocities, axis=1), kind="stable")
        rows = np.sort(fastest[:_FOLLOWED_IN_A_CROWD] if self.crowd else fastest)
        self.ids = ids[rows]
        self.fixed = np.isinf(space.masses[rows])
        self.names = [space.name(each) for each in self.ids]
        self.marks: dict[str, list[Array]] = {}
        self._totals: list[tuple[float, float, float, int]] = []
        self._times: list[float] = []
        self._places: list[Array] = []
        self._corners_left = _MOST_CORNERS_IN_A_CROWD if self.crowd else _MOST_CORNERS
        self._space = space
        self._start = space.time
        self._early = _EARLY * (end - space.time)
        space.on(self._corner, bodies=self.ids.tolist())

    def look(self, space: "Space") -> float:
        """Looks thin out with age, so that a run which ends far sooner than planned is still seen well."""
        self._totals.append((space.time, space.energy, space.kinetic_energy, space.collisions))
        if self._corners_left:
            self._follow()
        age = max(space.time - self._start, self._early)
        return space.time + age / (_LOOKS_AT_A_CROWD if self.crowd else _LOOKS)

    def _corner(self, event: "Event") -> None:
        self._follow()
        if event.b is not None:
            self.marks.setdefault(event.kind, []).append(event.point)
            if event.kind == "taut" and event.b in self._space:  # the point is one end, perhaps an anchor
                self.marks[event.kind].append(self._space.body(event.b).position)
        self._corners_left -= 1
        if not self._corners_left:  # a path without its corners would be false, so it ends here
            self.end()

    def end(self) -> None:
        self._space.off(self._corner)

    def _follow(self) -> None:
        self._times.append(self._space.time)
        rows = self.rows()
        places = np.full((len(self.ids), 3), np.nan)
        places[rows >= 0] = self._space.unwrapped_positions[rows[rows >= 0]]
        self._places.append(places)

    def rows(self) -> Array:
        """Where the followed bodies now are in the space's arrays, or -1 for one that has been removed."""
        ids = self._space.ids
        rows = ids.searchsorted(self.ids)
        return np.where(ids.searchsorted(self.ids, "right") > rows, rows, -1)

    def totals(self) -> Array:
        """Four rows: time, energy, kinetic energy and collisions."""
        return np.array(self._totals).T

    def paths(self) -> tuple[list[Array], float]:
        """A `wrapped` line of x, y, z and time for each followed body, and the time at which they end."""
        places = np.array(self._places)
        box = self._space.box
        if box and box.periodic:
            wraps = np.nansum(abs(np.diff(np.floor(_in_cells(places, box)), axis=0)), (1, 2)).cumsum()
            places = places[: 1 + wraps.searchsorted(_MOST_WRAPS)]
        times = self._times[: len(places)]
        lines = [np.column_stack([line, times])[~np.isnan(line[:, 0])] for line in places.swapaxes(0, 1)]
        return [wrapped(line, box) for line in lines], times[-1]


def _in_cells(points: Array, box: Box) -> Array:
    return np.asarray((points - box.min) / np.subtract(box.max, box.min))


def whole_boxes(moves: Array, box: Box | None) -> Array:
    """The whole lengths of a periodic box that are nearest to these."""
    if not (box and box.periodic):
        return np.zeros_like(moves)
    size = np.subtract(box.max, box.min)
    return np.asarray(np.rint(moves / size) * size)


def wrapped(line: Array, box: Box | None) -> Array:
    """Rows that begin with x, y and z, folded into a periodic box. A row of NaN breaks the line at a face."""
    if not (box and box.periodic):
        return line
    cells = _in_cells(line[:, :3], box)
    whole = np.arange(len(line))
    cuts = [whole.astype(float)]
    for step, axis in np.argwhere(np.diff(np.floor(cells), axis=0)):
        here, there = cells[step : step + 2, axis]
        faces = np.arange(np.floor(min(here, there)), np.floor(max(here, there))) + 1
        cuts.append(step + (faces - here) / (there - here))
    steps = np.unique(np.concatenate(cuts))
    line = np.column_stack([np.interp(steps, whole, column) for column in line.T])
    middles = (line[:-1] + line[1:]) / 2 if len(line) > 1 else line
    shifts = np.zeros_like(middles)
    shifts[:, :3] = np.floor(_in_cells(middles[:, :3], box)) * np.subtract(box.max, box.min)
    firsts = np.flatnonzero(np.diff(shifts, axis=0, prepend=np.nan).any(1))
    pieces = [
        np.vstack([line[first : last + 1] - shifts[first], np.full(line.shape[1], np.nan)])
        for first, last in zip(firsts, [*firsts[1:], len(shifts)], strict=True)
    ]
    return np.vstack(pieces)[:-1]

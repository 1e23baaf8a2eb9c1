"""A picture of a run of the event engine: three views of it, and its totals against time."""

import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from verimove.io import StrPath, check_writable
from verimove.scene import checked
from verimove.space import Space
from verimove.view.figures import draw_key, save, shown
from verimove.view.formats import picture_format
from verimove.view.projection import MARKS, TETHER, Projection
from verimove.view.trails import Trails

_MOST_KEYS = 20
_LONGEST_NAME = 24


def plot_run(space: Space, duration: float, path: StrPath, title: str = "run") -> None:
    """Advance the space, with its handlers, and draw what happens as `verimove run --plot` does."""
    picture_format(path)
    check_writable(path)
    trails = Trails()
    end = space.time + checked("duration", duration)
    trails.begin(space, end)
    try:
        until = space.time
        due = trails.look(space)
        while until == space.time < end:  # a handler may stop it short
            until = min(end, max(due, math.nextafter(space.time, math.inf)))
            space.advance(until=until)
            due = trails.look(space)
    finally:
        trails.end()
    draw(space, trails, path, title)


def draw(space: Space, trails: Trails, path: StrPath, title: str) -> None:
    projection = Projection(space, trails)
    figure = Figure(figsize=(14, 7.6), dpi=110)
    grid = figure.add_gridspec(
        2,
        3,
        width_ratios=(2.2, 1, 1.15),
        left=0.06,
        right=0.985,
        top=0.89,
        bottom=0.18,
        wspace=0.28,
        hspace=0.3,
    )
    projection.draw(*map(figure.add_subplot, (grid[:, 0], grid[0, 1], grid[1, 1])))
    _draw_totals(figure.add_subplot(grid[0, 2]), figure.add_subplot(grid[1, 2]), trails)
    _draw_key(figure, projection)
    heading = f"{shown(title, 80)}: bodies to scale at time {space.time:.6g}"
    if trails.crowd:
        heading += f"; paths of {len(trails.ids)} of {len(space.ids):,}"
    if projection.paths_end < space.time:
        heading += f"; paths end at time {projection.paths_end:.6g}"
    figure.suptitle(heading, parse_math=False)
    save(figure, path)


def _draw_totals(upper: Any, lower: Any, trails: Trails) -> None:
    times, energy, kinetic, collisions = trails.totals()
    upper.plot(times, kinetic, color="tab:orange", linewidth=1, label="kinetic")
    upper.plot(times, energy, color="black", linewidth=1.2, label="total")
    upper.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)
    lower.plot(times, collisions, color="black", linewidth=1.2)
    lower.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    for axes, label in ((upper, "energy"), (lower, "collisions")):
        axes.update_datalim([(times[0], 0)])  # or a constant's rounding errors would fill the graph
        axes.set(xlabel="time", ylabel=label)
        axes.ticklabel_format(scilimits=(-3, 4))
        axes.grid(alpha=0.3)


def _draw_key(figure: Figure, projection: Projection) -> None:
    keys = [
        (shown(name, _LONGEST_NAME), Line2D([], [], color=colour, marker="o"))
        for name, colour in projection.names_and_colours()[:_MOST_KEYS]
    ]
    keys += [("start", Line2D([], [], color="grey", **MARKS["start"]))] * bool(keys)
    keys += [(kind, Line2D([], [], **MARKS[kind])) for kind in projection.marks]
    keys += [("tether", Line2D([], [], **TETHER))] * bool(projection.tethers)
    draw_key(figure, keys)

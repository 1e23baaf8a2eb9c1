"""A picture of a run of the event engine: three views of it, and its totals against time."""

import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from verimove.io import StrPath, check_writable
from verimove.scene import checked
from verimove.space import Space
from verimove.view.file_kinds import picture_format
from verimove.view.render.figures import Legend, draw_legend, printable, save_figure
from verimove.view.space.projection import MARKER_STYLES, TETHER_STYLE, Projections
from verimove.view.space.sampling import PathSampler

_MAX_LEGEND_NAMES = 20
_MAX_NAME_LENGTH = 24
_MAX_TITLE_LENGTH = 80


def plot_run(space: Space, duration: float, path: StrPath, title: str = "run") -> None:
    """Advance `space` by `duration`, and draw what happens as `verimove run --plot` does.

    The space's handlers run as usual, and one may stop it early. It ends in the same state as with `advance`.
    `title` heads the picture. `path` ends in .png, .svg, .pdf or .jpg. Raises BadInput if it does not or
    cannot be written, if `duration` is not a valid time, or if the run stalls.
    """
    picture_format(path)
    check_writable(path)
    sampler = PathSampler()
    end = space.time + checked("duration", duration)
    sampler.begin(space, end)
    try:
        until = space.time
        due = sampler.look(space)
        while until == space.time < end:  # a handler may stop it short
            until = min(end, max(due, math.nextafter(space.time, math.inf)))
            space.advance(until=until)
            due = sampler.look(space)
    finally:
        sampler.stop_listening()
    write_run_picture(space, sampler, path, title)


def write_run_picture(space: Space, sampler: PathSampler, path: StrPath, title: str) -> None:
    """Draw a space as it is now, with the paths and totals that the sampler took from its run."""
    projections = Projections(space, sampler)
    figure = Figure(figsize=(14, 7.6), dpi=110)
    margins: dict[str, Any] = {"left": 0.06, "right": 0.985, "top": 0.89, "bottom": 0.18}
    grid = figure.add_gridspec(2, 3, width_ratios=(2.2, 1, 1.15), wspace=0.28, hspace=0.3, **margins)
    projections.draw(*map(figure.add_subplot, (grid[:, 0], grid[0, 1], grid[1, 1])))
    _draw_totals(figure.add_subplot(grid[0, 2]), figure.add_subplot(grid[1, 2]), sampler)
    draw_legend(figure, _legend(projections))
    heading = f"{printable(title, _MAX_TITLE_LENGTH)}: bodies to scale at time {space.time:.6g}"
    if sampler.is_crowd:
        heading += f"; paths of {len(sampler.ids)} of {len(space.ids):,}"
    if projections.paths_end < space.time:
        heading += f"; paths end at time {projections.paths_end:.6g}"
    figure.suptitle(heading, parse_math=False)
    save_figure(figure, path)


def _draw_totals(upper: Any, lower: Any, sampler: PathSampler) -> None:
    times, energy, kinetic, collisions = sampler.totals()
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


def _legend(projections: Projections) -> Legend:
    legend = [
        (printable(path.name, _MAX_NAME_LENGTH), Line2D([], [], color=path.colour, marker="o"))
        for path in projections.paths[:_MAX_LEGEND_NAMES]
    ]
    if legend:
        legend.append(("start", Line2D([], [], color="grey", **MARKER_STYLES["start"])))
    legend += [(kind, Line2D([], [], **MARKER_STYLES[kind])) for kind in projections.event_points]
    if projections.tethers:
        legend.append(("tether", Line2D([], [], **TETHER_STYLE)))
    return legend

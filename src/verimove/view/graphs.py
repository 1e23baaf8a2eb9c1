"""Under a picture of paths: their speed and keys against time, and for two paths how they differ."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from verimove.arguments import Array
from verimove.view.figures import rgb
from verimove.view.stage import BACKGROUND, Take, Track

_KEY = "#56607a"
_ROOM = 11  # for the curves, in rows of keys


def draw(place: Any, figure: Any, take: Take, tracks: list[Track], frames: Array) -> None:
    """Of these frames, in a cell of the figure's grid."""
    curves = {"speed": [(each.speeds, each.colour) for each in tracks]}
    if len(tracks) > 1:
        curves["height"] = [(each.places[:, 2], each.colour) for each in tracks]
        curves["distance apart"] = [(np.linalg.norm(tracks[0].places - tracks[1].places, axis=1), None)]
    used = {word: down[frames] for word, down in tracks[0].keys.items() if down.any()}
    grid = place.subgridspec(
        2, len(curves), height_ratios=(_ROOM, max(1.4 * len(used), 0.01)), hspace=0.03, wspace=0.25
    )
    for column, (label, lines) in enumerate(curves.items()):
        lower = figure.add_subplot(grid[1, column])
        upper = figure.add_subplot(grid[0, column], sharex=lower, ylabel=label)
        for (values, colour), width in zip(lines, (2.8, 1.2)[-len(lines) :], strict=True):
            upper.plot(take.times[frames], values[frames], color=rgb(colour or BACKGROUND), linewidth=width)
        if take.parting is not None:
            upper.axvline(take.times[take.parting], color="black", linestyle=":")
        if label == "speed":
            upper.set_ylim(0, max(upper.get_ylim()[1], 10))
        upper.yaxis.set_major_locator(MaxNLocator(4, prune="lower"))
        upper.grid(alpha=0.3)
        upper.tick_params(labelbottom=False, bottom=False)
        _draw_keys(lower, take.times[frames], used)


def _draw_keys(axes: Any, times: Array, used: dict[str, Array]) -> None:
    """A command acts during the time that leads up to its frame."""
    for row, down in enumerate(used.values()):
        edges = np.flatnonzero(np.diff(down[1:], prepend=False, append=False)).reshape(-1, 2)
        spans = [(times[first], times[last] - times[first]) for first, last in edges]
        axes.broken_barh(spans, (row - 0.35, 0.7), color=_KEY, linewidth=0.3)
    axes.set_yticks(range(len(used)), list(used), fontsize=7 if len(used) > 5 else 8)
    axes.set(xlim=(0, times[-1] or 1), ylim=(max(len(used), 1) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:g} s")

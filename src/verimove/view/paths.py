"""A picture of where players went."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from verimove.arguments import Array, flag
from verimove.io import StrPath
from verimove.maps import ENTITY_NONE, World
from verimove.view.figures import save, shown
from verimove.view.plan import COLOURS, floor_plan

# with fewer segments each, paths would cut through walls
_MAX_PATHS = 100
_MAX_SEGMENTS = 10_000
_MAX_CURVES = 24
_BORDER = 96
_LEAST_SPAN = 768
_FAR = 1 << 17


def plot(world: World, frames: Array, path: StrPath, *, graphs: bool = True) -> None:
    """Draw recorded frames (N, F) over the floor plan, with `graphs` of speed and height beside it."""
    frames = np.atleast_2d(frames)
    graphs = flag(graphs, "graphs")
    figure = Figure(figsize=(12 if graphs else 7.6, 7), dpi=110)
    place = (0.07, 0.14, 0.46, 0.79) if graphs else (0.11, 0.14, 0.74, 0.79)
    _draw_plan(figure, figure.add_axes(place), world, frames)
    if graphs:
        seconds = (frames["commandTime"] - frames["commandTime"][:, :1])[:_MAX_CURVES].T / 1000
        curves = {
            "horizontal speed (units/s)": _speeds(frames),
            "height of the origin": frames["origin"][..., 2],
        }
        for bottom, (label, values) in zip((0.58, 0.14), curves.items(), strict=True):
            axes = figure.add_axes((0.69, bottom, 0.29, 0.35), xlabel="seconds", ylabel=label)
            axes.plot(seconds, values[:_MAX_CURVES].T, linewidth=1.2)
            axes.grid(alpha=0.3)
    save(figure, path)


def _speeds(frames: Array) -> Array:
    velocity = np.nan_to_num(frames["velocity"].astype(float), posinf=0, neginf=0)
    return np.asarray(np.hypot(velocity[..., 0], velocity[..., 1]))


def _draw_plan(figure: Figure, axes: Any, world: World, frames: Array) -> None:
    everyone, length = frames.shape
    count = min(everyone, _MAX_PATHS)
    frames = frames[:count, np.linspace(0, length - 1, min(length, _MAX_SEGMENTS // count + 2)).astype(int)]
    places = np.clip(np.nan_to_num(frames["origin"].astype(float)), -_FAR, _FAR)
    lo = places.min((0, 1))
    hi = places.max((0, 1))
    centre = (lo + hi)[:2] / 2
    half = max((hi - lo)[:2].max() / 2 + _BORDER, _LEAST_SPAN / 2)
    # The cut is at head height over the highest place that anyone stood, so that it stays under ceilings.
    standing = places[frames["groundEntityNum"] != ENTITY_NONE]
    height = (standing[:, 2].max() if len(standing) else places[:, 0, 2].max()) + 24
    image, kinds = floor_plan(world, centre - half, centre + half, height)
    axes.imshow(image, origin="lower", extent=np.column_stack([centre - half, centre + half]).ravel())

    segments = np.stack([places[:, :-1, :2], places[:, 1:, :2]], 2).reshape(-1, 2, 2)
    speeds = _speeds(frames)[:, 1:].ravel()
    lines = LineCollection(
        list(segments), array=speeds, cmap="plasma", linewidths=2.5 if count == 1 else 1.2, capstyle="round"
    )
    lines.set_clim(0, max(speeds.max(initial=0), 400))
    axes.add_collection(lines, autolim=False)
    label = "start" if count == everyone else f"{count} of {everyone:,} starts"
    (starts,) = axes.plot(*places[:, 0, :2].T, "o", color="white", markeredgecolor="black", label=label)
    figure.colorbar(lines, axes.inset_axes((1.02, 0, 0.035, 1)), label="horizontal speed (units/s)")
    keys = [starts, *(Patch(color=COLOURS[kind], label=kind) for kind in kinds)]
    axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, -0.09), ncols=len(keys), frameon=False)
    axes.set(xlabel="x", ylabel="y")
    title = f"{shown(world.name, 40)}: floors below z = {height:.0f}, lighter where higher"
    axes.set_title(title, parse_math=False)

"""Printing recorded frames, as a table or as JSON."""

import math
from typing import Any

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.cli.output import say, say_json, say_table

_ROWS = 20


def say_frames(
    world: maps.World,
    start: Array,
    frames: Array,
    details: Array | None,
    first_run: int,
    every: int | None,
    json: bool,
) -> None:
    """Print each `every`th frame of some runs, and the last. `frames` has the shape (runs, frames).

    By default JSON has every frame, and a table has about 20 rows of one run, or the last frame of many.
    """
    count, length = frames.shape
    table_step = length if count > 1 else math.ceil(length / _ROWS)
    step = every or (1 if json else table_step)
    shown = [*range(step - 1, length - 1, step), length - 1]
    columns: dict[str, Any] = {
        "frame": np.broadcast_to(shown, (count, len(shown))),
        "msec": frames["commandTime"][:, shown] - start["commandTime"][:, None],
        **{name: frames[name][:, shown] for name in ("origin", "velocity", "viewangles")},
        "on_ground": frames["groundEntityNum"][:, shown] != maps.ENTITY_NONE,
    }
    if details is not None:
        columns["waterlevel"] = details["waterlevel"][:, shown]
    if json:
        runs = [{"run": first_run + run, "start": start["origin"][run].tolist()} for run in range(count)]
        for run, fields in enumerate(runs):
            fields |= {name: column[run].tolist() for name, column in columns.items()}
        say_json({"map": world.name, "frames": length, "runs": runs})
        return
    if count == 1:
        say(f"{world.name}, from {', '.join(f'{each:g}' for each in start['origin'][0])}")
    cells = np.ndindex(count, len(shown))
    rows = ([str(first_run + at[0]), *_row({name: columns[name][at] for name in columns})] for at in cells)
    say_table(["run", "frame", "time", "x", "y", "z", "speed", "up", "yaw", "where"], rows)


def _row(frame: dict[str, Any]) -> list[str]:
    x, y, up = frame["velocity"]
    medium = "ground" if frame["on_ground"] else "air"
    if frame.get("waterlevel", 0) > 1:
        medium = "water"
    place = [f"{each:.3f}" for each in (frame["msec"] / 1000, *frame["origin"])]
    yaw = frame["viewangles"][1]
    return [str(frame["frame"]), *place, f"{np.hypot(x, y):.1f}", f"{up:.0f}", f"{yaw:.1f}", medium]

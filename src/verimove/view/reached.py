"""A reach map: each cell that a player came to, coloured by how soon, and shown as time goes on."""

import dataclasses

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.tasks.reach import ReachMap
from verimove.view import level, players
from verimove.view.stage import WHITE, Layer, Scale, Stage, Take, ramp

MOST_CELLS = 300_000  # on the ground, and as many off it
_FRAMES = 400
_SQUARE = np.array([[(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]])
_SIDES = 0b101, 0b011  # the outlines of those two triangles
_OVER_THE_FLOOR = maps.PLAYER_MINS[2] + 2
_COLOUR = 250, 60, 110


def stage(reached: ReachMap, world: maps.World, name: str) -> Stage:
    order = reached.msec.argsort(kind="stable")
    seconds = reached.msec[order] / 1000
    points = players.drawable(reached.points[order])
    real = ~np.isnan(points[:, 0])
    on_ground = reached.on_ground[order]
    every = np.flatnonzero(real & on_ground), np.flatnonzero(real & ~on_ground)
    ground, air = (each[:MOST_CELLS] for each in every)
    top = float(seconds[ground if len(ground) else slice(None)][-1]) or 1.0
    times = np.linspace(0, seconds[-1], _FRAMES + 1)
    colours = ramp(seconds / top)

    def ranges(rows: Array, shapes: int) -> Array:
        return np.outer(seconds[rows].searchsorted(times, "right"), (0, shapes))

    tiles = Layer(
        "reached on foot",
        _COLOUR,
        _tiles(points[ground], reached.cell[:2]),
        colours[ground].repeat(2, 0),
        outlines=np.tile(_SIDES, len(ground)),
        ranges=ranges(ground, 2),
    )
    dots = Layer("reached in air or water", _COLOUR, points[air, None], colours[air], np.full(len(air), 3.0))
    layers = [
        *level.layers(world),
        tiles,
        dataclasses.replace(dots, ranges=ranges(air, 1), shown=not len(ground)),
        Layer(
            "start", WHITE, players.drawable(reached.start[None, None]), radii=np.full(1, 20.0), scenery=False
        ),
    ]
    take = Take(name, players.sight(points[ground if len(ground) else air]), times, opening=_FRAMES)
    too_many = max(map(len, every)) > MOST_CELLS
    notices = [f"only the {MOST_CELLS:,} soonest cells of each kind are shown"] * too_many
    scale = Scale("seconds from the start", top)
    return Stage(f"{name} on {world.name}", layers, [take], [], scale, max(top / 8, 1), notices=notices)


def _tiles(points: Array, cell: Array) -> Array:
    triangles = np.empty((len(points), 2, 3, 3))
    triangles[..., :2] = (np.floor(points[:, None, None, :2] / cell.astype(float)) + _SQUARE) * cell
    triangles[..., 2] = points[:, None, None, 2] + _OVER_THE_FLOOR
    return triangles.reshape(-1, 3, 3)

"""Grains of mixed size drain from a conical hopper into a tray, in metres and seconds.

python examples/hopper.py --grains 300 --plot hopper.png
"""

import itertools
from pathlib import Path

import cyclopts
import numpy as np

import verimove as vm
from verimove.scene import Body, Box, Mesh, Scene

SMALLEST, LARGEST, DENSITY = 0.008, 0.012, 2500
WIDE, OUTLET_HEIGHT, SHOULDER_HEIGHT = 0.12, 0.2, 0.35
SIDES = 24


def funnel(outlet, top):
    """A cone below a cylinder, as three rings of vertices. `Mesh("funnel", path="mine.stl")` would do too."""
    angles = np.linspace(0, 2 * np.pi, SIDES, endpoint=False)
    rings = [(outlet, OUTLET_HEIGHT), (WIDE, SHOULDER_HEIGHT), (WIDE, top)]
    vertices = [(r * np.cos(angle), r * np.sin(angle), z) for r, z in rings for angle in angles]
    triangles = []
    for ring, side in itertools.product((0, SIDES), range(SIDES)):
        here, there = ring + side, ring + (side + 1) % SIDES
        triangles += [(here, there, there + SIDES), (here, there + SIDES, here + SIDES)]
    return Mesh("funnel", vertices, triangles, friction=0.2)


def hopper(grains, outlet, seed):
    """The grains start on a loose lattice in the cylinder, a little out of line."""
    random, pitch = np.random.default_rng(seed), 2.2 * LARGEST
    across = np.arange(-5, 6) * pitch
    layer = [(x, y) for x in across for y in across if np.hypot(x, y) < WIDE - 1.3 * LARGEST]
    places = ((x, y, SHOULDER_HEIGHT + pitch * level) for level in itertools.count(1) for x, y in layer)
    bodies = [
        Body(
            radius=r,
            mass=DENSITY * 4 / 3 * np.pi * r**3,
            position=place + random.uniform(-1, 1, 3) * LARGEST / 10,
        )
        for r, place in zip(random.uniform(SMALLEST, LARGEST, grains), places, strict=False)
    ]
    top = SHOULDER_HEIGHT + pitch * (grains / len(layer) + 2)
    return Scene(
        bodies=bodies,
        obstacles=[funnel(outlet, top)],
        box=Box((-0.2, -0.2, 0), (0.2, 0.2, top)),
        gravity=(0, 0, -9.81),
        restitution=0.4,
        friction=0.4,
        rolling_resistance=0.1,
        spinning_resistance=0.05,
    )


def main(
    *, grains: int = 200, outlet: float = 0.045, duration: float = 4, seed: int = 0, plot: Path | None = None
):
    """Fill the hopper, and say how many grains have left it.

    Parameters
    ----------
    grains
        How many.
    outlet
        Its radius. The grains jam in a narrow one.
    duration
        How long to watch.
    seed
        Of the grains' sizes and places.
    plot
        Draw the run in this picture.
    """
    space = vm.space.Space(hopper(grains, outlet, seed))
    if plot:
        vm.view.plot_run(space, duration, plot, "hopper")
    else:
        space.advance(duration)
    out = (space.positions[:, 2] < OUTLET_HEIGHT - LARGEST).sum()
    moving = space.velocities.any(1).sum()
    print(f"After {space.time:g} s, {out} of {grains} grains are out, and {moving} still move.")
    return space


if __name__ == "__main__":
    cyclopts.App(default_command=main, result_action="return_none")()

"""A Galton board: balls are dropped one by one through rows of pegs, and pile up in bins. Metres and seconds.

python examples/galton.py --balls 200 --plot galton.png
"""

from pathlib import Path

import cyclopts
import numpy as np

import verimove as vm
from verimove.scene import Block, Body, Box, Capsule, Scene

RADIUS, PEG, PITCH, WALL = 0.004, 0.004, 0.02, 0.001
ROWS, BINS, BIN_HEIGHT = 10, 15, 0.2
ROW_HEIGHT = 0.87 * PITCH
TOP = BIN_HEIGHT + (ROWS + 1) * ROW_HEIGHT
EDGES = (np.arange(BINS + 1) - BINS / 2) * PITCH
DEPTH = 1.5 * RADIUS  # to each side. The balls never leave the middle, so the glass is never touched
EVERY = 0.25


def board():
    pegs = [
        Capsule(f"peg {row}.{number}", ((x, -DEPTH, z), (x, DEPTH, z)), PEG)
        for row, z in enumerate(TOP - ROW_HEIGHT * np.arange(1, ROWS + 1))
        # No peg stands so near a side that a ball could wedge between them.
        for number, x in enumerate(EDGES if row % 2 else EDGES[1:-2] + PITCH / 2)
    ]
    walls = [
        Block(f"wall {number}", (x - WALL / 2, -DEPTH, 0), (x + WALL / 2, DEPTH, BIN_HEIGHT))
        for number, x in enumerate(EDGES[1:-1])
    ]
    case = Box((EDGES[0], -DEPTH, 0), (EDGES[-1], DEPTH, TOP + PITCH))
    return Scene(box=case, obstacles=pegs + walls, gravity=(0, 0, -9.81), restitution=0.4, friction=0.3)


def main(*, balls: int = 120, seed: int = 0, plot: Path | None = None):
    """Drop the balls, and count them in each bin.

    Parameters
    ----------
    balls
        How many.
    seed
        Of the small differences between the places where they start.
    plot
        Draw the board and the last balls' paths in this picture.
    """
    space = vm.space.Space(board())
    for x in np.random.default_rng(seed).uniform(-RADIUS, RADIUS, balls):
        space.advance(EVERY)
        space.add(Body(radius=RADIUS, mass=0.002, position=(x, 0, TOP)))
    if plot:
        vm.view.plot_run(space, 4, plot, "Galton board")
    else:
        space.advance(4)
    x, _, z = space.positions.T
    counts = np.histogram(x[z < BIN_HEIGHT], EDGES)[0]
    for count in counts:
        print(f"{count:4} {'o' * count}")
    return counts


if __name__ == "__main__":
    cyclopts.App(default_command=main, result_action="return_none")()

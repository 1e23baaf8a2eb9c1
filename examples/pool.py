"""An eight-ball break with spin, on a seven-foot table, in metres and seconds.

    python examples/pool.py --speed 9 --follow -0.5 --side 0.3 --plot pool.png

The table's sizes and the coefficients are the defaults of pooltool, a billiards simulator.
"""

import itertools
import math
from pathlib import Path

import cyclopts
import numpy as np

import verimove as vm
from verimove.scene import Body, Capsule, Plane, Scene

WIDTH, LENGTH = 0.9906, 1.9812
RADIUS, MASS = 0.028575, 0.170097
NOSE_HEIGHT, NOSE_RADIUS = 1.28 * RADIUS, 0.001
BALLS = {"restitution": 0.95, "friction": 0.05}
CUSHION = {"restitution": 0.85, "friction": 0.2}
# A rolling ball slows at 5/7 of rolling_resistance times g: here, at g / 100.
CLOTH = {"restitution": 0, "friction": 0.2, "rolling_resistance": 0.014, "spinning_resistance": 0.0127}

# One quarter of the table, which is mirrored. A cushion has the cloth on its left.
CUSHIONS = [
    ((0.091002, 0), (WIDTH - 0.091002, 0)),
    ((0.02225, -0.0508), (0.07762, -0.004831)),
    ((-0.004831, 0.07762), (-0.0508, 0.02225)),
    ((0, 0.915084), (0, 0.091002)),
    ((-0.0508, 0.928414), (-0.006962, 0.922972)),
]
JAW_TIPS = [((0.091002, -0.02095), 0.02095), ((-0.02095, 0.091002), 0.02095), ((-0.00795, 0.915084), 0.00795)]
POCKETS = [((-0.029486, -0.029486), 0.062), ((-0.0685, LENGTH / 2), 0.0645)]


def mirrored(points):
    """The different images of some points, in all four quarters."""
    images = {}
    for flips in itertools.product((False, True), repeat=2):
        image = np.where(flips, np.subtract((WIDTH, LENGTH), points), points).round(9).tolist()
        images.setdefault(str(sorted(image)), image)
    return images.values()


def set_back(radius):
    """How far behind its line a nose must lie, for a ball to touch it when the ball's edge is at the line."""
    return math.sqrt((RADIUS + radius) ** 2 - (NOSE_HEIGHT - RADIUS) ** 2) - RADIUS


def cushions():
    pieces = []
    for line in CUSHIONS:
        x, y = np.subtract(line[1], line[0]) / math.dist(*line)
        pieces += [(ends, NOSE_RADIUS) for ends in mirrored(line + set_back(NOSE_RADIUS) * np.array([y, -x]))]
    for centre, reach in JAW_TIPS:
        radius = math.hypot(RADIUS + reach, NOSE_HEIGHT - RADIUS) - RADIUS
        pieces += [(image * 2, radius) for image in mirrored([centre])]
    return [
        Capsule(f"cushion {number}", [(x, y, NOSE_HEIGHT) for x, y in ends], radius, **CUSHION)
        for number, (ends, radius) in enumerate(pieces, 1)
    ]


def pockets():
    """A ball drops when its centre is over the hole, so each sensor is smaller by a ball's radius."""
    holes = [(image, radius) for centre, radius in POCKETS for (image,) in mirrored([centre])]
    return [
        Body(f"pocket {number}", radius=radius - RADIUS, position=(x, y, RADIUS), mass=math.inf, sensor=True)
        for number, ((x, y), radius) in enumerate(holes, 1)
    ]


def rack(seed):
    """Where the fifteen balls stand. The hair's breadths between them decide the break."""
    slack, random = RADIUS / 1000, np.random.default_rng(seed)
    rows = np.array([(2 * place - row, math.sqrt(3) * row) for row in range(5) for place in range(row + 1)])
    return (WIDTH / 2, 0.75 * LENGTH) + (RADIUS + slack) * rows + slack * random.uniform(-0.7, 0.7, (15, 2))


def ball(name, place, **motion):
    return Body(name, radius=RADIUS, mass=MASS, position=(*place, RADIUS), **motion)


def table(balls):
    """The scene's material is that of ball on ball. Cloth and cushions have their own, which then holds."""
    cloth = Plane("cloth", normal=(0, 0, 1), **CLOTH)
    return Scene(
        bodies=[*balls, *pockets()], planes=[cloth], obstacles=cushions(), gravity=(0, 0, -9.81), **BALLS
    )


def main(
    *, speed: float = 8, follow: float = 0.3, side: float = 0.2, seed: int = 0, plot: Path | None = None
):
    """Break, and say where the balls went.

    Parameters
    ----------
    speed
        Of the cue ball.
    follow
        Its forward spin, as a share of a rolling ball's. Below 0 it is draw.
    side
        Its spin about the vertical, in the same measure.
    seed
        Of the rack.
    plot
        Draw the break in this picture.
    """
    places, start = rack(seed), np.array([0.6 * WIDTH, 0.23 * LENGTH])
    x, y = (places[0] - start) / math.dist(places[0], start)
    spin = speed / RADIUS * np.array([-follow * y, follow * x, side])
    cue = ball("cue", start, velocity=(speed * x, speed * y, 0), spin=spin)
    space = vm.space.Space(
        table([cue, *(ball(str(number), place) for number, place in enumerate(places, 1))])
    )

    def drop(event):
        print(f"{event.time:.3f} s: ball {event.a} drops into {event.b}")
        space.remove(event.a)

    space.on(drop, kinds=["enter"])
    if plot:
        vm.view.plot_run(space, 15, plot, "the break")
    else:
        space.advance(15)
    left, moving = (~space.sensors).sum(), space.velocities.any(1).sum()
    print(f"After {space.collisions} impacts, {left} balls are on the table and {moving} still move.")
    return space


if __name__ == "__main__":
    cyclopts.App(default_command=main, result_action="return_none")()

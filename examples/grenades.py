"""Grenades are thrown all round a spawn point of a Quake 3 map, and bounce and roll until they go off.

    python examples/grenades.py --plot grenades.png                  # on the built-in arena
    python examples/grenades.py --map pak0.pk3 --name q3dm6 --spawn 2

Lengths are in the map's units. These are real balls with spin, not the game's own grenades.
"""

import sys
from pathlib import Path

import cyclopts
import numpy as np

import verimove as vm
from verimove.scene import Body, Map, Scene

RADIUS, SPEED, RISE = 4, 700, 0.2
EYES = 26  # above a player's origin
GRENADES = 2  # their layer, which their mask leaves out, so that all can start at one point


def main(
    *,
    map: Path | None = None,
    name: str | None = None,
    spawn: int = 0,
    count: int = 12,
    fuse: float = 6,
    plot: Path | None = None,
):
    """Throw the grenades, and say where each goes off.

    Parameters
    ----------
    map
        A .bsp, a .pk3 or a folder of them. The default is the built-in arena.
    name
        Which map, if there are several.
    spawn
        Which of its spawn points.
    count
        How many grenades.
    fuse
        In seconds.
    plot
        Draw their paths in this picture.
    """
    world = vm.maps.load(map, name) if map else vm.maps.arena()
    if not 0 <= spawn < len(world.spawn_points):
        raise vm.BadInput(f"{world.name} has {len(world.spawn_points)} spawn points, which count from 0")
    hand = world.spawn_points["origin"][spawn] + (0, 0, EYES)
    throws = [(np.cos(yaw), np.sin(yaw), RISE) for yaw in np.linspace(0, 2 * np.pi, count, endpoint=False)]
    grenades = [
        Body(
            f"grenade {number}",
            radius=RADIUS,
            position=hand,
            velocity=SPEED * np.array(throw),
            layer=GRENADES,
            mask=1,
        )
        for number, throw in enumerate(throws)
    ]
    scene = Scene(
        bodies=grenades,
        obstacles=[Map(path=map, map=name)],
        gravity=(0, 0, -800),
        restitution=0.5,
        friction=0.6,
        rolling_resistance=0.3,
        spinning_resistance=0.3,
    )
    space = vm.space.Space(scene)
    if plot:
        vm.view.plot_run(space, fuse, plot, world.name)
    else:
        space.advance(fuse)
    for grenade, (x, y, z), velocity in zip(space.names, space.positions, space.velocities, strict=True):
        state = f"at {np.linalg.norm(velocity):.0f} units a second" if velocity.any() else "lying still"
        print(f"{grenade} goes off at ({x:.0f}, {y:.0f}, {z:.0f}), {state}")
    return space


if __name__ == "__main__":
    try:
        cyclopts.App(default_command=main, result_action="return_none")()
    except vm.BadInput as error:
        print(error, file=sys.stderr)
        sys.exit(2)

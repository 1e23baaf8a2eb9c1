"""Small maps, and searches that are limited by frames, and so are the same in each run."""

import numpy as np

import verimove as vm
from verimove.movement import GameClient
from verimove.tasks import reach

START = (0, 0, 24.125)


def built(*boxes, furnish=lambda builder: None):
    builder = vm.maps.Builder()
    for low, high in boxes:
        builder.box(low, high)
    builder.spawn((0, 0, 32))
    furnish(builder)
    return builder.build("course")


def tower(height, furnish=lambda builder: None):
    """A yard with a wall along its north, and a block of this height in its east."""
    floor, wall = ((-512, -256, -16), (768, 256, 0)), ((-512, 128, 0), (768, 256, 1024))
    return built(floor, wall, ((400, -256, 0), (768, 128, height)), furnish=furnish)


def game_on(world, module, userinfo=(), **options):
    game = vm.game.Game(module, world, record=True, **options)
    GameClient(game, dict(userinfo), 8, print).enter([])
    return game


def find(world, start=None, goal=None, model=None, frames=400_000, **keywords):
    return reach.find(world, start, goal, model, budget=np.inf, frames=frames, **keywords)


def only(frames):
    return "--budget=inf", f"--frames={frames}"


def ends_at(route, goal):
    return route.found and np.linalg.norm(route.frames["origin"][0, -1] - np.array(goal)) <= 32

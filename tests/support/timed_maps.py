"""Maps with timers: a straight floor along x, crossed by lines that each fire an entity."""

import verimove as vm
from tests.support import real_modules
from verimove.movement import GameClient
from verimove.tasks.timers import timer_cvars

CONTENTS_TRIGGER = 0x40000000
START, CHECKPOINT, STOP = "target_startTimer", "target_checkpoint", "target_stopTimer"


def floor():
    builder = vm.maps.Builder()
    builder.box((-500, -500, -16), (3000, 500, 0))
    builder.spawn((0, 0, 30))
    return builder


def line(builder, x, classname="trigger_multiple", **keys):
    """Add a brush entity across the floor, and return its model's number."""
    model = builder.model(classname, **keys)
    model.box((x, -500, 0), (x + 16, 500, 128), contents=CONTENTS_TRIGGER)
    return model.number


def track(*lines, builder=None):
    """Each line is its x, a classname, and perhaps that entity's keys. Its targetname is as `at100`."""
    builder = builder or floor()
    for x, classname, *keys in lines:
        line(builder, x, target=f"at{x}")
        builder.entity(classname, targetname=f"at{x}", origin=(x, 0, 50), **(keys[0] if keys else {}))
    return builder.build("track")


def honest_game(sha256, world, **keywords):
    """A game of a real module with the timer's cvars, whose one client stands at the spawn point."""
    module = vm.qvm.load(real_modules.find(sha256))
    stand_in = sha256 == real_modules.URBAN_TERROR
    game = vm.game.Game(module, world, **{"cvars": timer_cvars(module), "stand_in": stand_in} | keywords)
    GameClient(game, {}, 8, print).enter([])
    return game

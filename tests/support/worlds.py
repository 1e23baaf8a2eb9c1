"""Small worlds, and ways to damage them."""

import dataclasses
import functools
import zipfile

import numpy as np

import verimove as vm

BOX = vm.maps.PLAYER_MINS, vm.maps.PLAYER_MAXS


@functools.cache
def floor(surface_flags=0):
    """A wide floor with its top at z = 0."""
    builder = vm.maps.Builder()
    builder.box((-30000, -30000, -64), (30000, 30000, 0), surface_flags=surface_flags)
    builder.spawn((0, 0, 32))
    return builder.build("floor")


@functools.cache
def yard():
    """A floor with three inline models: a slab, a wedge with water on it, and a dome."""
    builder = vm.maps.Builder()
    builder.box((-512, -512, -64), (512, 512, 0))
    builder.model().box((-64, -32, 0), (64, 32, 16))
    wedge = builder.model("func_door")
    wedge.hull([(-64, -48, 0), (64, -48, 0), (-64, 48, 0), (64, 48, 0), (64, -16, 64), (64, 48, 64)])
    wedge.box((-64, -48, 0), (0, 48, 40), contents=vm.maps.CONTENTS_WATER)
    builder.model().patch([[(x, y, 160 * (x == y == 0)) for x in (-96, 0, 96)] for y in (-96, 0, 96)])
    for x, y in ((-150, 0), (150, 0), (0, 150), (0, -150)):
        builder.spawn((x, y, 40), yaw=np.degrees(np.arctan2(-y, -x)).round())
    return builder.build("yard")


def edited(world, edit):
    """The bytes of a world's .bsp after `edit` has changed copies of its lumps in place."""
    lumps = dataclasses.replace(world.bsp, **{name: lump.copy() for name, lump in vars(world.bsp).items()})
    edit(lumps)
    return lumps.to_bytes()


def pk3(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def standing(world, model, count=1):
    """Players who have landed at the spawn points."""
    states = model.spawn(world, count)
    return model.run(world, states, vm.movement.idle(states, 100))


def play(world, model, states, text, msec=8, **settings):
    """The frames of the first player."""
    return model.record(world, states, vm.movement.script(text, states, msec), **settings)[0]

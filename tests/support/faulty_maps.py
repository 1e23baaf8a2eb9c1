"""Small maps with one fault each, for the audits."""

import math

import verimove as vm

HALF = 160  # of a room's width
WALL = 16


def room(depth=0, height=256, half=HALF):
    """Walls from `depth` under z = 0 to a roof, and a spawn point in the west. There is no floor yet."""
    builder = vm.maps.Builder()
    outer = half + WALL
    for near, far in ((-outer, -half), (half, outer)):
        builder.box((near, -outer, -depth - WALL), (far, outer, height))
        builder.box((-outer, near, -depth - WALL), (outer, far, height))
    builder.box((-outer, -outer, height), (outer, outer, height + WALL))
    builder.spawn((-half + 48, 0, 32))
    return builder


def slab(builder, west, east, top, bottom=None, half=HALF, **flags):
    """Add a floor across the room."""
    builder.box((west, -half, top - WALL if bottom is None else bottom), (east, half, top), **flags)


def step_down(drop, **flags):
    """A room whose east half is `drop` lower."""
    builder = room(drop)
    slab(builder, -HALF, 0, 0, -drop - WALL)
    slab(builder, 0, HALF, -drop, **flags)
    return builder


def plain():
    builder = room()
    slab(builder, -HALF, HALF, 0)
    return builder


def ledge(height):
    """A room whose east quarter is `height` higher."""
    builder = plain()
    slab(builder, HALF / 2, HALF, height, 0)
    return builder


def crevice():
    """A room whose east half is a deep V, with sides too steep to stand on."""
    builder = room(400)
    slab(builder, -HALF, 0, 0, -400)
    for top in (0, HALF):
        builder.hull([(x, y, z) for y in (-HALF, HALF) for x, z in ((top, 0), (top, -400), (HALF / 2, -400))])
    return builder


def hole():
    """A room with a hole in its floor, from 32 to 96 in x and y, and nothing under it."""
    builder = room()
    slab(builder, -HALF, 32, 0)
    slab(builder, 96, HALF, 0)
    builder.box((32, -HALF, -WALL), (96, 32, 0))
    builder.box((32, 96, -WALL), (96, HALF, 0))
    return builder


def gap(width):
    """Two small platforms, with lava far below."""
    builder = vm.maps.Builder()
    builder.box((-96, -32, -WALL), (0, 32, 0))
    builder.box((width, -32, -WALL), (width + 96, 32, 0))
    builder.box((-1024, -1024, -256), (1024, 1024, -128), contents=vm.maps.CONTENTS_LAVA)
    builder.spawn((-48, 0, 32))
    return builder


def add_trigger(builder, classname, lo, hi, **keys):
    builder.model(classname, **keys).box(lo, hi)


def quickly(audit, builder, model=None, frames=600_000, **arguments):
    """An audit of a built map, on one thread and the same in every run."""
    return audit(builder.build(), model, budget=math.inf, frames=frames, **{"threads": 1} | arguments)

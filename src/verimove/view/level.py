"""A map's collision geometry as layers.

Only faces that look into the map are kept, and each is seen only from in front. So ceilings, the nearer
walls and the outside of the map hide nothing, as in a doll's house.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import reading
from verimove.geometry import brushes, runs
from verimove.maps import PATCH, WORLD_EDGE, Bsp, World, entities
from verimove.scene import patch_triangles, sides_and_bounds
from verimove.view import faces
from verimove.view.exposure import exposed
from verimove.view.stage import Colour, Layer, Sight, Stage, Take

HEADROOM = 56.0  # over a player's origin: just above its head
_SURF_SKY = 0x4
_FLOOR = 0.7  # the least upward part of a walkable normal
_BEVEL = 0.25  # a face of less area is only a bevel that was rounded
_CLEAR = 0.45  # the opacity of what a player can pass through
_SOLIDS = {"ice": (170, 240, 235), "ladder": (200, 160, 100), "solid": faces.STONE}
_VOLUMES = {
    "water": (60, 150, 240),
    "slime": (130, 200, 40),
    "lava": (255, 100, 30),
    "player clip": (230, 120, 170),
    "jump pad": (40, 220, 110),
    "teleporter": (60, 220, 240),
    "door or lift": (215, 175, 110),
    "other trigger": (235, 215, 90),
}
_HIDDEN = ("player clip", "other trigger")
_TRIGGERS = {"trigger_push": "jump pad", "trigger_teleport": "teleporter"}
_SPAWN: Colour = (20, 170, 90)


class _Part(NamedTuple):
    triangles: Array
    outlines: Array
    kinds: Array


def stage(world: World) -> Stage:
    """The map alone, with its spawn points."""
    scenery = layers(world)
    spawns = _within(world.spawn_points["origin"])
    balls = Layer("spawn point", _SPAWN, spawns[:, None], radii=np.full(len(spawns), 16.0), scenery=False)
    floors = _floors(
        np.vstack([np.zeros((0, 3, 3)), *(each.corners for each in scenery if each.opacity == 1)])
    )
    floors = floors[world.contents(floors.mean(1) + np.array([0, 0, 1])) & maps.CONTENTS_SOLID == 0]
    points = np.vstack([floors.reshape(-1, 3), spawns])
    has_void = (world.bsp.leaves["cluster"] < 0).any()
    if len(spawns) and has_void:  # a mapper's map has roofs that nobody reaches
        points = points[points[:, 2] <= spawns[:, 2].max() + HEADROOM]
    sight = Sight.of(points if len(points) else np.zeros((1, 3)), 2 * HEADROOM, HEADROOM)
    return Stage(world.name, [*scenery, balls], [Take(world.name, sight)])


def _floors(triangles: Array) -> Array:
    return np.asarray(triangles[faces.normals(triangles)[:, 2] > _FLOOR])


def _within(points: Array) -> Array:
    return np.asarray(points[(abs(points) <= WORLD_EDGE).all(1)], float)


def layers(world: World) -> list[Layer]:
    with reading(world.source):
        parts = [_model(world, 0), *_placed(world)]
    triangles, outlines, kinds = map(np.concatenate, zip(*parts, strict=True))
    kinds[~(abs(triangles) <= WORLD_EDGE).all((1, 2))] = ""
    heights = _heights(_floors(triangles[np.isin(kinds, list(_SOLIDS))]))
    made = []
    for name, colour in (_SOLIDS | _VOLUMES).items():
        own = kinds == name
        if own.any() and name in _SOLIDS:
            made.append(faces.lit(name, colour, triangles[own], outlines[own], heights))
        elif own.any():
            layer = faces.lit(name, colour, triangles[own], outlines[own])
            made.append(dataclasses.replace(layer, opacity=_CLEAR, shown=name not in _HIDDEN))
    return made


def _heights(floors: Array) -> Array | None:
    """Between which most of their area lies."""
    if not len(floors):
        return None
    usual = np.quantile(floors[:, 0, 2], [0.1, 0.9], weights=faces.areas(floors)[:, 2], method="inverted_cdf")
    return np.array([min(usual[0], usual[1] - 4 * HEADROOM), usual[1] + HEADROOM])


def _kinds(contents: Array, flags: Array) -> Array:
    blocks = contents & maps.MASK_PLAYERSOLID != 0
    tests = {
        "": flags & _SURF_SKY != 0,
        "ladder": blocks & (flags & maps.SURF_LADDER != 0),
        "ice": blocks & (flags & maps.SURF_SLICK != 0),
        "solid": contents & maps.CONTENTS_SOLID != 0,
        "player clip": blocks,
        "lava": contents & maps.CONTENTS_LAVA != 0,
        "slime": contents & maps.CONTENTS_SLIME != 0,
        "water": contents & maps.CONTENTS_WATER != 0,
    }
    return np.select(list(tests.values()), list(tests), "")


def _model(world: World, number: int) -> _Part:
    """Of the world, only what can be seen; of a liquid, only its surface."""
    bsp = world.bsp
    model = world.bsp.models[number]
    chosen = bsp.brushes[model["first_brush"] :][: model["brushes"]]
    sides, bounds = sides_and_bounds(bsp, chosen)
    brushes.check_size(sides)
    flags = bsp.shaders["surface_flags"][bsp.sides["shader"][runs(chosen["first_side"], chosen["sides"])]]
    kinds = _kinds(bsp.shaders["contents"][chosen["shader"]][sides.brush], flags)
    polygons = brushes.cut(sides, bounds.clip(-WORLD_EDGE, WORLD_EDGE))
    if number == 0:
        kinds[np.isin(kinds, ("water", "slime", "lava")) & (sides.normal[:, 2] < _FLOOR)] = ""
        if len(chosen) and _roofed(world):  # one from the builder has no void round it to say what is outside
            farthest = np.maximum(sides.normal * bounds[:, 0].min(0), sides.normal * bounds[:, 1].max(0))
            kinds[sides.dist >= farthest.sum(1)] = ""
        polygons = exposed(bsp, polygons.only(kinds[polygons.side] != ""), sides.normal)
    triangles, outlines, owners = faces.fans(polygons)
    sizes = np.bincount(owners, np.linalg.norm(faces.areas(triangles), axis=1), len(kinds))
    kinds[sizes < _BEVEL] = ""
    parts = [_Part(triangles, outlines, kinds[owners]), *_curves(bsp, model)]
    return _Part(*map(np.concatenate, zip(*parts, strict=True)))


def _roofed(world: World) -> bool:
    spawns = _within(world.spawn_points["origin"])
    return bool(
        len(spawns) and (world.trace(spawns, spawns + np.array([0, 0, WORLD_EDGE])).fraction < 1).all()
    )


def _curves(bsp: Bsp, model: Array) -> Iterator[_Part]:
    numbers = np.arange(int(model["surfaces"])) + model["first_surface"]
    numbers = numbers[bsp.surfaces["type"][numbers] == PATCH]
    shaders = bsp.shaders[bsp.surfaces["shader"][numbers]]
    kinds = _kinds(shaders["contents"] & maps.MASK_PLAYERSOLID, shaders["surface_flags"])
    for kind in sorted(set(kinds) - {""}):
        triangles = patch_triangles(bsp, numbers[kinds == kind])
        yield _Part(triangles, np.zeros(len(triangles), int), np.full(len(triangles), kind))


def _placed(world: World) -> Iterator[_Part]:
    """The world's solids where they stand, and other doors and triggers where the map puts them."""
    models = {f"*{number}": number for number in range(1, len(world.bsp.models))}
    for solid in world.solids:
        models.pop(f"*{solid.model}", None)
        part = _model(world, solid.model)
        pitch, yaw, roll = np.nan_to_num(np.radians(solid.angles), posinf=0, neginf=0)
        turned = part.triangles @ (_turn(2, yaw) @ _turn(1, pitch) @ _turn(0, roll)).T
        yield part._replace(triangles=turned + np.asarray(solid.origin))
    for entity in world.entities:
        if number := models.pop(entity.get("model", ""), None):
            part = _model(world, number)
            name = entity.get("classname", "").lower()
            kind = _TRIGGERS.get(name, "door or lift" if name.startswith("func_") else "other trigger")
            triangles = part.triangles + entities.numbers(entity.get("origin", ""))
            yield _Part(triangles, part.outlines, np.full(len(triangles), kind))


def _turn(axis: int, angle: float) -> Array:
    cosine = np.cos(angle)
    sine = np.sin(angle)
    return np.roll([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]], axis, (0, 1))

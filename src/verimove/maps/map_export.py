"""A map's collision geometry as JSON or OBJ, for programs that cannot read a .bsp. See docs/formats.md."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.geometry import Polygons, brushes, dots
from verimove.io import StrPath, replacing
from verimove.maps.bsp import WORLD_EDGE
from verimove.maps.world import World

FORMAT_VERSION = 1
SUFFIXES = (".json", ".obj", ".bsp")
_ON_PLANE = 1e-3  # a corner this near to a plane is not clipped by it
_ROUNDING = 1e-6  # more than the error in a corner's distance from a plane
_SHORTEST_EDGE = 20 * _ON_PLANE
_LEVEL = 0.9  # a face whose normal has a larger z is nearly level
_HALF_SQUARE = 8 * WORLD_EDGE  # each face is cut from a square that reaches past any map
_CLOCKWISE = ((1, -1), (-1, -1), (-1, 1), (1, 1))
_Face = tuple[
    int, int, int
]  # the number of its plane; and the first and the count of the planes that clip it


def export(world: World, path: StrPath) -> None:
    """Write the world to `path`, whose suffix chooses the format."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise BadInput(f"{path}: a map's name ends in {', '.join(SUFFIXES)}")
    if suffix == ".bsp":
        data = world.bsp.to_bytes() if world._added_surface_flags.any() else world.data
    elif suffix == ".json":
        data = json.dumps(_describe(world), separators=(",", ":")).encode()
    else:
        data = "".join(_obj_lines(_describe(world))).encode()
    with replacing(path) as stream:
        stream.write(data)


def _describe(world: World) -> dict[str, Any]:
    """The JSON document, as lists and numbers. Each float is a binary32, as the double that equals it."""
    bsp = world.bsp
    planes = np.column_stack([bsp.planes["normal"], bsp.planes["dist"]])
    side_planes = planes[bsp.sides["plane"]].tolist()
    side_flags = bsp.shaders["surface_flags"][bsp.sides["shader"]].tolist()
    sides = [
        {"plane": plane, "surface_flags": flags} for plane, flags in zip(side_planes, side_flags, strict=True)
    ]
    patch_of = np.full(len(bsp.surfaces), -1)
    patch_of[world._patches.surface] = np.arange(len(world._patches.surface))

    def listed(item: Array, brush_numbers: Array, patch_numbers: Array) -> dict[str, list[int]]:
        own = patch_numbers[item["first_surface"] :][: item["surfaces"]]
        return {
            "brushes": brush_numbers[item["first_brush"] :][: item["brushes"]].tolist(),
            "patches": own[own >= 0].tolist(),
        }

    in_leaves = patch_of[bsp.leaf_surfaces]
    every_brush = np.arange(len(bsp.brushes))
    return {
        "format_version": FORMAT_VERSION,
        "map": world.name,
        "bsp_sha256": world.sha256,
        "brushes": [
            {"contents": int(bsp.shaders["contents"][shader]), "sides": sides[first : first + count]}
            for first, count, shader in bsp.brushes.tolist()
        ],
        "patches": list(_describe_patches(world)),
        "nodes": [
            {"plane": planes[each["plane"]].tolist(), "children": each["children"].tolist()}
            for each in bsp.nodes
        ],
        "leaves": [listed(each, bsp.leaf_brushes, in_leaves) for each in bsp.leaves],
        "models": [listed(each, every_brush, patch_of) for each in bsp.models],
        "spawn_points": [
            {name: each[name].tolist() for name in ("origin", "angles")} for each in world.spawn_points
        ],
    }


def _describe_patches(world: World) -> Iterator[dict[str, Any]]:
    patches = world._patches
    planes = np.split(patches.planes, np.cumsum(patches.plane_counts)[:-1])
    facets = np.split(patches.facets, np.cumsum(patches.facet_counts)[:-1])
    for number, shader in enumerate(world.bsp.shaders[world.bsp.surfaces["shader"][patches.surface]]):
        own = planes[number].tolist()
        yield {
            "contents": int(shader["contents"]),
            "surface_flags": int(shader["surface_flags"]),
            "bounds": patches.bounds[number].tolist(),
            "facets": [
                {
                    "plane": own[surface],
                    "borders": [{"plane": own[borders[k]], "inward": bool(inward[k])} for k in range(count)],
                }
                for surface, count, borders, inward in facets[number].tolist()
            ],
        }


def _obj_lines(description: dict[str, Any]) -> Iterator[str]:
    """The world model: an object for each brush and patch, named with its number and its contents."""
    yield "# Collision geometry in the game's units, with z up. Faces are anticlockwise from outside.\n"
    world = description["models"][0]
    shapes = [("brush", number, description["brushes"][number]) for number in world["brushes"]]
    shapes += [("patch", number, description["patches"][number]) for number in world["patches"]]
    planes: list[list[float]] = []
    faces = [_add_planes(shape, planes) for _, _, shape in shapes]
    outlines = iter(_outlines(np.array(planes).reshape(-1, 4), [face for own in faces for face in own]))
    written = 0
    for (kind, number, shape), own in zip(shapes, faces, strict=True):
        yield f"o {kind}_{number}_contents_0x{shape['contents'] & 0xFFFFFFFF:x}\n"
        for corners in filter(None, itertools.islice(outlines, len(own))):
            for corner in corners:
                yield "v {:.7g} {:.7g} {:.7g}\n".format(*(round(x, 4) + 0.0 for x in corner))
            yield f"f {' '.join(str(written + k + 1) for k in range(len(corners)))}\n"
            written += len(corners)


def _add_planes(shape: dict[str, Any], planes: list[list[float]]) -> list[_Face]:
    """Append a shape's planes, facing out of it, and return its faces."""
    first = len(planes)
    planes += [side["plane"] for side in shape.get("sides", ())]
    faces = [(own, first, len(planes) - first) for own in range(first, len(planes))]
    for facet in shape.get("facets", ()):
        faces.append((len(planes), len(planes) + 1, len(facet["borders"])))
        planes.append(facet["plane"])
        for border in facet["borders"]:
            planes.append([-x for x in border["plane"]] if border["inward"] else border["plane"])
    return faces


@np.errstate(all="ignore")  # a map may hold any floats
def _outlines(planes: Array, faces: list[_Face]) -> list[list[list[float]]]:
    """The corners of each face. A bevel has none, and nor has a face that its shape leaves unbounded."""
    own, firsts, counts = np.array(faces, np.intp).reshape(-1, 3).T
    normals = planes[own, :3]
    centres = normals * planes[own, 3:]
    x, y, z = normals.T
    u = np.where(abs(z) < _LEVEL, [-y, x, 0 * x], [0 * x, -z, y]).T
    v = np.cross(normals, u)
    squares = np.stack([centres + _HALF_SQUARE * (a * u + b * v) for a, b in _CLOCKWISE], 1)
    # A binary32 normal is not quite a unit, so a square is just off its own plane, which must not clip it.
    slack = np.maximum(_ON_PLANE, abs(dots(centres, normals) - planes[own, 3]) + _ROUNDING)
    polygons = Polygons(np.arange(len(own)).repeat(4), squares.reshape(-1, 3))
    polygons = brushes.clip_all(polygons, planes[:, :3], planes[:, 3], firsts, counts, slack)
    polygons = polygons.only(np.lexsort((-np.arange(len(polygons.side)), polygons.side)))  # now anticlockwise
    edges = polygons.point[polygons.following()] - polygons.point
    polygons = polygons.only(abs(edges).max(1) > _SHORTEST_EDGE)
    sizes = np.bincount(polygons.side, minlength=len(own))
    usable = sizes >= 3
    usable[polygons.side[abs(polygons.point).max(1) > WORLD_EDGE]] = False
    outlines = np.split(polygons.point, sizes.cumsum())
    return [outlines[face].tolist() if usable[face] else [] for face in range(len(own))]

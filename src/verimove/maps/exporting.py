"""A map's collision geometry for programs that cannot read a .bsp. docs/formats.md describes it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.io import StrPath, replacing
from verimove.maps.convex import WORLD_EDGE
from verimove.maps.world import World

VERSION = 1
SUFFIXES = (".json", ".obj", ".bsp")
_THIN = 1e-3
Point = tuple[float, float, float]


def export(world: World, path: StrPath) -> None:
    """The ending of the name gives the format."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise BadInput(f"{path}: a map's name ends in {', '.join(SUFFIXES)}")
    if suffix == ".bsp":
        data = world.bsp.to_bytes() if world.added_surface_flags.any() else world.data
    elif suffix == ".json":
        data = json.dumps(geometry(world), separators=(",", ":")).encode()
    else:
        data = "".join(_obj(geometry(world))).encode()
    with replacing(path) as stream:
        stream.write(data)


def geometry(world: World) -> dict[str, Any]:
    """Plain lists and numbers. Each float is a binary32, written as the double that equals it."""
    bsp = world.bsp
    planes = np.column_stack([bsp.planes["normal"], bsp.planes["dist"]])
    sides = [
        {"plane": plane, "surface_flags": flags}
        for plane, flags in zip(
            planes[bsp.sides["plane"]].tolist(),
            bsp.shaders["surface_flags"][bsp.sides["shader"]].tolist(),
            strict=True,
        )
    ]
    patch_of = np.full(len(bsp.surfaces), -1)
    patch_of[world.patches.surface] = np.arange(len(world.patches.surface))

    def listed(item: Array, brushes: Array, patches: Array) -> dict[str, list[int]]:
        own = patches[item["first_surface"] :][: item["surfaces"]]
        return {
            "brushes": brushes[item["first_brush"] :][: item["brushes"]].tolist(),
            "patches": own[own >= 0].tolist(),
        }

    in_leaves = patch_of[bsp.leaf_surfaces]
    every_brush = np.arange(len(bsp.brushes))
    return {
        "format_version": VERSION,
        "map": world.name,
        "bsp_sha256": world.sha256,
        "brushes": [
            {"contents": int(bsp.shaders["contents"][shader]), "sides": sides[first : first + count]}
            for first, count, shader in bsp.brushes.tolist()
        ],
        "patches": list(_patches(world)),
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


def _patches(world: World) -> Iterator[dict[str, Any]]:
    cut = world.patches
    planes = np.split(cut.planes, np.cumsum(cut.plane_counts)[:-1])
    facets = np.split(cut.facets, np.cumsum(cut.facet_counts)[:-1])
    for number, shader in enumerate(world.bsp.shaders[world.bsp.surfaces["shader"][cut.surface]]):
        own = planes[number].tolist()
        yield {
            "contents": int(shader["contents"]),
            "surface_flags": int(shader["surface_flags"]),
            "bounds": cut.bounds[number].tolist(),
            "facets": [
                {
                    "plane": own[surface],
                    "borders": [{"plane": own[borders[k]], "inward": bool(inward[k])} for k in range(count)],
                }
                for surface, count, borders, inward in facets[number].tolist()
            ],
        }


def _obj(shapes: dict[str, Any]) -> Iterator[str]:
    """The world model: an object for each brush and patch, named with its number and its contents."""
    yield "# Collision geometry in the game's units, with z up. Faces are anticlockwise from outside.\n"
    written = 0
    for kind, name in (("brushes", "brush"), ("patches", "patch")):
        for number in shapes["models"][0][kind]:
            shape = shapes[kind][number]
            yield f"o {name}_{number}_contents_0x{shape['contents'] & 0xFFFFFFFF:x}\n"
            for corners in filter(None, _faces(shape)):
                yield from (
                    "v {:.7g} {:.7g} {:.7g}\n".format(*(round(x, 4) + 0.0 for x in each)) for each in corners
                )
                yield f"f {' '.join(str(written + k + 1) for k in range(len(corners)))}\n"
                written += len(corners)


def _faces(shape: dict[str, Any]) -> Iterator[list[Point]]:
    planes = [side["plane"] for side in shape.get("sides", ())]
    yield from (_face(plane, planes) for plane in planes)
    for facet in shape.get("facets", ()):
        fences = [
            [-x for x in each["plane"]] if each["inward"] else each["plane"] for each in facet["borders"]
        ]
        yield _face(facet["plane"], fences)


def _face(plane: list[float], fences: list[list[float]]) -> list[Point]:
    """What is left of a plane behind all the fences. A bevel has nothing left."""
    x, y, z, dist = plane
    u = (-y, x, 0.0) if abs(z) < 0.9 else (0.0, -z, y)
    v = (y * u[2] - z * u[1], z * u[0] - x * u[2], x * u[1] - y * u[0])
    corners: list[Any] = [
        tuple(plane[k] * dist + 8 * WORLD_EDGE * (a * u[k] + b * v[k]) for k in range(3))
        for a, b in ((1, 1), (-1, 1), (-1, -1), (1, -1))
    ]
    for fence in fences:
        if fence is not plane and fence != [-x, -y, -z, -dist]:
            corners = _behind(corners, fence)
    edges = zip(corners, corners[1:] + corners[:1], strict=True)
    corners = [a for a, b in edges if max(abs(a[k] - b[k]) for k in range(3)) > 20 * _THIN]
    return corners if len(corners) >= 3 and max(map(abs, sum(corners, ()))) <= WORLD_EDGE else []


def _behind(corners: list[Point], plane: list[float]) -> list[Point]:
    heights = [x * plane[0] + y * plane[1] + z * plane[2] - plane[3] for x, y, z in corners]
    kept: list[Any] = []
    for at, (corner, height) in enumerate(zip(corners, heights, strict=True)):
        last = corners[at - 1]
        before = heights[at - 1]
        if min(before, height) < -_THIN and max(before, height) > _THIN:
            kept.append(
                tuple(a + (b - a) * before / (before - height) for a, b in zip(last, corner, strict=True))
            )
        if height <= _THIN:
            kept.append(corner)
    return kept

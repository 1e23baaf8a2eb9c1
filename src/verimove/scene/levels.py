"""A Quake 3 map as plain solids and triangles."""

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.geometry import Shape, brushes, dots, runs, surface
from verimove.maps import PATCH, Bsp, patches
from verimove.scene.items import Map


def level(item: Map) -> list[Shape]:
    world = maps.arena() if item.path is None else maps.load(item.path, item.map)
    with reading(world.source):
        shapes = [_brushes(world.bsp), *_patches(world.bsp)]
    return [shape._replace(vertices=shape.vertices * item.scale) for shape in shapes]


def _solid(bsp: Bsp, records: Array, listed: Array, first: str, count: str) -> Array:
    """The numbers of the solid records that the world's tree lists. A mover's are not among them."""
    children = bsp.nodes["children"][np.concatenate(bsp.levels())]
    leaves = bsp.leaves[~children[children < 0]]
    numbers = np.unique(listed[runs(leaves[first], leaves[count])])
    # The shader of a flat surface has not been checked.
    contents = bsp.shaders["contents"].take(records["shader"][numbers], mode="clip")
    return np.asarray(numbers[contents & maps.CONTENTS_SOLID != 0])


def _brushes(bsp: Bsp) -> Shape:
    chosen = bsp.brushes[_solid(bsp, bsp.brushes, bsp.leaf_brushes, "first_brush", "brushes")]
    return brushes.faces(*sides_and_bounds(bsp, chosen))


def sides_and_bounds(bsp: Bsp, chosen: Array) -> tuple[brushes.Sides, Array]:
    """Of these records of brushes."""
    planes = bsp.planes[bsp.sides["plane"]]
    used = planes[runs(chosen["first_side"], chosen["sides"])]
    axial = chosen["first_side"][:, None] + np.arange(6)
    if not all(np.isfinite(each).all() for each in (used["normal"], used["dist"], planes["dist"][axial])):
        raise BadInput("a brush has a plane that is not finite")
    normal = used["normal"].astype(float)
    if not (length := np.sqrt(dots(normal, normal))).all():
        raise BadInput("a brush has a plane with no normal")
    brush = np.arange(len(chosen)).repeat(chosen["sides"])
    bounds = planes["dist"][axial].reshape(-1, 3, 2).transpose(0, 2, 1) * np.array([[-1.0], [1.0]])
    return brushes.Sides(brush, normal / length[:, None], used["dist"] / length), bounds


def _patches(bsp: Bsp) -> list[Shape]:
    numbers = _solid(bsp, bsp.surfaces, bsp.leaf_surfaces, "first_surface", "surfaces")
    corners = patch_triangles(bsp, numbers[bsp.surfaces["type"][numbers] == PATCH]).reshape(-1, 3)
    return surface(corners, np.arange(len(corners)).reshape(-1, 3))


def patch_triangles(bsp: Bsp, numbers: Array) -> Array:
    """Two for each cell of these patches, as (n, 3, 3)."""
    cells = [
        np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], 2).reshape(-1, 4, 3)
        for grid in patches.grids(bsp, numbers)
    ]
    return np.concatenate([np.zeros((0, 4, 3)), *cells])[:, [0, 1, 2, 2, 3, 0]].reshape(-1, 3, 3)

"""A Quake 3 map as an obstacle: convex solids and triangles. This is all that scenes know of maps."""

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.geometry import FacetGroup, brushes, dots, mesh_facets, runs
from verimove.maps import PATCH, Bsp, patch_grids
from verimove.scene.items import Map


def map_facets(item: Map) -> list[FacetGroup]:
    """Load the map, and give the facets of its solid brushes and patches."""
    world = maps.arena() if item.path is None else maps.load(item.path, item.map)
    with reading(world.source):
        groups = [_brushes(world.bsp), *_patches(world.bsp)]
    return [group._replace(vertices=group.vertices * item.scale) for group in groups]


def _solid(bsp: Bsp, records: Array, listed: Array, first: str, count: str) -> Array:
    """The numbers of the solid records that the world's tree lists, which leaves out inline models."""
    children = bsp.nodes["children"][np.concatenate(bsp.levels())]
    leaves = bsp.leaves[~children[children < 0]]
    numbers = np.unique(listed[runs(leaves[first], leaves[count])])
    # The shader of a flat surface has not been checked.
    contents = bsp.shaders["contents"].take(records["shader"][numbers], mode="clip")
    return np.asarray(numbers[contents & maps.CONTENTS_SOLID != 0])


def _brushes(bsp: Bsp) -> FacetGroup:
    chosen = bsp.brushes[_solid(bsp, bsp.brushes, bsp.leaf_brushes, "first_brush", "brushes")]
    return brushes.brush_facets(*sides_and_bounds(bsp, chosen))


def sides_and_bounds(bsp: Bsp, chosen: Array) -> tuple[brushes.Sides, Array]:
    """The sides, with unit normals, and the AABBs of the `chosen` rows of `bsp.brushes`."""
    planes = bsp.planes[bsp.sides["plane"]]
    used = planes[runs(chosen["first_side"], chosen["sides"])]
    axial = chosen["first_side"][:, None] + np.arange(maps.bsp.AXIAL_SIDES)
    if not all(np.isfinite(each).all() for each in (used["normal"], used["dist"], planes["dist"][axial])):
        raise BadInput("a brush has a plane that is not finite")
    normal = used["normal"].astype(float)
    length = np.sqrt(dots(normal, normal))
    if not length.all():
        raise BadInput("a brush has a plane with no normal")
    brush = np.arange(len(chosen)).repeat(chosen["sides"])
    bounds = planes["dist"][axial].reshape(-1, 3, 2).transpose(0, 2, 1) * np.array([[-1.0], [1.0]])
    return brushes.Sides(brush, normal / length[:, None], used["dist"] / length), bounds


def _patches(bsp: Bsp) -> list[FacetGroup]:
    numbers = _solid(bsp, bsp.surfaces, bsp.leaf_surfaces, "first_surface", "surfaces")
    corners = patch_triangles(bsp, numbers[bsp.surfaces["type"][numbers] == PATCH]).reshape(-1, 3)
    return mesh_facets(corners, np.arange(len(corners)).reshape(-1, 3))


def patch_triangles(bsp: Bsp, numbers: Array) -> Array:
    """Two triangles for each cell of these patches, as (n, 3, 3)."""
    cells = [
        np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], 2).reshape(-1, 4, 3)
        for grid in patch_grids(bsp, numbers)
    ]
    return np.concatenate([np.zeros((0, 4, 3)), *cells])[:, [0, 1, 2, 2, 3, 0]].reshape(-1, 3, 3)

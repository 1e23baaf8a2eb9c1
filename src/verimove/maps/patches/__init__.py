"""Curved surfaces as collision sees them: flat facets with bevels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.lowlevel.structs import allocate
from verimove.maps.bsp import PATCH, Bsp
from verimove.maps.patches import facets
from verimove.maps.patches.bevels import Facet
from verimove.maps.patches.grid import MAX_GRID, Grid, flatten_patch
from verimove.maps.patches.planes import MAX_PLANES

MAX_PATCHES = 1 << 16
MAX_MAP_FACETS = 1 << 18
MAX_COORDINATE = 1 << 20
MAX_EFFORT = 1 << 30  # plane comparisons: a few seconds

_FAILURES = {
    facets.TOO_CURVED: f"needs more than the limit of {MAX_GRID} lines",
    facets.TOO_MANY_PLANES: f"needs more than the limit of {MAX_PLANES} planes",
    facets.TOO_MANY_FACETS: f"needs more than the limit of {facets.MAX_FACETS} facets",
}


@dataclass(frozen=True)
class Patches:
    """The first four have a row a patch. The planes and facets of all patches lie end to end."""

    surface: Array
    bounds: Array
    plane_counts: Array
    facet_counts: Array
    planes: Array
    facets: Array  # their plane numbers count from the patch's first plane


def cut(bsp: Bsp) -> Patches:
    numbers = np.flatnonzero(bsp.surfaces["type"] == PATCH)
    if len(numbers) > MAX_PATCHES:
        raise BadInput(f"{len(numbers)} patches are past the limit of {MAX_PATCHES}")
    bounds = np.zeros((len(numbers), 2, 3), np.float32)
    planes = []
    pieces = []
    total = 0
    room = allocate(facets.Workbench, 1)
    bench = room[0]
    known = bench["known"]
    for patch, number in enumerate(numbers.tolist()):
        control = _control_points(bsp, number)
        outcome = facets.cut_patch.call(room, control, control.shape[1], control.shape[0])
        if outcome != facets.DONE:
            raise BadInput(f"the patch of surface {number} {_FAILURES[outcome]}")
        total += bench["count"]
        if total > MAX_MAP_FACETS or known["effort"] > MAX_EFFORT:
            raise BadInput(f"the patches are past the limit of {MAX_MAP_FACETS} facets or that of work")
        bounds[patch] = bench["lo"][:3], bench["hi"][:3]
        planes.append(known["planes"][: known["count"]].tobytes())
        pieces.append(bench["facets"][: bench["count"]].tobytes())
    plane_counts, all_planes = _joined(planes, np.dtype((np.float32, 4)))
    facet_counts, all_facets = _joined(pieces, Facet.dtype)
    return Patches(numbers, bounds, plane_counts, facet_counts, all_planes, all_facets)


def grids(bsp: Bsp, numbers: Array) -> Iterator[Array]:
    """For each of these patches, the corners of its cells, in rows and columns. `cut` has checked them."""
    room = allocate(Grid, 1)
    grid = room[0]
    points = grid["points"].reshape(MAX_GRID, MAX_GRID, 4)
    for number in numbers.tolist():
        control = _control_points(bsp, number)
        flatten_patch.call(room, control, control.shape[1], control.shape[0])
        yield points[: grid["columns"], : grid["rows"], :3].copy()


def _joined(parts: list[bytes], record: np.dtype[np.void]) -> tuple[Array, Array]:
    counts = np.array([len(part) // record.itemsize for part in parts], np.intp)
    return counts, np.frombuffer(b"".join(parts), record)


def _control_points(bsp: Bsp, number: int) -> Array:
    surface = bsp.surfaces[number]
    width = int(surface["width"])
    height = int(surface["height"])
    first = int(surface["first_vertex"])
    if not all(3 <= side <= MAX_GRID and side % 2 for side in (width, height)):
        raise BadInput(
            f"the patch of surface {number} is {width} by {height}; sides are odd, 3 to {MAX_GRID}"
        )
    control = np.zeros((height * width, 4), np.float32)
    control[:, :3] = bsp.vertices["position"][first : first + width * height]
    if not abs(control).max() <= MAX_COORDINATE:
        raise BadInput(f"the patch of surface {number} has a point that is NaN or beyond {MAX_COORDINATE}")
    return control.reshape(height, width, 4)

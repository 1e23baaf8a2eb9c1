"""Depth images of the collision geometry: what a trace through each pixel would find, at far less cost.

The z-buffer holds *nearness*, which is 1 / the depth along the view's axis. The nearness at which a pixel's
ray crosses a plane is linear in the pixel's column and row. So a convex shape is drawn straight from its
planes: the ray enters at the least nearness of those that face the eye, and leaves at the greatest of the
others.

The BVH is walked from front to back. The buffer is cut into tiles, each of which knows its farthest pixel, so
that a hidden node or shape is culled by its AABB (hierarchical z).
"""

import math
from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import inline, kernel
from verimove.geometry import runs
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Inline, Ptr, Struct, UInt8, Vec, allocate
from verimove.lowlevel.vectors import (
    ceil,
    f32,
    floor,
    lane_numbers,
    least,
    maximum,
    minimum,
    splat,
    vec,
    where,
)
from verimove.maps.collision.bvh import AABB_LIMIT, LANES, UNUSED, Aabb8
from verimove.maps.collision.clip_map import (
    FACET,
    LEAF,
    PATCH,
    REGULAR_LIMIT,
    SURFACE_CLIP_EPSILON,
    ClipShape,
    Tracer,
)
from verimove.maps.collision.entity_clip import rotated_to_model
from verimove.maps.collision.narrow_phase import dot_normals
from verimove.maps.collision.prepare import ClipMap

HALF_BRIGHT_DEPTH = f32(256)  # a pixel is 255 * this / (this + depth)
_TILE = 8  # pixels along each side
_VECS_IN_ROW = _TILE // 4
_VECS_IN_TILE = _TILE * _VECS_IN_ROW
_TILE_RADIUS = f32((_TILE - 1) / 2)
_INFINITY = f32(math.inf)
_TINY = f32(1e-3)  # map units: the nearest that the eye is taken to be to a plane
_BRIGHTEST = f32(255)


class _Tile(Struct):
    nearness: Annotated[Ptr[Vec], Inline(_VECS_IN_TILE)]  # row by row


class _ScreenPlane(Struct):
    """The nearness at which rays cross a plane."""

    at_centre: float  # of the image
    per_column: float
    per_row: float
    spread: float  # the most by which it differs within a tile from the value in the tile's middle
    faces_eye: bool


class _ScreenBounds(Struct):
    """The tiles that an AABB may cover, and a bound on its nearness."""

    first_column: int
    last_column: int
    first_row: int
    last_row: int
    nearness: float
    id: int  # as in the BVH


class _Camera(Struct):
    """A view, in the frame of the model that is being drawn."""

    eye: Vec
    forward: Vec
    right: Vec  # by which a ray's direction changes from one column to the next
    down: Vec
    from_x: Vec  # these three take an offset from the eye to (columns * depth, rows * depth, depth)
    from_y: Vec
    from_z: Vec


class DepthBuffer(Struct):
    """The size of the images, and one thread's room to draw them in."""

    centre: Vec  # the column and row of the view's axis
    tiles: Ptr[_Tile]
    farthest: Ptr[float]  # the least nearness in each tile
    planes: Ptr[_ScreenPlane]  # of the shape that is being drawn
    stack: Ptr[_ScreenBounds]
    world_contents: Ptr[int]  # of each shape; 0 unless it is a part of the world
    pixel_size: float  # at a depth of 1
    width: int
    height: int
    tile_columns: int
    tile_rows: int


class DepthScratch:
    """`buffer` is a `DepthBuffer` for images of a map. `field_of_view` is in degrees, from left to right."""

    def __init__(self, clip_map: ClipMap, height: int, width: int, field_of_view: float) -> None:
        columns = -(-width // _TILE)
        rows = -(-height // _TILE)
        most_groups = int(clip_map.arrays["shapes"]["count"].max(initial=0))
        self._arrays: dict[str, Array] = {
            "tiles": allocate(_Tile, rows * columns),
            "farthest": np.zeros(rows * columns, np.float32),
            "planes": allocate(_ScreenPlane, 4 * most_groups),
            "stack": allocate(_ScreenBounds, LANES * len(clip_map.arrays["bvh"]) + 1),
            "world_contents": _world_contents(clip_map),
        }
        self.buffer = allocate(DepthBuffer, 1)
        for name, array in self._arrays.items():
            self.buffer[name] = address_of(array)
        self.buffer["centre"] = (width - 1) / 2, (height - 1) / 2, 0, 0
        self.buffer["pixel_size"] = 2 * math.tan(math.radians(field_of_view) / 2) / width
        self.buffer[["width", "height", "tile_columns", "tile_rows"]] = width, height, columns, rows


def _world_contents(clip_map: ClipMap) -> Array:
    """The BVH has the shapes of every leaf, but some compilers also write doors' leaves, off the tree."""
    nodes, shapes, lists = (clip_map.arrays[name] for name in ("nodes", "shapes", "lists"))
    is_reached = np.zeros(len(nodes), bool)
    level = np.zeros(1, int)
    while len(level):
        is_reached[level] = True
        inner = level[nodes["kind"][level] != LEAF]
        level = np.union1d(nodes["front"][inner], nodes["back"][inner])

    def listed(firsts: Array, counts: Array) -> Array:
        groups = lists[runs(firsts, counts)]
        return np.unique(groups["ids"][groups["bounds"][:, :LANES] != UNUSED])

    leaves = nodes[is_reached & (nodes["kind"] == LEAF)]
    numbers = listed(leaves["front"], leaves["back"])
    patches = shapes[numbers[shapes["kind"][numbers] == PATCH]]
    numbers = np.append(numbers, listed(patches["first"], patches["count"]))
    contents = np.zeros(len(shapes), np.int32)
    contents[numbers] = shapes["contents"][numbers]
    return contents


@kernel
def draw_depth(
    tracer: Tracer,
    buffer: DepthBuffer,
    eye: Vec,
    forward: Vec,
    right: Vec,
    up: Vec,
    mask: int,
    image: Ptr[UInt8],
) -> None:
    """Draw the shapes of the world and of its solids that have contents of `mask`. Where there is none, 0.

    The world must be regular, or it has no BVH. A shape that the eye is in is not drawn.
    """
    _clear(buffer)
    camera = local(_Camera)
    _aim(camera, buffer, eye, forward, right, up)
    _draw_world(tracer, buffer, camera, mask)
    for index in range(tracer.solid_count):
        solid = tracer.solids[index]
        local_eye = rotated_to_model(solid, eye - solid.origin)
        local_forward = rotated_to_model(solid, forward)
        _aim(
            camera,
            buffer,
            local_eye,
            local_forward,
            rotated_to_model(solid, right),
            rotated_to_model(solid, up),
        )
        _draw_model(tracer, buffer, camera, solid.root, mask)
    _write_bytes(buffer, image)


@inline
def _aim(camera: _Camera, buffer: DepthBuffer, eye: Vec, forward: Vec, right: Vec, up: Vec) -> None:
    camera.eye = eye
    camera.forward = forward
    camera.right = right * buffer.pixel_size
    camera.down = -up * buffer.pixel_size
    across = right / buffer.pixel_size
    down = -up / buffer.pixel_size
    camera.from_x = vec(across.x, down.x, forward.x)
    camera.from_y = vec(across.y, down.y, forward.y)
    camera.from_z = vec(across.z, down.z, forward.z)


@inline
def _clear(buffer: DepthBuffer) -> None:
    """Pixels past the image's edges are made as near as can be, so that they stop no culling."""
    for tile_row in range(buffer.tile_rows):
        for tile_column in range(buffer.tile_columns):
            tile = tile_row * buffer.tile_columns + tile_column
            buffer.farthest[tile] = f32(0)
            for index in range(_VECS_IN_TILE):
                columns = lane_numbers() + f32(tile_column * _TILE + index % _VECS_IN_ROW * 4)
                width = buffer.width if tile_row * _TILE + index // _VECS_IN_ROW < buffer.height else 0
                buffer.tiles[tile].nearness[index] = where(
                    columns < f32(width), splat(f32(0)), splat(_INFINITY)
                )


@inline
def _write_bytes(buffer: DepthBuffer, image: Ptr[UInt8]) -> None:
    for row in range(buffer.height):
        tiles = buffer.tiles + row // _TILE * buffer.tile_columns
        for first in range(0, buffer.width, 4):
            nearness = tiles[first // _TILE].nearness[row % _TILE * _VECS_IN_ROW + first % _TILE // 4]
            darkness = splat(_BRIGHTEST) / (nearness * HALF_BRIGHT_DEPTH + f32(1))
            brightness = splat(_BRIGHTEST + f32(0.5)) - darkness
            for lane in range(min(4, buffer.width - first)):
                image[row * buffer.width + first + lane] = int(brightness[lane])


@inline
def _draw_world(tracer: Tracer, buffer: DepthBuffer, camera: _Camera, mask: int) -> None:
    stack = buffer.stack
    pending = _push_children(buffer, camera, tracer.bvh[0], 0)
    while pending:
        pending -= 1
        bounds = stack[pending]
        if bounds.id < 0:
            if buffer.world_contents[~bounds.id] & mask:
                _draw_shape(tracer, buffer, camera, tracer.shapes[~bounds.id], bounds)
        elif not _is_hidden(buffer, bounds):
            pending = _push_children(buffer, camera, tracer.bvh[bounds.id], pending)


@inline
def _push_children(buffer: DepthBuffer, camera: _Camera, node: Aabb8, first: int) -> int:
    """Put those that are in view on the stack, the nearest on top, and return its new height."""
    stack = buffer.stack
    child = local(_ScreenBounds)
    pending = first
    for lane in range(LANES):
        if _project(buffer, camera, node, lane, child):
            place = pending
            while place > first and stack[place - 1].nearness > child.nearness:
                copy(stack[place], stack[place - 1])
                place -= 1
            copy(stack[place], child)
            pending += 1
    return pending


@inline
def _draw_model(tracer: Tracer, buffer: DepthBuffer, camera: _Camera, root: int, mask: int) -> None:
    leaf = tracer.nodes[root]
    bounds = local(_ScreenBounds)
    for slot in range(leaf.back * LANES):
        if not _project(buffer, camera, tracer.lists[leaf.front + slot // LANES], slot % LANES, bounds):
            continue
        shape = tracer.shapes[bounds.id]
        if not shape.contents & mask:
            continue
        if shape.kind != PATCH:
            _draw_shape(tracer, buffer, camera, shape, bounds)
            continue
        for facet in range(shape.count * LANES):
            if _project(buffer, camera, tracer.lists[shape.first + facet // LANES], facet % LANES, bounds):
                _draw_shape(tracer, buffer, camera, tracer.shapes[bounds.id], bounds)


@inline
def _corner(group: Aabb8, first_row: int, lane: int) -> Vec:
    rows = group.bounds + (first_row * LANES + lane)
    return vec(f32(rows[0]), f32(rows[LANES]), f32(rows[2 * LANES]))


@kernel
def _project(buffer: DepthBuffer, camera: _Camera, group: Aabb8, lane: int, bounds: _ScreenBounds) -> bool:
    """Fill `bounds` for one AABB of a group. Returns False if it surely covers no pixel."""
    if group.bounds[lane] == UNUSED:
        return False
    lo = _corner(group, 0, lane)
    hi = _corner(group, 3, lane)
    lo = where(lo < -AABB_LIMIT, splat(-REGULAR_LIMIT), lo)  # it was clamped
    hi = where(hi > AABB_LIMIT, splat(REGULAR_LIMIT), hi)
    offset = (lo + hi) * f32(0.5) - camera.eye
    half = (hi - lo) * f32(0.5)
    middle = camera.from_x * offset.x + camera.from_y * offset.y + camera.from_z * offset.z
    reach = abs(camera.from_x) * half.x + abs(camera.from_y) * half.y + abs(camera.from_z) * half.z
    low = middle - reach
    high = middle + reach
    if not high.z > _TINY:
        return False
    nearest = f32(1) / max(low.z, _TINY)
    farthest = f32(1) / high.z
    first = ceil(maximum(minimum(low * nearest, low * farthest) + buffer.centre, splat(f32(0))))
    last = floor(minimum(maximum(high * nearest, high * farthest) + buffer.centre, buffer.centre * f32(2)))
    if first.x > last.x or first.y > last.y:
        return False
    bounds.first_column = int(first.x) // _TILE
    bounds.last_column = int(last.x) // _TILE
    bounds.first_row = int(first.y) // _TILE
    bounds.last_row = int(last.y) // _TILE
    bounds.nearness = nearest
    bounds.id = group.ids[lane]
    return True


@inline
def _is_hidden(buffer: DepthBuffer, bounds: _ScreenBounds) -> bool:
    for row in range(bounds.first_row, bounds.last_row + 1):
        for column in range(bounds.first_column, bounds.last_column + 1):
            if bounds.nearness > buffer.farthest[row * buffer.tile_columns + column]:
                return False
    return True


@kernel
def _draw_shape(
    tracer: Tracer, buffer: DepthBuffer, camera: _Camera, shape: ClipShape, bounds: _ScreenBounds
) -> None:
    if _is_hidden(buffer, bounds):
        return
    count = _project_planes(tracer, buffer, camera, shape)
    if not count:
        return
    for row in range(bounds.first_row, bounds.last_row + 1):
        for column in range(bounds.first_column, bounds.last_column + 1):
            if bounds.nearness > buffer.farthest[row * buffer.tile_columns + column]:
                _draw_in_tile(buffer, count, column, row)


@inline
def _project_planes(tracer: Tracer, buffer: DepthBuffer, camera: _Camera, shape: ClipShape) -> int:
    """Fill `buffer.planes`, and return their count; or 0 if the eye is in the shape, or behind a facet.

    As for a trace, each plane is moved out by the epsilon. That also gives a facet some thickness.
    """
    count = 0
    is_outside = False
    for index in range(shape.count):
        group = tracer.planes[shape.first + index]
        heights = (dot_normals(group, camera.eye) - group.dist) * group.sign - SURFACE_CLIP_EPSILON
        if shape.kind == FACET and index == 0 and not heights.x > f32(0):
            return 0
        scale = -group.sign / where(abs(heights) < _TINY, splat(-_TINY), heights)
        at_centre = dot_normals(group, camera.forward) * scale
        per_column = dot_normals(group, camera.right) * scale
        per_row = dot_normals(group, camera.down) * scale
        spread = (abs(per_column) + abs(per_row)) * _TILE_RADIUS
        for lane in range(4):
            if group.dist[lane] < _INFINITY:
                plane = buffer.planes[count]
                plane.at_centre = at_centre[lane]
                plane.per_column = per_column[lane]
                plane.per_row = per_row[lane]
                plane.spread = spread[lane]
                plane.faces_eye = heights[lane] >= _TINY
                is_outside |= plane.faces_eye
                count += 1
    return count if is_outside else 0


@inline
def _nearness_at(plane: _ScreenPlane, x: float, y: float) -> float:
    return plane.at_centre + plane.per_column * x + plane.per_row * y


@inline
def _draw_in_tile(buffer: DepthBuffer, plane_count: int, column: int, row: int) -> None:
    """Bounds on each plane's nearness cull most tiles, and in the rest leave few planes that matter."""
    tile = row * buffer.tile_columns + column
    x = f32(column * _TILE) + _TILE_RADIUS - buffer.centre.x
    y = f32(row * _TILE) + _TILE_RADIUS - buffer.centre.y
    least_entry = _INFINITY
    greatest_entry = _INFINITY
    least_exit = buffer.farthest[tile]
    for index in range(plane_count):
        plane = buffer.planes[index]
        middle = _nearness_at(plane, x, y)
        if plane.faces_eye:
            least_entry = min(least_entry, middle - plane.spread)
            greatest_entry = min(greatest_entry, middle + plane.spread)
        else:
            least_exit = max(least_exit, middle - plane.spread)
    if not greatest_entry > least_exit:
        return

    entries = local(_Tile).nearness
    exits = local(_Tile).nearness
    for part in range(_VECS_IN_TILE):
        entries[part] = splat(_INFINITY)
        exits[part] = splat(f32(0))
    for index in range(plane_count):
        plane = buffer.planes[index]
        middle = _nearness_at(plane, x, y)
        if plane.faces_eye and middle - plane.spread <= greatest_entry:
            for part in range(_VECS_IN_TILE):
                entries[part] = minimum(entries[part], _nearness_in_part(plane, middle, part))
        elif not plane.faces_eye and middle + plane.spread >= least_entry:
            for part in range(_VECS_IN_TILE):
                exits[part] = maximum(exits[part], _nearness_in_part(plane, middle, part))

    pixels = buffer.tiles[tile].nearness
    farthest = splat(_INFINITY)
    for part in range(_VECS_IN_TILE):
        pixels[part] = where(entries[part] >= exits[part], maximum(pixels[part], entries[part]), pixels[part])
        farthest = minimum(farthest, pixels[part])
    buffer.farthest[tile] = least(farthest)


@inline
def _nearness_in_part(plane: _ScreenPlane, middle: float, part: int) -> Vec:
    """For four pixels of a tile, given the nearness in its middle."""
    columns = lane_numbers() + (f32(part % _VECS_IN_ROW * 4) - _TILE_RADIUS)
    return columns * plane.per_column + middle + plane.per_row * (f32(part // _VECS_IN_ROW) - _TILE_RADIUS)

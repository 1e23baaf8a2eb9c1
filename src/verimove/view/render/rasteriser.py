"""A software rasteriser in NumPy, which draws an animation's triangles for a picture.

It has an orthographic camera, back-face culling, a z-buffer and supersampling. Screen coordinates are a
column, a row and a depth, all in pixels.
"""

import itertools

import numpy as np

from verimove.arguments import Array
from verimove.geometry import Polygons, runs
from verimove.view.render import mesh
from verimove.view.render.animation import TRIANGLES, Layer, Viewpoint
from verimove.view.render.palette import BACKGROUND

_SUPERSAMPLING = 2  # samples along each side of a pixel
_FILL = 0.96  # the share of the image that the subject takes
_CREASE_BRIGHTNESS = 0.72  # of the line between two planes
_MIN_AREA = 1e-6  # of a triangle on the screen; a smaller one is seen edge on
# A z-buffer entry has the depth in its high bits and the triangle in its low, so the least is nearest.
_TRIANGLE_BITS = 26
_DEPTH_BITS = 36
_NO_TRIANGLE = np.iinfo(np.int64).max
_BATCH_PIXELS = 1 << 21


class Camera:
    """An orthographic camera at a viewpoint, zoomed so that `points` fit into an image of this size."""

    def __init__(self, viewpoint: Viewpoint, points: Array, width: int, height: int) -> None:
        level = np.array([np.cos(viewpoint.yaw), np.sin(viewpoint.yaw), 0])
        forward = np.cos(viewpoint.pitch) * level - np.array([0, 0, np.sin(viewpoint.pitch)])
        right = np.cross(level, (0, 0, 1))
        self._axes = np.array([right, np.cross(forward, right), forward]).T
        rotated = points @ self._axes
        low = rotated.min(0)
        high = rotated.max(0)
        self.zoom = _FILL / ((high - low)[:2] / (width, height)).max()  # pixels to the unit
        self._shift = np.array([width / 2, height / 2, 0]) - self.zoom * (low + high) / 2
        self.width = width
        self.height = height
        self.cut_height = viewpoint.cut_height

    def project(self, points: Array) -> Array:
        """The screen coordinates of each point."""
        return np.asarray(points @ self._axes * self.zoom + self._shift)


def render(layers: list[Layer], camera: Camera) -> tuple[Array, Array, list[Layer]]:
    """Returns the image, the depth of what is opaque at each pixel, and the layers that can be seen in it."""
    layers = [each for each in layers if each.visible and each.kind == TRIANGLES]
    width = camera.width * _SUPERSAMPLING
    height = camera.height * _SUPERSAMPLING
    image = np.full((height, width, 3), BACKGROUND, np.uint8)
    opaque_depths = np.full((height, width), np.inf)
    seen: list[Layer] = []
    for opacity in sorted({each.opacity for each in layers}, reverse=True):
        group = [each for each in layers if each.opacity == opacity]
        parts = [front_faces(each, camera) for each in group]
        triangles, colours = map(np.concatenate, zip(*parts, strict=True))
        nearest, depths = rasterise(triangles * _SUPERSAMPLING, width, height)
        drawn = depths < opaque_depths + _SUPERSAMPLING
        creases = _creases(triangles, nearest)[drawn]
        brightness = np.where(creases, np.float32(_CREASE_BRIGHTNESS), np.float32(1))
        paint = colours[nearest[drawn]] * brightness[:, None]
        if opacity == 1:
            image[drawn] = paint
            opaque_depths = depths
        else:
            image[drawn] = opacity * paint + np.float32(1 - opacity) * image[drawn]
        layer_of = np.arange(len(group)).repeat([len(each) for each, _ in parts])
        seen += itertools.compress(group, np.bincount(layer_of[nearest[drawn]], minlength=len(group)))
    return _downsample(image), opaque_depths[::_SUPERSAMPLING, ::_SUPERSAMPLING] / _SUPERSAMPLING, seen


def _downsample(image: Array) -> Array:
    step = _SUPERSAMPLING
    sums = sum(image[row::step, column::step].astype(np.uint16) for row, column in np.ndindex(step, step))
    return np.asarray(sums // step**2, np.uint8)


def _below_cut(layer: Layer, cut_height: float) -> Polygons:
    polygons = Polygons(np.arange(len(layer.vertices)).repeat(3), layer.vertices.reshape(-1, 3).astype(float))
    return mesh.clip_by_plane(polygons, np.array([0.0, 0.0, 1.0]), cut_height) if layer.cuttable else polygons


def section_lines(layer: Layer, camera: Camera) -> Array:
    """The lines on the screen along which a layer is cut. They also show the walls that are turned away."""
    edges = mesh.polygon_edges(_below_cut(layer, camera.cut_height))
    return camera.project(edges[(edges[..., 2] == camera.cut_height).all(1)])[..., :2]


def front_faces(layer: Layer, camera: Camera) -> tuple[Array, Array]:
    """The projected triangles that are below the cut, front-facing and on screen; and their colours."""
    triangles, _, originals = mesh.triangulate(_below_cut(layer, camera.cut_height))
    triangles = camera.project(triangles)
    low = triangles[..., :2].min(1)
    high = triangles[..., :2].max(1)
    on_screen = ((high > 0) & (low < (camera.width, camera.height))).all(1)
    kept = on_screen & (mesh.area_vectors(triangles)[:, 2] < -_MIN_AREA)
    return triangles[kept], layer.primitive_colours()[originals[kept]]


def _creases(triangles: Array, nearest: Array) -> Array:
    """The pixels whose triangle lies in another plane than that of the pixel above or to the left."""
    normals = mesh.normals(triangles)
    # Planes differ if their distances do by half a pixel, or a component of their normals by 1/16.
    planes = np.column_stack([normals * 8, (normals * triangles[:, 0]).sum(1)]).astype(np.float32)
    planes = np.vstack([planes, np.full(4, 1e9)])  # row -1, for the background
    creases = np.zeros(nearest.shape, bool)
    vertical = nearest[1:], nearest[:-1], creases[1:]
    horizontal = nearest[:, 1:], nearest[:, :-1], creases[:, 1:]
    for here, neighbour, marks in (vertical, horizontal):
        changes = here != neighbour
        marks[changes] |= abs(planes[here[changes]] - planes[neighbour[changes]]).max(1) > 0.5
    return creases


def rasterise(triangles: Array, width: int, height: int) -> tuple[Array, Array]:
    """For each pixel, the index of the nearest triangle or -1, and its depth or infinity.

    The triangles are in screen coordinates, and none is seen edge on.
    """
    near = triangles[..., 2].min(initial=0)
    depth_step = np.ptp(np.append(triangles[..., 2], [0, 1])) / (1 << _DEPTH_BITS)
    triangle, row, left, length = _scanline_spans(triangles, width, height)
    anchor = triangles[triangle, 0]
    normals = mesh.area_vectors(triangles)
    slopes = (-normals[:, :2] / normals[:, 2:])[triangle]  # of the depth, by column and by row
    left_depth = anchor[:, 2] + ((np.column_stack([left, row]) + 0.5 - anchor[:, :2]) * slopes).sum(1)
    buffer = np.full(width * height, _NO_TRIANGLE)
    stops = length.cumsum().searchsorted(np.arange(_BATCH_PIXELS, length.sum(), _BATCH_PIXELS))
    for spans in np.split(np.arange(len(triangle)), stops):
        lengths = length[spans]
        along = runs(np.zeros_like(lengths), lengths)
        firsts = (left_depth[spans] - near) / depth_step
        rises = slopes[spans, 0] / depth_step
        depths = (firsts.repeat(lengths) + along * rises.repeat(lengths)).clip(0, 1 << _DEPTH_BITS)
        entries = depths.astype(np.int64) << _TRIANGLE_BITS | triangle[spans].repeat(lengths)
        np.minimum.at(buffer, (row[spans] * width + left[spans]).repeat(lengths) + along, entries)
    entries = buffer.reshape(height, width)
    empty = entries == _NO_TRIANGLE
    nearest = entries & (1 << _TRIANGLE_BITS) - 1
    depths = (entries >> _TRIANGLE_BITS) * depth_step + near
    return np.where(empty, -1, nearest), np.where(empty, np.inf, depths)


def _scanline_spans(triangles: Array, width: int, height: int) -> tuple[Array, Array, Array, Array]:
    """For each row of each triangle: the triangle, the row, its first pixel and how many it has."""
    top = _first_pixel(triangles[..., 1].min(1), height)
    bottom = _first_pixel(triangles[..., 1].max(1), height)
    triangle = np.arange(len(triangles)).repeat(bottom - top)
    row = runs(top, bottom - top)
    x, y = triangles[triangle, :, :2].T
    centre = row + 0.5
    next_x = np.roll(x, 1, 0)
    next_y = np.roll(y, 1, 0)
    crosses = (y <= centre) != (next_y <= centre)
    columns = x + (next_x - x) * (centre - y) / np.where(crosses, next_y - y, 1)
    left = _first_pixel(np.where(crosses, columns, np.inf).min(0), width)
    right = _first_pixel(np.where(crosses, columns, -np.inf).max(0), width)
    return triangle, row, left, np.maximum(right - left, 0)


def _first_pixel(coordinates: Array, size: int) -> Array:
    """The first pixel whose centre is at or past each coordinate."""
    return np.asarray(np.ceil(coordinates - 0.5).clip(0, size).astype(np.int64))

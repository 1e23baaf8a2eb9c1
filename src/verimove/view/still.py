"""The scenery of a stage as an image, seen as the page first shows it but without perspective."""

import itertools

import numpy as np

from verimove.arguments import Array
from verimove.geometry import Polygons
from verimove.view import faces, raster
from verimove.view.stage import BACKGROUND, FACES, Layer, Sight

_FINE = 2  # samples along a pixel
_CREASE = 0.72  # the brightness of the line between two planes
_LEAST_AREA = 1e-6


class Camera:
    """Fits some points into an image."""

    def __init__(self, sight: Sight, points: Array, width: int, height: int) -> None:
        level = np.array([np.cos(sight.heading), np.sin(sight.heading), 0])
        ahead = np.cos(sight.pitch) * level - np.array([0, 0, np.sin(sight.pitch)])
        right = np.cross(level, (0, 0, 1))
        self._axes = np.array([right, np.cross(ahead, right), ahead]).T
        seen = points @ self._axes
        low = seen.min(0)
        high = seen.max(0)
        self.zoom = 0.96 / ((high - low)[:2] / (width, height)).max()  # pixels to the unit
        self._shift = np.array([width / 2, height / 2, 0]) - self.zoom * (low + high) / 2
        self.width = width
        self.height = height
        self.cut = sight.cut

    def __call__(self, points: Array) -> Array:
        """The column, row and depth of each."""
        return np.asarray(points @ self._axes * self.zoom + self._shift)


def image(layers: list[Layer], camera: Camera) -> tuple[Array, Array, list[Layer]]:
    """The colours, the depths of what is solid, and the layers that can be seen."""
    layers = [each for each in layers if each.shown and each.corners.shape[1] == FACES]
    size = camera.width * _FINE, camera.height * _FINE
    colours = np.full((*size[::-1], 3), BACKGROUND, np.uint8)
    depths = np.full(size[::-1], np.inf)
    seen: list[Layer] = []
    for opacity in sorted({each.opacity for each in layers}, reverse=True):
        group = [each for each in layers if each.opacity == opacity]
        parts = [facing(each, camera) for each in group]
        triangles, paints = map(np.concatenate, zip(*parts, strict=True))
        face, depth = raster.nearest(triangles * _FINE, *size)
        nearer = depth < depths + _FINE
        tones = np.where(_creases(triangles, face)[nearer], np.float32(_CREASE), np.float32(1))
        paint = paints[face[nearer]] * tones[:, None]
        colours[nearer] = (
            paint if opacity == 1 else opacity * paint + np.float32(1 - opacity) * colours[nearer]
        )
        depths = depth if opacity == 1 else depths
        owners = np.arange(len(group)).repeat([len(each[0]) for each in parts])
        seen += itertools.compress(group, np.bincount(owners[face[nearer]], minlength=len(group)))
    coarse = sum(colours[y::_FINE, x::_FINE].astype(np.uint16) for y, x in np.ndindex(_FINE, _FINE))
    return (np.asarray(coarse) // _FINE**2).astype(np.uint8), depths[::_FINE, ::_FINE] / _FINE, seen


def _under_the_cut(layer: Layer, cut: float) -> Polygons:
    corners = layer.corners.reshape(-1, 3).astype(float)
    polygons = Polygons(np.arange(len(layer.corners)).repeat(3), corners)
    up = np.broadcast_to((0.0, 0.0, 1.0), corners.shape)
    return polygons.clipped(up, np.full(len(corners), cut), 0.0) if layer.scenery else polygons


def section(layer: Layer, camera: Camera) -> Array:
    """The lines along which its faces are cut. They show the walls that are turned away, too."""
    polygons = _under_the_cut(layer, camera.cut)
    lines = np.stack([polygons.point, polygons.point[polygons.following()]], 1)
    return camera(lines[(lines[..., 2] == camera.cut).all(1)])[..., :2]


def facing(layer: Layer, camera: Camera) -> tuple[Array, Array]:
    """What is under the cut and turned to the camera, with its colours."""
    triangles, _, owners = faces.fans(_under_the_cut(layer, camera.cut))
    triangles = camera(triangles)
    front = faces.areas(triangles)[:, 2] < -_LEAST_AREA
    low = triangles[..., :2].min(1)
    high = triangles[..., :2].max(1)
    inside = ((high > 0) & (low < (camera.width, camera.height))).all(1)
    return triangles[front & inside], layer.each_colour()[owners[front & inside]]


def _creases(triangles: Array, face: Array) -> Array:
    """The pixels at which another plane begins."""
    normals = faces.normals(triangles)
    planes = np.column_stack([normals * 8, (normals * triangles[:, 0]).sum(1)]).astype(np.float32)
    planes = np.vstack([planes, np.full(4, 1e9)])
    creases = np.zeros(face.shape, bool)
    for here, there, marks in (
        (face[1:], face[:-1], creases[1:]),
        (face[:, 1:], face[:, :-1], creases[:, 1:]),
    ):
        changes = here != there
        marks[changes] |= abs(planes[here[changes]] - planes[there[changes]]).max(1) > 0.5
    return creases

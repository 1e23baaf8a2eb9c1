"""Flat convex polygons, of which every obstacle is made.

A point's nearest *feature* of a facet is its FACE, or corner i as 2i, or the edge from there as 2i + 1.
"""

import math

from verimove.compiled import apart, inline, kernel
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, cross, dot, greater, lesser, nought
from verimove.space.engine.motion import Pose
from verimove.space.engine.parabolas import safe_step
from verimove.space.engine.records import FIRST_PLANE, NEVER, Corner, Engine, Facet

FACE = -1
FINE = 0.5  # of a ball's radius: a narrower facet is fine


@inline
def facet_code(e: Engine, number: int) -> int:
    return FIRST_PLANE - e.plane_count - number


@inline
def facet_of(e: Engine, code: int) -> Facet:
    return e.facets[FIRST_PLANE - e.plane_count - code]


@inline
def is_fine(width: float, radius: float) -> bool:
    """Whether a ball of this radius is near too many facets of this width for a contact with each."""
    return width < FINE * radius


@apart
def _fill_corner(e: Engine, facet: Facet, at: int, corner: Corner) -> None:
    corner.vertex = facet.first + at
    corner.at = e.vertices[facet.first + at]
    edge = e.vertices[facet.first + (at + 1) % facet.corners] - corner.at
    corner.length = math.sqrt(edge.x * edge.x + edge.y * edge.y + edge.z * edge.z)
    corner.along = edge / corner.length if corner.length else edge
    corner.out = cross(corner.along, facet.normal)


@inline
def corner_of(e: Engine, facet: Facet, at: int) -> Corner:
    """From a direct-mapped cache, so it is valid until a corner of another facet is asked for."""
    corner = e.corners[(facet.first + at) & (e.corner_rows - 1)]
    if corner.vertex != facet.first + at:
        _fill_corner(e, facet, at, corner)
    return corner


@kernel
def from_nearest(e: Engine, facet: Facet, point: Triple) -> tuple[Triple, int]:
    """The way from the facet's nearest point to `point`, and the feature that it is on."""
    vertices = e.vertices + facet.first
    count = facet.corners
    way = nought()
    feature = FACE
    least = NEVER
    for at in range(count):
        corner = corner_of(e, facet, at)
        off = point - corner.at
        if count > 2 and not dot(off, corner.out) > 0.0:
            continue
        distance = dot(off, corner.along)
        if 0.0 <= distance <= corner.length:
            return along(off, corner.along, -distance), 2 * at + 1
        end = at if distance < 0.0 else at + 1 if at + 1 < count else 0
        off = point - vertices[end]
        if dot(off, off) < least:
            way = off
            feature = 2 * end
            least = dot(off, off)
    if feature == FACE:
        way = facet.normal * dot(point - vertices[0], facet.normal)
    return way, feature


@kernel
def height_above(e: Engine, facet: Facet, point: Triple, normal: Triple) -> float:
    """Of a point, above the plane with this normal that rests on the facet."""
    height = NEVER
    for at in range(facet.first, facet.first + facet.corners):
        height = lesser(height, dot(point - e.vertices[at], normal))
    return height


@inline
def _passing(body: Pose, point: Triple, inward: Triple, margin: float) -> float:
    gap = dot(body.position - point, inward) + margin
    return safe_step(greater(gap, margin), dot(body.velocity, inward), dot(body.pull, inward), 0.0, 0.0)


@kernel
def feature_exit(e: Engine, facet: Facet, body: Pose, margin: float) -> float:
    """How long until the body is `margin` past where its nearest feature changes."""
    count = facet.corners
    time = NEVER
    _, feature = from_nearest(e, facet, body.position)
    if feature == FACE:
        for at in range(count):
            corner = corner_of(e, facet, at)
            time = lesser(time, _passing(body, corner.at, -corner.out, margin))
        return time
    at = feature >> 1
    corner = corner_of(e, facet, at)
    if feature & 1:
        time = lesser(
            _passing(body, corner.at, corner.along, margin), _passing(body, corner.at, corner.out, margin)
        )
        return lesser(time, _passing(body, e.vertices[facet.first + (at + 1) % count], -corner.along, margin))
    time = _passing(body, corner.at, corner_of(e, facet, (at + count - 1) % count).along, margin)
    return lesser(time, _passing(body, corner.at, -corner.along, margin))


@kernel
def depth_in_solid(e: Engine, facet: Facet, point: Triple) -> float:
    """Of the solid that has this face. Outside, it is not positive."""
    depth = NEVER
    for number in range(facet.first_face, facet.end_face):
        face = e.facets[number]
        depth = lesser(depth, dot(e.vertices[face.first] - point, face.normal))
    return depth

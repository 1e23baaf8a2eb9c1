"""Flat convex polygons, of which every obstacle is made, and the tree of boxes that finds them.

A point's nearest *feature* of a facet is its FACE, or corner i as 2i, or the edge from there as 2i + 1.
"""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, dot, greater, highest, lesser, lowest, nought
from verimove.space.engine.motion import Pose
from verimove.space.engine.parabolas import safe_step
from verimove.space.engine.records import FIRST_PLANE, NEVER, Bounds, Engine, Facet

FACE = -1


@inline
def facet_code(e: Engine, number: int) -> int:
    return FIRST_PLANE - e.plane_count - number


@inline
def facet_of(e: Engine, code: int) -> Facet:
    return e.facets[FIRST_PLANE - e.plane_count - code]


@kernel
def from_nearest(e: Engine, facet: Facet, point: Triple) -> tuple[Triple, int]:
    """The way from the facet's nearest point to `point`, and the feature that it is on."""
    corners, count = e.corners + facet.first, facet.corners
    apart, feature, least = nought(), FACE, NEVER
    for at in range(count):
        corner = corners[at]
        off = point - corner.at
        if count > 2 and not dot(off, corner.out) > 0.0:
            continue
        distance = dot(off, corner.along)
        if 0.0 <= distance <= corner.length:
            return along(off, corner.along, -distance), 2 * at + 1
        end = at if distance < 0.0 else (at + 1) % count
        off = point - corners[end].at
        if dot(off, off) < least:
            apart, feature, least = off, 2 * end, dot(off, off)
    if feature == FACE:
        apart = facet.normal * dot(point - corners[0].at, facet.normal)
    return apart, feature


@inline
def _passing(body: Pose, point: Triple, inward: Triple, margin: float) -> float:
    gap = dot(body.position - point, inward) + margin
    return safe_step(greater(gap, margin), dot(body.velocity, inward), dot(body.pull, inward), 0.0, 0.0)


@kernel
def feature_exit(e: Engine, facet: Facet, body: Pose, margin: float) -> float:
    """How long until the body is `margin` past where its nearest feature changes."""
    corners, count, time = e.corners + facet.first, facet.corners, NEVER
    _, feature = from_nearest(e, facet, body.position)
    if feature == FACE:
        for at in range(count):
            time = lesser(time, _passing(body, corners[at].at, -corners[at].out, margin))
        return time
    at = feature >> 1
    corner = corners[at]
    if feature & 1:
        time = lesser(
            _passing(body, corner.at, corner.along, margin), _passing(body, corner.at, corner.out, margin)
        )
        return lesser(time, _passing(body, corners[(at + 1) % count].at, -corner.along, margin))
    time = _passing(body, corner.at, corners[(at + count - 1) % count].along, margin)
    return lesser(time, _passing(body, corner.at, -corner.along, margin))


@kernel
def depth_in_solid(e: Engine, facet: Facet, point: Triple) -> float:
    """Of the solid that has this face. Outside, it is not positive."""
    depth = NEVER
    for number in range(facet.first_face, facet.end_face):
        face = e.facets[number]
        depth = lesser(depth, dot(e.corners[face.first].at - point, face.normal))
    return depth


@inline
def next_node(e: Engine, node: int, descend: bool) -> int:
    """In a walk of the tree from node 1, or 0 at its end."""
    if descend and node < e.first_leaf:
        return 2 * node
    while node & 1:
        node >>= 1
    return node + 1 if node else 0


@kernel
def in_box(e: Engine, low: Triple, high: Triple, most: int) -> int:
    """List in `e.near_facets` those that may reach into a box, and count them. It stops at `most`."""
    node, count = 1, 0
    while node and count < most:
        bounds = e.bounds[node]
        gaps = highest(bounds.low - high, low - bounds.high)
        meets = gaps.x <= 0.0 and gaps.y <= 0.0 and gaps.z <= 0.0
        if meets and node >= e.first_leaf:
            e.near_facets[count] = e.leaves[node - e.first_leaf]
            count += 1
        node = next_node(e, node, meets)
        e.work += 1
    return count


@inline
def near(e: Engine, centre: Triple, radius: float) -> int:
    return in_box(e, centre - radius, centre + radius, e.facet_count)


@inline
def is_on_ray(bounds: Bounds, origin: Triple, per_direction: Triple, radius: float, length: float) -> bool:
    first, second = (
        (bounds.low - radius - origin) * per_direction,
        (bounds.high + radius - origin) * per_direction,
    )
    enter, leave = lowest(first, second), highest(first, second)
    entered, left = greater(greater(enter.x, enter.y), enter.z), lesser(lesser(leave.x, leave.y), leave.z)
    return bounds.low.x <= bounds.high.x and greater(entered, 0.0) <= lesser(left, length) * (1.0 + 1e-12)

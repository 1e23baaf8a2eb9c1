"""A query against one patch."""

from verimove.compiled import inline, kernel
from verimove.oracles.collision.records import Border, Facet, Patch, Plane, World
from verimove.oracles.collision.sweep import (
    Sweep,
    dot,
    entry_fraction,
    f32,
    heights,
    lowest_corner,
    narrow,
    pushed_out,
    stays_clear,
    stop_at,
    within_skin,
)

_NEVER = 99999  # the fraction at which a ray crosses a plane that is not ahead of it


@kernel
def sweep_patch(world: World, sweep: Sweep, patch: Patch) -> None:
    if not within_skin(sweep.bounds, patch.bounds.low, patch.bounds.high):
        return
    result = sweep.result
    so_far = result.fraction
    for k in range(patch.first_facet, patch.first_facet + patch.facet_count):
        if sweep.is_point:
            _shoot_facet(world, sweep, world.facets[k])
        else:
            _sweep_facet(world, sweep, world.facets[k])
    if result.fraction < so_far:
        result.surface_flags = patch.surface_flags
        result.contents = patch.contents


@kernel
def overlaps_patch(world: World, sweep: Sweep, patch: Patch) -> bool:
    """The engine does not look at the patch's bounds here, and treats a point as a box."""
    for k in range(patch.first_facet, patch.first_facet + patch.facet_count):
        if _overlaps_facet(world, sweep, world.facets[k]):
            return True
    return False


@inline
def _border_pushed_out(sweep: Sweep, border: Border) -> float:
    """Unlike other planes, a border moves outwards even for an inverted box."""
    if sweep.is_capsule:
        return border.outward.dist + sweep.radius
    return border.outward.dist + abs(lowest_corner(sweep.box, border.plane.normal))


@inline
def _sweep_facet(world: World, sweep: Sweep, facet: Facet) -> None:
    normal = facet.surface.normal
    dist = pushed_out(sweep, facet.surface)
    before, after = heights(sweep, normal, dist)
    if stays_clear(before, after):
        return
    enter, leave, _ = narrow(f32(-1), f32(1), before, after)
    from_behind = False
    for k in range(facet.border_count):
        border = world.borders[facet.first_border + k]
        border_dist = _border_pushed_out(sweep, border)
        before, after = heights(sweep, border.outward.normal, border_dist)
        if stays_clear(before, after):
            return
        enter, leave, enters_here = narrow(enter, leave, before, after)
        if enters_here:
            normal = border.outward.normal
            dist = border_dist
            from_behind = k == facet.border_count - 1
    if not from_behind and 0 <= enter < leave and enter < sweep.result.fraction:
        stop_at(sweep.result, enter, normal, dist)  # the pushed-out distance, where a brush gives its own


@inline
def _overlaps_facet(world: World, sweep: Sweep, facet: Facet) -> bool:
    if heights(sweep, facet.surface.normal, pushed_out(sweep, facet.surface))[0] > 0:
        return False
    for k in range(facet.border_count):
        border = world.borders[facet.first_border + k]
        if heights(sweep, border.outward.normal, _border_pushed_out(sweep, border))[0] > 0:
            return False
    return True


@inline
def _ray_heights(sweep: Sweep, plane: Plane) -> tuple[float, float]:
    # Only the low corner of a "point" is known to be zero: rounding can leave the high one off it.
    corner = lowest_corner(sweep.box, plane.normal)
    path = sweep.path
    before = dot(path.start, plane.normal)
    after = dot(path.end, plane.normal)
    return before - plane.dist + corner, after - plane.dist + corner


@inline
def _crossing(before: float, after: float) -> float:
    fraction = before / (before - after)
    return f32(_NEVER) if before == after or fraction <= 0 else fraction


@inline
def _shoot_facet(world: World, sweep: Sweep, facet: Facet) -> None:
    """The crossing is compared without the skin but stored with it, so the order of facets matters."""
    before, after = _ray_heights(sweep, facet.surface)
    arrival = _crossing(before, after)
    if before <= 0 or arrival > sweep.result.fraction:
        return
    for k in range(facet.border_count):
        border = world.borders[facet.first_border + k]
        start, end = _ray_heights(sweep, border.plane)
        starts_outside = (start <= 0) == border.inward
        crossing = _crossing(start, end)
        if crossing > arrival if starts_outside else crossing < arrival:
            return
    stop_at(sweep.result, entry_fraction(before, after), facet.surface.normal, facet.surface.dist)

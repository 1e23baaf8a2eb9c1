"""Finding the forces of an island's contacts; or, from other rates, impulses or shifts.

It is Gauss-Seidel with each force held to its cone, sped up by carrying on in the direction of earlier
sweeps, as conjugate gradients do. At a sphere the normal and the tangent do not affect each other, so each
visit is exact.
"""

import math

from verimove.compiled import apart, inline, kernel
from verimove.lowlevel.pointers import prefetch, shift
from verimove.lowlevel.structs import Ptr, Triple, dtype_of
from verimove.lowlevel.triples import along, dot, extent, greater, lesser, norm, nought
from verimove.space.contact import conjugate_gradients
from verimove.space.contact.elimination import is_chain
from verimove.space.contact.records import Multiplier, Response, RollingRow, Row, SolverContext
from verimove.space.contact.rows import (
    flat,
    inertia,
    push,
    sinking_by,
    slipping_by,
    spinning_by,
    turn,
    within,
)
from verimove.space.engine import costs
from verimove.space.engine.records import ACROSS, EPSILON, NEVER

_MANY = 200  # rows, from which those with no force are left out of most sweeps
HUGE = 4000  # rows, from which conjugate gradients meet too many limits, and a blow seldom reaches most
_RELIST = 4
_PATIENCE = 16  # sweeps, between turns of conjugate gradients
_DESCENTS = 5  # their steps in all, for each sweep that is allowed
_STALLED = 64  # sweeps, after which any small island gets those
_CONTRAST = 30.0  # a ratio of masses that needs them
_EAGER = 4  # first sweeps, after each of which a chain gets them
_STREAMS = 4
_AHEAD = 8
_ROW_BYTES = dtype_of(Row).itemsize
_ROUNDING = (16 * EPSILON) ** 2


@inline
def _carried_on(multiplier: Multiplier, share: float) -> Triple:
    """The members were carried on at the end of the last sweep. A row catches up when it is visited."""
    value = along(multiplier.value, multiplier.direction, share)
    multiplier.direction = along(multiplier.change, multiplier.direction, share)
    return value


@inline
def _set(multiplier: Multiplier, old: Triple, new: Triple) -> float:
    """Returns the square of the change, beyond rounding."""
    multiplier.value = new
    change = multiplier.change = new - old
    return greater(dot(change, change) - _ROUNDING * dot(new, new), 0.0)


@inline
def _visit(ctx: SolverContext, at: int, share: float, resists: bool) -> float:
    row = ctx.rows[at]
    a = ctx.responses[row.a]
    b = ctx.responses[row.b]
    normal = row.normal
    old = _carried_on(row.force, share)
    load = greater(dot(old, normal) - (sinking_by(a, b, normal) + row.sinking) * row.mass, row.least)
    limit = row.friction * greater(load, 0.0) + row.grip
    new = normal * load
    shear = nought()
    if limit > 0.0:
        mass = row.mass * ACROSS
        shear = along(flat(along(old, slipping_by(a, b, normal), -mass), normal), row.slipping, -mass)
        new += within(shear, limit)
    elif load == 0.0 and extent(old) == 0.0 and not resists:
        row.force.value = row.force.change = nought()
        return 0.0
    error = _set(row.force, old, new)
    push(a, b, normal, new - old, row.friction > 0.0)
    if resists and ctx.rolling_rows[at].lever > 0.0:
        error += _resist_spin(ctx.rolling_rows[at], a, b, row, share, greater(load, 0.0), limit - norm(shear))
    return error


@inline
def _resist_spin(
    rolling_row: RollingRow, a: Response, b: Response, row: Row, share: float, load: float, spare: float
) -> float:
    """Rolling is resisted only as far as the friction has some to `spare`, so not while the contact slips."""
    normal = row.normal
    lever = rolling_row.lever
    moment = inertia(a, b)
    old = _carried_on(rolling_row.torque, share)
    wanted = along(old, spinning_by(a, b), -moment)
    most = rolling_row.twisting_share * load * lever + rolling_row.twisting_grip
    twist = greater(lesser(dot(wanted, normal) - rolling_row.twisting * moment, most), -most)
    most = lesser(
        rolling_row.rolling_share * load * lever, greater(norm(flat(old, normal)) + spare * lever, 0.0)
    )
    roll = within(along(flat(wanted, normal), rolling_row.rolling, -moment), most + rolling_row.rolling_grip)
    new = along(roll, normal, twist)
    turn(a, b, new - old)
    return _set(rolling_row.torque, old, new) / (lever * lever)


@inline
def _fetch(row: Ptr[Row]) -> None:
    for offset in range(0, _ROW_BYTES, 64):
        prefetch(shift(row, offset))


@inline
def _sweep(ctx: SolverContext, count: int, share: float, resists: bool) -> tuple[float, float]:
    """Returns the sum and the greatest of the squared changes, over the tolerance."""
    total = worst = 0.0
    order = ctx.order
    rows = ctx.rows
    for place in range(count):
        at = order[place]
        if count > _MANY:
            _fetch(rows + order[min(place + _AHEAD, count - 1)])
        error = _visit(ctx, at, share, resists) * rows[at].per_error ** 2
        total = total + error
        worst = greater(worst, error)
    return total, worst


@inline
def _list_live(ctx: SolverContext) -> int:
    """The rows that have a force or need one. Neighbours in the list share no body, so visits overlap."""
    count = 0
    stride = (ctx.count + _STREAMS - 1) // _STREAMS
    for start in range(stride):
        for at in range(start, ctx.count, stride):
            row = ctx.rows[at]
            sinks = sinking_by(ctx.responses[row.a], ctx.responses[row.b], row.normal) + row.sinking < 0.0
            ctx.order[count] = at
            count += sinks | (
                extent(row.force.value) + extent(row.force.direction) + extent(row.force.change) > 0.0
            )
    return count


@inline
def _carry_on(ctx: SolverContext, members: int, share: float) -> None:
    for at in range(1, members + 1):
        now = ctx.responses[at]
        member = ctx.members[at]
        move = along(now.move, member.direction_move, share)
        rim = along(now.rim, member.direction_rim, share)
        member.direction_move = move - member.last_move
        member.direction_rim = rim - member.last_rim
        now.move = member.last_move = move
        now.rim = member.last_rim = rim


@kernel
def _start(ctx: SolverContext, members: int) -> None:
    for at in range(members + 1):
        ctx.responses[at].move = ctx.responses[at].rim = nought()
    for at in range(ctx.count):
        row = ctx.rows[at]
        a = ctx.responses[row.a]
        b = ctx.responses[row.b]
        row.force.direction = row.force.change = nought()
        push(a, b, row.normal, row.force.value, row.friction > 0.0)
        if ctx.resists and ctx.rolling_rows[at].lever > 0.0:
            torque = ctx.rolling_rows[at].torque
            torque.direction = torque.change = nought()
            turn(a, b, torque.value)
    for at in range(1, members + 1):
        member = ctx.members[at]
        member.last_move = ctx.responses[at].move
        member.last_rim = ctx.responses[at].rim
        member.direction_move = member.direction_rim = nought()


@inline
def has_contrast(ctx: SolverContext, members: int) -> bool:
    """Whether the masses differ so much that sweeps are slow to pass a weight on."""
    least = NEVER
    most = 0.0
    for at in range(1, members + 1):
        per_mass = ctx.responses[at].per_mass
        least = lesser(least, per_mass or NEVER)
        most = greater(most, per_mass)
    return most > _CONTRAST * least


@inline
def _needs_descent(ctx: SolverContext, members: int, sweep: int) -> bool:
    """Whether conjugate gradients are to follow this sweep."""
    if sweep % _PATIENCE < _PATIENCE - 1:
        return sweep < _EAGER and is_chain(ctx)
    return (
        (ctx.stiff and ctx.count < HUGE)
        or is_chain(ctx)
        or (sweep > _STALLED and ctx.count <= _MANY)
        or has_contrast(ctx, members)
    )


@inline
def solve(ctx: SolverContext, sweeps: int) -> float:
    """Go on from the forces in the rows. Returns the last sweep's greatest change, over the tolerance."""
    return solve_members(ctx, ctx.e.members, sweeps)


@apart
def solve_members(ctx: SolverContext, members: int, sweeps: int) -> float:
    """The same, for a context with so many members."""
    _start(ctx, members)
    share = before = worst = 0.0
    count = ctx.count
    large = ctx.count > _MANY
    for at in range(count):
        ctx.order[at] = at
    listed = -_RELIST
    descents = _DESCENTS * sweeps
    for sweep in range(sweeps):
        if large and sweep >= listed + _RELIST:
            count = _list_live(ctx)
            listed = sweep
        total, worst = _sweep(ctx, count, share, True) if ctx.resists else _sweep(ctx, count, share, False)
        ctx.e.work += costs.VISIT * count
        ctx.work += costs.VISIT * count
        if sweep + 1 == sweeps or (worst <= 1.0 and (listed == sweep or not large)):
            break
        if worst <= 1.0:
            listed = -_RELIST
        if descents and _needs_descent(ctx, members, sweep):
            steps = min(sweeps - sweep, 2 * ctx.count + _PATIENCE, descents)
            descents -= conjugate_gradients.descend(ctx, members, steps)
            _start(ctx, members)
            share = 0.0
            before = 0.0
            listed = -_RELIST
            continue
        share = total / before if total < before else 0.0
        before = total
        _carry_on(ctx, members, share)
    return math.sqrt(worst)


@apart
def scale(ctx: SolverContext, share: float) -> None:
    """All forces at once, which sweeps are slowest to do."""
    for at in range(ctx.count):
        ctx.rows[at].force.value *= share
        if ctx.resists:
            ctx.rolling_rows[at].torque.value *= share
    _start(ctx, ctx.e.members)


@apart
def relieve(ctx: SolverContext, allowed: float, passes: int) -> bool:
    """After `solve`: visit only the rows that sink by more than so many tolerances. Says if none is left."""
    # so that a pass reads only the rows of members that were just pushed
    ends = ctx.ends
    stirred = ctx.stirred
    for at in range(ctx.count):
        ends[2 * at], ends[2 * at + 1] = ctx.rows[at].a, ctx.rows[at].b
    for at in range(ctx.e.members + 1):
        stirred[at] = 0
    for lap in range(passes):
        visits = 0
        for at in range(ctx.count):
            a = ends[2 * at]
            b = ends[2 * at + 1]
            if max(stirred[a], stirred[b]) < lap:
                continue
            row = ctx.rows[at]
            sinking = sinking_by(ctx.responses[a], ctx.responses[b], row.normal) + row.sinking
            if sinking * row.mass * row.per_error < -allowed:
                _visit(ctx, at, 0.0, ctx.resists)
                stirred[a] = stirred[b] = lap + 1
                stirred[0] = 0
                visits = visits + 1
        ctx.e.work += ctx.count // 4 + costs.VISIT * visits
        if not visits:
            return True
    return False

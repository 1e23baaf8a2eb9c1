"""Finding the forces of an island's bonds; or, from other rates, impulses or shifts.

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
from verimove.space.contact.records import Brake, Effort, Response, Row, Workshop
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
_RELIST = 4
_PATIENCE = 16  # sweeps, between turns of conjugate gradients
_DESCENTS = 5  # their steps in all, for each sweep that is allowed
_STALLED = 64  # sweeps, after which any small island gets those
_CONTRAST = 30.0  # a ratio of masses that needs them
_EAGER = 4  # first sweeps, after each of which a chain gets them
_STREAMS = 4
_AHEAD, _ROW_BYTES = 8, dtype_of(Row).itemsize
_ROUNDING = (16 * EPSILON) ** 2


@inline
def _carried_on(effort: Effort, share: float) -> Triple:
    """The members were carried on at the end of the last sweep. A row catches up when it is visited."""
    value, effort.way = along(effort.value, effort.way, share), along(effort.change, effort.way, share)
    return value


@inline
def _set(effort: Effort, old: Triple, new: Triple) -> float:
    """Returns the square of the change, beyond rounding."""
    effort.value = new
    change = effort.change = new - old
    return greater(dot(change, change) - _ROUNDING * dot(new, new), 0.0)


@inline
def _visit(w: Workshop, at: int, share: float, resists: bool) -> float:
    row = w.rows[at]
    a, b, normal = w.responses[row.a], w.responses[row.b], row.normal
    old = _carried_on(row.force, share)
    load = greater(dot(old, normal) - (sinking_by(a, b, normal) + row.sinking) * row.mass, row.least)
    limit = row.friction * greater(load, 0.0) + row.grip
    new, shear = normal * load, nought()
    if limit > 0.0:
        mass = row.mass * ACROSS
        shear = along(flat(along(old, slipping_by(a, b, normal), -mass), normal), row.slipping, -mass)
        new += within(shear, limit)
    elif load == 0.0 and extent(old) == 0.0 and not resists:
        row.force.value = row.force.change = nought()
        return 0.0
    error = _set(row.force, old, new)
    push(a, b, normal, new - old, row.friction > 0.0)
    if resists and w.brakes[at].lever > 0.0:
        error += _brake(w.brakes[at], a, b, row, share, greater(load, 0.0), limit - norm(shear))
    return error


@inline
def _brake(
    brake: Brake, a: Response, b: Response, row: Row, share: float, load: float, spare: float
) -> float:
    """Rolling is resisted only as far as the friction has some to `spare`, so not while the contact slips."""
    normal, lever = row.normal, brake.lever
    moment = inertia(a, b)
    old = _carried_on(brake.torque, share)
    wanted = along(old, spinning_by(a, b), -moment)
    most = brake.twisting_share * load * lever + brake.twisting_grip
    twist = greater(lesser(dot(wanted, normal) - brake.twisting * moment, most), -most)
    most = lesser(brake.rolling_share * load * lever, greater(norm(flat(old, normal)) + spare * lever, 0.0))
    roll = within(along(flat(wanted, normal), brake.rolling, -moment), most + brake.rolling_grip)
    new = along(roll, normal, twist)
    turn(a, b, new - old)
    return _set(brake.torque, old, new) / (lever * lever)


@inline
def _fetch(row: Ptr[Row]) -> None:
    for offset in range(0, _ROW_BYTES, 64):
        prefetch(shift(row, offset))


@inline
def _sweep(w: Workshop, count: int, share: float, resists: bool) -> tuple[float, float]:
    """Returns the sum and the greatest of the squared changes, over the tolerance."""
    total = worst = 0.0
    order, rows = w.order, w.rows
    for place in range(count):
        at = order[place]
        if count > _MANY:
            _fetch(rows + order[min(place + _AHEAD, count - 1)])
        error = _visit(w, at, share, resists) * rows[at].per_error ** 2
        total, worst = total + error, greater(worst, error)
    return total, worst


@inline
def _list_live(w: Workshop) -> int:
    """The rows that have a force or need one. Neighbours in the list share no body, so visits overlap."""
    count, stride = 0, (w.count + _STREAMS - 1) // _STREAMS
    for start in range(stride):
        for at in range(start, w.count, stride):
            row = w.rows[at]
            sinks = sinking_by(w.responses[row.a], w.responses[row.b], row.normal) + row.sinking < 0.0
            w.order[count] = at
            count += sinks | (
                extent(row.force.value) + extent(row.force.way) + extent(row.force.change) > 0.0
            )
    return count


@inline
def _carry_on(w: Workshop, members: int, share: float) -> None:
    for at in range(1, members + 1):
        now, member = w.responses[at], w.members[at]
        move, rim = along(now.move, member.way_move, share), along(now.rim, member.way_rim, share)
        member.way_move, member.way_rim = move - member.last_move, rim - member.last_rim
        now.move = member.last_move = move
        now.rim = member.last_rim = rim


@kernel
def _start(w: Workshop, members: int) -> None:
    for at in range(members + 1):
        w.responses[at].move = w.responses[at].rim = nought()
    for at in range(w.count):
        row = w.rows[at]
        a, b = w.responses[row.a], w.responses[row.b]
        row.force.way = row.force.change = nought()
        push(a, b, row.normal, row.force.value, row.friction > 0.0)
        if w.resists and w.brakes[at].lever > 0.0:
            torque = w.brakes[at].torque
            torque.way = torque.change = nought()
            turn(a, b, torque.value)
    for at in range(1, members + 1):
        member = w.members[at]
        member.last_move, member.last_rim = w.responses[at].move, w.responses[at].rim
        member.way_move = member.way_rim = nought()


@inline
def has_contrast(w: Workshop, members: int) -> bool:
    """Whether the masses differ so much that sweeps are slow to pass a weight on."""
    least, most = NEVER, 0.0
    for at in range(1, members + 1):
        per_mass = w.responses[at].per_mass
        least, most = lesser(least, per_mass or NEVER), greater(most, per_mass)
    return most > _CONTRAST * least


@inline
def _needs_descent(w: Workshop, members: int, sweep: int) -> bool:
    """Whether conjugate gradients are to follow this sweep."""
    if sweep % _PATIENCE < _PATIENCE - 1:
        return sweep < _EAGER and is_chain(w)
    return w.stiff or is_chain(w) or (sweep > _STALLED and w.count <= _MANY) or has_contrast(w, members)


@inline
def solve(w: Workshop, sweeps: int) -> float:
    """Go on from the forces in the rows. Returns the last sweep's greatest change, over the tolerance."""
    return solve_members(w, w.e.members, sweeps)


@apart
def solve_members(w: Workshop, members: int, sweeps: int) -> float:
    """The same, for a workshop with so many members."""
    _start(w, members)
    share = before = worst = 0.0
    count, large = w.count, w.count > _MANY
    for at in range(count):
        w.order[at] = at
    listed, descents = -_RELIST, _DESCENTS * sweeps
    for sweep in range(sweeps):
        if large and sweep >= listed + _RELIST:
            count, listed = _list_live(w), sweep
        total, worst = _sweep(w, count, share, True) if w.resists else _sweep(w, count, share, False)
        w.e.work += costs.VISIT * count
        w.work += costs.VISIT * count
        if sweep + 1 == sweeps or (worst <= 1.0 and (listed == sweep or not large)):
            break
        if worst <= 1.0:
            listed = -_RELIST
        if descents and _needs_descent(w, members, sweep):
            steps = min(sweeps - sweep, 2 * w.count + _PATIENCE, descents)
            descents -= conjugate_gradients.descend(w, members, steps)
            _start(w, members)
            share, before, listed = 0.0, 0.0, -_RELIST
            continue
        share, before = total / before if total < before else 0.0, total
        _carry_on(w, members, share)
    return math.sqrt(worst)


@apart
def scale(w: Workshop, share: float) -> None:
    """All forces at once, which sweeps are slowest to do."""
    for at in range(w.count):
        w.rows[at].force.value *= share
        if w.resists:
            w.brakes[at].torque.value *= share
    _start(w, w.e.members)


@apart
def relieve(w: Workshop, allowed: float, passes: int) -> bool:
    """After `solve`: visit only the rows that sink by more than so many tolerances. Says if none is left."""
    ends, stirred = w.ends, w.stirred  # so that a pass reads only the rows of members that were just pushed
    for at in range(w.count):
        ends[2 * at], ends[2 * at + 1] = w.rows[at].a, w.rows[at].b
    for at in range(w.e.members + 1):
        stirred[at] = 0
    for lap in range(passes):
        visits = 0
        for at in range(w.count):
            a, b = ends[2 * at], ends[2 * at + 1]
            if max(stirred[a], stirred[b]) < lap:
                continue
            row = w.rows[at]
            sinking = sinking_by(w.responses[a], w.responses[b], row.normal) + row.sinking
            if sinking * row.mass * row.per_error < -allowed:
                _visit(w, at, 0.0, w.resists)
                stirred[a] = stirred[b] = lap + 1
                stirred[0], visits = 0, visits + 1
        w.e.work += w.count // 4 + costs.VISIT * visits
        if not visits:
            return True
    return False

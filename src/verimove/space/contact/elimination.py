"""Solving for the normal forces of a chain or a tree of contacts directly, in linear time.

Sweeps carry a force along a rope one link at a time. But a tree has an order of elimination, leaves first,
in which Cholesky's factors do not fill in. Eliminating a row only stiffens the body towards the root, as in
an articulated-body algorithm. Rows that would close a loop are left out, so in general this is a
preconditioner for `conjugate_gradients.py`.
"""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, dot, nought, triple
from verimove.space.contact.records import SolverContext, TreeNode
from verimove.space.contact.rows import closing_speed

_SINGULAR = 1e-10  # of a row's own inverse mass: a smaller pivot means that the earlier rows imply it
_CHAIN = 4  # tethered members


@inline
def is_chain(ctx: SolverContext) -> bool:
    """Whether the island has enough tethers to repay factoring."""
    return ctx.tethered >= _CHAIN


@inline
def _moved(node: TreeNode, force: Triple) -> Triple:
    return triple(dot(node.x, force), dot(node.y, force), dot(node.z, force))


@inline
def _root(ctx: SolverContext, at: int) -> int:
    nodes = ctx.nodes
    while nodes[at].tree != at:
        nodes[at].tree = nodes[nodes[at].tree].tree
        at = nodes[at].tree
    return at


@kernel
def _eliminate(ctx: SolverContext, at: int, child: int) -> None:
    """The last row of `child`, which may be member 0."""
    row = ctx.rows[at]
    pivot = ctx.pivots[ctx.pivot_count]
    ctx.pivot_count += 1
    pivot.row = at
    pivot.child = child
    pivot.parent = row.a + row.b - child
    parent = ctx.nodes[pivot.parent]
    pivot.normal = -row.normal if child == row.a else row.normal
    moved = _moved(parent, pivot.normal)
    inverse_mass = dot(moved + _moved(ctx.nodes[child], pivot.normal), pivot.normal)
    if not inverse_mass * row.mass > _SINGULAR:
        pivot.mass, pivot.gain = row.mass, nought()
        return
    pivot.mass = 1.0 / inverse_mass
    gain = pivot.gain = moved * pivot.mass
    parent.x, parent.y = along(parent.x, gain, -moved.x), along(parent.y, gain, -moved.y)
    parent.z = along(parent.z, gain, -moved.z)


@inline
def _add_edge(ctx: SolverContext, at: int) -> None:
    row = ctx.rows[at]
    one = _root(ctx, row.a)
    other = _root(ctx, row.b)
    if one != other:
        ctx.nodes[max(one, other)].tree = min(one, other)
        for end in (row.a, row.b):
            ctx.nodes[end].degree += 1
            ctx.nodes[end].row_sum += at


@kernel
def factor(ctx: SolverContext, members: int) -> None:
    """A spanning forest of the free rows, with those that have no friction first."""
    for at in range(members + 1):
        node = ctx.nodes[at]
        per_mass = ctx.responses[at].per_mass
        node.x = triple(per_mass, 0.0, 0.0)
        node.y = triple(0.0, per_mass, 0.0)
        node.z = triple(0.0, 0.0, per_mass)
        node.tree = at
        node.degree = 0
        node.row_sum = 0
    ctx.pivot_count = 0
    for rubs in (False, True):
        for at in range(ctx.count):
            row = ctx.rows[at]
            if row.free and (row.friction > 0.0) == rubs:
                if row.a and row.b:
                    _add_edge(ctx, at)
                else:
                    _eliminate(ctx, at, 0)
    for start in range(1, members + 1):
        leaf = start
        while ctx.nodes[leaf].degree == 1:
            at = ctx.nodes[leaf].row_sum
            ctx.nodes[leaf].degree = 0
            _eliminate(ctx, at, leaf)
            leaf = ctx.pivots[ctx.pivot_count - 1].parent
            ctx.nodes[leaf].degree -= 1
            ctx.nodes[leaf].row_sum -= at


@kernel
def improve_changes(ctx: SolverContext, members: int) -> float:
    """Turn the change that each row would make alone into the forest's. Returns what that adds in energy."""
    nodes = ctx.nodes
    energy = 0.0
    for at in range(members + 1):
        nodes[at].move = nodes[at].force = nought()
    for place in range(ctx.pivot_count):
        pivot = ctx.pivots[place]
        parent = nodes[pivot.parent]
        pivot.closing = closing_speed(ctx, pivot.row)
        left = pivot.closing - dot(parent.move - nodes[pivot.child].move, pivot.normal)
        parent.move = along(parent.move, pivot.gain, left)
        pivot.load = left * pivot.mass
    for place in range(ctx.pivot_count - 1, -1, -1):
        pivot = ctx.pivots[place]
        row = ctx.rows[pivot.row]
        parent = nodes[pivot.parent]
        child = nodes[pivot.child]
        load = pivot.load - dot(pivot.gain, parent.force)
        parent.force = along(parent.force, pivot.normal, load)
        child.force = along(child.force, pivot.normal, -load)
        more = load - pivot.closing * row.mass
        row.force.change = along(row.force.change, row.normal, more)
        energy = energy + more * pivot.closing
    return energy

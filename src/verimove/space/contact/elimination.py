"""Solving for the normal forces of a chain or a tree of contacts directly, in linear time.

Sweeps carry a force along a rope one link at a time. But a tree has an order of elimination, leaves first,
in which Cholesky's factors do not fill in. Eliminating a row only stiffens the body towards the root, as in
an articulated-body algorithm. Rows that would close a loop are left out, so in general this is a
preconditioner for `conjugate_gradients.py`.
"""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, dot, nought, triple
from verimove.space.contact.records import TreeNode, Workshop
from verimove.space.contact.rows import closing_speed

_SINGULAR = 1e-10  # of a row's own inverse mass: a smaller pivot means that the earlier rows imply it
_CHAIN = 4  # tethered members


@inline
def is_chain(w: Workshop) -> bool:
    """Whether the island has enough tethers to repay factoring."""
    return w.tethered >= _CHAIN


@inline
def _moved(node: TreeNode, force: Triple) -> Triple:
    return triple(dot(node.x, force), dot(node.y, force), dot(node.z, force))


@inline
def _root(w: Workshop, at: int) -> int:
    nodes = w.nodes
    while nodes[at].tree != at:
        nodes[at].tree = nodes[nodes[at].tree].tree
        at = nodes[at].tree
    return at


@kernel
def _eliminate(w: Workshop, at: int, child: int) -> None:
    """The last row of `child`, which may be member 0."""
    row, pivot = w.rows[at], w.pivots[w.pivot_count]
    w.pivot_count += 1
    pivot.row, pivot.child, pivot.parent = at, child, row.a + row.b - child
    parent, pivot.normal = w.nodes[pivot.parent], -row.normal if child == row.a else row.normal
    moved = _moved(parent, pivot.normal)
    inverse_mass = dot(moved + _moved(w.nodes[child], pivot.normal), pivot.normal)
    if not inverse_mass * row.mass > _SINGULAR:
        pivot.mass, pivot.gain = row.mass, nought()
        return
    pivot.mass = 1.0 / inverse_mass
    gain = pivot.gain = moved * pivot.mass
    parent.x, parent.y = along(parent.x, gain, -moved.x), along(parent.y, gain, -moved.y)
    parent.z = along(parent.z, gain, -moved.z)


@inline
def _add_edge(w: Workshop, at: int) -> None:
    row = w.rows[at]
    one, other = _root(w, row.a), _root(w, row.b)
    if one != other:
        w.nodes[max(one, other)].tree = min(one, other)
        for end in (row.a, row.b):
            w.nodes[end].degree += 1
            w.nodes[end].row_sum += at


@kernel
def factor(w: Workshop, members: int) -> None:
    """A spanning forest of the free rows, with those that have no friction first."""
    for at in range(members + 1):
        node, per_mass = w.nodes[at], w.responses[at].per_mass
        node.x, node.y = triple(per_mass, 0.0, 0.0), triple(0.0, per_mass, 0.0)
        node.z, node.tree, node.degree, node.row_sum = triple(0.0, 0.0, per_mass), at, 0, 0
    w.pivot_count = 0
    for rubs in (False, True):
        for at in range(w.count):
            row = w.rows[at]
            if row.free and (row.friction > 0.0) == rubs:
                if row.a and row.b:
                    _add_edge(w, at)
                else:
                    _eliminate(w, at, 0)
    for start in range(1, members + 1):
        leaf = start
        while w.nodes[leaf].degree == 1:
            at, w.nodes[leaf].degree = w.nodes[leaf].row_sum, 0
            _eliminate(w, at, leaf)
            leaf = w.pivots[w.pivot_count - 1].parent
            w.nodes[leaf].degree -= 1
            w.nodes[leaf].row_sum -= at


@kernel
def improve_changes(w: Workshop, members: int) -> float:
    """Turn the change that each row would make alone into the forest's. Returns what that adds in energy."""
    nodes, energy = w.nodes, 0.0
    for at in range(members + 1):
        nodes[at].move = nodes[at].force = nought()
    for place in range(w.pivot_count):
        pivot = w.pivots[place]
        parent, pivot.closing = nodes[pivot.parent], closing_speed(w, pivot.row)
        left = pivot.closing - dot(parent.move - nodes[pivot.child].move, pivot.normal)
        parent.move, pivot.load = along(parent.move, pivot.gain, left), left * pivot.mass
    for place in range(w.pivot_count - 1, -1, -1):
        pivot = w.pivots[place]
        row, parent, child = w.rows[pivot.row], nodes[pivot.parent], nodes[pivot.child]
        load = pivot.load - dot(pivot.gain, parent.force)
        parent.force = along(parent.force, pivot.normal, load)
        child.force = along(child.force, pivot.normal, -load)
        more = load - pivot.closing * row.mass
        row.force.change, energy = along(row.force.change, row.normal, more), energy + more * pivot.closing
    return energy

"""Groups of points that are near each other, and the components of graphs."""

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from verimove.arguments import Array

NO_LINKS = np.zeros((2, 0), int)


def _graph(count: int, links: Array) -> coo_array:
    return coo_array((np.ones(links.shape[1], bool), tuple(links)), (count, count))


def components(count: int, links: Array, strong: bool = False) -> Array:
    """A label for each of so many nodes. `links` (2, L) join them; one way only, for `strong` components."""
    return np.asarray(
        csgraph.connected_components(_graph(count, links), True, "strong" if strong else "weak")[1]
    )


def leading_to(goals: Array, links: Array) -> Array:
    """For each node, whether the links lead from it to one of those for which `goals` is true."""
    hub = len(goals)
    from_hub = np.stack([np.full(goals.sum(), hub), np.flatnonzero(goals)])
    backwards = _graph(hub + 1, np.hstack([links[::-1], from_hub]))
    return np.isin(np.arange(hub), csgraph.breadth_first_order(backwards, hub, return_predecessors=False))


def near_pairs(points: Array, distance: float) -> Array:
    """The links (2, L) between points that are no further apart than this."""
    return np.asarray(KDTree(points).query_pairs(distance, output_type="ndarray").T)


def groups(members: Array, points: Array, distance: float, links: Array = NO_LINKS) -> list[Array]:
    """Split `members`, which index `points`, into groups, with the largest first.

    Two members belong together if they are within the distance, or if one of the `links` joins them.
    """
    if not len(members):
        return []
    own = links[:, np.isin(links, members).all(0)]
    labels = components(len(points), np.hstack([members[near_pairs(points[members], distance)], own]))[
        members
    ]
    return sorted(split(members, labels), key=len, reverse=True)


def split(members: Array, labels: Array) -> list[Array]:
    """The members that have each label."""
    order = labels.argsort(kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(members) else []

"""Checking that nothing starts inside what it collides with, and saying what does."""

from verimove.arguments import Array
from verimove.space import queries
from verimove.space.codes import FIRST_PLANE
from verimove.space.storage import Storage

_CHUNK = 1 << 14  # of bodies, after which Python can notice Ctrl-C


def fit(store: Storage, slots: Array, bodies: int, first_surface: int = 0) -> bool:
    """Run `queries.check_starts`, which also notes the overlaps that are allowed. Returns whether all are."""
    for start in range(0, len(slots), _CHUNK):
        some = slots[start : start + _CHUNK]
        while status := queries.check_starts.call(store.header, some, len(some), first_surface, bodies):
            if status == queries.OVERLAPS:
                return False
            store.set_overlaps(store.overlaps())
    return True


def describe_overlap(store: Storage, verb: str, is_moved: Array | None = None) -> str:
    """What `fit` has found. Of two bodies it blames the later, unless only the earlier `is_moved`."""
    found = store.reports.start_overlap
    if found.partner > 0:
        is_later = is_moved is None or is_moved[found.partner]
        blamed, other = (found.partner, found.a) if is_later else (found.a, found.partner)
        what = f"{store.name_at(blamed)!r} {verb} inside body {store.name_at(other)!r}"
    else:
        where = "inside or behind" if FIRST_PLANE - found.partner < store.state.plane_count else "inside"
        what = f"{store.name_at(found.a)!r} {verb} {where} {store.name_at(found.partner)!r}"
    return f"body {what}, by {found.depth:.3g}"

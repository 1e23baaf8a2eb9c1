"""A hash table of the pairs that pass through each other and have met.

Images four periods apart cannot touch one body at once, so they share a row, and a pair has at most 64.
"""

from verimove.compiled import kernel
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import extent, whole
from verimove.space.engine.records import OUTSIDE, Engine, Overlap

_MIXER = 0x2545_F491_4F6C_DD1D


@kernel
def _remainder(image: Triple) -> int:
    return whole(image.x) & 3 | (whole(image.y) & 3) << 2 | (whole(image.z) & 3) << 4


@kernel
def _row(e: Engine, a: int, partner: int, image: Triple) -> Overlap:
    """The pair's row, or the empty one where it belongs."""
    remainder = _remainder(image)
    place = ((a * _MIXER ^ (partner << 6 | remainder)) * _MIXER) >> 32
    while True:
        row = e.overlaps[place & (e.overlap_rows - 1)]
        if row.a == 0 or (row.a == a and row.partner == partner and _remainder(row.image) == remainder):
            return row
        place += 1


@kernel
def recall(e: Engine, a: int, partner: int, image: Triple) -> tuple[int, float]:
    """The pair's state, and since when."""
    row = _row(e, a, partner, image)
    return row.state if extent(row.image - image) == 0.0 else OUTSIDE, row.since


@kernel
def remember(e: Engine, a: int, partner: int, image: Triple, state: int, since: float) -> None:
    """The caller sees to it that the table is never more than half full."""
    row = _row(e, a, partner, image)
    e.overlap_count += row.a == 0
    row.a = a
    row.partner = partner
    row.image = image
    row.state = state
    row.since = since


@kernel
def is_full(e: Engine) -> bool:
    return 2 * e.overlap_count >= e.overlap_rows

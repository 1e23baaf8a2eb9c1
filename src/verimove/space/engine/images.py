"""The images of a body that may be within reach of another, in a periodic box. Elsewhere there is one."""

from verimove.compiled import inline
from verimove.lowlevel.structs import Struct, Triple
from verimove.lowlevel.triples import floor, triple, whole
from verimove.space.engine.records import Engine


class Images(Struct):
    first: Triple
    across: int
    layer: int


@inline
def count_images(e: Engine, images: Images, apart: Triple, reach: float) -> int:
    images.first = -floor((-apart + reach) * e.per_period)
    counts = floor((apart + reach) * e.per_period) - images.first + 1.0
    images.across, images.layer = whole(counts.x), whole(counts.x * counts.y)
    return whole(counts.x * counts.y * counts.z)


@inline
def image(images: Images, number: int) -> Triple:
    if number == 0:
        return images.first
    z, rest = divmod(number, images.layer)
    y, x = divmod(rest, images.across)
    return images.first + triple(float(x), float(y), float(z))

"""The engines whose collision a world can have, and the compile-time flag that tells them apart.

Quake3e computes most distances from planes in double, where ioquake3 uses binary32. Both come from the same
source, in which `if QUAKE3E:` and `precise` mark each difference. docs/collision.md lists them.
"""

from typing import Literal

from verimove.compiled import Variant, inline
from verimove.errors import BadInput, WrongType
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.wide import widen

Collision = Literal["ioquake3", "quake3e"]

QUAKE3E = Variant("Quake3e")
COLLISIONS: dict[Collision, Variant | None] = {"ioquake3": None, "quake3e": QUAKE3E}
DEFAULT_COLLISION: Collision = "ioquake3"


def variant_of(collision: str) -> Variant | None:
    """The variant for which to compile an engine's kernels. Raises BadInput for an unknown engine."""
    if not isinstance(collision, str):
        raise WrongType(f"collision must be a name, not {type(collision).__name__}")
    if collision not in COLLISIONS:
        raise BadInput(f"collision is one of {', '.join(COLLISIONS)}, not {collision!r}")
    return COLLISIONS[collision]


@inline
def precise(v: Vec) -> Vec:
    """The vector in the engine's precision: arithmetic on the result is in double for Quake3e."""
    return widen(v) if QUAKE3E else v

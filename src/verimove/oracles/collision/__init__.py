"""The slow twin of the trace: a plain walk of the BSP tree, equal to ioquake3 or Quake3e in every bit.

`clip_map` reads the file, and `facets` turns its curved patches into planes. `walk` goes down the tree, and
`narrow_phase` tests each brush or patch that it meets. Docstrings name the functions of id's `cm_*.c` that
each part reproduces.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.oracles.collision.clip_map import NON_AXIAL
    from verimove.oracles.collision.walk import PlainMap
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["PlainMap"]

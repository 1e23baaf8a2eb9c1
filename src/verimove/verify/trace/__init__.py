"""`verimove verify trace`: differential testing of the fast collision against its plain twin.

`edges` finds a map's edges, `sites` puts boxes against them, `query_generator` makes traces there, and
`differential` compares the two engines' answers.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.verify.trace.differential import TRACES_PER_POINT, MapLoader, compare_maps
    from verimove.verify.trace.query_generator import random_points, random_traces
else:
    __getattr__, __dir__ = on_first_use(__name__)

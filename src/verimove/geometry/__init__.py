"""Polygons, brushes, hulls, triangles and mesh files, in plain NumPy."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.geometry import brushes
    from verimove.geometry.facets import (
        NO_FACETS,
        ROUNDING,
        Facets,
        Shape,
        dots,
        gathered,
        loose,
        runs,
        units,
    )
    from verimove.geometry.hulls import hull
    from verimove.geometry.mesh_files import read
    from verimove.geometry.polygons import Polygons
    from verimove.geometry.triangles import MAX_BYTES, MAX_TRIANGLES, surface
else:
    __getattr__, __dir__ = on_first_use(__name__)

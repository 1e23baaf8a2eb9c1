"""Convex polygons from planes, point sets, triangles and mesh files, in plain NumPy."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.geometry import brushes
    from verimove.geometry.brushes import Polygons
    from verimove.geometry.facets import NO_FACETS, ROUNDING, FacetGroup, Facets, free_facets, join_facets
    from verimove.geometry.hulls import hull_facets
    from verimove.geometry.mesh_files import read_mesh
    from verimove.geometry.rows import distinct, dots, run_starts, runs, units
    from verimove.geometry.triangles import MAX_MESH_BYTES, MAX_TRIANGLES, mesh_facets
else:
    __getattr__, __dir__ = on_first_use(__name__)

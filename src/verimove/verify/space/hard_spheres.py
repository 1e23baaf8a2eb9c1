"""The hard-sphere fluid, whose pressure is known."""

import math

import numpy as np

from verimove.arguments import integer, real
from verimove.errors import BadInput
from verimove.scene import Scene, from_arrays

# Z = PV/NkT at each packing fraction, by the fit of Pieprzyk et al. (2019).
RIGHT_Z = {0.1: 1.5217, 0.2: 2.4094, 0.3: 3.9840, 0.4: 6.9455, 0.49: 12.170}

_FCC_CELL = np.array([(1, 1, 1), (1, 3, 3), (3, 1, 3), (3, 3, 1)]) / 4


def fluid(count: int, packing: float, seed: int = 0) -> Scene:
    """Spheres of diameter 1 and mass 1 in a periodic cube, with kT = 1 and no momentum.

    They start on a face-centred lattice, and must be left to melt. Near a packing of 0.49 a full one lasts
    for thousands of collisions a sphere. So a tenth of the sites stay empty if there is room, and it melts
    within a hundred.
    """
    count = integer(count, "count")
    packing = real(packing, "packing")
    if count < 2 or not packing > 0:
        raise BadInput(f"a fluid needs two spheres and a packing above 0, not {count} and {packing}")
    cells = next(k for k in range(1, count) if 4 * k**3 >= count)
    side = (count * math.pi / 6 / packing) ** (1 / 3)
    while 4 * cells**3 < 1.1 * count and side / (cells + 1) >= math.sqrt(2):
        cells += 1
    if side / cells < math.sqrt(2):
        raise BadInput(f"{count} spheres do not fit on {4 * cells**3} sites at a packing of {packing}")
    random = np.random.default_rng(seed)
    corners = np.indices((cells,) * 3).reshape(3, -1).T
    sites = (corners[:, None] + _FCC_CELL).reshape(-1, 3) * (side / cells)
    positions = sites[np.sort(random.choice(len(sites), count, replace=False))]
    velocities = random.standard_normal((count, 3))
    velocities -= velocities.mean(axis=0)
    velocities *= math.sqrt(3 * count / np.sum(velocities**2))
    return from_arrays(positions, velocities, radius=0.5, box=(0, side), periodic=True)


def compressibility(scene: Scene, pressure: float, kinetic_energy: float) -> float:
    """The compressibility factor Z = PV/NkT, where NkT is two thirds of the kinetic energy."""
    assert scene.box is not None
    return pressure * math.prod(np.subtract(scene.box.max, scene.box.min).tolist()) / (2 / 3 * kinetic_energy)

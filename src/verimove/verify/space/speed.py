"""Timing the event engine on the hard-sphere fluid."""

from dataclasses import dataclass

from verimove.space import Space
from verimove.verify.space.fluid import RIGHT_Z, compressibility, fluid
from verimove.verify.speed import cpu_seconds

COUNTS, PACKINGS = (2048, 32_000), (0.1, 0.3, 0.49)
_MELTING, _TIMED = 100, 600_000  # collisions for each sphere, and in all


@dataclass(frozen=True)
class Timing:
    spheres: int
    packing: float
    collisions_per_second: float
    z: float  # PV/NkT in the timed runs
    right_z: float


def time_fluid(count: int, packing: float, repeats: int) -> Timing:
    space = Space(scene := fluid(count, packing))
    space.advance(collisions=_MELTING * count)
    space.reset_pressure()
    seconds = []
    for _ in range(repeats):
        space.clear_events()
        seconds.append(cpu_seconds(lambda: space.advance(collisions=_TIMED)))
    z = compressibility(scene, space.pressure, space.kinetic_energy)
    return Timing(count, packing, _TIMED / min(seconds), z, RIGHT_Z[packing])

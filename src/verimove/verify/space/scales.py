"""The units of a scene, read from the scene itself, so that a saved one is judged as it was when made."""

import math
from typing import NamedTuple

import numpy as np

from verimove.errors import BadInput
from verimove.scene import Scene

TOLERANCE = 1e-9  # in these units
ROUNDING_STEPS = 16  # allowed where that is more
STATED = 16  # times a scene's tolerance, where the engine states an error of about that
_ORDINARY = (1e-3, 1e4)
_MARGIN = 1e-6  # of the duration


class Scales(NamedTuple):
    length: float
    time: float
    margin: float  # rounding may decide which side of an event a time is on, if it is nearer than this

    @classmethod
    def of(cls, scene: Scene) -> "Scales":
        if not scene.duration:
            raise BadInput("a comparison needs a duration above 0; put one at the top of the file")
        radii = scene.table.columns["radius"]
        positions = scene.table.columns["position"]
        smallest = min([*radii[radii > 0].tolist(), *(each.length for each in scene.tethers)], default=1.0)
        # At a graze, a rounding step moves the time of contact by its square root.
        graze = math.sqrt(math.ulp(np.abs(positions).max(initial=0.0)) / smallest)
        return cls(unit_of(smallest), unit_of(scene.duration), scene.duration * max(_MARGIN, graze))

    def unit(self, quantity: str) -> float:
        if quantity == "velocity":
            return self.length / self.time
        return {"time": self.time, "spin": 1 / self.time}.get(quantity, self.length)


def unit_of(size: float) -> float:
    ordinary = not size or _ORDINARY[0] <= size <= _ORDINARY[1]
    return 1.0 if ordinary else 10.0 ** math.floor(math.log10(size))

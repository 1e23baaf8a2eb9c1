"""The first root of a parabola, which bounds every search."""

import math

from verimove.compiled import inline
from verimove.lowlevel.triples import greater
from verimove.space.engine.records import NEVER

_SLIGHTEST = 1e-200  # acceleration. Products of less would underflow, and give a touch at once


@inline
def safe_step(gap: float, rate: float, curve: float, noise: float, slow: float) -> float:
    """How long until the parabola closes the gap. One that stays within the noise may sink by that much."""
    if rate < -slow:
        gap = greater(gap, 0.0)
        discriminant = rate * rate - 2.0 * curve * gap
        if curve > 0.0 and discriminant <= 2.0 * curve * noise:
            return NEVER
        return 2.0 * gap / (math.sqrt(discriminant) - rate)
    if not curve < -_SLIGHTEST:
        return NEVER
    rate = greater(rate, 0.0)
    discriminant = rate * rate - 2.0 * curve * gap
    if discriminant <= -2.0 * curve * noise:
        discriminant = rate * rate - 2.0 * curve * noise
    return (rate + math.sqrt(discriminant)) / -curve

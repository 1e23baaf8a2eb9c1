"""`verimove audit frame-rates`."""

import math

from verimove.cli.audit.common import DEFAULT_OPTIONS, Options, Wording, point_text, run_audit
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.errors import BadInput
from verimove.tasks.audit import USUAL_RATES, RateDifference, compare_frame_rates

_CAVEAT = (
    "Each was reached in play. That the other rates cannot is only not found, after a search aimed at it."
)


def frame_rates(
    *,
    options: Options = DEFAULT_OPTIONS,
    fps: str = ",".join(map(str, USUAL_RATES)),
    budget: float = 120,
    rules: Rules = AS_RECORDED,
) -> int:
    """Find the places that only some frame rates reach.

    Parameters
    ----------
    fps
        The values of com_maxfps to compare, with commas between them.
    budget
        The most seconds to search for.
    """
    try:
        rates = [int(each) for each in fps.split(",")]
    except ValueError:
        raise BadInput(f"--fps {fps:.80}: give whole numbers, as in 60,125,333") from None
    wording = Wording("places for only some frame rates", _describe, _CAVEAT)
    return run_audit(compare_frame_rates, wording, options, rules, rates=rates, budget=budget)


def _describe(found: RateDifference) -> str:
    reached, missed = ("/".join(map(str, each)) for each in (found.reached, found.missed))
    x, y, z = (found.landing - found.position).tolist()
    way = f"{abs(z):.0f} {'up' if z >= 0 else 'down'} and {math.hypot(x, y):.0f} away"
    return f"{reached} fps, not {missed}: {point_text(found.landing)}, {way}"

"""`verimove audit stuck`."""

import numpy as np

from verimove.cli.audit.common import DEFAULT_OPTIONS, Options, Wording, point_text, run_audit
from verimove.cli.options import Whole
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.maps import PLAYER_MAXS, PLAYER_MINS
from verimove.tasks.audit import Trap, find_traps

_CAVEAT = "Each way in or out was played. That a trap has no way out is only not found, with no weapon fired."


def stuck(
    *, options: Options = DEFAULT_OPTIONS, msec: Whole = 8, budget: float = 60, rules: Rules = AS_RECORDED
) -> int:
    """Find where a player gets stuck, or out of the map.

    Parameters
    ----------
    msec
        The length of a frame.
    budget
        The most seconds to search for.
    """
    wording = Wording("traps and ways out", _describe, _CAVEAT)
    return run_audit(find_traps, wording, options, rules, msec=msec, budget=budget)


def _describe(trap: Trap) -> str:
    width, depth, _ = np.ptp(trap.area, axis=0) + np.subtract(PLAYER_MAXS, PLAYER_MINS)
    size = f"{width:.0f} by {depth:.0f}"
    what = {
        "solid": "stuck in solid",
        "wedge": "wedged with no footing",
        "pit": f"a pit, {size}",
        "fall": f"falls out of the map for ever, somewhere within {size}",
        "outside": "gets behind the map's walls",
    }[trap.kind]
    if trap.cause:
        return f"{what}, from the {trap.cause} at {point_text(trap.entrance)}"
    return what if trap.kind in ("fall", "outside") else f"{what}, entered from {point_text(trap.entrance)}"

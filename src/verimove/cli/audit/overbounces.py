"""`verimove audit overbounces`."""

from verimove.cli.audit.common import DEFAULT_OPTIONS, Options, Wording, point_text, run_audit
from verimove.cli.options import Flag, Whole
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.tasks.audit import Overbounce, find_overbounces


def overbounces(
    *,
    options: Options = DEFAULT_OPTIONS,
    min_drop: float = 64,
    everywhere: Flag = False,
    msec: Whole = 8,
    budget: float = 60,
    rules: Rules = AS_RECORDED,
) -> int:
    """Find the pairs of floors between which a fall overbounces.

    Parameters
    ----------
    min_drop
        The least difference of height that counts.
    everywhere
        Take every floor on which a player fits, and not only those that it is seen to get to.
    msec
        The length of a frame.
    budget
        The most seconds to search for.
    """
    caveat = (
        f"G is going off the edge, and J jumping. Each was played at {msec} ms a frame. There may be more."
    )
    wording = Wording("overbounces", _describe, caveat)
    own = {"min_drop": min_drop, "everywhere": everywhere}
    return run_audit(find_overbounces, wording, options, rules, msec=msec, budget=budget, **own)


def _describe(found: Overbounce) -> str:
    speeds = {"vertical": found.vertical, "horizontal": found.horizontal}
    kinds = ", ".join(f"{kind} {speed:.0f}" for kind, speed in speeds.items() if speed is not None)
    return f"{found.way} {round(found.drop, 2):g} down to {point_text(found.landing)}: {kinds}"

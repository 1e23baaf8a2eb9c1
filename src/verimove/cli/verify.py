"""`verimove verify`."""

from cyclopts import App

from verimove.cli.options import Count, Index, Json, MapName, MapPath, open_world
from verimove.cli.output import progress_bar, say, say_json
from verimove.maps.sources import everything
from verimove.verify import Report, twin_traces

verify = App(name="verify", help="Set an engine against its slow twin.")


@verify.command
def trace(
    *,
    map: MapPath = None,
    name: MapName = None,
    queries: Count = 200_000,
    seed: Index = 0,
    json: Json = False,
) -> int:
    """Set the fast collision against a plain walk of the tree, on every map there or on the one named.

    Parameters
    ----------
    queries
        Traces for each map. A quarter as many points are added.
    seed
        The same seed gives the same queries.
    """
    openers = (
        [found.load for found in everything(map)] if map and not name else [lambda: open_world(map, name)]
    )
    total, culprit = Report(), None
    with progress_bar("verifying") as progress:
        for index, opener in enumerate(openers):
            world, before = opener(), index * queries
            report = twin_traces.check(
                world,
                queries,
                seed,
                lambda done, _, before=before: progress(before + done, queries * len(openers)),
            )
            total.checked, total.mismatches = (
                total.checked + report.checked,
                total.mismatches + report.mismatches,
            )
            if report.first_mismatch and not total.first_mismatch:
                total.first_mismatch, culprit = report.first_mismatch, world.source
    if json:
        counts = {"maps": len(openers), "traces": queries * len(openers), "checked": total.checked}
        say_json(
            counts | {"mismatches": total.mismatches, "map": culprit, "first_mismatch": total.first_mismatch}
        )
    else:
        say(
            f"{total.mismatches:,} of {total.checked:,} answers differ from the plain walk's (maps: {len(openers)})."
        )
        if total.first_mismatch:
            say(f"The first, on {culprit}: {total.first_mismatch}")
    return int(total.mismatches > 0)

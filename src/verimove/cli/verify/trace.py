"""`verimove verify trace`."""

from functools import partial
from typing import Annotated

import msgspec
from cyclopts import Parameter

from verimove.cli.options import Count, Index, Json, MapName, MapPath, open_world
from verimove.cli.output import progress_bar, say, say_json
from verimove.cli.rules import Rules
from verimove.errors import BadInput
from verimove.maps import DEFAULT_COLLISION, all_maps
from verimove.verify.trace import MapLoader, compare_maps


def trace(
    *,
    map: MapPath = None,
    name: MapName = None,
    set: Annotated[list[str] | None, Parameter(negative="")] = None,
    queries: Count = 200_000,
    seed: Index = 0,
    json: Json = False,
) -> int:
    """Set the fast collision against a plain walk of the tree, on every map there or on the one named.

    Parameters
    ----------
    set
        collision=quake3e, or arithmetic=quake3e, compares the two with that engine's collision.
    queries
        Traces for each map. A quarter as many points are added.
    seed
        The same seed gives the same queries.
    """
    rules = Rules(set=set)
    if rules.names() - {"arithmetic", "collision"}:
        raise BadInput("traces have no movement, so --set takes only arithmetic and collision")
    loaders: list[MapLoader] = [lambda: rules.world(open_world(map, name))]
    if map and not name:
        loaders = [partial(found.load, rules.collision() or DEFAULT_COLLISION) for found in all_maps(map)]
    traces = queries * len(loaders)
    with progress_bar("verifying") as progress:
        report = compare_maps(loaders, queries, seed, progress)
    if json:
        say_json({"maps": len(loaders), "traces": traces, **msgspec.structs.asdict(report)})
    else:
        say(f"Asked {traces:,} traces (maps: {len(loaders)}).")
        say(f"{report.mismatches:,} of {report.checked:,} answers differ from the plain walk's.")
        if report.first_mismatch:
            say(f"The first: {report.first_mismatch}")
    return int(report.mismatches > 0)

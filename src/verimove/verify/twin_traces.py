"""Setting the fast collision against the plain walk, on queries aimed at where it could go wrong."""

import numpy as np

from verimove.maps import World
from verimove.oracles.collision import PlainMap
from verimove.verify import trace_cases
from verimove.verify.compare import Progress, Report, fields
from verimove.verify.recordings import TRACE_QUERY

_ROUND = 50_000
_CAPSULE_SHARE = 16  # one query in this many is also asked as a capsule


def check(world: World, queries: int, seed: int = 0, progress: Progress = lambda done, total: None) -> Report:
    """Ask `queries` traces and a quarter as many points. Each goes both ways through the engine, and counts twice."""
    plain, rng, report = PlainMap(world.data), np.random.default_rng(seed), Report()
    for first in range(0, queries, _ROUND):
        count = min(_ROUND, queries - first)
        cases = trace_cases.traces(plain, rng, count)
        asked = [cases[name] for name in TRACE_QUERY]
        points = trace_cases.points(plain, rng, count // 4)
        hits, contents = plain.trace(*asked), {"contents": plain.contents(points)}
        for way, nearby in (("walked", False), ("nearby", True)):
            report.add(f"{way} traces", hits, fields(world.trace(*asked, nearby=nearby)), (count,), first)
            found = {"contents": world.contents(points, nearby=nearby)}
            report.add(f"{way} points", contents, found, (len(points),), first // 4)
        few = [column[: count // _CAPSULE_SHARE] for column in asked]
        capsules = fields(world.trace(*few, capsule=True))
        report.add("capsules", plain.trace(*few, capsule=True), capsules, (len(few[0]),), first)
        progress(first + count, queries)
    return report

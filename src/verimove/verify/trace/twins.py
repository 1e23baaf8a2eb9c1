"""Setting the fast collision against the plain walk, on queries aimed at where it could go wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from verimove.maps import World
from verimove.oracles.collision import PlainMap
from verimove.recordings import Report, fields
from verimove.verify.trace import cases as trace_cases

_ROUND = 50_000
_CAPSULE_SHARE = 16  # one query in this many is also asked as a capsule


def compare(world: World, queries: int, seed: int, report: Report) -> Iterator[int]:
    """Add `queries` traces and a quarter as many points to the report, yielding how many are done.

    Each is answered twice, by the walk and from the list of what is nearby.
    """
    plain = PlainMap(world.data)
    rng = np.random.default_rng(seed)
    for first in range(0, queries, _ROUND):
        count = min(_ROUND, queries - first)
        cases: dict[str, Any] = trace_cases.traces(plain, rng, count)
        del cases["kind"]
        points = trace_cases.points(plain, rng, count // 4)
        hits = plain.trace(**cases)
        contents = {"contents": plain.contents(points)}
        for way, nearby in (("walked", False), ("nearby", True)):
            got = fields(world.trace(**cases, nearby=nearby))
            report.add(f"{way} traces on {world.source}", hits, got, (count,), first)
            got = {"contents": world.contents(points, nearby=nearby)}
            report.add(f"{way} points on {world.source}", contents, got, (len(points),), first // 4)
        cases = {name: column[: count // _CAPSULE_SHARE] for name, column in cases.items()}
        hits = plain.trace(**cases, capsule=True)
        got = fields(world.trace(**cases, capsule=True))
        report.add(f"capsules on {world.source}", hits, got, (count // _CAPSULE_SHARE,), first)
        yield first + count

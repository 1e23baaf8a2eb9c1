"""Asking the fast collision and its plain twin the same queries, and comparing every field bit for bit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from verimove.arguments import Progress
from verimove.maps import World
from verimove.oracles.collision import PlainMap
from verimove.recordings import Report, fields
from verimove.verify.campaign import Campaign
from verimove.verify.trace.query_generator import random_points, random_traces

_BATCH = 50_000
_TRACES_PER_POINT = 4
_TRACES_PER_CAPSULE = 16  # one trace in this many is also asked as a capsule


def compare_maps(
    loaders: Sequence[Callable[[], World]], queries: int, seed: int, progress: Progress
) -> Report:
    """Run `compare_map` on the world that each loader gives, and add up the reports.

    A whole map is one task, because all its queries come from one random generator.
    """

    def task(index: int) -> Report:
        def on_batch(done: int, _: int) -> None:
            progress(index * queries + done, len(loaders) * queries)

        return compare_map(loaders[index](), queries, seed, on_batch)

    total = Report()
    for report in Campaign(jobs=1).run([partial(task, index) for index in range(len(loaders))], "maps"):
        total.checked += report.checked
        total.mismatches += report.mismatches
        total.first_mismatch = total.first_mismatch or report.first_mismatch
    return total


def compare_map(world: World, queries: int, seed: int, progress: Progress) -> Report:
    """Compare `queries` traces, a quarter as many points, and some capsules.

    The fast collision answers each trace and point twice: by the walk of the tree, and with `nearby=True`.
    """
    plain = PlainMap(world.data)
    rng = np.random.default_rng(seed)
    report = Report()
    for first in range(0, queries, _BATCH):
        count = min(_BATCH, queries - first)
        traces: dict[str, Any] = random_traces(plain, rng, count)
        del traces["kind"]
        points = random_points(plain, rng, count // _TRACES_PER_POINT)
        hits = plain.trace(**traces)
        contents = {"contents": plain.contents(points)}
        for way, nearby in (("walked", False), ("nearby", True)):
            got = fields(np.asarray(world.trace(**traces, nearby=nearby)))
            report._add(f"{way} traces on {world.source}", hits, got, (count,), first)
            got = {"contents": world.contents(points, nearby=nearby)}
            report._add(
                f"{way} points on {world.source}", contents, got, (len(points),), first // _TRACES_PER_POINT
            )
        capsules = count // _TRACES_PER_CAPSULE
        traces = {name: column[:capsules] for name, column in traces.items()}
        got = fields(np.asarray(world.trace(**traces, capsule=True)))
        report._add(
            f"capsules on {world.source}", plain.trace(**traces, capsule=True), got, (capsules,), first
        )
        progress(first + count, queries)
    return report

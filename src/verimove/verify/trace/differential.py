"""Asking the fast collision and its plain twin the same queries, and comparing every field bit for bit."""

from collections.abc import Callable, Sequence

import numpy as np

from verimove.arguments import Progress
from verimove.maps import World
from verimove.oracles.collision import PlainMap
from verimove.recordings import Report, fields
from verimove.verify.trace.query_generator import random_points, random_traces

MapLoader = Callable[[], World]
TRACES_PER_POINT = 4
_TRACES_PER_CAPSULE = 16  # one trace in this many is also asked as a capsule
_BATCH = 50_000


def compare_maps(loaders: Sequence[MapLoader], queries: int, seed: int, progress: Progress) -> Report:
    """On the world of each loader, compare `queries` traces, a quarter as many points, and some capsules.

    The fast collision answers each trace and point twice: by the walk of the tree, and with `nearby=True`.
    """
    report = Report()
    for index, load in enumerate(loaders):
        world = load()
        plain = PlainMap(world.data, world.collision)
        rng = np.random.default_rng(seed)
        for first in range(0, queries, _BATCH):
            batch = range(first, min(first + _BATCH, queries))
            _add_batch(report, world, plain, rng, batch)
            progress(index * queries + batch.stop, len(loaders) * queries)
    return report


def _add_batch(report: Report, world: World, plain: PlainMap, rng: np.random.Generator, batch: range) -> None:
    """`batch` has the numbers of its traces, by which a mismatch is reported."""
    traces, _ = random_traces(plain, rng, len(batch))
    points = random_points(plain, rng, len(batch) // TRACES_PER_POINT)
    first_point = batch.start // TRACES_PER_POINT
    hits = plain.trace(**traces)
    contents = {"contents": plain.contents(points)}
    for way, nearby in (("walked", False), ("nearby", True)):
        got = fields(np.asarray(world.trace(**traces, nearby=nearby)))
        report.add(f"{way} traces on {world.source}", hits, got, (len(batch),), batch.start)
        got = {"contents": world.contents(points, nearby=nearby)}
        report.add(f"{way} points on {world.source}", contents, got, (len(points),), first_point)
    count = len(batch) // _TRACES_PER_CAPSULE
    capsules = {name: column[:count] for name, column in traces.items()}
    hits = plain.trace(**capsules, capsule=True)
    got = fields(np.asarray(world.trace(**capsules, capsule=True)))
    report.add(f"capsules on {world.source}", hits, got, (count,), batch.start)

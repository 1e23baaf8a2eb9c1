"""Goals that recorded players reached. Run this file to measure `reach` on a hundred of them."""

import argparse
import time

import numpy as np

import verimove as vm
from tests.conftest import FULL_SET, with_its_map
from verimove.tasks import reach

WITHIN_MSEC = 6000


def goals(path, count):
    """(world, start, goal, the recording's time) for ordinary players of a recording.

    By turns, the goal is the furthest place from the start within six seconds, and one at random after two.
    """
    world, runs = with_its_map(path).world, vm.verify.load(path).sets["long"]
    start, rng = runs.start, np.random.default_rng(0)
    ordinary = (start["pm_type"] == 0) & (start["speed"] == 320) & ~start["powerups"].any(1)
    for turn, run in enumerate(rng.permutation(np.flatnonzero(ordinary))[:count]):
        msec = runs.commands["server_time"][run] - start["commandTime"][run]
        origins = runs.results["origin"][run][msec <= WITHIN_MSEC]
        furthest = np.linalg.norm(origins - start["origin"][run], axis=1).argmax()
        goal = origins[rng.integers(len(origins) // 3, len(origins)) if turn % 2 else furthest]
        yield world, start["origin"][run], goal, msec[(np.linalg.norm(origins - goal, axis=1) <= 32).argmax()]


def measure(path, frames):
    """For each goal, the route's time over the recording's, which is infinite for a miss."""
    ratios = []
    for world, start, goal, msec in goals(path, 10):
        route = reach.find(world, start, goal, budget=np.inf, frames=frames, threads=1)
        ratios.append(route.msec / msec if route.found else np.inf)
    return np.array(ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=int, help="that each search may play")
    frames, every = parser.parse_args().frames, []
    for path in sorted(set(FULL_SET.glob("pmove_*.npz")) - set(FULL_SET.glob("*_slick.npz"))):
        began = time.process_time()
        every.extend(ratios := measure(path, frames))
        seconds = (time.process_time() - began) / len(ratios)
        print(f"{path.stem}: {np.sort(ratios).round(2)}, {seconds:.2f} s of CPU each", flush=True)
    print(f"{np.isfinite(every).sum()} of {len(every)} found; the median ratio is {np.median(every):.2f}")

"""The index's empty tables, and the constants that its kernels read."""

import math

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.structs import allocate
from verimove.space.engine import calendar
from verimove.space.engine.grid import OVERHANG, RING
from verimove.space.engine.records import Cage, Cell, Link, Node, Shadow
from verimove.space.engine.shadows import RADIUS_STEPS
from verimove.space.layout import FARTHEST, Plan, Survey
from verimove.space.state import State

_FASTEST = 2.0**30  # edges a tick
_CACHED = 6000  # bodies, up to which prefetching costs more than it saves
_LEASH = 1 / 32  # of an edge


def lay_grid(state: State, survey: Survey, plan: Plan) -> None:
    e = state.e
    sides, edges = survey.cells(plan)
    widest, narrow = survey.radii_held(plan, sides, edges)
    length = edges.max()
    sag = survey.fall - survey.drift_pull
    speed = max(survey.speed, math.sqrt((abs(survey.fall).max() + survey.stray) * length))
    tick = min(length / max(speed, 1e-200), 1e100)
    leash = _LEASH * edges.min() if survey.stray else 0.0
    # So that a leash lasts for many steps of the clock, until the last tick.
    soonest = max(tick, e.now * 2.0**-32)
    radius_step = (widest or length) / (RADIUS_STEPS - 0.01)
    steps = sides * edges / 2.0**32
    halves = np.append(2**47 // sides.astype(int), 0)
    values = {
        "origin": survey.origin + 0.382 * edges,  # or a lattice would lie on the cells' corners
        "drift": survey.drift,
        "drift_pull": survey.drift_pull,
        "epoch": e.now,
        "fall": survey.fall,
        "sags": sag.any(),
        "most_stray": 2.0**14 * leash / soonest / soonest,
        "leash": leash,
        "sides": sides,
        "per_side": 1 / sides,
        "last_cell": sides - 1,
        "edges": edges,
        "per_edge": 1 / edges,
        "widest": widest,
        "narrow": narrow,
        "fastest": survey.fastest,
        "farthest": FARTHEST * edges.min(),
        "least_age": FARTHEST * edges.min() * tick / (_FASTEST * length),
        "cell_steps": (halves >> 16).astype(np.uint32).view(np.float32),
        "fine_cell_steps": (halves & 0xFFFF).astype(np.uint32).view(np.float32),
        "half_edges": np.append(edges * (0.5 + OVERHANG) / length, 0),
        "found_rows": state.capacity + calendar.SORTING_ROOM,
        "margin": 2.0**-15 + 2.0**-23 * sides.max() + 2 * leash / length,
        "outgrows_cache": state.slots > _CACHED,
        "tick": tick,
        "per_tick": 1 / tick,
        "per_length": 1 / length,
        "per_step": 1 / steps,
        "per_speed": tick / length,
        "per_radius_step": 1 / radius_step,
        "shadow_scales": np.append(steps, radius_step) / length,
        "shadow_sag": np.append(sag * tick * tick / length, 0),
        "most_slack": 0.5 * edges.min(),
    }
    for name, value in values.items():
        state.header[name] = value
    _allocate_cells(state, sides.astype(int))


def _allocate_cells(state: State, counts: Array) -> None:
    e = state.e
    strides = np.cumprod([1, *counts])
    state.hold("rings", (np.arange(-2, RING - 2) % counts[:, None] * strides[:3, None]).astype(np.int32))
    e.rings += 4  # a prefetch may look one further back
    state.hold("cells", allocate(Cell, strides[3]))
    state.hold("shadows", allocate(Shadow, state.capacity))
    state.arrays["shadows"][0]["vz"] = math.nan
    lists = 2 * e.found_rows
    for name, count in (
        ("tenants", strides[3]),
        ("chain", state.capacity),
        ("found", lists),
        ("lows", lists),
    ):
        state.hold(name, np.zeros(count, np.int32))


def lay_calendar(state: State) -> None:
    e = state.e
    e.buckets = max(1 << (3 * state.capacity).bit_length(), 2 * calendar.DRAINED)
    e.first_ready = e.next_ready = e.end_ready = calendar.WORDS_IN_NODE * state.capacity
    e.first_bucket = e.first_ready + calendar.READY + calendar.LOOKAHEAD + calendar.ARRIVALS
    e.end_arrivals = e.first_bucket - calendar.ARRIVALS
    state.hold("nodes", allocate(Node, (e.first_bucket + e.buckets) // calendar.WORDS_IN_NODE + 1))
    state.hold("ranks", np.zeros(state.capacity, np.int64))
    state.hold("heap", np.zeros(state.capacity + 1, np.int32))
    e.words = e.nodes
    e.heaped = 0
    e.cursor = calendar.DRAINED
    e.start = e.now


def lay_cages(state: State, cages: int, links: int) -> None:
    state.hold("cages", allocate(Cage, cages))
    state.hold("marks", np.zeros(cages, np.int64))
    state.hold("links", allocate(Link, links))
    state.e.link_rows = links
    state.e.link_count = 1
    state.e.free_link = 0

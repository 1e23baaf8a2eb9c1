"""`EarlierRun`: a demo or a recording that a search starts from, and where a new route gains on it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from verimove import demos, verify
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.io import StrPath
from verimove.layouts import ANGLES, ENTITY_NONE
from verimove.maps import World
from verimove.movement import KEY, Model, StateBits, codes, state_bits
from verimove.recordings.to_game import RecordedClient
from verimove.tasks.reach import actions
from verimove.tasks.reach.actions import STEPS_PER_RADIAN, Action
from verimove.tasks.reach.goals import Goals
from verimove.tasks.reach.guide import Sample
from verimove.tasks.reach.jobs import Trajectory
from verimove.tasks.reach.problem import MAX_ROUTE_MSEC, Problem

_NEAR_ENOUGH = 128  # for an earlier run to count as having come to a goal
_LONGEST_RUN_UP_MSEC = 8000
_HEADING_AHEAD_MSEC = 100  # a guide's actions head where its player was going this much later
_JUMP_SPEED = 100  # the rise in vertical speed that shows a jump
_SECTIONS = 8


class EarlierRun(NamedTuple):
    """A player's `states` in order of time, from `source`, and the `commands` between them if it has those.

    `timer_msec` is its time by the game's timer, if that is known.
    """

    source: str
    states: Array
    commands: Array | None = None
    timer_msec: int | None = None


class Section(NamedTuple):
    """A stretch of an earlier run that ends at `place`, which that run came to at `earlier_msec`.

    The new route was there at `msec`, and had `gained_msec` on this stretch.
    """

    place: tuple[float, ...]
    earlier_msec: int
    msec: int
    gained_msec: int


def read_earlier_run(path: StrPath, world: World, model: Model) -> EarlierRun:
    """The fastest timed run of a demo, or all of it; or the first player of a recording.

    A recording of movement is played again by `model`. Raises `BadInput` if it is of another map.
    """
    if demos.is_demo(path):
        return _from_demo(demos.load(path), world)
    recorded = verify.load(path)
    if isinstance(recorded, verify.TraceRecording):
        raise BadInput(f"{path}: it holds traces, and no player")
    if recorded.sha256 not in ("", world.sha256):
        raise BadInput(f"{path}: it was recorded on {recorded.map}, and {world.source} is another map")
    if isinstance(recorded, verify.GameRecording):
        thinks = RecordedClient(Path(path), recorded.script, None, None, recorded).thinks()
        return EarlierRun(str(path), np.append(thinks.before, thinks.after[-1:]), thinks.commands)
    runs = recorded._played_by(model)._one_run(None)
    states = np.append(runs.start, model.record(world, runs.start, runs.commands)[0])
    return EarlierRun(str(path), states, runs.commands[0])


def _from_demo(demo: demos.Demo, world: World) -> EarlierRun:
    if not len(demo):
        raise BadInput(f"{demo.source}: it has no snapshots")
    server = demo.server(len(demo) - 1)
    is_named = server.map_name.lower() == world.name.lower()
    if not (server.map_checksum == world.checksum if server.map_checksum is not None else is_named):
        raise BadInput(
            f"{demo.source}: it was recorded on {server.map_name}, and {world.source} is another map"
        )
    states = demos.playable(demo.states, server.mod)
    runs = demos.timed_runs(states, demo.server_times, server) if server.mod == "defrag" else []
    if not (runs := [each for each in runs if each.start is not None]):
        return EarlierRun(demo.source, states)
    best = min(runs, key=lambda run: run.msec)
    before = states[: best.start]
    is_stale = before["commandTime"] < states["commandTime"][best.start] - _LONGEST_RUN_UP_MSEC
    is_stale[:-1] |= np.diff(before["eFlags"] & codes.EF_TELEPORT_BIT) != 0
    first = int(np.flatnonzero(is_stale).max(initial=-1)) + 1
    return EarlierRun(demo.source, states[first : best.finish + 1], timer_msec=best.msec)


def as_guide(run: EarlierRun, problem: Problem) -> Trajectory:
    """The run at each of the problem's frames, with actions that would do about the same.

    It is cut at the last goal. Raises `BadInput` if it does not come near each.
    """
    states = _in_play(run, problem)
    bits = state_bits(problem.model._game)
    times = states["commandTime"].astype(np.int64) - states["commandTime"][0]
    frame_times = np.arange(0, min(times[-1], MAX_ROUTE_MSEC) + problem.msec, problem.msec)
    rows = times.searchsorted(frame_times, "right") - 1
    following = np.minimum(rows + 1, len(times) - 1)
    shares = (frame_times - times[rows]) / np.maximum(times[following] - times[rows], 1)
    shares *= (states["eFlags"][rows] ^ states["eFlags"][following]) & bits.teleport == 0
    samples = np.zeros(len(rows), Sample.dtype)
    for name in ("origin", "velocity"):
        samples[name] = states[name][rows] + shares[:, None] * (states[name][following] - states[name][rows])
    samples["on_ground"] = states["groundEntityNum"][rows] != ENTITY_NONE
    passes = _frames_of_goals(run.source, samples["origin"], problem.goals)
    frames = np.arange(len(samples))
    samples["stage"] = passes.searchsorted(frames, "right")
    samples["clock"] = np.maximum(frames - (passes[0] if problem.goals.timed else 0), 0)
    end = max(passes[-1], 1)
    like = _likely_actions(samples, states[following], problem.msec, bits)
    like["weapon"] *= not problem.is_urban_terror
    return Trajectory(like[:end], samples[: end + 1], float(samples["clock"][passes[-1]]), 0)


def _in_play(run: EarlierRun, problem: Problem) -> Array:
    """The states at which the player has moved on, from the last time that it was at rest at the start."""
    states = run.states[_first_state(run, problem) :]
    is_sound = (abs(states["origin"]) + abs(states["velocity"]) + abs(states["viewangles"]) < 1e6).all(1)
    states = states[is_sound & (states["pm_type"] == codes.PM_NORMAL)]
    latest = np.maximum.accumulate(states["commandTime"])
    states = states[np.append(True, np.diff(latest) > 0)[: len(states)]]
    if len(states) < 2:
        raise BadInput(f"{run.source}: its player is not in play")
    return np.asarray(states)


def _first_state(run: EarlierRun, problem: Problem) -> int:
    is_at_start = (run.states["origin"] == problem.start["origin"]).all(1)
    on_time = np.flatnonzero(is_at_start & (run.states["commandTime"] == problem.start["commandTime"]))
    return int(on_time[-1]) if len(on_time) else int(is_at_start.argmax())


def _frames_of_goals(source: str, origins: Array, goals: Goals) -> Array:
    """The frame at which each stage is passed, as far as the goals' bounds tell."""
    frames = [0]
    for number, shapes in enumerate(goals.stages):
        later = origins[frames[-1] :, None]
        distances = np.linalg.norm(later.clip(shapes["low"], shapes["high"]) - later, axis=2).min(1)
        if distances.min() > _NEAR_ENOUGH:
            raise BadInput(
                f"{source}: its player comes no nearer to goal {number + 1} than {distances.min():.0f} units"
            )
        reach = shapes["radius"].max()
        frames.append(frames[-1] + int((distances <= max(reach, distances.min())).argmax()))
    return np.array(frames[1:])


def _likely_actions(samples: Array, next_states: Array, msec: int, bits: StateBits) -> Array:
    """Strafe towards where the player went, jump when it did, and fire as it aimed."""
    like = np.zeros(len(samples), Action.dtype)
    later = samples["velocity"].take(np.arange(len(samples)) + _HEADING_AHEAD_MSEC // msec, 0, mode="clip")
    like["heading"] = (np.arctan2(later[:, 1], later[:, 0]) * STEPS_PER_RADIAN).astype(np.int32)
    like["kind"] = np.where(later[:, :2].any(1), actions.SNAP_STRAFE, actions.IDLE)
    rises = np.diff(samples["velocity"][:, 2], append=0) > _JUMP_SPEED
    like["stance"] = np.where(rises | ~samples["on_ground"], actions.JUMP, actions.RUN)
    like["stance"][next_states["pm_flags"] & codes.PMF_DUCKED != 0] = actions.CROUCH
    like["weapon"] = next_states["weapon"]
    like["aims"] = fires = next_states["eFlags"] & bits.firing != 0
    like["buttons"] = fires * codes.BUTTON_ATTACK
    like["pitch"], like["yaw"] = fires * (next_states["viewangles"].T[:2] * ANGLES / 360).astype(np.int32)
    return like


def own_actions(run: EarlierRun, problem: Problem) -> Array | None:
    """The run's very commands as actions, if it has any, and they have the problem's frames and keys."""
    if run.commands is None:
        return None
    first = _first_state(run, problem)
    commands = run.commands[first : first + problem.max_frames]
    if (np.diff(commands["server_time"]) != problem.msec).any():
        return None
    raw = np.zeros(len(commands), Action.dtype)
    raw["kind"] = actions.RAW
    for name in ("buttons", "weapon", "forwardmove", "rightmove", "upmove"):
        raw[name] = commands[name]
    views = commands["angles"] + run.states["delta_angles"][first : first + len(commands)]
    raw["pitch"] = views[:, 0] + problem.model.pitch_offset
    raw["yaw"] = views[:, 1]
    keys = np.array([raw[name] for name in ("forwardmove", "rightmove", "upmove")])
    return None if problem.limits.whole_keys and not np.isin(keys, (-KEY, 0, KEY)).all() else raw


def sections(earlier: Array, route: Array, msec: int) -> list[Section]:
    """Compare the samples of a route with those of an earlier run, in equal stretches of the latter."""
    earlier, route = (each[-1 - each["clock"][-1] :] for each in (earlier, route))
    found = []
    frame = 0
    lead = 0
    for mark in np.unique(np.linspace(0, len(earlier) - 1, _SECTIONS + 1).astype(int))[1:].tolist():
        place = earlier["origin"][mark]
        distances = np.linalg.norm(route["origin"][frame:] - place, axis=1)
        frame = len(route) - 1 if mark == len(earlier) - 1 else frame + int(distances.argmin())
        gained = (mark - frame) * msec - lead
        found.append(Section(tuple(place.tolist()), mark * msec, frame * msec, gained))
        lead += gained
    return found

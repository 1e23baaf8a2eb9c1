"""Demos of made runs, honest and doctored, whose truth is known.

`python -m tests.support.made_runs FOLDER` checks 100 of each kind, on the maps in a folder.
"""

import sys

import numpy as np

import verimove as vm
from verimove.movement import COMMAND

MODEL = vm.movement.Quake3()
CHEATS = "speed", "gravity", "clock", "splice"


def inputs(start, frames, seed, *, msec=8, weapon=None):
    """A restless player with a keyboard and a mouse, who shoots at the floor if given a weapon."""
    rng = np.random.default_rng(seed)

    def held(values, shares, mean_frames):
        spans = np.cumsum(rng.random(frames) < 1 / mean_frames)
        return rng.choice(values, spans[-1] + 1, p=shares)[spans]

    def smooth(values, width, noise):
        return np.convolve(values, np.ones(width) / width, "same") + rng.integers(-noise, noise + 1, frames)

    commands = np.zeros(frames, COMMAND)
    commands["server_time"] = start["commandTime"] + np.broadcast_to(msec, frames).cumsum()
    commands["forwardmove"] = held([127, 0, -127], [0.7, 0.2, 0.1], 50)
    commands["rightmove"] = held([127, 0, -127], None, 40)
    commands["upmove"] = held([127, 0, -127], [0.35, 0.6, 0.05], 25)
    commands["angles"][:, 1] = smooth(held(np.arange(-300, 301), None, 30), 6, 15).cumsum() % 65536
    pitches = [0, 3000, 9000, 14000, 17000] if weapon else [0, -2000, 3000]
    commands["angles"][:, 0] = (smooth(held(pitches, None, 60), 20, 8) - start["delta_angles"][0]) % 65536
    commands["weapon"] = weapon or start["weapon"]
    commands["buttons"] = held([1, 0], [0.6, 0.4], 60) if weapon else 0
    return commands


def with_joystick(commands, upmove=20):
    """The same commands with a stick that wanders along its rim, and a light press for a jump or a crouch."""
    angles = np.random.default_rng(0).normal(0, 0.1, len(commands)).cumsum()
    stick = np.array([np.cos(angles), np.sin(angles)])
    commands = commands.copy()
    commands["forwardmove"], commands["rightmove"] = np.rint(127 * stick / abs(stick).max(0))
    commands["upmove"] = upmove * np.sign(commands["upmove"])
    return commands


def spawned(world, seed):
    return MODEL.spawn(world, seed % len(world.spawn_points) + 1)[-1:]


def played(world, start, commands, model=MODEL, **settings):
    """The start, and the state after each command."""
    return np.concatenate([start, model.record(world, start, commands[None], **settings)[0]])


def honest(world, seed, frames=400, *, msec=8, model=MODEL, **fields):
    start = spawned(world, seed)
    for name, value in fields.items():
        start[name] = value
    return played(world, start, inputs(start[0], frames, seed, msec=msec), model)


def doctored(cheat, world, seed, frames=400):
    """A run with one of CHEATS, in states that declare the usual speed, gravity and clock."""
    if cheat == "speed":
        states = honest(world, seed, frames, speed=321)
    elif cheat == "gravity":
        states = honest(world, seed, frames, gravity=[799, 798, 790, 700][seed % 4])
    else:
        states = honest(world, seed, frames)
    if cheat == "clock":
        states["commandTime"] = states["commandTime"] * [0.99, 0.97, 0.9][seed % 3]
    if cheat == "splice":  # to another run from the same spawn point, where that comes nearest
        other = honest(world, seed + 1000 * len(world.spawn_points), frames)
        cut = frames // 2
        distances = np.linalg.norm(other["origin"][: frames * 3 // 4] - states["origin"][cut], axis=1)
        states = np.concatenate([states[: cut + 1], other[distances.argmin() + 1 :]])
        states["commandTime"] = 8 * np.arange(len(states))
    states["speed"] = 320
    states["gravity"] = 800
    return states


def demo_bytes(
    world,
    states,
    every=1,
    *,
    server_times=None,
    strings=None,
    prints=None,
    restarts=(),
    changes=None,
    entities=None,
    **cvars,
):
    """A demo with a snapshot of every so many states. A cvar that is None is left out.

    `prints`, `restarts` and `changes` of cvars go by the index of a state.
    """
    cvars = {"mapname": world.name, "gamename": "baseq3", "sv_mapChecksum": world.checksum} | cvars
    writer = vm.demos.Writer()
    writer.game_state({0: _info(cvars), **(strings or {})})
    times = states["commandTime"] if server_times is None else server_times
    flags = 0
    for index in range(0, len(states), every):
        for text in (prints or {}).get(index, ()):
            writer.command(f'print "{text}\n"')
        if index in (changes or {}):
            writer.command(f'cs 0 "{_info(cvars | changes[index])}"')
        if index in restarts:
            flags ^= vm.demos.SNAPFLAG_SERVERCOUNT
        writer.snapshot(times[index], states[index], entities, flags=flags)
    return writer.to_bytes()


def _info(cvars):
    return "".join(f"\\{name}\\{value}" for name, value in cvars.items() if value is not None)


def check(world, states, every=1, **cvars):
    return vm.verify.check_demo(demo_bytes(world, states, every, **cvars), world, effort=0.3)


def hosted(module, world, seed, every, frames=1000, weapon=None, joystick=False):
    """The demo of a whole game, with a snapshot after every so many commands."""
    game = vm.game.Game(module, world, cvars={"sv_fps": 125, "fraglimit": 0}, seed=seed, record=True)
    game.connect()
    game.wait(200)
    if weapon:
        game.command(0, "give all")
    commands = inputs(game.players[0], frames, seed, weapon=weapon)
    game.play((with_joystick(commands) if joystick else commands)[None])
    return vm.demos.load(vm.verify.to_demo(game, snapshot_msec=8 * every).to_bytes())


def main(folder):
    names = vm.maps.names(folder)
    worlds = [vm.maps.load(folder, name) for name in names[:: len(names) // 10 or 1][:10]]
    for kind in ("honest", *CHEATS):
        reports = []
        for seed in range(100):
            world = worlds[seed % len(worlds)]
            states = honest(world, seed) if kind == "honest" else doctored(kind, world, seed)
            reports.append(vm.verify.check_demo(demo_bytes(world, states, 1 + seed // 25), world))
        wrong = [seed for seed, report in enumerate(reports) if report.passed != (kind == "honest")]
        explained = f"{sum(each.explained for each in reports):,} of {sum(each.gaps for each in reports):,}"
        print(f"{kind}: {explained} gaps explained; wrong verdicts: {wrong}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])

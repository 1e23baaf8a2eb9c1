"""Generated runs on which `UrbanTerror` is compared with the game's module.

    python -m tests.support.urt_frames FRAMES MAP...

plays so many frames on the maps in turn. It counts those that differ, and the instructions of the module's
movement that a sample of them reaches. Two maps in three are `varied`, and one in four has Quake3e's
collision.
"""

import sys

import numpy as np

import verimove as vm
from tests.support import real_modules
from verimove.maps import MASK_PLAYERSOLID
from verimove.oracles.collision import PlainMap
from verimove.recordings import with_switches
from verimove.verify.port.bytecode.instrumented_reference import InstrumentedReference
from verimove.verify.port.case_generation import start_positions
from verimove.verify.port.reference import Reference
from verimove.verify.port.rows import pack_frames

FRAMES = 100  # of a run
SHADER_LUMP = 16  # where a map's header has its offset and size
SURFACES = {1: 0.1, 2: 0.1, 4: 0.05, 8: 0.25, 8192: 0.1, 5 << 20: 0.3, -(1 << 31): 0.1}
WITH_MAGAZINE = [*range(1, 18), *range(19, 28)]
WITHOUT_MAGAZINE = [0, 18, 28]
BUTTONS = {1: 0.4, 2: 0.01, 4: 0.03, 8: 0.08, 16: 0.15, 32: 0.1, 64: 0.08, 128: 0.05, 256: 0.35}
BUTTONS |= {8192: 0.05, 16384: 0.05}
RARE_SETTINGS = {
    "tracemask": (65537, 67174401, 37814273, 1, -1),
    "g_walljumps": (0, 1, 10, 11, 100),
    "g_stamina": (1, 2, 3),
    "pmove_32": (1,),
    "pmove_36": (1,),
    "pmove_232": (1, 2),
    "pmove_240": (1,),
    "pmove_244": (1,),
}
# For a field of the state, or a word of `stats`: the share of runs that start with one of these values.
ODD_VALUES = {
    "pm_type": (0.12, range(7)),
    "gravity": (0.1, (0, 1, 100, 400, 1600, -200)),
    "speed": (0.05, (0, 100, 320, 400)),
    "pm_time": (0.1, (1, 8, 100, 250, -5)),
    "legsTimer": (0.1, (1, 8, 9, 200, -3)),
    "torsoTimer": (0.1, (1, 8, 500, -3)),
    "legsAnim": (0.5, range(256)),
    "torsoAnim": (0.5, range(256)),
    "groundEntityNum": (0.5, (1022, 1022, 1022, 5, 70)),
    "generic1": (0.2, (1, 2, 3, 9, 10)),
    "viewheight": (0.7, (38, 38, 20, -5, -16, -33)),
    "weaponstate": (0.2, range(5)),
    "weaponTime": (0.2, (-8, 1, 8, 9, 299, 300, 301, 1000)),
    "weapon": (0.7, (-1, *range(16), *range(4), *range(4))),
    "bobCycle": (0.5, range(256)),
    "movementDir": (0.5, range(8)),
    "eFlags": (0.2, (1, 1, 513, -1)),
    "eventSequence": (0.5, (1, 255, 2**31 - 2)),
    "commandTime": (0.9, (-100_000, 1, 123, 5000, 1_000_249, 2**30)),
    0: (0.6, (-5, 0, 10, 11, 1499, 1500, 1800, 3299, 3300, 3000, 7499, 7500, 5000, 12000, 40000, -(2**31))),
    1: (0.2, (-1, 100, 29999, 30000, 2**31 - 1)),
    3: (0.1, (-1, 8, 9, 100, -(2**31))),
    5: (0.1, (-1, 1, 2, 3)),
    6: (0.2, (-10, 0, 1, 5, 50, 2**30)),
    10: (0.2, (1692, 1699, 1700, 2**31 - 1)),
}


def bits(rng, shape, chances):
    return sum(np.where(rng.random(shape) < chance, bit, 0) for bit, chance in chances.items())


def sometimes(rng, shape, share, values, usual):
    return np.where(rng.random(shape) < share, rng.choice(np.array(values), shape), usual)


def slots(rng, shape):
    """Words of `powerups`, of which most hold a weapon."""
    weapons = sometimes(rng, shape, 0.15, (1, 1, 11, 12, 13), rng.choice(WITH_MAGAZINE, shape))
    rounds = rng.choice([0, 1, 1, 2, 2, 3, 5, 8, 30, 255], shape)
    words = (
        weapons
        | rounds << 8
        | rng.choice([0, 0, 1, 2], shape) << 16
        | rng.choice([0, 1, 3, 200], shape) << 24
    )
    return sometimes(rng, shape, 0.2, (0, 0, 0, 0, 29, 30, *WITHOUT_MAGAZINE), words).astype(np.int32)


def states_at(rng, starts, count):
    """Players beside edges, ladders and liquids, who mostly face the way that their start points."""
    chosen = starts[rng.integers(len(starts), size=count)]
    states = vm.movement.UrbanTerror().spawn(None, count, origin=chosen[:, :3])
    speeds = rng.choice([0, 0, 0.5, 100, 220, 329, 400, 900], (count, 1))
    states["velocity"] = chosen[:, 3:] * speeds
    states["velocity"][:, 2] = sometimes(
        rng,
        count,
        0.4,
        (0, 270, -100, -199, -201, -449, -450, -520, -600, -700, -900),
        states["velocity"][:, 2],
    )
    yaws = np.arctan2(chosen[:, 4], chosen[:, 3]) * 32768 / np.pi
    states["delta_angles"][:, 1] = sometimes(rng, count, 0.3, range(0, 65536, 8192), yaws)
    states["viewangles"] = rng.uniform(-180, 180, (count, 3))
    for name, (share, values) in ODD_VALUES.items():
        field = states[name] if isinstance(name, str) else states["stats"][:, name]
        field[:] = sometimes(rng, count, share, values, field)
    states["pm_flags"] = bits(rng, count, {1 << bit: 0.06 for bit in range(16)})
    states["stats"][:, 9] = bits(
        rng, count, {1 << bit: 0.015 if bit in (11, 14) else 0.07 for bit in range(17)}
    )
    states["stats"][:, 4] = states["origin"][:, 2] + rng.choice([0, 0, 4, 6, -30, -49, -51], count)
    states["grapplePoint"] = np.roll(-chosen[:, 3:], 1, 1) * rng.choice([1, 1, 1, 0, -1, 3], (count, 1))
    is_armed = rng.random((count, 1)) < 0.8
    states["powerups"] = slots(rng, (count, 16)) * is_armed
    states["persistant"][:, 15] = slots(rng, count)
    states["ammo"] = sometimes(rng, (count, 16), 0.06, (17, 19, 17 + 256, 18), 0)
    return states


def commands_for(rng, states, frames):
    """Each choice is held for a while, which differs from run to run."""
    count = len(states)
    shape = count, frames
    runs = np.arange(count)[:, None]

    def held(choices):
        return choices[runs, np.arange(frames) // rng.choice([1, 2, 5, 12, 30, 100], (count, 1))]

    commands = np.zeros(shape, vm.movement.COMMAND)
    usual_msec = rng.choice([8, 8, 8, 8, 16, 16, 1, 4, 11, 33, 50], (count, 1))
    msec = sometimes(rng, shape, 0.01, (0, -8, 7, 9, 66, 67, 200, 1000, 1001), usual_msec)
    commands["server_time"] = states["commandTime"][:, None] + msec.cumsum(1)
    turns = held(rng.normal(size=shape)) * rng.choice([0, 0, 30, 300, 2000], (count, 1))
    commands["angles"][..., 1] = turns.cumsum(1)
    commands["angles"][..., 0] = held(
        sometimes(rng, shape, 0.6, (0, 2000), rng.integers(-33000, 33000, shape))
    )
    commands["angles"][..., 2] = held(sometimes(rng, shape, 0.95, (0,), rng.integers(0, 65536, shape)))
    edges = -128, -101, -100, -99, -65, -64, -10, -9, -1, 1, 9, 10, 64, 65, 80, 81, 99, 100, 101
    keys = {"forwardmove": (127, 127, 127, 127, 0, -127), "rightmove": (0, 0, 0, 0, 127, -127)}
    for name, usual in (keys | {"upmove": (0, 0, 0, 127, 127, -127)}).items():
        commands[name] = held(sometimes(rng, shape, 0.1, edges, rng.choice(usual, shape)))
    commands["buttons"] = sum(held(bits(rng, shape, {bit: chance})) for bit, chance in BUTTONS.items())
    in_hand = states["powerups"][runs, states["weapon"][:, None]] & 255
    owned = states["powerups"][runs, rng.integers(16, size=shape)] & 255
    others = sometimes(rng, shape, 0.3, (0, 28, 255, *WITH_MAGAZINE), owned)
    commands["weapon"] = held(np.where(rng.random(shape) < 0.8, in_hand, others))
    return commands


def generate(rng, starts, count, frames=FRAMES):
    """States, commands and settings."""
    states = states_at(rng, starts, count)
    usual = dict.fromkeys(RARE_SETTINGS, 0) | {"tracemask": MASK_PLAYERSOLID, "g_walljumps": 3}
    settings = {name: sometimes(rng, count, 0.03, RARE_SETTINGS[name], usual[name]) for name in usual}
    settings["physics"] = rng.random(count) < 0.7
    return states, commands_for(rng, states, frames), {k: v.astype(np.int32) for k, v in settings.items()}


def starts_in(world, rng):
    """Origins and directions. Many face any ladders and bodies that the map has."""
    starts = start_positions(world, PlainMap(world.data, world.collision), rng)
    origins = np.repeat(starts[:, :3], 8, 0)
    ways = rng.normal(size=origins.shape) * (1, 1, 0.3)
    hits = world.trace(origins, origins + 300 * ways, vm.maps.PLAYER_MINS, (15, 15, 45))
    is_special = (hits.surface_flags & vm.maps.SURF_LADDER | hits.contents & vm.maps.CONTENTS_BODY) != 0
    found = np.hstack([hits.endpos, -hits.normal])[is_special & (hits.fraction > 0)]
    if not len(found):
        return starts
    found = found[rng.integers(len(found), size=len(starts) // 3)]
    found[:, :3] -= found[:, 3:] * rng.choice([0, 0, 0.5, 5, 12], (len(found), 1))
    return np.vstack([starts, found])


def varied(world, rng):
    """The map with more kinds of surface, some of them bodies, and with copies of its inline models about."""
    data = bytearray(world.data)
    offset, size = np.frombuffer(data, "<i4", 2, SHADER_LUMP)
    shaders = np.frombuffer(data, "<i4", size // 4, offset).reshape(-1, 18)  # a name, flags and contents
    shaders[:, 16] |= bits(rng, len(shaders), SURFACES).astype(np.int32)
    is_body = (rng.random(len(shaders)) < 0.25) & (shaders[:, 17] & vm.maps.CONTENTS_SOLID != 0)
    shaders[is_body, 17] |= vm.maps.CONTENTS_BODY
    world = vm.maps.load(bytes(data), collision=world.collision)
    if len(world.model_bounds) == 1:
        return world
    solids = []
    for entity, start in zip(range(40, 100), starts_in(world, rng), strict=False):
        model = int(rng.integers(1, len(world.model_bounds)))
        lo, hi = world.model_bounds[model]
        under_feet = start[:3] - (*(lo + hi)[:2] / 2, hi[2] + 30)
        solids.append(vm.maps.Solid(entity, model, under_feet))
    return world.with_solids(solids)


def differing_frames(model, reference, world, states, commands, settings):
    """(run, frame) wherever a bit of the state or of the details differs."""
    differs = np.zeros(commands.shape, bool)
    results = [
        each.record(world, states, commands, 1, details=True, **settings) for each in (model, reference)
    ]
    for ours, theirs in zip(*results, strict=True):
        words = [each.view(np.int32).reshape(*commands.shape, -1) for each in (ours, theirs)]
        differs |= (words[0] != words[1]).any(-1)
    return np.argwhere(differs)


def module_model():
    return with_switches(vm.movement.from_qvm(real_modules.find(real_modules.URBAN_TERROR)))


def single_frames(reference, states, commands, settings):
    """Each frame of the runs, as a case of `verify port`."""
    after = reference.model.record(reference.world, states, commands, 1, **settings)
    before = np.concatenate([states[:, None], after[:, :-1]], 1)
    repeated = {name: values.repeat(commands.shape[1]) for name, values in settings.items()}
    return pack_frames(reference.layout, before.ravel(), commands.ravel(), repeated)


def instructions_reached(module, world, *runs):
    """For each instruction of the module's movement, by its number: whether these runs execute it."""
    reference = Reference(module, world)
    instrumented = InstrumentedReference(reference)
    first_frames = instrumented.play(single_frames(reference, *runs)).first_frames
    return {at: first_frames[at] >= 0 for at in instrumented.info.notes}


def main(total, *paths):
    """Return, for each instruction of the module's movement, whether it was reached."""
    model = with_switches(vm.movement.UrbanTerror())
    module = module_model()
    maps = [(path, name) for path in paths for name in vm.maps.names(path)]
    played = wrong = 0
    reached = {}
    for seed, (path, name) in enumerate(maps):
        world = vm.maps.load(path, name, "quake3e" if seed % 4 == 3 else "ioquake3")
        rng = np.random.default_rng(seed)
        world = varied(world, rng) if seed % 3 else world
        starts = starts_in(world, rng)
        while played < int(total) * (seed + 1) / len(maps):
            runs = generate(rng, starts, 1000)
            differing = differing_frames(model, module, world, *runs)
            played += runs[1].size
            wrong += len(differing)
        sample = runs[0][:200], runs[1][:200], {name: each[:200] for name, each in runs[2].items()}
        for at, is_reached in instructions_reached(module, world, *sample).items():
            reached[at] = reached.get(at, False) or is_reached
        print(
            f"{name}: {wrong} of {played:,} frames differ; {sum(reached.values())} of {len(reached)}",
            flush=True,
        )
    return reached


if __name__ == "__main__":
    main(*sys.argv[1:])

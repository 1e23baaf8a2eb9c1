"""What the tests of docs/urban-terror.md share: its names and formulas, players, inputs and worlds.

Numbers are copied from that page, or are figures that players have published. None comes from the model.
"""

import functools
import itertools

import numpy as np

import verimove as vm

DT, REST = 0.008, 24.125  # a step, and the height of a standing player's origin
FULL, WORLD, NO_GROUND, VEST, MEDKIT = 30000, 1022, 1023, 17, 19
ALIVE, NOCLIP, SPECTATOR, DEAD, FROZEN, INTERMISSION = range(6)
READY, RAISING, DROPPING, SHOOTING = range(4)
FLIP = 128  # the bit of an animation that changes when it starts
SURF_SKY, CONTENTS_CORPSE = 4, 67108864

# Bits of `pm_flags`
DUCKED, MUST_DUCK, BODY_ON_LADDER, HEAD_ON_LADDER, LEFT_LADDER, BLOCKED = 1, 2, 4, 8, 16, 32
KNOCKBACK, WATERJUMP, RESPAWNED, AT_WALL, OTHER_LEG = 64, 128, 256, 2048, 4096
JUMP_HELD, BACKWARDS = 8192, 16384

# Bits of `eFlags`
POWER_SLIDE, FIRING, TALK = 1, 512, 524288

# Words of `stats`
STAMINA, RECOIL, RECOIL_TIME, LEDGE, BURST, HEALTH, BUTTONS = 0, 1, 3, 4, 5, 6, 7
FOR_THE_GAME, STATUS, TIME_MOVING, KEYS = 8, 9, 10, 14

# Bits of `stats[STATUS]`
HEALING, WEAPON_HELD_BACK, RELOADING, MODE_HELD, ATTACK_HELD, GRENADE_ARMED = 1, 4, 8, 16, 32, 64
LIMPING, BLEEDING, BANDAGING, ON_LEDGE, GHOST, KICKED, ROOTED = 128, 256, 512, 1024, 2048, 4096, 16384

EV_ARM, EV_RELOAD, EV_BANDAGE, EV_RUNG, EV_LEAVE_WATER, EV_HEAD_UNDER, EV_HEAD_OUT = 1, 3, 4, 5, 6, 7, 8
EV_HEAL, EV_KICK, EV_USE, EV_MODE, EV_LEDGE, EV_CLICK, EV_CHANGE, EV_SHOT = 12, 14, 15, 21, 23, 29, 30, 31
EV_SPLASH, EV_FOOTSTEP, EV_WADE, EV_FALL, EV_FAR_FALL, EV_WALL_JUMP, EV_STOMP = 32, 39, 41, 49, 50, 86, 87
EV_STEP, EV_JUMP, EV_ENTER_WATER, EV_DIVE = 93, 99, 100, 101

_BUTTONS = {"item": 4, "mode": 8, "reload": 32, "bandage": 64, "use": 128, "zoom": 8192, "zoom2": 16384}
_FIELDS = {"f": "forwardmove", "r": "rightmove", "u": "upmove", "weapon": "weapon"}


def player(z=REST, x=0, stamina=FULL, health=100, status=0, limping=False, vest=False, stats=(), **fields):
    """A player who faces along x: standing at the default height, and otherwise in the air."""
    states = np.zeros(1, vm.movement.PLAYER_STATE)
    states["origin"], states["groundEntityNum"] = (x, 0, z), WORLD if z == REST else NO_GROUND
    states["gravity"], states["speed"], states["viewheight"] = 800, 220, 38
    states["stats"][0, [STAMINA, HEALTH, STATUS]] = stamina, health, status | LIMPING * limping
    for word, value in dict(stats).items():
        states["stats"][0, word] = value
    states["ammo"][0, -1] = VEST * vest
    for name, value in fields.items():
        states[name] = value
    return states


def slot(weapon, rounds=5, mode=0, spares=0):
    return weapon | rounds << 8 | mode << 16 | spares << 24


def armed(*slots, **fields):
    """A player with the first of these slots in hand."""
    return player(powerups=[*slots, *[0] * (16 - len(slots))], **fields)


def inputs(text, states, msec=8, pitch=0):
    """Typed inputs, with more words: the buttons of `_BUTTONS`, and values such as `f=80` and `weapon=2`."""
    steps = [step.split() for step in text.split(";")]
    plain = [" ".join("wait" if w in _BUTTONS or "=" in w else w for w in words) for words in steps]
    commands = vm.movement.script(";".join(plain), states, msec)
    commands["angles"][..., 0] = round(pitch * 65536 / 360) - 2000  # the game adds 2000
    commands["weapon"] = 0
    ends = np.cumsum([vm.movement.script(step, states, msec).shape[1] for step in plain])
    for words, part in zip(steps, np.split(commands, ends[:-1], axis=1), strict=True):
        for name, _, value in (word.partition("=") for word in words):
            part["buttons"] |= _BUTTONS.get(name, 0)
            if value:
                part[_FIELDS[name]] = int(value)
    return commands


def record(model, world, states, commands, msec=8, pitch=0, physics=1, details=False, **settings):
    """The frames of one player, for commands or their text. The fixture `play` is this with a model."""
    if isinstance(commands, str):
        commands = inputs(commands, states, msec, pitch)
    frames, found = model.record(world, states, commands, details=True, physics=physics, **settings)
    return (frames[0], found[0]) if details else frames[0]


def has(frames, status):
    return frames["stats"][..., STATUS] & status != 0


def legs(frames):
    return frames["legsAnim"] & ~FLIP


def torso(frames):
    return frames["torsoAnim"] & ~FLIP


def stamina(frames):
    return frames["stats"][..., STAMINA]


def hanging(frames):
    return has(frames, ON_LEDGE)


def flagged(frames, flag):
    return frames["pm_flags"] & flag != 0


def sliding(frames):
    return frames["eFlags"] & POWER_SLIDE != 0


def events(frames):
    """(event, parameter) in order, from a start with none. No frame may have more than two."""
    counts = itertools.pairwise([0, *frames["eventSequence"]])
    return [
        (frame["events"][number & 1], frame["eventParms"][number & 1])
        for frame, (before, after) in zip(frames, counts, strict=True)
        for number in range(before, after)
    ]


@functools.cache
def room(*boxes, water=None, **flags):
    """A floor at z = 0, boxes (lo, hi) with these flags, and water up to a height."""
    builder = vm.maps.Builder()
    builder.box((-4000, -4000, -64), (4000, 4000, 0))
    for lo, hi in boxes:
        builder.box(lo, hi, **flags)
    if water:
        builder.box((-4000, -4000, 0), (4000, 4000, water), contents=vm.maps.CONTENTS_WATER)
    return builder.build("room")


def wall(height=4000, gap=0, half_width=2000, **flags):
    """A block ahead of a player at x = 0, who touches it if there is no gap."""
    return room(((15.125 + gap, -half_width, 0), (2000, half_width, height)), **flags)


def ladder(height=4000, gap=0):
    return wall(height, gap, surface_flags=vm.maps.SURF_LADDER)


@functools.cache
def slope(rise):
    """The plane z = rise * x."""
    builder = vm.maps.Builder()
    builder.hull(
        [(x, y, z) for y in (-500, 500) for x, z in [(-900, -900 * rise), (900, 900 * rise), (900, -2000)]]
    )
    return builder.build("slope")


@functools.cache
def solids(*each):
    """A floor at z = 0, and boxes (entity, lo, hi, contents) that are entities."""
    builder = vm.maps.Builder()
    builder.box((-4000, -4000, -64), (4000, 4000, 0))
    placed = []
    for entity, lo, hi, contents in each:
        model = builder.model()
        model.box(lo, hi, contents=contents)
        placed.append(vm.maps.Solid(entity=entity, model=model.number))
    return builder.build("solids").with_solids(placed)


def screen(entity, x, contents=vm.maps.CONTENTS_BODY, top=4000):
    """For `solids`: a thin wall across the way, which starts at x."""
    return entity, (x, -99, 0), (x + 1, 99, top), contents


def planes(*contacts, water=False):
    """A floor at z = 0, and for each (normal, origin) a plane that a standing player there touches."""
    builder = vm.maps.Builder()
    builder.box((-4000, -4000, -64), (4000, 4000, 0))
    bounds = [(*axis, 2000) for axis in (*np.eye(3), *-np.eye(3))]
    for normal, origin in contacts:
        corner = np.where(np.array(normal) > 0, (-15, -15, -24), (15, 15, 45))
        builder.brush([(*normal, np.dot(normal, corner + origin) - 0.125), *bounds])
    if water:
        builder.box((-4000, -4000, 0), (4000, 4000, 2000), contents=vm.maps.CONTENTS_WATER)
    return builder.build("planes")


def uphill(normal_z):
    """The normal of a slope that rises along x."""
    return np.array([-((1 - normal_z**2) ** 0.5), 0, normal_z])


def clip(vector, normal):
    into = np.dot(vector, normal)
    return vector - np.array(normal) * into * (1.001 if into < 0 else 0.999001)


def accelerated(speed, wish, rate):
    return speed + max(0, min(rate * DT * wish, wish - speed))


def walked(speed, wish, rate, friction=4):
    """One step along the wish on level ground, before the rounding."""
    return accelerated(max(0, speed - max(speed, 100) * friction * DT), wish, rate)


def speeds(step, count, speed=0):
    """A rule applied again and again, with the rounding after each step."""
    return [speed := round(step(speed)) for _ in range(count)]


def unrounded(step, count, speed=0):
    return [speed := step(speed) for _ in range(count)]

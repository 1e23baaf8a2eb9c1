"""Proving a profile: replaying each of a game's calls with `Pmove` alone, and comparing the bits."""

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.layouts import ENTITY_NONE
from verimove.movement.discovery.conditions import words_of
from verimove.movement.discovery.observed_game import ObservedGame
from verimove.movement.discovery.obstacle_course import course
from verimove.movement.discovery.pmove_layout import commands_of
from verimove.movement.modules.model import ModuleModel
from verimove.movement.modules.profile import Profile
from verimove.movement.quake3.codes import BUTTON_ATTACK

_FAST = 100
_DETAILS = ("waterlevel", "watertype", "mins", "maxs", "xyspeed", "numtouch")


class ProfileProof(msgspec.Struct, frozen=True):
    """The result of replaying the calls under one physics.

    `reached` counts the calls of each kind, so that an idle game cannot pass for a varied one.
    """

    physics: str | None
    calls: int
    mismatches: int
    first_mismatch: str | None
    reached: dict[str, int]


def replay(model: ModuleModel, discovered: Profile, calls: Array, states: Array) -> tuple[Array, Array]:
    """Play each call as a player of its own, from these states. Return the states and details after it.

    The calls are decoded by the `discovered` profile, since the model's own may be the one under test.
    """
    words = {name: calls["pmove_in"][:, each.offset // 4] for name, each in discovered.settings.items()}
    settings = {name: values for name, values in words.items() if name in model.profile.settings}
    commands = commands_of(calls, discovered.frame)
    after, details = model.record(course(), states, commands, 1, details=True, **settings)
    return after[:, 0], details[:, 0]


def prove(model: ModuleModel, discovered: Profile, observed: ObservedGame) -> ProfileProof:
    """Replay all of a game's calls with the model, and count those whose state or details differ."""
    calls = observed.calls
    states, details = replay(model, discovered, calls, calls["state_in"])
    pairs = {name: (calls["state_out"][name], states[name]) for name in states.dtype.names or ()}
    for name in _DETAILS:
        offset = getattr(discovered.frame, name)
        if offset is not None and getattr(model.profile.frame, name) is not None:
            got = details[name]
            words = calls["pmove_out"][:, offset // 4 : offset // 4 + got[0].size]
            pairs[name] = words.view(got.dtype).reshape(got.shape), got
    wrong = np.array([(words_of(expected) != words_of(got)).any(1) for expected, got in pairs.values()])
    failed = np.flatnonzero(wrong.any(0))
    first = None
    if len(failed):
        name = list(pairs)[wrong[:, failed[0]].argmax()]
        expected, got = (each[failed[0]].tolist() for each in pairs[name])
        first = f"call {failed[0]}: {name} is {expected} in the game, and {got} alone"
    return ProfileProof(model.physics, len(calls), len(failed), first, _coverage(discovered, calls))


def _coverage(discovered: Profile, calls: Array) -> dict[str, int]:
    """Count the calls of each kind of movement."""
    before = calls["state_in"]
    after = calls["state_out"]
    frame = discovered.frame
    grounded, was_grounded = (each["groundEntityNum"] != ENTITY_NONE for each in (after, before))
    speed_before, speed_after = (np.hypot(*each["velocity"].T[:2]) for each in (before, after))
    attacks = commands_of(calls, frame)["buttons"][:, 0] & BUTTON_ATTACK > 0
    kinds = {
        "moving": (before["origin"] != after["origin"]).any(1),
        "on the ground": grounded,
        "in the air": ~grounded,
        "jumping": was_grounded & ~grounded & (after["velocity"][:, 2] > 0),
        "stopped by a wall": (speed_before > _FAST) & (speed_after < speed_before / 2),
        "crouched": after["viewheight"] < np.median(after["viewheight"]),
        "in water": calls["pmove_out"][:, frame.waterlevel // 4] > 0 if frame.waterlevel else False,
        "firing": attacks & (after["weaponTime"] > before["weaponTime"]),
    }
    return {name: int(np.sum(each)) for name, each in kinds.items()}

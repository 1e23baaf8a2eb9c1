"""Replaying a game's calls with the function alone."""

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.layouts import ENTITY_NONE
from verimove.movement.discovery.conditions import words_of
from verimove.movement.discovery.course import course
from verimove.movement.discovery.layout import commands_of
from verimove.movement.discovery.watching import Watched
from verimove.movement.modules.model import ModuleModel
from verimove.movement.modules.profile import Profile
from verimove.movement.quake3.codes import BUTTON_ATTACK

_BRISK = 100
_DETAILS = ("waterlevel", "watertype", "mins", "maxs", "xyspeed", "numtouch")


class Proof(msgspec.Struct, frozen=True):
    """`reached` counts the calls of each kind, so that an idle game cannot pass for a varied one."""

    physics: str | None
    calls: int
    mismatches: int
    first_mismatch: str | None
    reached: dict[str, int]


def replay(model: ModuleModel, seen: Profile, calls: Array, states: Array) -> tuple[Array, Array]:
    """Each call as a player of its own. The game's frames are read by `seen`, not by the model's profile."""
    settings = {
        name: calls["frame_in"][:, each.offset // 4]
        for name, each in seen.settings.items()
        if name in model.profile.settings
    }
    after, details = model.record(
        course(), states, commands_of(calls, seen.frame), 1, details=True, **settings
    )
    return after[:, 0], details[:, 0]


def prove(model: ModuleModel, seen: Profile, watched: Watched) -> Proof:
    calls = watched.calls
    states, details = replay(model, seen, calls, calls["state_in"])
    pairs = {name: (calls["state_out"][name], states[name]) for name in states.dtype.names or ()}
    for name in _DETAILS:
        if (offset := getattr(seen.frame, name)) is not None and getattr(
            model.profile.frame, name
        ) is not None:
            got = details[name]
            words = calls["frame_out"][:, offset // 4 : offset // 4 + got[0].size]
            pairs[name] = words.view(got.dtype).reshape(got.shape), got
    wrong = np.array([(words_of(expected) != words_of(got)).any(1) for expected, got in pairs.values()])
    failed = np.flatnonzero(wrong.any(0))
    first = None
    if len(failed):
        name = list(pairs)[wrong[:, failed[0]].argmax()]
        expected, got = (each[failed[0]].tolist() for each in pairs[name])
        first = f"call {failed[0]}: {name} is {expected} in the game, and {got} alone"
    return Proof(model.physics, len(calls), len(failed), first, _reached(seen, calls))


def _reached(seen: Profile, calls: Array) -> dict[str, int]:
    before = calls["state_in"]
    after = calls["state_out"]
    frame = seen.frame
    grounded, was_grounded = (each["groundEntityNum"] != ENTITY_NONE for each in (after, before))
    speed_before, speed_after = (np.hypot(*each["velocity"].T[:2]) for each in (before, after))
    kinds = {
        "moving": (before["origin"] != after["origin"]).any(1),
        "on the ground": grounded,
        "in the air": ~grounded,
        "jumping": was_grounded & ~grounded & (after["velocity"][:, 2] > 0),
        "stopped by a wall": (speed_before > _BRISK) & (speed_after < speed_before / 2),
        "crouched": after["viewheight"] < np.median(after["viewheight"]),
        "in water": calls["frame_out"][:, frame.waterlevel // 4] > 0 if frame.waterlevel else False,
        "firing": (commands_of(calls, frame)["buttons"][:, 0] & BUTTON_ATTACK > 0)
        & (after["weaponTime"] > before["weaponTime"]),
    }
    return {name: int(np.sum(each)) for name, each in kinds.items()}

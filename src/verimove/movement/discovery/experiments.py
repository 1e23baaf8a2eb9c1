"""Identifying a module's settings and its switch of physics, by changing one thing and seeing the effect."""

import contextlib
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.movement.discovery.conditions import free_offsets
from verimove.movement.discovery.observed_game import ObservedGame
from verimove.movement.discovery.obstacle_course import IN_THE_AIR, ON_THE_FLOOR, Exercise, Point, course
from verimove.movement.modules.model import ModuleModel
from verimove.movement.modules.profile import Profile, Setting
from verimove.movement.quake3.codes import WP_GAUNTLET
from verimove.movement.typed_inputs import script
from verimove.qvm import Module

_STEPS = 5_000_000  # a word set to 0 can make a frame endless
_LONG_MSEC = 60
_FIRST_FRAME_MSEC = 8
_PHYSICS_NAMES = ("vq3", "cpm")
_SURE_NAMES = re.compile("promode|cpm", re.IGNORECASE)
_LIKELY_NAMES = re.compile("promode|cpm|physics|gameplay", re.IGNORECASE)
# This fast, the forward key adds no speed, so only CPM's air control can bend the path.
_FLIGHT = Exercise(IN_THE_AIR, "turn 20; forward 10f", speed=2000)
_RUN = Exercise(ON_THE_FLOOR, "wait 0.1s; forward 0.1s; jump; right 0.1s")


def with_working_clock(module: Module, profile: Profile) -> Profile:
    """The profile, with players who spawn a frame later if they do not move at time 0, as in Defrag."""
    later = replace(profile, spawn={0: _FIRST_FRAME_MSEC} | profile.spawn)
    try:
        usual_end = _Experiments(module, profile).play({}, IN_THE_AIR, "forward 4f", _FIRST_FRAME_MSEC)
        later_end = _Experiments(module, later).play({}, IN_THE_AIR, "forward 4f", _FIRST_FRAME_MSEC)
    except BadInput:  # the proof will say why
        return profile
    return profile if same_motion(usual_end, later_end) else later


def find_settings(module: Module, profile: Profile) -> dict[str, Setting]:
    """The profile's settings, and those that show when each free word of the pmove_t is changed in turn.

    Their defaults are left to be filled in.
    """
    free = free_offsets(profile)
    experiments = _Experiments(module, profile)

    def claim_first(test: Callable[[int], bool]) -> int | None:
        for offset in free:
            with contextlib.suppress(BadInput):  # a word that breaks the function is no setting of ours
                if test(offset):
                    free.remove(offset)
                    return offset
        return None

    found: dict[str, int | None] = {}
    switch = claim_first(lambda offset: experiments.cuts_frames({offset: 0}, {offset: 1}))
    if switch is not None:
        length = claim_first(lambda at: experiments.cuts_frames({switch: 1, at: 8}, {switch: 1, at: 20}))
        found = {"physics": switch} if length is None else {"pmove_fixed": switch, "pmove_msec": length}
    found["no_footsteps"] = claim_first(experiments.silences_footsteps)
    found["gauntlet_hit"] = claim_first(experiments.lands_gauntlet_hit)
    return profile.settings | {name: Setting(at, 0) for name, at in found.items() if at is not None}


class _Experiments:
    """Short runs of Pmove alone, with some words of its pmove_t changed."""

    def __init__(self, module: Module, profile: Profile) -> None:
        self._module = module
        self._profile = profile

    def play(self, words: dict[int, int], start: Point, inputs: str, msec: int, weapon: int = 0) -> Array:
        """The last state of a new player, who holds the `weapon` unless that is 0."""
        changed = replace(self._profile, fixed=self._profile.fixed | words)
        model = ModuleModel(self._module, changed, {}, "interpreter", steps=_STEPS)
        states = model.spawn(course(), origin=start)
        if weapon:
            states["weapon"] = weapon
        return model.run(course(), states, script(inputs, states, msec, model=model), threads=1)

    def cuts_frames(self, one: dict[int, int], other: dict[int, int]) -> bool:
        """Whether two sets of words cut frames differently: long frames differ, and short ones do not."""

        def differ(msec: int) -> bool:
            ends = [self.play(words, IN_THE_AIR, "forward 4f", msec) for words in (one, other)]
            return not same_motion(*ends)

        return differ(_LONG_MSEC) and not differ(1)

    def silences_footsteps(self, offset: int) -> bool:
        loud, quiet = (self.play({offset: value}, ON_THE_FLOOR, "forward 1.5s", 50) for value in (0, 1))
        return same_motion(loud, quiet) and bool(quiet["eventSequence"] < loud["eventSequence"])

    def lands_gauntlet_hit(self, offset: int) -> bool:
        inputs = "wait 0.5s; attack 0.5s"
        miss, hit = (self.play({offset: value}, ON_THE_FLOOR, inputs, 50, WP_GAUNTLET) for value in (0, 1))
        return same_motion(miss, hit) and bool(hit["eventSequence"] > miss["eventSequence"])


def same_motion(one: Array, other: Array) -> bool:
    """Whether two arrays of states have the same origins and velocities, bit for bit."""
    return all(one[name].tobytes() == other[name].tobytes() for name in ("origin", "velocity"))


class PhysicsSwitch(NamedTuple):
    """The cvar that turns Quake 3's physics into those of Challenge ProMode."""

    cvar: str
    values: dict[str, str]  # by the name of the physics


def find_switch(
    observe: Callable[..., ObservedGame], now: Mapping[str, str], thorough: bool
) -> PhysicsSwitch | None:
    """Find a cvar that switches air control on, or that has a telling name and changes the movement.

    `observe` plays a game with some cvars changed, and `now` has the values of all without a change.
    Each cvar costs two games, so only those with a likely name are tried, unless `thorough`.
    """
    for name in sorted(now, key=lambda name: (not _LIKELY_NAMES.search(name), len(name), name)):
        value = now[name]
        if not (_LIKELY_NAMES.search(name) or (thorough and value in ("0", "1"))):
            continue
        values = ["0", "1"]
        if not value.isdigit():
            values = [each.upper() if value.isupper() else each for each in _PHYSICS_NAMES]
        try:
            steers, end = _test_air_control(observe, name, values[0])
            other_steers, other_end = _test_air_control(observe, name, values[1])
        except BadInput:
            continue
        if steers != other_steers or (_SURE_NAMES.search(name) and end != other_end):
            if steers and not other_steers:  # the first value is CPM
                values.reverse()
            return PhysicsSwitch(name, dict(zip(_PHYSICS_NAMES, values, strict=True)))
    return None


def _test_air_control(observe: Callable[..., ObservedGame], cvar: str, value: str) -> tuple[bool, bytes]:
    """Whether there is air control when the cvar has this value, and how a short run goes."""
    calls = observe({cvar: value}, (_RUN, _FLIGHT)).living_calls
    velocities = calls["state_out"]["velocity"]
    return bool(velocities[-1, 1]), velocities.tobytes()

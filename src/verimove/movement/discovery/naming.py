"""Naming the settings in a pmove_t, by changing each word and seeing what the function alone then does."""

from collections.abc import Callable

from msgspec.structs import replace

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.movement.discovery.conditions import free_offsets
from verimove.movement.discovery.course import IN_THE_AIR, ON_THE_FLOOR, Point, course
from verimove.movement.modules.model import ModuleModel
from verimove.movement.modules.profile import Profile, Setting
from verimove.movement.quake3.codes import WP_GAUNTLET
from verimove.movement.typed_inputs import script
from verimove.qvm import Module

_STEPS = 5_000_000  # a word set to 0 can make a frame endless
_LONG_MSEC = 60
_FIRST_FRAME = 8


def awake(module: Module, profile: Profile) -> Profile:
    """Defrag never moves a player whose clock is at 0, so such a module's players spawn a frame later."""
    later = replace(profile, spawn={0: _FIRST_FRAME} | profile.spawn)
    try:
        ends = [
            _Trials(module, each).play({}, IN_THE_AIR, "forward 4f", _FIRST_FRAME)
            for each in (profile, later)
        ]
    except BadInput:  # the proof will say why
        return profile
    return profile if same_motion(*ends) else later


def settings(module: Module, profile: Profile) -> dict[str, Setting]:
    """The profile's own, and those that are found. Their defaults are left to be filled in."""
    free = free_offsets(profile)
    trials = _Trials(module, profile)

    def first(test: Callable[[int], bool]) -> int | None:
        for offset in free:
            try:
                if test(offset):
                    free.remove(offset)
                    return offset
            except BadInput:  # a word that breaks the function is no setting of ours
                continue
        return None

    found: dict[str, int | None] = {}
    switch = first(lambda offset: trials.cuts_frames({offset: 0}, {offset: 1}))
    if switch is not None:
        length = first(lambda offset: trials.cuts_frames({switch: 1, offset: 8}, {switch: 1, offset: 20}))
        found = {"physics": switch} if length is None else {"pmove_fixed": switch, "pmove_msec": length}
    found |= {"no_footsteps": first(trials.silences), "gauntlet_hit": first(trials.lands_a_blow)}
    return profile.settings | {name: Setting(at, 0) for name, at in found.items() if at is not None}


class _Trials:
    def __init__(self, module: Module, profile: Profile) -> None:
        self._module = module
        self._profile = profile

    def play(
        self, words: dict[int, int], start: Point, inputs: str, msec: int, weapon: int | None = None
    ) -> Array:
        changed = replace(self._profile, fixed=self._profile.fixed | words)
        model = ModuleModel(self._module, changed, {}, "interpreter", steps=_STEPS)
        states = model.spawn(course(), origin=start)
        if weapon is not None:
            states["weapon"] = weapon
        return model.run(course(), states, script(inputs, states, msec, model=model), threads=1)

    def cuts_frames(self, one: dict[int, int], other: dict[int, int]) -> bool:
        """They give different falls in long frames, and the same in frames too short to cut."""

        def differ(msec: int) -> bool:
            ends = [self.play(words, IN_THE_AIR, "forward 4f", msec) for words in (one, other)]
            return not same_motion(*ends)

        return differ(_LONG_MSEC) and not differ(1)

    def silences(self, offset: int) -> bool:
        loud, quiet = (self.play({offset: value}, ON_THE_FLOOR, "forward 1.5s", 50) for value in (0, 1))
        return same_motion(loud, quiet) and bool(quiet["eventSequence"] < loud["eventSequence"])

    def lands_a_blow(self, offset: int) -> bool:
        miss, hit = (
            self.play({offset: value}, ON_THE_FLOOR, "wait 0.5s; attack 0.5s", 50, WP_GAUNTLET)
            for value in (0, 1)
        )
        return same_motion(miss, hit) and bool(hit["eventSequence"] > miss["eventSequence"])


def same_motion(one: Array, other: Array) -> bool:
    return all(one[name].tobytes() == other[name].tobytes() for name in ("origin", "velocity"))

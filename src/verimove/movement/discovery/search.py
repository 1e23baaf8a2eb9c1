"""The search for a module's profile, from its first step to its proof, and the cache of its results."""

import contextlib
import sys
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from verimove.errors import BadInput, cause_of, suggestion
from verimove.game import SearchPath, as_value
from verimove.io import cache
from verimove.movement.arguments import as_number
from verimove.movement.discovery import conditions, experiments
from verimove.movement.discovery.observed_game import STEPS, Files, ObservedGame
from verimove.movement.discovery.obstacle_course import EXERCISES, Exercise
from verimove.movement.discovery.pmove_layout import infer_layout
from verimove.movement.discovery.proof import ProfileProof, prove, replay
from verimove.movement.discovery.static_analysis import HOSTING_HINT, StaticAccesses
from verimove.movement.modules.call_setup import Cvars
from verimove.movement.modules.model import ModuleModel
from verimove.movement.modules.profile import ForcedBits, PhysicsVariant, Profile
from verimove.qvm import EngineName, Fault, Module, ModuleCode
from verimove.qvm.naming import find_pmove, not_found

_MAX_LISTED = 6
_PERTURBED_VALUES = (0, 0x4B000000, -0x35000000)  # large both as integers and as floats


class FoundProfile(msgspec.Struct, frozen=True):
    """A proved profile. `cvars` has all those of the game that was observed."""

    profile: Profile
    proofs: list[ProfileProof]
    cvars: dict[str, str]


class ProfileSearch:
    """Making one runs the search under these cvars, and leaves the result, not yet proved, in `profile`.

    `thorough` tries every cvar that could be a switch of physics, whatever its name.
    """

    def __init__(
        self, module: Module, cvars: Mapping[str, str], files: Files = None, thorough: bool = False
    ) -> None:
        code = ModuleCode(module)
        self._module = module
        self._cvars = dict(cvars)
        self._files = files
        self._entry = find_pmove(code)
        self._static = StaticAccesses(code, self._entry)
        own = self._observe({})
        usual = self._default_game(own)
        draft = infer_layout(code, self._static, self._entry, usual)
        draft = conditions.with_conditions_of(self._static, draft, usual)
        draft = experiments.with_working_clock(module, draft)
        draft = replace(draft, settings=experiments.find_settings(module, draft))
        profile = conditions.with_conditions_of(self._static, draft, own)
        if usual is not own:
            profile = replace(profile, forced=self._forced(profile, own, usual))
        self._games: dict[str | None, ObservedGame] = {None: own}  # by the name of the physics
        if switch := experiments.find_switch(self._observe, own.game.cvars, thorough):
            profile = self._with_physics(profile, switch)
        direct = {name.lower() for name in profile.cvars}
        self.profile = replace(profile, hosted={k: v for k, v in cvars.items() if k.lower() not in direct})

    def _default_game(self, own: ObservedGame) -> ObservedGame:
        """The game with the default cvars, which shows the layout best: its players surely move and swim."""
        try:
            return ObservedGame(self._module, self._entry, {}, self._files, EXERCISES) if self._cvars else own
        except BadInput:
            return own

    def _observe(self, changes: dict[str, str], exercises: Sequence[Exercise] = EXERCISES) -> ObservedGame:
        return ObservedGame(self._module, self._entry, self._cvars | changes, self._files, exercises)

    def _forced(self, profile: Profile, own: ObservedGame, other: ObservedGame) -> dict[int, ForcedBits]:
        """The bits of the state that the game `own` sets, unlike the `other`, and that change the motion."""
        model = ModuleModel(self._module, replace(profile, forced={}), {}, "interpreter", steps=STEPS)
        calls = own.living_calls

        def matters(offset: int, mask: int) -> bool:
            states = calls["state_in"].copy()
            conditions.words_of(states)[:, offset // 4] ^= mask
            try:
                ends, _ = replay(model, profile, calls, states)
            except BadInput:
                return True
            return not experiments.same_motion(ends, calls["state_out"])

        return conditions.forced(own, other, matters)

    def _with_physics(self, profile: Profile, switch: experiments.PhysicsSwitch) -> Profile:
        """The profile with a variant for each value of the switch, found by observing a game under each."""
        # The name `physics` is wanted for the choice.
        settings = {"pmove_fixed" if key == "physics" else key: s for key, s in profile.settings.items()}
        profile = replace(profile, settings=settings)
        own = self._games[None]
        games = {}
        variants = {}
        for name, value in switch.values.items():
            is_own = own.game.cvars.get(switch.cvar) == value
            games[name] = own if is_own else self._observe({switch.cvar: value})
            variants[name] = conditions.with_conditions_of(self._static, profile, games[name])
        addresses = {at for each in (profile, *variants.values()) for at in conditions.inputs_of(each)}
        physics = {}
        for (name, game), other in zip(games.items(), reversed(games.values()), strict=True):
            physics[name] = PhysicsVariant(
                value=switch.values[name],
                memory={at: game.word(at) for at in sorted(addresses) if game.word(at) != own.word(at)},
                fixed=_changes(profile.fixed, variants[name].fixed),
                forced=self._forced(variants[name], game, other),
                spawn=_changes(profile.spawn, variants[name].spawn),
            )
        self._games |= games.items()
        memory = {at: own.word(at) for each in variants.values() for at in each.memory} | profile.memory
        reset = {at: word for each in variants.values() for at, word in each.reset.items()} | profile.reset
        return replace(profile, memory=memory, reset=reset, switch=switch.cvar, physics=physics)

    def proofs(self, profile: Profile, engine: EngineName) -> list[ProfileProof]:
        """Prove any profile against the observed games: once for each of its physics, or else just once."""
        wanted: list[str | None] = [name for name in profile.physics if name in self._games]
        if not any(self._games[name] is self._games[None] for name in wanted):
            wanted.append(None)
        models = {name: ModuleModel(self._module, profile, {}, engine, name, STEPS) for name in wanted}
        return [prove(model, self.profile, self._games[name]) for name, model in models.items()]

    def proved(self, engine: EngineName) -> FoundProfile:
        """Prove the profile that was found, and return it. Raises `BadInput` if the proof fails."""
        alone = f"instruction {self._entry} alone"
        try:
            proofs = self.proofs(self.profile, engine)
        except Fault as fault:
            cause = cause_of(fault, self._module.source)
            raise not_found(self._module, f"{alone} needs the game around it: {cause}") from None
        for proof in proofs:
            if not proof.reached["moving"]:
                raise not_found(self._module, f"instruction {self._entry} moved no player in its game")
            if proof.mismatches:
                failure = f"{alone} fails {proof.mismatches:,} of the game's {proof.calls:,} calls"
                cause = self._likely_cause(self._games[proof.physics])
                raise not_found(self._module, f"{failure} ({proof.first_mismatch}). {cause}. {HOSTING_HINT}")
        self._refuse_carried_globals()
        return FoundProfile(self.profile, proofs, self._games[None].game.cvars)

    def _refuse_carried_globals(self) -> None:
        """Raise if the results depend on a global that Pmove carries from one call to the next.

        A counter may matter only later than the game went on, so the proof is repeated with other values.
        """
        for name, observed in self._games.items():
            varying = conditions.varying_globals(self.profile.frame, observed)
            carried = sorted(self.profile.reset.keys() & varying)
            if not carried:
                continue
            for value in _PERTURBED_VALUES:
                changed = replace(self.profile, reset=self.profile.reset | dict.fromkeys(carried, value))
                model = ModuleModel(self._module, changed, {}, "interpreter", name, STEPS)
                with contextlib.suppress(Fault):
                    if not prove(model, self.profile, observed).mismatches:
                        continue
                cause = f"Pmove keeps state outside playerState_t, in globals at {_listed(carried)}"
                raise not_found(self._module, f"{cause}. {HOSTING_HINT}")

    def _likely_cause(self, observed: ObservedGame) -> str:
        given = observed.living_calls["pmove_in"]
        varies = (given != given[0]).any(0)
        offsets = [at for at in conditions.free_offsets(self.profile) if varies[at // 4]]
        addresses = conditions.varying_globals(self.profile.frame, observed)
        places = {"globals at": addresses, "the pmove_t at offsets": offsets}
        lists = [f"{where} {_listed(each)}" for where, each in places.items() if each]
        if not lists:
            return "Its game may answer its traces in a way of its own"
        return f"It may keep state outside playerState_t: words change in {' and in '.join(lists)}"


def _listed(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:_MAX_LISTED]))
    return f"{listed}, ..." if len(numbers) > _MAX_LISTED else listed


def _changes(old: dict[int, int], new: dict[int, int]) -> dict[int, int]:
    """The words of `new` that differ from `old`. Both leave out their zeros."""
    return {at: new.get(at, 0) for at in sorted(old | new) if new.get(at, 0) != old.get(at, 0)}


def find_profile(
    module: Module, cvars: Cvars, engine: EngineName, files: Files = None, needs_switch: bool = False
) -> FoundProfile:
    """Return the proved profile of a module under these cvars, from the cache or by searching.

    `needs_switch` says that a physics will be chosen by name. If no switch is evident, every cvar that could
    be one is then tried.
    """
    fingerprint = None if files is None else SearchPath(files).fingerprint()

    def search(cvars: dict[str, str], thorough: bool) -> FoundProfile:
        key = module.sha256, sorted(cvars.items()), engine, thorough, fingerprint
        if cached := cache.read("profiles", key):
            return msgspec.json.decode(cached, type=FoundProfile)
        under = "".join(f" {name}={value!r}" for name, value in cvars.items())
        what = "a switch of physics among all cvars of" if thorough else "the movement in"
        where = f"{module.source!r} with{under}" if cvars else repr(module.source)
        print(f"verimove: searching for {what} {where} (once; later runs reuse it)", file=sys.stderr)
        found = ProfileSearch(module, cvars, files, thorough).proved(engine)
        cache.write("profiles", key, msgspec.json.encode(found))
        return found

    try:
        usual = search({}, False)
    except BadInput:
        if not cvars:
            raise
        return search({name: as_value(value) for name, value in cvars.items()}, False)
    return search(_changed_cvars(module, usual, cvars), needs_switch and not usual.profile.physics)


def _changed_cvars(module: Module, usual: FoundProfile, cvars: Cvars) -> dict[str, str]:
    """The cvars that need a search of their own: not at their defaults, and not a choice of physics."""
    defaults = usual.cvars
    names = {name.lower(): name for name in defaults}
    changed = {}
    for given, value in cvars.items():
        name = names.get(str(given).lower(), str(given))
        if name not in defaults and not module.has_word(name):
            raise BadInput(f"{module.source}: it has no cvar {name}{suggestion(name, defaults)}")
        text = as_value(value)
        number = as_number(value)
        if isinstance(as_number(defaults.get(name, "")), float) and isinstance(number, str):
            raise BadInput(f"{module.source}: the cvar {name} must be a number, not {value!r}")
        same = [defaults.get(name, "")]
        same += [each.value for each in usual.profile.physics.values() if name == usual.profile.switch]
        if number not in map(as_number, same):
            changed[name] = text
    return changed

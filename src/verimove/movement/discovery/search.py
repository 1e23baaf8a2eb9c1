"""The whole search: shape, layout, settings, conditions, physics, and the proof."""

import contextlib
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from verimove.errors import BadInput, cause_of
from verimove.movement.discovery import conditions, layout, naming, shape, switch
from verimove.movement.discovery.code import Code
from verimove.movement.discovery.proof import Proof, prove, replay
from verimove.movement.discovery.uses import Uses
from verimove.movement.discovery.watching import STEPS, Files, Watched
from verimove.movement.modules.model import ModuleModel
from verimove.movement.modules.profile import ForcedBits, PhysicsVariant, Profile
from verimove.qvm import EngineName, Fault, Module

_SHOWN = 6
_OTHER_VALUES = (0, 0x4B000000, -0x35000000)  # large both as integers and as floats


class Found(msgspec.Struct, frozen=True):
    """`cvars` has all those of the game that was watched."""

    profile: Profile
    proofs: list[Proof]
    cvars: dict[str, str]


class Search:
    """`profile` is what is found under these cvars, which `found` proves. `thorough` is for `switch.find`."""

    def __init__(
        self, module: Module, cvars: Mapping[str, str], files: Files = None, thorough: bool = False
    ) -> None:
        code = Code(module)
        self._module = module
        self._cvars = dict(cvars)
        self._entry = shape.pmove(code)
        self._uses = Uses(code, self._entry)
        self._files = files
        own = Watched(module, self._entry, cvars, files)
        usual = self._usual(own)
        plain = self._as_in(layout.outline(code, self._uses, self._entry, usual), usual)
        plain = naming.awake(module, plain)
        profile = self._as_in(replace(plain, settings=naming.settings(module, plain)), own)
        if usual is not own:
            profile = replace(profile, forced=self._forced(profile, own, usual))
        self._games: dict[str | None, Watched] = {None: own}
        if chooser := switch.find(module, self._entry, cvars, files, own, thorough):
            profile = self._with_physics(profile, chooser)
        direct = {name.lower() for name in profile.cvars}
        self.profile = replace(profile, hosted={k: v for k, v in cvars.items() if k.lower() not in direct})

    def _usual(self, own: Watched) -> Watched:
        """Layouts are best seen with the default cvars, in which players can surely move, swim and fall."""
        try:
            return Watched(self._module, self._entry, {}, self._files) if self._cvars else own
        except BadInput:
            return own

    def _as_in(self, profile: Profile, watched: Watched) -> Profile:
        return conditions.as_in(self._module, self._uses, profile, watched)

    def _forced(self, profile: Profile, own: Watched, other: Watched) -> dict[int, ForcedBits]:
        model = ModuleModel(self._module, replace(profile, forced={}), {}, "interpreter", steps=STEPS)
        calls = own.living

        def matters(offset: int, mask: int) -> bool:
            states = calls["state_in"].copy()
            conditions.words_of(states)[:, offset // 4] ^= mask
            try:
                return not naming.same_motion(replay(model, profile, calls, states)[0], calls["state_out"])
            except BadInput:
                return True

        return conditions.forced(own, other, matters)

    def _with_physics(self, profile: Profile, chooser: switch.Switch) -> Profile:
        if "physics" in profile.settings:  # the name is wanted for the choice
            renamed = {
                "pmove_fixed" if name == "physics" else name: each for name, each in profile.settings.items()
            }
            profile = replace(profile, settings=renamed)
        own = self._games[None]
        physics = {}
        games = {
            name: own
            if own.game.cvars.get(chooser.cvar) == value
            else Watched(self._module, self._entry, self._cvars | {chooser.cvar: value}, self._files)
            for name, value in chooser.values.items()
        }
        theirs = {name: self._as_in(profile, game) for name, game in games.items()}
        addresses = {at for each in (profile, *theirs.values()) for at in conditions.inputs_of(each)}
        for (name, game), other in zip(games.items(), reversed(games.values()), strict=True):
            physics[name] = PhysicsVariant(
                value=chooser.values[name],
                memory={at: game.word(at) for at in sorted(addresses) if game.word(at) != own.word(at)},
                fixed=_changes(profile.fixed, theirs[name].fixed),
                forced=self._forced(theirs[name], game, other),
                spawn=_changes(profile.spawn, theirs[name].spawn),
            )
        self._games |= games.items()
        return replace(
            profile,
            memory={at: own.word(at) for each in theirs.values() for at in each.memory} | profile.memory,
            reset={at: value for each in theirs.values() for at, value in each.reset.items()} | profile.reset,
            switch=chooser.cvar,
            physics=physics,
        )

    def proofs(self, profile: Profile, engine: EngineName) -> list[Proof]:
        """Of any profile: one for each of its physics, or else just one."""
        names = [name for name in profile.physics if name in self._games]
        wanted = [*names, *([] if any(self._games[name] is self._games[None] for name in names) else [None])]
        return [
            prove(
                ModuleModel(self._module, profile, {}, engine, name, STEPS), self.profile, self._games[name]
            )
            for name in wanted
        ]

    def found(self, engine: EngineName) -> Found:
        alone = f"instruction {self._entry} alone"
        try:
            proofs = self.proofs(self.profile, engine)
        except Fault as fault:
            cause = cause_of(fault, self._module.source)
            raise shape.missing(self._module, f"{alone} needs the game around it: {cause}") from None
        for proof in proofs:
            if not proof.reached["moving"]:
                raise shape.missing(self._module, f"instruction {self._entry} moved no player in its game")
            if proof.mismatches:
                raise shape.missing(
                    self._module,
                    f"{alone} fails {proof.mismatches:,} of the game's {proof.calls:,} calls "
                    f"({proof.first_mismatch}). {self._suspects(self._games[proof.physics])}. "
                    "Host the whole game with vm.game",
                )
        self._refuse_what_is_carried()
        return Found(self.profile, proofs, self._games[None].game.cvars)

    def _refuse_what_is_carried(self) -> None:
        """A count that Pmove keeps may matter only later than the game went on, so try it with others."""
        for name, watched in self._games.items():
            changing = conditions.changing(self._module, self.profile.frame, watched)
            carried = sorted(self.profile.reset.keys() & changing)
            for value in _OTHER_VALUES if carried else ():
                changed = replace(self.profile, reset=self.profile.reset | dict.fromkeys(carried, value))
                model = ModuleModel(self._module, changed, {}, "interpreter", name, STEPS)
                with contextlib.suppress(Fault):
                    if not prove(model, self.profile, watched).mismatches:
                        continue
                raise shape.missing(
                    self._module,
                    f"Pmove keeps state outside playerState_t, in globals at {_listed(carried)}. "
                    "Host the whole game with vm.game",
                )

    def _suspects(self, watched: Watched) -> str:
        given = watched.living["frame_in"]
        places = {
            "globals at": conditions.changing(self._module, self.profile.frame, watched),
            "the pmove_t at offsets": [
                at
                for at in conditions.free_offsets(self.profile)
                if (given[:, at // 4] != given[0, at // 4]).any()
            ],
        }
        lists = [f"{where} {_listed(each)}" for where, each in places.items() if each]
        if not lists:
            return "Its game may answer its traces in a way of its own"
        return f"It may keep state outside playerState_t: words change in {' and in '.join(lists)}"


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:_SHOWN])) + ", ..." * (len(numbers) > _SHOWN)


def _changes(old: dict[int, int], new: dict[int, int]) -> dict[int, int]:
    """Both leave out their zeros."""
    return {at: new.get(at, 0) for at in sorted(old | new) if new.get(at, 0) != old.get(at, 0)}

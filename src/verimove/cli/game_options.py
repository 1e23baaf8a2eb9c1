"""The options for whole games."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

from cyclopts import Parameter

import verimove as vm
from verimove import maps
from verimove.cli.options import Whole
from verimove.cli.rules import Rules, pairs
from verimove.errors import BadInput
from verimove.recordings import games

_SUB_STEPS_KEY = "cg_physics"  # in the userinfo of Urban Terror's clients


class PhysicsRequest(NamedTuple):
    """The cvars and the userinfo that ask a game for the physics of --physics."""

    cvars: dict[str, str]
    userinfo: dict[str, str]


def game_cvars(rules: Rules) -> dict[str, str]:
    """The cvars of --cvar. The options that only movement alone takes are refused."""
    rules.refuse_model()
    if rules.changes_movement() or rules.profile:
        raise BadInput(
            "--set and --profile are for movement alone; a whole game takes --cvar and --physics, "
            "and of --set only arithmetic, collision and snap"
        )
    return pairs("--cvar", rules.cvar)


def game_physics(rules: Rules, module: "vm.qvm.Module", files: list[Path] | None) -> PhysicsRequest:
    """Translate --physics. A module's profile names its cvar; in Urban Terror, each client chooses."""
    if rules.physics is None:
        return PhysicsRequest({}, {})
    model = rules.movement_of(module, {}, files)
    if model.physics:
        return PhysicsRequest({model.profile.switch: model.profile.physics[model.physics].value}, {})
    if not module.has_word(_SUB_STEPS_KEY):
        raise BadInput(
            f"{module.source}: how its game chooses physics is not known; use --cvar or --userinfo"
        )
    return PhysicsRequest({}, {_SUB_STEPS_KEY: str(model.default_settings["physics"].item())})


@Parameter(name="*")
@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    """What the replay of a game may need beside its module and map."""

    files: Annotated[
        list[Path] | None, Parameter(negative="", help="A pk3 or folder that the module's game may read.")
    ] = None
    any_module: Annotated[
        bool, Parameter(negative="", help="Replay a game with --qvm even if it was recorded with another.")
    ] = False

    def setup(
        self, recorded: "vm.verify.GameRecording", world: maps.World, rules: Rules
    ) -> "games.GameSetup":
        """All that the replay of a recorded game needs, as the options give it."""
        cvars = game_cvars(rules)
        set_up = partial(
            recorded.setup,
            recorded.world(world),
            rules.qvm,
            files=self.files,
            engine=rules.engine,
            any_module=self.any_module,
        )
        setup = set_up(cvars=cvars)
        physics = game_physics(rules, setup.module, self.files)
        if physics.userinfo:
            raise BadInput(f"{recorded.path}: its clients chose their own physics, so leave out --physics")
        return set_up(cvars=cvars | physics.cvars) if physics.cvars else setup

    def refuse(self) -> None:
        """Raise `BadInput` for an option that goes only with a whole game."""
        if self.any_module:
            raise BadInput("--any-module goes with a whole game")


@Parameter(name="*")
@dataclasses.dataclass(frozen=True, kw_only=True)
class NewGameOptions:
    """How a new game and its one client begin."""

    stand_in: Annotated[
        bool, Parameter(negative="", help="Make up missing player models. Bullets then hit nobody.")
    ] = False
    seed: Annotated[Whole, Parameter(help="Of the game's random numbers, which choose the spawn point.")] = 0
    userinfo: Annotated[
        list[str] | None, Parameter(negative="", help="NAME=VALUE for the client, as in handicap=50.")
    ] = None
    command: Annotated[
        list[str] | None, Parameter(negative="", help='Sent before the inputs, as in "give all".')
    ] = None


DEFAULT_REPLAY = ReplayOptions()
DEFAULT_NEW_GAME = NewGameOptions()

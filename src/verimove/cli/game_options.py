"""The options for whole games."""

import dataclasses
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from verimove import maps
from verimove.cli.output import notice
from verimove.cli.rules import Rules, pairs
from verimove.errors import BadInput
from verimove.verify import GameRecording
from verimove.verify.games.setup import Setup


def game_cvars(rules: Rules) -> dict[str, str]:
    if rules != Rules(qvm=rules.qvm, cvar=rules.cvar, engine=rules.engine):
        raise BadInput("--set, --physics and --profile are for movement alone; a whole game takes --cvar")
    return pairs("--cvar", rules.cvar)


def set_by_the_map(cvars: dict[str, str]) -> list[str]:
    """Those that a module overwrites from the map's worldspawn when it starts."""
    return [name for name in cvars if name.lower() == "g_gravity"]


@Parameter(name="*")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Supplies:
    """What the replay of a game may need beside its module and map."""

    files: Annotated[
        list[Path] | None, Parameter(negative="", help="A pk3 or folder that a whole game may read.")
    ] = None
    any_module: Annotated[
        bool, Parameter(negative="", help="Replay a game with --qvm even if it was recorded with another.")
    ] = False

    def setup(self, recorded: GameRecording, world: maps.World, rules: Rules) -> Setup:
        cvars = game_cvars(rules)
        for name in set_by_the_map(cvars):
            notice(f"{recorded.path}: its game takes {name} from the map as it starts, whatever --cvar says")
        return recorded.setup(
            recorded.world(world),
            rules.qvm,
            files=self.files,
            cvars=cvars,
            engine=rules.engine,
            any_module=self.any_module,
        )

    def refuse(self) -> None:
        """For a job that is not a whole game."""
        if self != NO_SUPPLIES:
            raise BadInput("--files and --any-module go with a whole game")


@Parameter(name="*")
@dataclasses.dataclass(frozen=True, kw_only=True)
class NewGame:
    """How a new game and its one client begin."""

    stand_in: Annotated[
        bool, Parameter(negative="", help="Make up missing player models. Bullets then hit nobody.")
    ] = False
    seed: Annotated[int, Parameter(help="Of the game's random numbers, which choose the spawn point.")] = 0
    userinfo: Annotated[
        list[str] | None, Parameter(negative="", help="NAME=VALUE for the client, as in handicap=50.")
    ] = None
    command: Annotated[
        list[str] | None, Parameter(negative="", help='Sent before the inputs, as in "give all".')
    ] = None


NO_SUPPLIES, USUAL_GAME = Supplies(), NewGame()

"""The options with which `move` and `reach` go on from a moment of a demo."""

import dataclasses
from pathlib import Path
from typing import Annotated, NamedTuple

from cyclopts import Parameter

import verimove as vm
from verimove import maps
from verimove.cli.options import open_world
from verimove.cli.output import notice
from verimove.cli.rules import Rules, pairs
from verimove.errors import BadInput
from verimove.movement import are_urban_terror, urban_terror

# The cvars of a demo that a module's `Pmove` may read. The others act in the rest of its game.
_MOVEMENT_CVARS = ("df_promode", "df_ob_killobs", "server_promode", "pmove_float", "g_stamina", "g_walljumps")


class Setting(NamedTuple):
    """Where a command plays, by which rules, and from which moment of a demo, if any."""

    world: maps.World
    rules: Rules
    moment: "vm.demos.Moment | None"


@Parameter(name="*")
@dataclasses.dataclass(frozen=True, kw_only=True)
class DemoStart:
    """A moment of a demo to start from."""

    start: Annotated[
        Path | None,
        Parameter(help="Start as the player of this demo, on its map and with its physics and collision."),
    ] = None
    at: Annotated[
        float | None, Parameter(help="So many seconds after the demo's first snapshot. The default is 0.")
    ] = None

    def __post_init__(self) -> None:
        if self.at is not None and self.start is None:
            raise BadInput("--at goes with --start, the demo")

    def setting(self, path: Path | None, name: str | None, rules: Rules, game: bool, msec: int) -> Setting:
        """What --map, --name and the rules choose. A demo gives the defaults."""
        if self.start is None:
            return Setting(rules.world(open_world(path, name)), rules, None)
        demo = vm.demos.load(self.start)
        moment = demo.at(self.at or 0)
        server = moment.server
        if (
            rules.physics is None
            and are_urban_terror(moment.state)[0]
            and urban_terror.settings_shown(demo.states)
        ):
            rules = dataclasses.replace(rules, physics="66ms")
        world = rules.world(server.find_map(path, name))
        if server.pmove_fixed and msec != (step := server.pmove_msec):
            notice(f"{self.start}: its server moved players in steps of {step} ms, as --msec {step} would")
        if rules.qvm:
            return Setting(world, _module_rules(rules, vm.qvm.load(rules.qvm), moment, game), moment)
        return Setting(world, rules if game else _built_in_rules(rules, moment), moment)


def _built_in_rules(rules: Rules, moment: "vm.demos.Moment") -> Rules:
    """The demo's cvars go under those of --cvar. Another version of Urban Terror has to be asked for."""
    server = moment.server
    is_urban_terror = are_urban_terror(moment.state)[0]
    if rules.built_in and is_urban_terror != (rules.built_in == "urt"):
        raise BadInput(f"{server.source}: it is of another game, so leave out --model {rules.built_in}")
    if is_urban_terror and (rules.built_in or server._is_built_in_urban_terror):
        cvars = [f"{name}={value}" for name, value in urban_terror.movement_cvars(server.cvars).items()]
        return dataclasses.replace(rules, built_in="urt", cvar=[*cvars, *(rules.cvar or ())])
    if server.physics not in (None, "vq3") or vm.game.is_urban_terror(server.mod):
        instead = ", or --model urt for that of 4.3.4" if is_urban_terror else ""
        raise BadInput(
            f"{server.source}: it has the physics of {server.physics or server.mod!r}, which is not "
            f"built in, so give the mod's module with --qvm{instead}"
        )
    return dataclasses.replace(rules, set=["snap=none", *(rules.set or ())]) if server.pmove_float else rules


def _module_rules(rules: Rules, module: "vm.qvm.Module", moment: "vm.demos.Moment", game: bool) -> Rules:
    """The demo's cvars go under those of --cvar."""
    server = moment.server
    if not server.is_mod_of(module):
        notice(f"{server.source}: it is of the mod {server.mod!r}, and {module.source} is of another")
    given = {name.lower() for name in pairs("--cvar", rules.cvar)}
    cvars = [
        f"{name}={value}"
        for name, value in moment.cvars.items()
        if name not in given and module.has_word(name) and (game or name in _MOVEMENT_CVARS)
    ]
    return dataclasses.replace(rules, cvar=[*cvars, *(rules.cvar or ())])


NO_DEMO = DemoStart()

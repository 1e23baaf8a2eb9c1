"""The mods that have a run timer: how to tell their modules, and the cvars of an honest run."""

from collections.abc import Mapping
from typing import NamedTuple

from verimove.errors import BadInput
from verimove.qvm import Module


class TimedMod(NamedTuple):
    """A mod, the classnames of the entities that work its timer, and the `cvars` under which that runs."""

    name: str
    start: str
    finish: str
    checkpoint: str | None
    cancel: str | None
    cvars: Mapping[str, str]


# Offline, Defrag drops a client that is not its own. Only a dedicated Urban Terror prints its log.
_HONEST_SERVER = {"sv_cheats": "0", "dedicated": "1"}
DEFRAG = TimedMod(
    "Defrag", "target_startTimer", "target_stopTimer", "target_checkpoint", None, _HONEST_SERVER
)
URBAN_TERROR = TimedMod(
    "Urban Terror", "ut_jumpstart", "ut_jumpstop", None, "ut_jumpcancel", _HONEST_SERVER | {"g_gametype": "9"}
)
MODS = DEFRAG, URBAN_TERROR


def mod_of(module: Module) -> TimedMod:
    """The module's mod. Raises `BadInput` if it has no timer that we know."""
    for mod in MODS:
        if module.has_word(mod.start):
            return mod
    known = " and ".join(f"{mod.name} ({mod.start})" for mod in MODS)
    raise BadInput(f"{module.source}: it has no timer that is known; those that are known are of {known}")


def timer_cvars(module: Module) -> dict[str, str]:
    """The cvars with which a game of a `module` must start for an honest timed run.

    Raises `BadInput` if the module has no timer.
    """
    return dict(mod_of(module).cvars)

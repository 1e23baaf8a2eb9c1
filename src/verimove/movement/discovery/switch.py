"""Finding the cvar that turns Quake 3's physics into those of Challenge ProMode."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from verimove.errors import BadInput
from verimove.movement.discovery.course import IN_THE_AIR, ON_THE_FLOOR, Scene
from verimove.movement.discovery.watching import Files, Watched
from verimove.qvm import Module

NAMES = ("vq3", "cpm")
_SAYS_SO = re.compile("promode|cpm", re.IGNORECASE)
_HINTS = re.compile("promode|cpm|physics|gameplay", re.IGNORECASE)
# This fast, the forward key adds no speed, so only CPM's air control can bend the path.
_FLIGHT = Scene(IN_THE_AIR, "turn 20; forward 10f", speed=2000)
_RUN = Scene(ON_THE_FLOOR, "wait 0.1s; forward 0.1s; jump; right 0.1s")


class Switch(NamedTuple):
    cvar: str
    values: dict[str, str]  # by the name of the physics


def find(
    module: Module, entry: int, cvars: Mapping[str, str], files: Files, usual: Watched, thorough: bool
) -> Switch | None:
    """Only cvars with a likely name are tried, unless `thorough`: each costs two games."""
    now = usual.game.cvars
    for name in sorted(now, key=lambda name: (not _HINTS.search(name), len(name), name)):
        value = now[name]
        if not (_HINTS.search(name) or (thorough and value in ("0", "1"))):
            continue
        values = (
            ["0", "1"] if value.isdigit() else [each.upper() if value.isupper() else each for each in NAMES]
        )
        try:
            (steers, end), (other_steers, other_end) = (
                _try(module, entry, {**cvars, name: each}, files) for each in values
            )
        except BadInput:
            continue
        if steers != other_steers or (_SAYS_SO.search(name) and end != other_end):
            return Switch(name, dict(zip(NAMES, values[:: -1 if steers > other_steers else 1], strict=True)))
    return None


def _try(module: Module, entry: int, cvars: Mapping[str, str], files: Files) -> tuple[bool, bytes]:
    """Whether there is air control, and how a short run ends."""
    calls = Watched(module, entry, cvars, files, (_RUN, _FLIGHT)).living
    velocities = calls["state_out"]["velocity"]
    return bool(velocities[-1, 1]), velocities.tobytes()

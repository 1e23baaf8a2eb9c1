"""What a client expects of its server: config strings that name the game, engine, map and settings."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.demos import CS_SERVERINFO, CS_SYSTEMINFO, URBAN_TERROR_MOD, URBAN_TERROR_VERSION
from verimove.errors import BadInput
from verimove.game import as_value, from_info, to_info

ModName = Literal["openarena", "quake3", "defrag", "urt"]
CS_GAME_VERSION = 20
# The cvars that decide how a player moves. A demo states them all, though some modules would not.
SETTINGS = (
    *("sv_fps", "sv_cheats", "timescale", "g_speed", "g_gravity", "g_knockback"),
    *("pmove_fixed", "pmove_msec", "g_synchronousClients"),
)
_PROTOCOL = 68
_ENGINE_VERSIONS = {"ioquake3": "ioq3 1.36 verimove", "quake3e": "Q3 1.32e verimove"}
_DEFRAG_CHECKSUM = "defrag_bspcrc"  # the module's copy of sv_mapChecksum, which a `Game` leaves at 0
_STAT_PERSISTANT_POWERUP = 2  # in OpenArena, where Quake 3 has STAT_WEAPONS
_OPENARENA_ITEMS = 61
_NOT_IN_INFO = re.compile(r'[\\;"\0]')


class Mod(NamedTuple):
    """What a mod's client expects of a server. It refuses a demo that has another `game_version`."""

    game_version: str
    server_info: Mapping[str, object]
    system_info: Mapping[str, object]


OPENARENA = Mod("baseoa-1", {"gamename": "baseoa"}, {"pmove_float": 0})
MODS = {
    "openarena": OPENARENA,
    "quake3": Mod("baseq3-1", {"gamename": "baseq3"}, {}),
    "defrag": Mod(
        "defrag-5",
        {
            "gamename": "defrag",
            "defrag_vers": 19131,
            "defrag_gametype": 5,
            "defrag_mode": -1,
            "df_promode": 0,
        },
        {"fs_game": "defrag", _DEFRAG_CHECKSUM: 0},
    ),
    "urt": Mod(
        URBAN_TERROR_VERSION,
        {"gamename": URBAN_TERROR_MOD, "g_modversion": URBAN_TERROR_VERSION},
        {"fs_game": "q3ut4"},
    ),
}


def mod_named(name: str) -> Mod:
    """The mod of that name in MODS."""
    if name not in tuple(MODS):
        raise BadInput(f"mod is one of {', '.join(MODS)}, not {name!r}")
    return MODS[name]


def stops_openarena(states: Array) -> bool:
    """Whether OpenArena's client would stop on these states, taking Quake 3's weapons for an unknown item."""
    return bool((states["stats"][:, _STAT_PERSISTANT_POWERUP] >= _OPENARENA_ITEMS).any())


def with_openarena_stats(states: Array) -> Array:
    """A copy of Quake 3's states with OpenArena's `stats`, which have one more in their midst."""
    states = states.copy()
    states["stats"] = np.insert(states["stats"][:, :-1], _STAT_PERSISTANT_POWERUP, 0, axis=1)
    return states


class ServerFacts(NamedTuple):
    """What a real engine would add to a module's cvars, and the caller's `claims`, which go over all else.

    `checksum` is None if the map is not at hand.
    """

    map: str
    checksum: int | None
    collision: maps.Collision
    mod: Mod | None
    claims: Mapping[str, object]

    def config_strings(self, strings: Mapping[int, str], cvars: Mapping[str, object]) -> dict[int, str]:
        """Config strings 0, 1 and 20: those among `strings`, with these facts and the `cvars` put in."""
        if _NOT_IN_INFO.search(self.map):
            raise BadInput(f"a demo cannot name the map {self.map!r}, with a backslash, semicolon or quote")
        mod = self.mod or Mod(strings.get(CS_GAME_VERSION, ""), {}, {})
        engine = {"mapname": self.map, "protocol": _PROTOCOL, "version": _ENGINE_VERSIONS[self.collision]}
        server = {**mod.server_info, **from_info(strings.get(CS_SERVERINFO, ""))}
        system = {**mod.system_info, **from_info(strings.get(CS_SYSTEMINFO, ""))}
        checksum = "" if self.checksum is None else self.checksum
        checksums = ["sv_mapChecksum", *{_DEFRAG_CHECKSUM} & system.keys()]
        server |= engine
        server_keys = set(map(str.lower, server))
        for name, value in {**_sendable(cvars), **dict.fromkeys(checksums, checksum), **self.claims}.items():
            (server if name.lower() in server_keys else system)[name] = value
        infos = {CS_SERVERINFO: to_info(server), CS_SYSTEMINFO: to_info(system)}
        return infos | {CS_GAME_VERSION: mod.game_version}


def _sendable(cvars: Mapping[str, object]) -> dict[str, object]:
    """A server leaves out the cvars that an info string cannot hold."""
    return {name: value for name, value in cvars.items() if not _NOT_IN_INFO.search(name + as_value(value))}

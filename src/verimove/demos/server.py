"""What a demo's config strings tell of the server that made it: its mod, map, engine and settings."""

import copy
import re
from collections.abc import Mapping

from verimove import maps
from verimove.demos.protocol import CS_LEVEL_START_TIME, CS_SERVERINFO, CS_SYSTEMINFO
from verimove.errors import BadInput
from verimove.game import PMOVE_MSEC_RANGE, atoi, from_info
from verimove.io import StrPath
from verimove.qvm import Module

# A cvar that only one mod has. Old versions of these mods give "baseq3" as their `gamename`.
_MOD_CVARS = {"defrag_vers": "defrag", "server_gameplay": "cpma", "server_promode": "osp"}
PROMODE_CVARS = ("df_promode", "server_promode")  # which choose CPM's physics in Defrag and in OSP
TRIGGERS_CVAR = "verimove_triggers"  # is 1 in the demo of a run of a model with `triggers`
URBAN_TERROR_MOD = "q3urt43"  # the `gamename` and the `g_modversion` of the one that is built in
URBAN_TERROR_VERSION = "4.3.4"
_CHECKSUM_CVARS = ("defrag_bspcrc", "sv_mapchecksum")

_QUAKE3E_VERSION = re.compile(r"1\.32e|quake3e|\b[io]DFe", re.IGNORECASE)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_BUILD_DATE = re.compile(rf"({'|'.join(_MONTHS)}) +(\d\d?) (\d{{4}})")
_DOUBLES_SINCE = 2017, 11, 22  # until then, Quake3e's collision was ioquake3's

# The cvars of the two info strings that bear on a player's movement. No other reaches a hosted game.
_RULE_CVARS = (
    *PROMODE_CVARS,
    "df_mp_interferenceoff",
    "dmflags",
    "g_gametype",
    "g_gravity",
    "g_knockback",
    "g_speed",
    "g_stamina",
    "g_synchronousclients",
    "g_walljumps",
    "pmove_fixed",
    "pmove_float",
    "pmove_msec",
    "sv_cheats",
    "sv_fps",
)
_NUMBER = re.compile(r"-?\d{1,10}(\.\d{0,20})?")
DEFRAG_ONLINE = 4  # what Defrag adds to its game type on a server that is not the player's own


class Server:
    """The server of a demo at one snapshot, as its `config_strings` describe it. `Demo.server` makes one.

    `source` names the demo in messages. `info` has the cvars of the server info and of the system info, by
    their names in lower case. `level_start_time` is the server's time when the map began, in milliseconds.
    """

    def __init__(self, source: str, config_strings: Mapping[int, str]) -> None:
        self.source = source
        infos = (from_info(config_strings.get(index, "")) for index in (CS_SERVERINFO, CS_SYSTEMINFO))
        self.info = {name.lower(): value for info in infos for name, value in info.items()}
        self.level_start_time = atoi(config_strings.get(CS_LEVEL_START_TIME, ""))

    __copy__ = copy.deepcopy

    def __repr__(self) -> str:
        return f"<Server of {self.mod!r} on {self.map_name!r}>"

    @property
    def mod(self) -> str:
        """The game's name in lower case, such as "baseq3", "defrag", "osp" or "baseoa"; or ""."""
        marked = (mod for cvar, mod in _MOD_CVARS.items() if cvar in self.info)
        return next(marked, self.info.get("gamename", "").lower())

    @property
    def map_name(self) -> str:
        """The map's name in lower case, or "" if it is not given."""
        return self.info.get("mapname", "").lower()

    @property
    def map_checksum(self) -> int | None:
        """The `checksum` of the map's `World`, or None. Few mods but Defrag give it."""
        return next(filter(None, map(self._integer, _CHECKSUM_CVARS)), None)

    @property
    def engine(self) -> str:
        """The engine's `version`, which ends with its platform and the date of its build; or ""."""
        return self.info.get("version", "")

    @property
    def collision(self) -> maps.Collision:
        """Its collision: "quake3e" for Quake3e and its forks since 22 November 2017, else "ioquake3"."""
        date = _BUILD_DATE.search(self.engine)
        built = (int(date[3]), _MONTHS.index(date[1]) + 1, int(date[2])) if date else _DOUBLES_SINCE
        return "quake3e" if _QUAKE3E_VERSION.search(self.engine) and built >= _DOUBLES_SINCE else "ioquake3"

    @property
    def physics(self) -> str | None:
        """In a mod that has a choice: "vq3", "cpm", or another of CPMA's, in lower case. Else None."""
        if "server_gameplay" in self.info:
            return self.info["server_gameplay"].lower()
        switches = [self._integer(cvar) for cvar in PROMODE_CVARS if cvar in self.info]
        return ("cpm" if switches[0] else "vq3") if switches else None

    @property
    def pmove_fixed(self) -> bool:
        """Whether the server cut every command into steps of `pmove_msec`."""
        return bool(self._integer("pmove_fixed"))

    @property
    def pmove_msec(self) -> int:
        """The length of a step under `pmove_fixed`, in milliseconds. The game bounds it to 8 to 33."""
        least, most = PMOVE_MSEC_RANGE
        return min(max(self._integer("pmove_msec"), least), most)

    @property
    def pmove_float(self) -> bool:
        """Whether the velocity was left unrounded, as OpenArena can."""
        return bool(self._integer("pmove_float"))

    @property
    def cvars(self) -> dict[str, str]:
        """The cvars with which a `Game` follows the same rules of movement. Each value is a number.

        They leave out `timescale`, and limits that would end the match. The game stays a dedicated server's,
        since offline Defrag drops a client that is not its own.
        """
        info = self.info
        cvars = {name: info[name] for name in _RULE_CVARS if name in info}
        if self.map_checksum is not None:
            cvars["sv_mapchecksum"] = str(self.map_checksum)
        if "defrag_gametype" in info:  # Defrag reports its settings under other names than it reads them by
            cvars["df_gametype"] = str(self._integer("defrag_gametype") % DEFRAG_ONLINE)
        if "defrag_obs" in info:
            cvars["df_ob_killobs"] = str(int(not self._integer("defrag_obs")))
        if self._integer("defrag_mode", default=-1) >= 0:
            cvars |= dict.fromkeys(("df_mode_tricksmode", "df_mode_fastcaps"), info["defrag_mode"])
        return {name: value for name, value in cvars.items() if _NUMBER.fullmatch(value)}

    @property
    def _is_built_in_urban_terror(self) -> bool:
        """Whether it may have run the version of that game which the built-in model has."""
        version = self.info.get("g_modversion", URBAN_TERROR_VERSION)
        return self.mod in ("", URBAN_TERROR_MOD) and version == URBAN_TERROR_VERSION

    def is_mod_of(self, module: Module) -> bool:
        """Whether `module` is of the demo's mod, in any version. True if the demo names no mod."""
        marked = [mod for cvar, mod in _MOD_CVARS.items() if module.has_word(cvar)]
        if not self.mod:
            return True
        if marked:
            return self.mod == marked[0]
        return self.mod not in _MOD_CVARS.values() and module.has_word(self.mod)

    def find_map(self, path: StrPath | None, name: str | None = None) -> maps.World:
        """The demo's map with the engine's collision, from `path`: a .bsp, a .pk3 or a folder of them.

        It is found by its checksum under any name, or by its name if the demo has no checksum. `name` takes
        the place of the demo's name for it. With no `path`, only the built-in arena is found. Raises
        `BadInput` if the map is missing, or if it is a different one.
        """
        checksum = self.map_checksum
        made = f"{self.source}: it was recorded on the map {self.map_name!r}"
        if path is None:
            arena = maps.arena()
            if self.map_name != arena.name or checksum not in (None, arena.checksum):
                raise BadInput(f"{made}, so give that map's file with --map")
            return arena.with_collision(self.collision)
        wanted = name or self.map_name
        if checksum is not None and (world := maps.with_checksum(path, checksum, wanted, self.collision)):
            return world
        names = maps.names(path)
        if name is None and wanted not in names:
            others = f"only {names[0]}" if len(names) == 1 else f"{len(names):,} others"
            raise BadInput(f"{made}, and {path} does not have it: it has {others}")
        world = maps.load(path, wanted, self.collision)
        if checksum is not None:
            raise BadInput(
                f"{made} with the checksum {checksum}, and {world.source} is a different map, "
                f"with the checksum {world.checksum}"
            )
        return world

    def _integer(self, name: str, default: int = 0) -> int:
        return atoi(self.info[name]) if name in self.info else default

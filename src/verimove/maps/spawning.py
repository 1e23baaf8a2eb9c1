"""Which of a map's entities a game spawns in free-for-all, their numbers, and how it reads their values.

The game's own `atof` works a digit at a time in binary32, so it often misses the nearest float.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from verimove.arguments import Array

GameName = Literal["quake3", "urt"]  # baseq3, or Urban Terror 4.3.4
Keys = Mapping[str, str]  # of one entity

_FIRST_NUMBER = 72  # after 64 clients and 8 bodies
_MAX_TOKEN = 1023  # characters that `COM_Parse` keeps
_BLANK = r"[^!-\x7f]*"  # a char is signed, so those past 127 count as white space
_INTEGER = re.compile(_BLANK + r"([-+]?)([0-9]*)")
_FLOAT = re.compile(_BLANK + r"([-+]?)([0-9]*)(?:\.([0-9]*))?.?", re.DOTALL)
# The classes that have a spawn function or are items, less those that remove themselves at once.
_CLASSES = re.compile(
    r"""info_(player_(start|deathmatch|intermission)|notnull|camp)
    | func_(plat|button|door|static|rotating|bobbing|pendulum|train|timer)
    | trigger_(always|multiple|push|teleport|hurt)
    | target_(give|remove_powerups|delay|speaker|print|laser|score|teleporter|relay|kill)
    | target_(position|location|push)
    | path_corner | misc_(teleporter_dest|portal_surface|portal_camera) | shooter_(rocket|grenade|plasma)
    | team_ctf_(red|blue)(player|spawn|flag) | holdable_(teleporter|medkit)
    | item_(armor_(shard|combat|body)|health(_small|_large|_mega)?)
    | item_(quad|enviro|haste|invis|regen|flight|botroam)
    | weapon_(gauntlet|shotgun|machinegun|(grenade|rocket)launcher)
    | weapon_(lightning|railgun|plasmagun|bfg|grapplinghook)
    | ammo_(shells|bullets|grenades|cells|lightning|rockets|slugs|bfg)""",
    re.VERBOSE,
)
_URBAN_TERROR_CLASSES = re.compile(
    r"""info_(player_(start|deathmatch|intermission)|notnull|camp|ut_(spawn|bombsite))
    | func_(plat|button|door|static|rotating|bobbing|pendulum|train|timer)
    | func_(rotating_door|wall|breakable|keyboard_interface|ut_(train|playersound|globalsound))
    | trigger_(always|multiple|push|teleport|hurt|location|gravity)
    | target_(give|remove_powerups|delay|speaker|print|laser|score|teleporter|relay|kill)
    | target_(position|location|push)
    | path_(corner|ut_stop) | misc_(teleporter_dest|portal_surface|portal_camera|cameraviewnode)
    | light | item_botroam | shooter_(rocket|grenade|plasma) | team_ctf_(red|blue)(player|spawn)
    | ut_(mrsentry|jump(start|stop|cancel)|(weapon|item)_\w+)""",
    re.VERBOSE,
)
_NEEDED_KEYS = {"path_corner": "targetname", "func_train": "target"}


def class_of(entity: Keys) -> str:
    """An entity's classname, in lower case."""
    return entity.get("classname", "").lower()


def spawned(entities: Sequence[Keys], game: GameName) -> Iterator[tuple[int, Keys]]:
    """Each entity that `G_SpawnEntitiesFromString` keeps, after its number.

    The numbers are baseq3's. For Urban Terror, they are only in the right order.
    """
    number = _FIRST_NUMBER
    classes = _URBAN_TERROR_CLASSES if game == "urt" else _CLASSES
    for entity in entities:
        name = class_of(entity)
        is_of_other_mode = atoi(entity, "notq3a") or "ffa" not in entity.get("gametype", "ffa")
        is_left_out = atoi(entity, "notfree") or (is_of_other_mode and game == "quake3")
        is_whole = classes.fullmatch(name) and _NEEDED_KEYS.get(name, "classname") in entity
        if is_whole and not is_left_out:
            yield number, entity
            number += 2 if name == "func_plat" and "targetname" not in entity else 1  # it spawns a trigger


def atoi(entity: Keys, key: str) -> int:
    """The value of a key as an int32, or 0."""
    sign, digits = _groups(_INTEGER, entity.get(key, "")[:_MAX_TOKEN])
    return (int(sign + "0" + digits[-32:]) + (1 << 31)) % (1 << 32) - (1 << 31)  # 10³² is 0 in 32 bits


def atof(entity: Keys, key: str, default: str = "") -> np.float32:
    """The value of a key as a float."""
    return _from_digits(*_groups(_FLOAT, entity.get(key, default)[:_MAX_TOKEN]))


def vector(entity: Keys, key: str) -> Array:
    """The value of a key as the game's `sscanf` reads three floats. It stops at one such as ".5"."""
    found = np.zeros(3, np.float32)
    for axis, match in zip(range(3), _FLOAT.finditer(entity.get(key, "")[:_MAX_TOKEN]), strict=False):
        if not match[2] and match[3] is not None:
            found[axis] = _from_digits(match[1], "", "")
            break
        found[axis] = _from_digits(*match.groups(""))
    return found


def angles(entity: Keys) -> Array:
    """An entity's pitch, yaw and roll. `angle` is a yaw and `angles` is all three; the later one wins."""
    last = next((key for key in reversed(list(entity)) if key in ("angle", "angles")), None)
    return (
        vector(entity, "angles") if last == "angles" else np.array([0, atof(entity, "angle"), 0], np.float32)
    )


def _groups(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    return next(pattern.finditer(text)).groups("")


def _from_digits(sign: str, whole: str, decimals: str) -> np.float32:
    value = np.float32(0)
    place = tenth = np.float32(0.1)
    with np.errstate(all="ignore"):
        for digit in whole:
            value = value * np.float32(10) + np.float32(digit)
        for digit in decimals:
            value += np.float32(digit) * place
            place *= tenth
    return -value if sign == "-" else value

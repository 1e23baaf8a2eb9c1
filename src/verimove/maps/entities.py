"""A map's entity text: `{ "key" "value" … }` for each entity."""

import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput

SPAWN_POINT = np.dtype([("origin", "<f4", (3,)), ("angles", "<f4", (3,))])

# The second group, for team games and other mods, serves only on a map that has none of the first.
_SPAWN_CLASSES = (
    ("info_player_deathmatch", "info_player_start"),
    ("team_ctf_redplayer", "team_ctf_blueplayer", "team_ctf_redspawn", "team_ctf_bluespawn", "info_ut_spawn"),
)
_TOKEN = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"([^"]*)"?|([^\0- ]+)', re.DOTALL)
_INLINE_MODEL = re.compile(r"\*(\d{1,9})", re.ASCII)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)


def tokens(text: str) -> Iterator[str]:
    """The tokens that `COM_Parse` finds: words and quoted strings, without comments."""
    return (match[match.lastindex] for match in _TOKEN.finditer(text) if match.lastindex)


def parse(text: str) -> list[dict[str, str]]:
    """A dict for each entity, as `G_ParseSpawnVars` reads it. It ignores case, so keys are lowered."""
    entities: list[dict[str, str]] = []
    words = tokens(text)
    for opening in words:
        if not opening.startswith("{"):
            raise BadInput(f"entity {len(entities)} starts with {opening[:20]!r}, not with '{{'")
        entity = {}
        while not (key := next(words, "}")).startswith("}"):
            entity[key.lower()] = next(words, "")
        entities.append(entity)
    return entities


def to_text(entities: Iterable[Mapping[str, str]]) -> str:
    """The text that `parse` reads as these entities."""
    lines = []
    for entity in entities:
        if any('"' in text or "\0" in text or text.startswith("}") for text in (*entity, *entity.values())):
            raise BadInput(f"entity text cannot hold a double quote or a NUL, or start with '}}': {entity}")
        lines += ["{", *(f'"{key}" "{value}"' for key, value in entity.items()), "}"]
    return "\n".join(lines) + "\n"


def numbers(value: str, count: int = 3) -> list[float]:
    """The first numbers in a value such as "0 128 24". A missing one is 0, as in the game."""
    found = [float(text) for text in _NUMBER.findall(value)[:count]]
    return found + [0.0] * (count - len(found))


def inline_model(entity: Mapping[str, str], count: int) -> int | None:
    """The number of an entity's inline model, or None unless it is one of a map's `count`."""
    model = _INLINE_MODEL.fullmatch(entity.get("model", ""))
    return int(model[1]) if model and int(model[1]) < count else None


def brush_bounds(entity: Mapping[str, str], model_bounds: Array) -> Array | None:
    """The mins and maxs (2, 3) of an entity's inline model, where it stands; or None if it has none."""
    model = inline_model(entity, len(model_bounds))
    if model is None:
        return None
    return np.asarray(model_bounds[model] + np.array(numbers(entity.get("origin", ""))))


def spawn_entities(entities: list[dict[str, str]]) -> list[dict[str, str]]:
    """Those of the entities at which players spawn."""
    for classes in _SPAWN_CLASSES:
        if spots := [entity for entity in entities if entity.get("classname", "").lower() in classes]:
            return spots
    return []


def spawn_points(entities: list[dict[str, str]]) -> Array:
    """The spawn points among these entities, as an array of SPAWN_POINT."""
    spots = spawn_entities(entities)
    with np.errstate(over="ignore"):
        return np.array([(numbers(spot.get("origin", "")), _angles(spot)) for spot in spots], SPAWN_POINT)


def _angles(entity: dict[str, str]) -> list[float]:
    """`angle` is a yaw and `angles` is all three. The later one wins."""
    last = next((key for key in reversed(entity) if key in ("angle", "angles")), None)
    return numbers(entity["angles"]) if last == "angles" else [0, *numbers(entity.get("angle", ""), 1), 0]

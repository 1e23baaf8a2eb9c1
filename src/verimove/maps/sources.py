"""Loading maps from files, pk3s and folders."""

from verimove.io import Finder, Found, StrPath
from verimove.maps.bsp import COMPILE_FIRST
from verimove.maps.world import World

MAX_MAP_BYTES = 256 << 20
_MAPS = Finder("map", "maps", ".bsp", MAX_MAP_BYTES, source_suffix=".map", source_cure=COMPILE_FIRST)


class FoundMap(Found):
    def load(self) -> World:
        return World(self.read(), self.name, self.source)


def load(path: StrPath | bytes, name: str | None = None) -> World:
    """Load a map from a .bsp, a .pk3, a folder of them, or bytes. One map alone needs no name."""
    return FoundMap(*_MAPS.one(path, name)).load()


def names(path: StrPath) -> list[str]:
    """The maps that `load` can find there."""
    return sorted({found.name for found in everything(path)})


def find(path: StrPath, sha256: str, hint: str = "") -> World | None:
    """The map with this hash, even if another of its name hides it. Those named `hint` are tried first."""
    if not (match := _MAPS.with_hash(path, sha256, hint)):
        return None
    found, data = match
    return World(data, found.name, found.source)


def everything(path: StrPath) -> list[FoundMap]:
    """Every map there, even one that another of its name hides."""
    return [FoundMap(*found) for found in _MAPS.everything(path)]

"""Finding maps in files, pk3s and folders, by the rules of the game's file system."""

import hashlib
import io
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from verimove.archives import check_inflation, open_zip
from verimove.errors import BadInput, reading
from verimove.files import StrPath
from verimove.maps.world import World

MAX_MAP_BYTES = 256 << 20
_ZIP_MAGIC = b"PK"


class Found(NamedTuple):
    """A map that has not been read yet."""

    name: str
    source: str
    fetch: Callable[[], bytes]

    def read(self) -> bytes:
        with reading(self.source):
            return self.fetch()

    def load(self) -> World:
        return World(self.read(), self.name, self.source)


def load(path: StrPath | bytes, name: str | None = None) -> World:
    """Load a map from a .bsp, a .pk3, a folder of them, or bytes. One map alone needs no name."""
    if isinstance(path, bytes | bytearray | memoryview):
        data = bytes(path)
        if not data.startswith(_ZIP_MAGIC):
            return World(data, name or "map", name or "the map's bytes")
        return _choose(_in_pk3(io.BytesIO(data), "the pk3's bytes"), "the pk3's bytes", name)
    return _choose(everything(path), path, name)


def names(path: StrPath) -> list[str]:
    """The maps that `load` can find there."""
    return sorted({found.name for found in everything(path)})


def find(path: StrPath, sha256: str, hint: str = "") -> World | None:
    """The map with this hash, even if another of its name hides it. Those named `hint` are tried first."""
    for found in sorted(everything(path), key=lambda found: found.name != _plain_name(hint)):
        if hashlib.sha256(data := found.read()).hexdigest() == sha256:
            return World(data, found.name, found.source)
    return None


def everything(path: StrPath) -> list[Found]:
    """Every map there. Of two with one name, ioquake3 uses the later: the last pk3's, or a loose file."""
    place = Path(path)
    with reading(place):
        if place.is_dir():
            entries = sorted(place.iterdir(), key=lambda entry: entry.name.upper())
            entries += [
                file for folder in entries if _is_maps_folder(folder) for file in sorted(folder.iterdir())
            ]
            files = [file for suffix in (".pk3", ".bsp") for file in entries if _is_a(file, suffix)]
        else:
            files = [place]
    found = [each for file in files for each in _in_file(file)]
    if not found:
        raise BadInput(f"{place}: there is no map in it")
    return found


def _is_maps_folder(path: Path) -> bool:
    return path.name.lower() == "maps" and path.is_dir()


def _is_a(path: Path, suffix: str) -> bool:
    return _has_suffix(path.name, suffix) and path.is_file()


def _has_suffix(name: str, suffix: str) -> bool:
    return name.lower().endswith(suffix) and not name.rpartition("/")[2].startswith(
        "._"
    )  # macOS's side files


def _plain_name(name: str) -> str:
    return name.lower().replace("\\", "/").rpartition("maps/")[2].removesuffix(".bsp")


def _in_file(file: Path) -> list[Found]:
    with reading(file), file.open("rb") as stream:
        zipped = file.suffix.lower() == ".pk3" or stream.read(2) == _ZIP_MAGIC
    return (
        _in_pk3(file, str(file))
        if zipped
        else [Found(file.stem.lower(), str(file), partial(_read_file, file))]
    )


def _read_file(file: Path) -> bytes:
    if (size := file.stat().st_size) > MAX_MAP_BYTES:
        raise BadInput(f"its {size:,} bytes are past the limit of {MAX_MAP_BYTES >> 20} MiB")
    with file.open("rb") as stream:
        return stream.read(size)


def _in_pk3(file: Path | io.BytesIO, source: str) -> list[Found]:
    with reading(source), open_zip(file, "pk3 (zip) file") as archive:
        members = [member for member in archive.infolist() if _has_suffix(member.filename, ".bsp")]
    in_place = [member for member in members if member.filename.lower().startswith(("maps/", "maps\\"))]
    return [
        Found(_plain_name(member.filename), f"{source} ({member.filename})", partial(_inflate, file, member))
        for member in in_place or members
    ]


def _inflate(file: Path | io.BytesIO, member: zipfile.ZipInfo) -> bytes:
    check_inflation([member], MAX_MAP_BYTES)
    with open_zip(file, "pk3 (zip) file") as archive, archive.open(member) as stream:
        return stream.read(member.file_size)


def _choose(found: list[Found], where: object, name: str | None) -> World:
    winners = {each.name: each for each in found}
    if name is None and len(winners) == 1:
        return found[-1].load()
    if name is not None and _plain_name(name) in winners:
        return winners[_plain_name(name)].load()
    problem = (
        f"there are {len(winners)} maps, so name one" if name is None else f"there is no map named {name!r}"
    )
    raise BadInput(f"{where}: {problem}. The maps are: {', '.join(sorted(winners)) or 'none'}")

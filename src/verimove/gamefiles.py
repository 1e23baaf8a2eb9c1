"""Finding maps and modules in files, pk3s and folders, by the rules of the game's file system."""

import hashlib
import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from verimove.archives import inflate, open_zip
from verimove.errors import BadInput, reading
from verimove.files import StrPath

PK3 = "pk3 (zip) file"
_ZIP_MAGIC = b"PK"


class Found(NamedTuple):
    """A file that has not been read yet."""

    name: str
    source: str
    fetch: Callable[[], bytes]

    def read(self) -> bytes:
        with reading(self.source):
            return self.fetch()


@dataclass(frozen=True)
class Finder:
    """Finds one kind of file: what it is called, where the game keeps it, and how large it may be."""

    noun: str
    folder: str
    suffix: str
    max_bytes: int
    default: str | None = None  # the name to take where there are several

    def one(self, path: StrPath | bytes, name: str | None = None) -> Found:
        """From a bare file, a pk3, a folder, or the bytes of either file. One alone needs no name."""
        if not isinstance(path, bytes | bytearray | memoryview):
            return self._choose(self.everything(path), path, name)
        data = bytes(path)
        if not data.startswith(_ZIP_MAGIC):
            return Found(name or self.noun, name or f"the {self.noun}'s bytes", lambda: data)
        return self._choose(self._in_pk3(io.BytesIO(data), "the pk3's bytes"), "the pk3's bytes", name)

    def everything(self, path: StrPath) -> list[Found]:
        """Of two with one name, ioquake3 uses the later: the last pk3's, or a loose file."""
        place = Path(path)
        with reading(place):
            files = self._in_folder(place) if place.is_dir() else [place]
        found = [each for file in files for each in self._in_file(file)]
        if not found:
            raise BadInput(f"{place}: there is no {self.noun} in it")
        return found

    def with_hash(self, path: StrPath, sha256: str, hint: str = "") -> tuple[Found, bytes] | None:
        """Even one that another of its name hides. Those named `hint` are tried first."""
        for found in sorted(self.everything(path), key=lambda found: found.name != self.plain_name(hint)):
            if hashlib.sha256(data := found.read()).hexdigest() == sha256:
                return found, data
        return None

    def plain_name(self, name: str) -> str:
        return name.lower().replace("\\", "/").rpartition(f"{self.folder}/")[2].removesuffix(self.suffix)

    def _in_folder(self, place: Path) -> list[Path]:
        entries = _in_game_order(place)
        folders = [entry for entry in entries if entry.name.lower() == self.folder and entry.is_dir()]
        entries += [file for folder in folders for file in sorted(folder.iterdir())]
        return _files_among(entries, ".pk3") + _files_among(entries, self.suffix)

    def _in_file(self, file: Path) -> list[Found]:
        if is_pk3(file):
            return self._in_pk3(file, str(file))
        return [Found(file.stem.lower(), str(file), partial(read_file, file, self.max_bytes))]

    def _in_pk3(self, file: Path | io.BytesIO, source: str) -> list[Found]:
        with reading(source), open_zip(file, PK3) as archive:
            members = [member for member in archive.infolist() if _has_suffix(member.filename, self.suffix)]
        folder = f"{self.folder}/", f"{self.folder}\\"
        in_place = [member for member in members if member.filename.lower().startswith(folder)]
        return [
            Found(
                self.plain_name(each.filename),
                f"{source} ({each.filename})",
                partial(self._inflate, file, each),
            )
            for each in in_place or members
        ]

    def _inflate(self, file: Path | io.BytesIO, member: zipfile.ZipInfo) -> bytes:
        with open_zip(file, PK3) as archive:
            return inflate(archive, member, self.max_bytes)

    def _choose(self, found: list[Found], where: object, name: str | None) -> Found:
        winners = {each.name: each for each in found}
        if name is None and len(winners) == 1:
            return found[-1]
        if (wanted := self.default if name is None else self.plain_name(name)) in winners:
            return winners[wanted]
        noun = self.noun
        problem = (
            f"are {len(winners)} {noun}s, so name one" if name is None else f"is no {noun} named {name!r}"
        )
        raise BadInput(f"{where}: there {problem}. The {noun}s are: {', '.join(sorted(winners)) or 'none'}")


def is_pk3(file: Path) -> bool:
    with reading(file), file.open("rb") as stream:
        return file.suffix.lower() == ".pk3" or stream.read(2) == _ZIP_MAGIC


def pk3s_in(folder: Path) -> list[Path]:
    """In the order that the game loads them."""
    return _files_among(_in_game_order(folder), ".pk3")


def read_file(file: Path, limit: int) -> bytes:
    if (size := file.stat().st_size) > limit:
        raise BadInput(f"its {size:,} bytes are past the limit of {limit >> 20} MiB")
    with file.open("rb") as stream:
        return stream.read(size)


def _in_game_order(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=lambda entry: entry.name.upper())


def _files_among(entries: list[Path], suffix: str) -> list[Path]:
    return [file for file in entries if _has_suffix(file.name, suffix) and file.is_file()]


def _has_suffix(name: str, suffix: str) -> bool:
    side_file = name.rpartition("/")[2].startswith("._")  # macOS leaves these
    return name.lower().endswith(suffix) and not side_file

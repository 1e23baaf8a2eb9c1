"""Finding maps and modules in files, pk3s and folders, by the rules of the game's file system."""

import hashlib
import io
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from verimove.errors import BadInput, WrongType, reading
from verimove.io.archives import PK3, inflate, members_of, open_zip
from verimove.io.documents import read_file
from verimove.io.files import StrPath

_ZIP_MAGIC = b"PK"
_AS_SLASH = bytes.maketrans(b"\\:", b"//")


class Found(NamedTuple):
    """A file that has not been read yet."""

    name: str
    source: str
    fetch: Callable[[], bytes]

    def read(self) -> bytes:
        """Its bytes. Raise BadInput, with its source, if they cannot be read."""
        with reading(self.source):
            return self.fetch()


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Finder:
    """Finds one kind of file: what it is called, where the game keeps it, and how large it may be."""

    noun: str
    folder: str
    suffix: str
    max_bytes: int
    default: str | None = None  # the name to take where there are several
    source_suffix: str = ""  # of what a compiler turns into such a file
    source_cure: str = ""

    def one(self, path: StrPath | bytes, name: str | None = None) -> Found:
        """The named file in a bare file, a pk3, a folder or the bytes of a file. One alone needs no name."""
        if not isinstance(name, str | None):
            raise WrongType(f"name must be text, not {type(name).__name__}")
        if not isinstance(path, bytes | bytearray | memoryview):
            with _naming_skips() as skipped:
                return self._choose(self._all(Path(path), skipped, name), path, name)
        data = bytes(path)
        if not data.startswith(_ZIP_MAGIC):
            return Found(name or self.noun, name or f"the {self.noun}'s bytes", lambda: data)
        found, _ = self._in_pk3(io.BytesIO(data), "the pk3's bytes")
        return self._choose(found, "the pk3's bytes", name)

    def everything(self, path: StrPath) -> list[Found]:
        """All such files in a place. Of two with one name, ioquake3 uses the later in this list."""
        with _naming_skips() as skipped:
            return self._all(Path(path), skipped)

    def with_hash(
        self, path: StrPath, wanted: object, hint: str = "", hash_of: Callable[[bytes], object] = _sha256
    ) -> tuple[Found, bytes] | None:
        """The file with the wanted hash, even one that another hides. Those named `hint` are tried first."""
        with _naming_skips() as skipped:
            everything = self._all(Path(path), skipped)
            for found in sorted(everything, key=lambda found: found.name != self.plain_name(hint)):
                with skipping(skipped.append) if Path(path).is_dir() else nullcontext():
                    if (data := found.read()) and hash_of(data) == wanted:
                        return found, data
        return None

    def plain_name(self, name: str) -> str:
        """A name in lower case, without its folder and suffix."""
        plain = re.sub(f"^(.*/)?{self.folder}/", "", name.lower().replace("\\", "/"))
        return plain.removesuffix(self.suffix)

    def _all(self, place: Path, skipped: list[str], name: str | None = None) -> list[Found]:
        """Every such file in a place. If the wanted one is there only as uncompiled source, say so."""
        found = self._in_place(place, skipped)
        wanted = name and self.plain_name(name)
        if self.source_suffix and not any(wanted in (None, each.name) for each in found):
            sources = replace(self, suffix=self.source_suffix)
            for each in sources._in_place(place, []) if place.is_dir() or is_pk3(place) else ():
                if name is None or each.name == sources.plain_name(name):
                    raise BadInput(f"{each.source}: {self.source_cure}")
        if not found:
            raise BadInput(f"{place}: there is no {self.noun} in it")
        return found

    def _in_place(self, place: Path, skipped: list[str]) -> list[Found]:
        with reading(place):
            is_folder = place.is_dir()
        if is_folder:
            return self._in_folder(place, skipped)
        return self._in_pk3(place, str(place))[0] if is_pk3(place) else [self._bare(place, place.stem)]

    def _in_folder(self, place: Path, skipped: list[str]) -> list[Found]:
        """Files where the game would not look come first, so that they hide nothing."""
        found = list[Found]()
        with reading(place):
            paks = paks_in(place)
            loose = self._loose(place)
            inner_paks = (pak for folder in self._inner_folders(place) for pak in paks_in(folder))
            misplaced = [each for pak in inner_paks for each in self._in_pak(pak, skipped)[0]]
            beside = [file for file in sorted(place.iterdir()) if self._is_one(file)]
        for pak in paks:
            members, in_place = self._in_pak(pak, skipped)
            (found if in_place else misplaced).extend(members)
        return [*misplaced, *found, *(self._bare(file, file.name) for file in beside), *loose]

    def _in_pak(self, pak: Path, skipped: list[str]) -> tuple[list[Found], bool]:
        """As `_in_pk3`, for a pk3 or a .pk3dir of a folder, which is skipped if it cannot be read."""
        with skipping(skipped.append):
            if not is_pk3dir(pak):
                return self._in_pk3(pak, str(pak))
            with reading(pak):
                return self._loose(pak), True
        return [], False

    def _inner_folders(self, place: Path) -> list[Path]:
        return sorted(each for each in place.iterdir() if each.name.lower() == self.folder and each.is_dir())

    def _loose(self, place: Path) -> list[Found]:
        return [
            self._bare(file, file.relative_to(folder).as_posix())
            for folder in self._inner_folders(place)
            for file in sorted(folder.rglob("*"))
            if self._is_one(file)
        ]

    def _is_one(self, file: Path) -> bool:
        return _has_suffix(file.name, self.suffix) and file.is_file()

    def _bare(self, file: Path, name: str) -> Found:
        return Found(self.plain_name(name), str(file), partial(read_file, file, self.max_bytes))

    def _in_pk3(self, file: Path | io.BytesIO, source: str) -> tuple[list[Found], bool]:
        """The files in the game's folder for them, and True. If it has none, those elsewhere, and False."""
        members = [each for each in members_of(file, source) if _has_suffix(each.filename, self.suffix)]
        folder = f"{self.folder}/", f"{self.folder}\\"
        in_place = [member for member in members if member.filename.lower().startswith(folder)]
        return [self._member(file, source, member) for member in in_place or members], bool(in_place)

    def _member(self, pk3: Path | io.BytesIO, source: str, member: zipfile.ZipInfo) -> Found:
        name = member.filename
        return Found(self.plain_name(name), f"{source} ({name})", partial(self._inflate, pk3, member))

    def _inflate(self, file: Path | io.BytesIO, member: zipfile.ZipInfo) -> bytes:
        with open_zip(file, PK3) as archive:
            return inflate(archive, member, self.max_bytes)

    def _choose(self, found: list[Found], where: object, name: str | None) -> Found:
        winners = {each.name: each for each in found}
        if name is None and len(winners) == 1:
            return found[-1]
        if (wanted := self.default if name is None else self.plain_name(name)) in winners:
            return winners[wanted]
        plural = f"{self.noun}s"
        problem = f"are {len(winners)} {plural}, so name one"
        if name is not None:
            problem = f"is no {self.noun} named {name!r}"
        raise BadInput(f"{where}: there {problem}. The {plural} are: {', '.join(sorted(winners)) or 'none'}")


def is_pk3(file: Path) -> bool:
    """Whether a file is named as a pk3, or begins as a zip file does."""
    with reading(file), file.open("rb") as stream:
        return file.suffix.lower() == ".pk3" or stream.read(2) == _ZIP_MAGIC


def is_pk3dir(place: Path) -> bool:
    """Whether it is a folder that the game takes for an unpacked pk3."""
    return _has_suffix(place.name, ".pk3dir") and os.path.isdir(place)  # noqa: PTH112, as it never raises


def paks_in(folder: Path) -> list[Path]:
    """Its .pk3dir folders and whatever is named as a pk3, in the order that the game loads them."""
    paks = [each for each in folder.iterdir() if _has_suffix(each.name, ".pk3") or is_pk3dir(each)]
    return sorted(paks, key=_game_order)


def given_files(module: object, files: StrPath | Sequence[StrPath] | None) -> list[StrPath] | None:
    """What a module's game may read. A pk3 or folder that is named as the module comes before the others."""
    places = None if files is None else [files] if isinstance(files, str | os.PathLike) else list(files)
    if isinstance(module, str | os.PathLike) and (Path(module).is_dir() or is_pk3(Path(module))):
        return [module, *(places or ())]
    return places


@contextmanager
def skipping(note: Callable[[str], object]) -> Iterator[None]:
    """Go on without what cannot be read, as the game does, and pass the complaint to `note`."""
    try:
        yield
    except BadInput as error:
        note(str(error))


def say_skipped(complaint: str) -> None:
    """Report a skipped file on standard error. What cannot be printed in its name is escaped."""
    print(f"verimove: skipped {complaint if complaint.isprintable() else ascii(complaint)}", file=sys.stderr)


@contextmanager
def _naming_skips() -> Iterator[list[str]]:
    """Yield a list for complaints about skipped files. They join the block's error, or become notices."""
    skipped: list[str] = []
    try:
        yield skipped
    except BadInput as error:
        raise BadInput(". Skipped ".join([str(error), *skipped])) from None
    for complaint in skipped:
        say_skipped(complaint)


def _game_order(entry: Path) -> tuple[list[int], str]:
    """The key of `FS_PathCmp`: signed bytes up to the final zero, with ASCII letters in upper case."""
    name = os.fsencode(entry.name).upper().translate(_AS_SLASH) + b"\0"
    return memoryview(name).cast("b").tolist(), entry.name


def _has_suffix(name: str, suffix: str) -> bool:
    side_file = name.rpartition("/")[2].startswith("._")  # macOS leaves these
    return name.lower().endswith(suffix) and not side_file

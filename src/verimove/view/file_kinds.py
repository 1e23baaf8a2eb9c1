"""The kinds of file that can be shown, and those that can be written. Importing this loads no Matplotlib."""

from pathlib import Path

from verimove import demos, recordings
from verimove.errors import BadInput, reading
from verimove.io import StrPath, check_writable, open_zip

_PAGE_SUFFIXES = (".html", ".htm")
_PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_PICTURE_LIST = ", ".join(_PICTURE_SUFFIXES)
_MAP_SUFFIXES = (".bsp", ".pk3", ".map")
_NPZ_KINDS = {"snapshot_version.npy": "scene", "reach_version.npy": "reach map"}  # by an array that each has


def input_kind(file: Path | None) -> str:
    """Whether a file is a "map", a "scene" (or its snapshot), a "reach map", a "recording" or a "demo"."""
    if file is None or file.is_dir() or file.suffix.lower() in _MAP_SUFFIXES:
        return "map"
    if file.suffix.lower() == ".npz":
        with reading(file), open_zip(file, "NumPy (.npz) file") as archive:
            return next((_NPZ_KINDS[each] for each in archive.namelist() if each in _NPZ_KINDS), "recording")
    if file.suffix.lower() == ".toml":
        return "scene"
    if recordings.is_recording(file):
        return "recording"
    if demos.is_demo(file):
        return "demo"
    kinds = "a recording (.npz, .csv, .jsonl, .parquet), a demo, a scene (.toml) or a map (.bsp, .pk3)"
    raise BadInput(f"{file}: give {kinds}")


def is_page(path: Path) -> bool:
    """Whether the name ends as a page's does."""
    return path.suffix.lower() in _PAGE_SUFFIXES


def picture_format(path: StrPath) -> str:
    """Matplotlib's name for the format of a picture. Raises BadInput if the name is not a picture's."""
    suffix = Path(path).suffix.lower()
    if suffix not in _PICTURE_SUFFIXES:
        raise BadInput(f"{path}: a picture's name ends in one of {_PICTURE_LIST}")
    return suffix.lstrip(".")


def check_output(out: Path, *inputs: Path | None) -> None:
    """Raise BadInput unless a page or a picture can be written there without destroying another file."""
    if out.suffix.lower() not in _PAGE_SUFFIXES + _PICTURE_SUFFIXES:
        raise BadInput(f"{out}: a page's name ends in .html, and a picture's in {_PICTURE_LIST}")
    if out.exists() and any(each and each.exists() and out.samefile(each) for each in inputs):
        raise BadInput(f"{out}: it is a file being read. Give --out another name")
    if out.is_file() and (target := out.resolve()).suffix.lower() != out.suffix.lower():
        raise BadInput(f"{out}: it is a link to {target}, which would be lost. Give --out another name")
    check_writable(out)

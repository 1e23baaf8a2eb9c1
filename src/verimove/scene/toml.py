"""Scene files."""

import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np
import tomli_w

from verimove.errors import BadInput, reading, suggestion
from verimove.io import StrPath, parse_toml, read_text, replacing
from verimove.scene.items import MATERIAL, Body, Box, Obstacle, Plane, Tether, plain
from verimove.scene.scene import SETTINGS, Scene, Settings

T = TypeVar("T")
FORMAT_VERSION = 1
MAX_BYTES = 64 << 20
_HEADER = re.compile(r"^[ \t]*\[\[?[ \t]*(\w+)[ \t]*\]", re.MULTILINE)
_LISTS: dict[str, tuple[str, Any]] = {
    "plane": ("planes", Plane),
    **{kind.__name__.lower(): ("obstacles", kind) for kind in get_args(Obstacle)},
    "body": ("bodies", Body),
    "tether": ("tethers", Tether),
}


def _builtin(value: Any) -> Any:
    return value if type(value) in (float, int, bool, str, NoneType) else np.asarray(value).tolist()


def _defaults(kind: Any) -> dict[str, Any]:
    fields = sorted(dataclasses.fields(kind), key=lambda field: field.name in MATERIAL)
    return {field.name: _builtin(field.default) for field in fields}


_DEFAULTS = {kind: _defaults(kind) for kind in (Settings, Box, *(kind for _, kind in _LISTS.values()))}


def load(path: StrPath) -> Scene:
    with reading(path):
        return _parsed(read_text(path, MAX_BYTES), str(path))


def loads(text: str) -> Scene:
    """Paths in the text start from the working folder."""
    return _parsed(text, "")


def _parsed(text: str, source: str) -> Scene:
    top = _known(parse_toml(text), [*SETTINGS, *_LISTS, "box", "format_version"], "")
    if (version := top.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise BadInput(f"its format_version is {version!r}, and this release reads {FORMAT_VERSION}")
    items: dict[str, Any] = {"box": _item(Box, top.pop("box"), "box: ")} if "box" in top else {}
    for key in [key for key in top if key in _LISTS]:
        (plural, kind) = _LISTS[key]
        tables = top.pop(key)
        items[plural] = items.get(plural, []) + [
            _item(kind, table, _label(key, number, table))
            for number, table in enumerate(tables if isinstance(tables, list) else [tables])
        ]
    folder = Path(source).resolve().parent if source else Path()
    obstacles = _as_written(items.get("obstacles", []), text)
    items["obstacles"] = [_moved(each, partial(_found, folder)) for each in obstacles]
    scene = Scene(**items, **vars(_item(Settings, top, "")), source=source)
    _ = scene.facets  # now, so that a complaint about an obstacle's file names this one too
    return scene


def _as_written(obstacles: list[Obstacle], text: str) -> list[Obstacle]:
    """In the order of their headers, which TOML keeps only within one kind."""
    places = defaultdict(list)
    for header in reversed(list(_HEADER.finditer(text))) if obstacles else ():
        places[header[1].lower()].append(header.start())
    return sorted(obstacles, key=lambda item: (places[type(item).__name__.lower()] or [-1]).pop())


def _moved(item: Any, change: Callable[[str], str]) -> Any:
    return item if getattr(item, "path", None) is None else dataclasses.replace(item, path=change(item.path))


def _found(folder: Path, path: str) -> str:
    """A file that was written on Windows works elsewhere."""
    return path if path.startswith("~") else str(folder / path.replace("\\", "/"))


def _seen_from(folder: Path, path: str) -> str:
    if Path(path).drive != folder.drive:
        return path
    relative = Path(os.path.relpath(path, folder)).as_posix()
    return f"./{relative}" if relative.startswith("~") else relative


def _label(key: str, number: int, table: object) -> str:
    names = (
        [value for each, value in table.items() if each.lower() == "name"] if isinstance(table, dict) else []
    )
    return f"{key} {names[0]!r}: " if names else f"{key} {number}: "


def _known(table: object, keys: Collection[str], label: str) -> dict[str, Any]:
    """The table with its keys in lower case, if all are among `keys`."""
    if not isinstance(table, dict):
        raise BadInput(f"{label}it must be one table of keys")
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() not in keys:
            misplaced = label and key.lower() in SETTINGS
            cure = "; it belongs at the top of the file, above every table" if misplaced else ""
            raise BadInput(f"{label}unknown key {key!r}{cure or suggestion(key, keys)}")
        if key.lower() in lowered:
            raise BadInput(f"{label}the key {key.lower()!r} is there twice, in different letter case")
        lowered[key.lower()] = value
    return lowered


def _item(kind: type[T], table: object, label: str) -> T:
    try:
        return msgspec.convert(_known(table, _DEFAULTS[kind], label), kind, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(label + re.sub(r"(.*) - at `\$\.(.*)`", r"\2: \1", str(error))) from None


def dumps(scene: Scene, folder: StrPath | None = None) -> str:
    """The text of a file that loads with the same bits. Its paths are absolute, or start from `folder`."""
    settings = Settings(**{key: getattr(scene, key) for key in SETTINGS})
    tables = [("", {"format_version": FORMAT_VERSION} | _given(settings))]
    tables += [("[box]\n", _given(scene.box))] if scene.box else []
    for item in map(plain, (*scene.planes, *scene.obstacles, *scene.bodies, *scene.tethers)):
        if folder is not None:
            item = _moved(item, partial(_seen_from, Path(folder).resolve()))
        tables.append((f"[[{type(item).__name__.lower()}]]\n", _given(item)))
    text = "\n".join(header + tomli_w.dumps(table, indent=0) for header, table in tables)
    return text.replace("[\n", "[").replace(",\n]", "]").replace(",\n", ", ")  # a vector on one line


def _given(item: Any) -> dict[str, Any]:
    usual = _DEFAULTS[type(item)]
    return {key: value for key in usual if (value := _builtin(getattr(item, key))) != usual[key]}


def save(scene: Scene, path: StrPath) -> None:
    with replacing(path) as stream:
        stream.write(dumps(scene, Path(path).resolve().parent).encode())

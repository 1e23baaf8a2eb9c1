"""A run as a file of frames, for viewers and analysis: extended XYZ, or GSD in the HOOMD schema."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec
import numpy as np

from verimove.errors import BadInput, extra
from verimove.files import StrPath, drafting, sync
from verimove.lowlevel.structs import Array
from verimove.space.readings import Readings
from verimove.space.stalls import Stalled

# The names are those that OVITO knows. ASE needs a chemical symbol as the species, and X is its "no element".
_XYZ_COLUMNS = "species:S:1:pos:R:3:velo:R:3:omega:R:3:radius:R:1:mass:R:1:id:I:1:name:S:1"
_XYZ_INFINITY = "1e999"  # the format's grammar has no "inf"
_HOOMD_SCHEMA = [1, 4]  # readers of 2.0 take it too, and the reverse is not so
_UNNAMED = "(unnamed)"
_UNSYNCED_BYTES = 32 << 20  # so that Ctrl-C does not wait for gigabytes to reach the disk

Write = Callable[[Readings], None]


class Frames(NamedTuple):
    """`write(space)` appends a frame of the space as it is now."""

    write: Write


@contextmanager
def frames(path: StrPath) -> Iterator[Frames]:
    """The file appears when the block ends. After Ctrl-C or a stall it has the whole frames so far."""
    opener = {".xyz": _xyz_file, ".extxyz": _xyz_file, ".gsd": _gsd_file}.get(Path(path).suffix.lower())
    if opener is None:
        raise BadInput(f"{path}: the name of a file of frames ends in .xyz, .extxyz or .gsd")
    ending: BaseException | None = None
    written, synced = False, 0
    with drafting(path) as draft, opener(draft, path) as append:

        def write(space: Readings) -> None:
            nonlocal written, synced
            append(space)
            written = True
            if (size := draft.stat().st_size) > synced + _UNSYNCED_BYTES:
                sync(draft)
                synced = size

        try:
            yield Frames(write)
        except (KeyboardInterrupt, Stalled) as error:
            if not written:
                raise
            ending = error
    if ending:
        raise ending


@contextmanager
def _xyz_file(draft: Path, path: StrPath) -> Iterator[Write]:
    with draft.open("wb") as stream:

        def write(space: Readings) -> None:
            stream.write(_xyz_frame(space).encode())  # in one piece, which Ctrl-C cannot split

        yield write


def _xyz_frame(space: Readings) -> str:
    box, ids = space.box, space.ids.tolist()
    pbc = "T T T" if box and box.periodic else "F F F"
    comment = f'Properties={_XYZ_COLUMNS} Time={space.time!r} pbc="{pbc}"'
    if box:
        lattice, origin = _xyz_rows([np.diag(np.subtract(box.max, box.min)).ravel().tolist(), list(box.min)])
        comment = f'Lattice="{lattice}" Origin="{origin}" {comment}'
    numbers = np.column_stack([space.positions, space.velocities, space.spins, space.radii, space.masses])
    # A column's text is printable ASCII with no spaces, and the format has no quoting for it.
    names = (quote(name, errors="backslashreplace") for name in space.names)
    lines = map("X {} {} {}\n".format, _xyz_rows(numbers.tolist()), ids, names)
    return f"{len(ids)}\n{comment}\n{''.join(lines)}"


def _xyz_rows(rows: list[list[float]]) -> list[str]:
    """The shortest digits that give the same bits, by way of JSON: it is several times as fast as `repr`."""
    return (
        msgspec.json.encode(rows).decode()[2:-2].replace(",", " ").replace("null", _XYZ_INFINITY).split("] [")
    )


@contextmanager
def _gsd_file(draft: Path, path: StrPath) -> Iterator[Write]:
    layer = extra("gsd.fl", f"{path}: writing GSD")  # gsd.hoomd cannot write a name that is not ASCII
    steps = itertools.count()  # the file counts only the frames that it has flushed
    with layer.open(str(draft), "w", "verimove", "hoomd", _HOOMD_SCHEMA) as file:

        def write(space: Readings) -> None:
            try:
                with np.errstate(over="raise", invalid="raise"):
                    chunks = _gsd_chunks(space, next(steps))
            except FloatingPointError:
                raise BadInput(f"{path}: a number is too large for GSD's 32 bits; write .xyz") from None
            for name, values in chunks.items():
                file.write_chunk(name, values)
            file.end_frame()  # closing drops a frame that did not get this far

        yield write


def _gsd_chunks(space: Readings, step: int) -> dict[str, Array]:
    ids, radii, periodic = space.ids, space.radii, bool(space.box and space.box.periodic)
    positions = space.positions
    centre, size = _gsd_box(space, positions)
    inside = np.nextafter((size / 2).astype(np.float32), np.float32(0))
    types: dict[str, int] = {}
    typeid = [
        types.setdefault(_UNNAMED if name == str(number) else name.replace("\0", "\ufffd"), len(types))
        for number, name in zip(ids.tolist(), space.names, strict=True)
    ]
    texts = np.array([name.encode(errors="backslashreplace") + b"\0" for name in types or [_UNNAMED]])
    return {
        "configuration/step": np.array([step], np.uint64),
        "configuration/box": np.append(size, (0, 0, 0)).astype(np.float32),
        "particles/N": np.array([len(ids)], np.uint32),
        "particles/types": texts.view(np.int8).reshape(len(texts), -1),
        "particles/typeid": np.array(typeid, np.uint32),
        "particles/mass": space.masses.astype(np.float32),
        "particles/diameter": (2 * radii).astype(np.float32),
        "particles/position": (positions - centre).astype(np.float32).clip(-inside, inside),
        "particles/velocity": space.velocities.astype(np.float32),
        "particles/image": np.rint((space.unwrapped_positions - positions) / size).astype(np.int32),
        "log/particles/id": ids.astype(np.int64),
        "log/particles/spin": space.spins.astype(np.float32),
        "log/time": np.array([space.time]),
        "log/box_centre": centre,
        "log/periodic": np.array([periodic], np.uint8),
    }


def _gsd_box(space: Readings, positions: Array) -> tuple[Array, Array]:
    """Its centre and size. The schema wants a box about the origin, with every body strictly inside."""
    if space.box is None:
        reach = (abs(positions) + space.radii[:, None]).max(initial=0)
        return np.zeros(3), np.full(3, 2 * reach or 1.0)
    centre, size = np.add(space.box.min, space.box.max) / 2, np.subtract(space.box.max, space.box.min)
    return centre, np.maximum(size, 2 * abs(positions - centre).max(0, initial=0))  # walls do not stop all

"""`verimove export`."""

from pathlib import Path

from verimove import maps, verify
from verimove.cli.options import Json, MapName, MapPath, open_world
from verimove.cli.output import say, say_json
from verimove.errors import BadInput
from verimove.io import check_writable
from verimove.maps import exporting
from verimove.recordings import BUILT_IN, built_in_map, is_recording


def export(
    recording: Path | None = None, *, out: Path, map: MapPath = None, name: MapName = None, json: Json = False
) -> None:
    """Write a recording as CSV, JSON Lines or Parquet, or a map as JSON or OBJ.

    Parameters
    ----------
    recording
        A recording in any format, or a map. Without one, the map of --map is written.
    out
        A recording's name ends in .csv, .jsonl, .parquet or .npz, and a map's in .json, .obj or .bsp.
    """
    if not is_recording(out) and out.suffix.lower() not in exporting.SUFFIXES:
        raise BadInput(
            f"{out}: a recording ends in .csv, .jsonl, .parquet or .npz, and a map in .json, .obj or .bsp"
        )
    if any(each and each.resolve() == out.resolve() for each in (recording, map)):
        raise BadInput(f"{out}: it is the file being read; save under another name")
    check_writable(out)
    if not is_recording(out):
        exporting.export(world := _world(recording, map, name), out)
        counts = {"brushes": len(world.bsp.brushes), "patches": len(world.patches.surface)}
        subject = world.name
    elif recording:
        recorded = verify.export(recording, out)
        subject = recorded.map
        counts = _counts(recorded)
    else:
        raise BadInput(f"{out}: name the recording to write there. A map is written as .json, .obj or .bsp")
    if json:
        say_json({"file": str(out), "map": subject, **counts})
    else:
        what = "the map" if "brushes" in counts else "a recording on"
        say(f"Wrote {out}: {what} {subject}{''.join(f', {n:,} {kind}' for kind, n in counts.items())}.")


def _world(source: Path | None, path: Path | None, name: str | None) -> maps.World:
    if source and is_recording(source):
        recorded = verify.load(source)
        return recorded.world(recorded.find_map(path, name))
    if source and path:
        raise BadInput(f"{source}: give the map once, here or as --map")
    return (
        built_in_map(name) if name in BUILT_IN and not (source or path) else open_world(source or path, name)
    )


def _counts(recorded: object) -> dict[str, int]:
    if isinstance(recorded, verify.MovementRecording):
        return {"frames": sum(int(runs.numbering()[:, 2].sum()) for runs in recorded.sets.values())}
    if isinstance(recorded, verify.TraceRecording):
        return {"traces": len(recorded.queries[0]), "points": len(recorded.points)}
    return {}

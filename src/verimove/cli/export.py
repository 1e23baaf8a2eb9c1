"""`verimove export`: a recording or a map in another format."""

from pathlib import Path

from verimove import demos, maps, recordings
from verimove.cli.export_player import FIRST_PLAYER, PlayerOptions, export_player
from verimove.cli.options import Json, MapName, MapPath, open_world
from verimove.cli.output import say, say_json
from verimove.errors import BadInput
from verimove.io import check_writable
from verimove.maps import map_export
from verimove.recordings import BUILT_IN_MAPS, built_in_map, is_for_the_game, is_recording


def export(
    recording: Path | None = None,
    *,
    out: Path,
    map: MapPath = None,
    name: MapName = None,
    table: str | None = None,
    player: PlayerOptions = FIRST_PLAYER,
    json: Json = False,
) -> None:
    """Write a recording as a table, a demo or a script; a demo as a table; or a map as JSON or OBJ.

    Parameters
    ----------
    recording
        A recording in any format, a demo, or a map. Without one, the map of --map is written.
    out
        A recording's name ends in .csv, .jsonl, .parquet or .npz, a demo's in .dm_68 or the like, a console
        script's in .cfg, and a map's in .json, .obj or .bsp.
    table
        Which table of a demo: players (the default), entities, commands or config-strings.
    """
    if recording and demos.is_demo(recording):
        player.refuse("a demo")
        _export_demo(recording, out, table or "players", json)
        return
    if table is not None:
        raise BadInput("--table goes with a demo, such as run.dm_68")
    if not (is_recording(out) or is_for_the_game(out) or out.suffix.lower() in map_export.SUFFIXES):
        raise BadInput(
            f"{out}: a recording ends in .csv, .jsonl, .parquet or .npz, and a map in .json, .obj or .bsp. "
            "A demo ends in .dm_68, and a console script in .cfg"
        )
    if any(each and each.resolve() == out.resolve() for each in (recording, map)):
        raise BadInput(f"{out}: it is the file being read; save under another name")
    check_writable(out)
    if is_for_the_game(out) or (recording and is_recording(out) and player.wants_client(recording, out)):
        export_player(recording, out, map, name, player, json)
        return
    player.refuse("a whole recording" if is_recording(out) else "a map")
    if not is_recording(out):
        if recording and is_recording(recording):
            recorded = recordings.load(recording)
            world = recorded.world(recorded.find_map(map, name))
        else:
            world = open_named_map(recording, map, name)
        map_export.export(world, out)
        map_name = world.name
        what = "the map"
        counts = {"brushes": len(world.bsp.brushes), "patches": len(world._patches.surface)}
    elif recording:
        recorded = recordings.export(recording, out)
        map_name = recorded.map
        what = "a recording on"
        counts = recorded._counts()
    else:
        raise BadInput(f"{out}: name the recording to write there. A map is written as .json, .obj or .bsp")
    if json:
        say_json({"file": str(out), "map": map_name, **counts})
    else:
        say(f"Wrote {out}: {what} {map_name}{''.join(f', {n:,} {kind}' for kind, n in counts.items())}.")


def _export_demo(file: Path, out: Path, table: str, json: bool) -> None:
    if out.exists() and file.exists() and out.samefile(file):
        raise BadInput(f"{out}: it is the file being read; save under another name")
    check_writable(out)
    demo = demos.load(file)
    rows = recordings.export_demo(demo, out, table)
    map_name = demo.server().map_name
    if json:
        say_json(
            {"file": str(out), "map": map_name, "table": table, "rows": rows, "cut_short": demo.cut_short}
        )
    else:
        say(f"Wrote {out}: the table of {table} of a demo on {map_name or 'an unnamed map'}, {rows:,} rows.")


def open_named_map(file: Path | None, where: Path | None, name: str | None) -> maps.World:
    """The map that is given as a command's file or as --map, or the built-in one that --name gives."""
    if file and where:
        raise BadInput(f"{file}: give the map once, here or as --map")
    if name in BUILT_IN_MAPS and not (file or where):
        return built_in_map(name)
    return open_world(file or where, name)

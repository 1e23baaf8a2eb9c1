"""`verimove view`."""

import webbrowser
from pathlib import Path

import numpy as np

import verimove as vm
from verimove import verify
from verimove.cli.options import Flag, Index, Json, MapName, MapPath, open_world
from verimove.cli.output import notice, say, say_json
from verimove.cli.playing import play
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.cli.run import is_snapshot, length_of, started
from verimove.errors import BadInput, reading
from verimove.io import check_writable, open_zip
from verimove.recordings import BUILT_IN, AnyRecording, Recording, built_in_map, is_recording
from verimove.view import FORMATS, Film, Stage, Trails, games, level, page, queries, runs

_PAGES = ("html", "htm")
_MARKS = {"snapshot_version.npy": "scene", "reach_version.npy": "reach map"}  # among an .npz's arrays
_OPTIONS = {
    "map": ("--map", "--name"),
    "reach map": ("--map", "--name"),
    "recording": ("--map", "--name", "--run", "a model's options"),
    "scene": ("--duration", "--collisions"),
}


def view(
    file: Path | None = None,
    *,
    map: MapPath = None,
    name: MapName = None,
    out: Path = Path("view.html"),
    open: Flag = False,
    run: str | None = None,
    duration: float | None = None,
    collisions: Index | None = None,
    rules: Rules = AS_RECORDED,
    json: Json = False,
) -> None:
    """Show a map, a recording, a reach map, a port's case or a scene, as a page or a picture.

    Parameters
    ----------
    file
        A recording or route, a reach map, a saved case of a port, a scene or its snapshot, or a map.
        Without one, the map of --map is shown.
    out
        A page (.html), which works offline, or a picture (.png).
    open
        Open it in the browser.
    run
        Only this run, client or query, numbered as `check` does: 3, or edge:3 in another set.
    duration
        Run a scene for this long, in place of its duration.
    collisions
        Run a scene for this many collisions.
    """
    _check_output(out, file, map, rules.qvm)
    kind = _kind(file)
    given = {"--map": map, "--name": name, "--run": run, "--duration": duration, "--collisions": collisions}
    for option, value in (given | {"a model's options": rules != AS_RECORDED or None}).items():
        if value is not None and option not in _OPTIONS[kind]:
            raise BadInput(f"{file or map or 'the arena'}: it is a {kind}, so leave out {option}")
    if file and kind == "scene":
        stage = _play_scene(file, duration, collisions, out)
    else:
        _write(stage := _on_a_map(kind, file, map, name, run, rules), out)
    _report(stage, kind, out, json)
    if open and not webbrowser.open(out.resolve().as_uri()):
        notice(f"no browser was found; open {out} yourself")


def _is_page(out: Path) -> bool:
    return out.suffix.lower().lstrip(".") in _PAGES


def _check_output(out: Path, *inputs: Path | None) -> None:
    if out.suffix.lower().lstrip(".") not in (*_PAGES, *FORMATS):
        raise BadInput(f"{out}: a page's name ends in .html, and a picture's in .{', .'.join(FORMATS)}")
    if out.exists() and any(each and each.exists() and out.samefile(each) for each in inputs):
        raise BadInput(f"{out}: it is a file being read. Give --out another name")
    if out.is_file() and (target := out.resolve()).suffix.lower() != out.suffix.lower():
        raise BadInput(f"{out}: it is a link to {target}, which would be lost. Give --out another name")
    check_writable(out)


def _kind(file: Path | None) -> str:
    if file is None or file.is_dir() or file.suffix.lower() in (".bsp", ".pk3", ".map"):
        return "map"
    if is_snapshot(file):
        with reading(file), open_zip(file, "NumPy (.npz) file") as archive:
            return next((_MARKS[each] for each in archive.namelist() if each in _MARKS), "recording")
    if file.suffix.lower() == ".toml":
        return "scene"
    if is_recording(file):
        return "recording"
    raise BadInput(
        f"{file}: give a recording (.npz, .csv, .jsonl, .parquet), a scene (.toml) or a map (.bsp, .pk3)"
    )


def _on_a_map(
    kind: str, file: Path | None, where: Path | None, name: str | None, run: str | None, rules: Rules
) -> Stage:
    if file and kind == "recording":
        return _recording(verify.load(file), where, name, run, rules)
    if file and kind == "reach map":
        return _reach_map(file, where, name)
    if file and where:
        raise BadInput(f"{file}: give the map once, here or as --map")
    built_in = name in BUILT_IN and not (file or where)
    return level.stage(built_in_map(str(name)) if built_in else open_world(file or where, name))


def _reach_map(file: Path, where: Path | None, name: str | None) -> Stage:
    from verimove.tasks.reach import ReachMap  # the search's imports would slow every other kind
    from verimove.view import reached

    cells = ReachMap.load(file)
    none = np.zeros(0, int)
    source = Recording(file, cells.map, cells.bsp_sha256, none, none, [])
    return reached.stage(cells, source.world(source.find_map(where, name)), file.name)


def _recording(
    recorded: AnyRecording,
    where: Path | None,
    name: str | None,
    run: str | None,
    rules: Rules,
) -> Stage:
    world = recorded.world(recorded.find_map(where, name))
    if isinstance(recorded, verify.MovementRecording):
        as_it_is = recorded.model is None and rules == AS_RECORDED
        return runs.stage(recorded, world, None if as_it_is else rules.model(recorded), run)
    if rules != AS_RECORDED:
        raise BadInput(f"{recorded.path}: it is shown with no model or module, so leave out their options")
    if isinstance(recorded, verify.GameRecording):
        return games.stage(recorded, world, run)
    return queries.stage(recorded, world, run)


def _write(stage: Stage, out: Path) -> None:
    if _is_page(out):
        page.write(stage, out)
    else:
        from verimove.view import picture  # Matplotlib takes half a second to import

        picture.write(stage, out)


def _play_scene(file: Path, duration: float | None, collisions: int | None, out: Path) -> Stage:
    """Its picture is that of `run --plot`. A run that stalls is shown up to there."""
    scene = None if is_snapshot(file) else vm.scene.load(file)
    duration = length_of(file, scene, duration, collisions)
    space = started(file, scene, 0)
    watcher = Film() if _is_page(out) else Trails()
    stall = play(space, duration, collisions, [watcher])
    notices = [f"it stopped short: {stall}"] if stall else []
    if isinstance(watcher, Film):
        page.write(stage := watcher.stage(file.name, notices), out)
        return stage
    from verimove.view import draw

    draw(space, watcher, out, file.name)
    return Stage(file.name, [], [], notices=notices)


def _report(stage: Stage, kind: str, out: Path, json: bool) -> None:
    for each in stage.notices:
        notice(each)
    disputes = {take.name: take.notes for take in stage.takes if take.parting is not None}
    if json:
        say_json({"file": str(out), "kind": kind, "title": stage.title, "differences": disputes})
        return
    for name, notes in list(disputes.items())[:1]:
        say(f"Differences in {len(disputes):,} of {len(stage.takes):,}. The first is {name}:")
        for line in notes:
            say(f"  {line}")
    say(f"Wrote {out}: {stage.title}.")

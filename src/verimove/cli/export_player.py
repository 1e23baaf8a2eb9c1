"""`verimove export` of one player: as a demo, as a console script, or a game's client as a table."""

import dataclasses
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from verimove import demos, recordings
from verimove.cli.game_options import DEFAULT_REPLAY, ReplayOptions
from verimove.cli.options import Count
from verimove.cli.output import notice, progress_bar, say, say_json
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.errors import BadInput
from verimove.recordings import MovementRecording, TraceRecording, games, is_recording, to_game

_OPENARENA_SUFFIX = ".dm_71"
_MANY_BYTES = 1 << 20  # of a recording, from which a demo takes long enough for a progress bar


@Parameter(name="*")
@dataclasses.dataclass(frozen=True, kw_only=True)
class PlayerOptions:
    """Which player of a recording is written, and how.

    Parameters
    ----------
    run
        The run or the client, as `check` numbers it: 3, or edge:3 in another set. The default is the first.
    mod
        The client that is to play the demo. The default is the model's own, or else OpenArena.
    snapshot_msec
        The least time between a demo's snapshots. By default each frame has one.
    """

    run: Annotated[str | None, Parameter(name=["--run", "--client"])] = None
    mod: Literal["openarena", "quake3", "defrag", "urt"] | None = None
    snapshot_msec: Count | None = None
    rules: Rules = AS_RECORDED
    replay: ReplayOptions = DEFAULT_REPLAY

    def wants_client(self, recording: Path, out: Path) -> bool:
        """Whether a recording is of a game, and `out`, which is another recording, is to hold one client."""
        is_game = recording.suffix.lower() == ".npz" and games.holds_game(recording)
        return is_game and (self.run is not None or out.suffix.lower() != ".npz")

    def refuse(self, what: str) -> None:
        """Raise `BadInput` if any of these options is given, when `what` is written."""
        if self != FIRST_PLAYER:
            raise BadInput(f"{what} is written as it is, so leave out --run, --mod and a model's options")


FIRST_PLAYER = PlayerOptions()


def export_player(
    file: Path | None, out: Path, where: Path | None, name: str | None, options: PlayerOptions, json: bool
) -> None:
    """Write one player of the recording in `file`, and say what was written."""
    if file is None or not is_recording(file):
        raise BadInput(f"{out}: name the recording of movement or of a game to write there")
    if demos.is_demo(out) and out.suffix.lower() not in demos.SUFFIXES:
        raise BadInput(f"{out}: a demo's name must end in one of {', '.join(demos.SUFFIXES)}")
    if not demos.is_demo(out) and (options.mod or options.snapshot_msec):
        raise BadInput(f"{out}: it is no demo, so leave out --mod and --snapshot-msec")
    recorded = options.rules.recording(recordings.load(file))
    player = _chosen_player(recorded, where, name, options)
    if demos.is_demo(out):
        what, details = _write_demo(player, out, options, shows_progress=file.stat().st_size > _MANY_BYTES)
    elif isinstance(player, to_game.RecordedClient) and is_recording(out):
        arrays = player.table()
        recordings.write_recording(out, arrays)
        details = {"frames": arrays["cmd_server_time"].size}
        what = f"a recording of {details['frames']:,} frames"
    else:
        what, details = _write_script(player, out)
    if json:
        say_json({"file": str(out), "map": recorded.map, player.kind: player.number, **details})
    else:
        say(f"Wrote {out}: {player.kind} {player.number} on {recorded.map}, as {what}.")


def _chosen_player(
    recorded: "recordings.AnyRecording", where: Path | None, name: str | None, options: PlayerOptions
) -> "to_game.Player":
    rules = options.rules
    if isinstance(recorded, TraceRecording):
        raise BadInput(f"{recorded.path}: it holds traces, and no player")
    if isinstance(recorded, MovementRecording):
        options.replay.refuse()
        found = recorded.find_map(where, name) if where else None
        is_as_recorded = rules == AS_RECORDED and not options.replay.files
        model = None if is_as_recorded else rules.model(recorded, options.replay.files)
        return to_game.MovementRun(recorded, options.run, found, model)
    setup = None
    if rules != AS_RECORDED or options.replay != DEFAULT_REPLAY:
        setup = options.replay.setup(recorded, recorded.find_map(where, name), rules)
    return to_game.RecordedClient(recorded.path, recorded.script, options.run, setup, recorded)


def _write_demo(
    player: "to_game.Player", out: Path, options: PlayerOptions, shows_progress: bool
) -> tuple[str, dict[str, Any]]:
    with progress_bar("writing", shows_progress) as progress, warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", UserWarning)
        writer = player.demo(options.snapshot_msec or 1, options.mod, {}, progress)
    for doubt in doubts:
        notice(str(doubt.message))
    writer.save(out)
    count = writer._snapshot_count
    version = writer._first_strings.get(to_game.CS_GAME_VERSION, "")
    what = f"a demo of {count:,} snapshots, for a client of {version or 'any game'}"
    if version == to_game.OPENARENA.game_version and out.suffix.lower() != _OPENARENA_SUFFIX:
        what += f" (Debian's OpenArena opens it only as {_OPENARENA_SUFFIX})"
    return what, {"snapshots": count, "game_version": version}


def _write_script(player: "to_game.Player", out: Path) -> tuple[str, dict[str, Any]]:
    script = to_game.console_script(player.inputs())
    _, *parts = script.save(out)
    for reason in script.inexact:
        notice(f"{out}: it is not exact: {reason}")
    what = f"a console script of {script.frames:,} frames"
    if parts:
        others = f"{len(parts):,} more files, from {parts[0].name} on," if parts[1:] else parts[0].name
        what += f", with {others} to keep beside it"
    return what, {"frames": script.frames, "parts": list(map(str, parts)), "inexact": script.inexact}

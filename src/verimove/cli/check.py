"""`verimove check`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeGuard

import msgspec

from verimove import verify
from verimove.cli.game_options import NO_SUPPLIES, Supplies
from verimove.cli.options import Json, MapName, MapPath
from verimove.cli.output import notice, progress_bar, say, say_json
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.movement import PLAYER_STATE
from verimove.recordings import AnyRecording, TabularRecording, games

_MANY_FRAMES = 500_000


def check(
    recording: Path,
    *,
    map: MapPath = None,
    name: MapName = None,
    rules: Rules = AS_RECORDED,
    supplies: Supplies = NO_SUPPLIES,
    json: Json = False,
) -> int:
    """Replay a recording and name the first bit that differs.

    Parameters
    ----------
    recording
        A trace, movement or game recording: .npz, .csv, .jsonl or .parquet. Its map, and a game's module,
        are found by their hashes.
    """
    recorded = verify.load(recording)
    world = recorded.find_map(map, name)
    replay: Callable[..., verify.Report]
    if not isinstance(recorded, TabularRecording):
        replay = partial(games.checking.check_game, recorded, supplies.setup(recorded, world, rules))
    else:
        supplies.refuse()
        model = (
            rules.model(recorded, supplies.files) if isinstance(recorded, verify.MovementRecording) else None
        )
        replay = partial(verify.check, recorded, world, model=model)
    with progress_bar("checking", shown=rules.qvm is not None or _is_long(recorded)) as progress:
        report = replay(progress=progress)
    checked = f"{_counted(recorded, report)} on {world.name}"
    compared = _compared(recorded)
    if json:
        say_json(msgspec.structs.asdict(report) | compared)
    elif report.first_mismatch:
        say(f"{recording}: {report.mismatches:,} of {checked} differ.")
        say(f"The first: {report.first_mismatch}")
        if _is_of_game(report):
            _say_the_rest(report)
    else:
        say(f"{recording}: no bit differs in {checked}.")
    if compared and not json:
        say(f"Compared: {_briefly(compared['compared'])}.")
    if compared.get("ignored"):
        notice(f"{recording}: these columns mean nothing here: {', '.join(compared['ignored']):.400}")
    if report.mismatches and not isinstance(recorded, TabularRecording) and recorded.files:
        notice(f"the recorded game could read {', '.join(recorded.files)}; a replay needs the same --files")
    return int(report.mismatches > 0)


def _is_long(recorded: AnyRecording) -> bool:
    """Otherwise, showing a progress bar takes about as long as the replay."""
    if isinstance(recorded, verify.MovementRecording):
        return sum(int(runs.lengths().sum()) for runs in recorded.sets.values()) > _MANY_FRAMES
    return not isinstance(recorded, TabularRecording)


def _compared(recorded: AnyRecording) -> dict[str, list[str]]:
    if not isinstance(recorded, TabularRecording):
        return {}
    return {"compared": recorded.compared(), "ignored": recorded.ignored}


def _briefly(names: list[str]) -> str:
    state = PLAYER_STATE.names or ()
    if set(state) <= set(names):
        names = ["the whole state", *(name for name in names if name not in state)]
    return ", ".join(names)


def _is_of_game(report: verify.Report) -> TypeGuard["games.checking.GameReport"]:
    return type(report) is not verify.Report


def _say_the_rest(report: "games.checking.GameReport") -> None:
    """A changed module's count of system calls often differs long before anything moves otherwise."""
    for later in sorted(report.firsts.values(), key=lambda each: each.call)[1:]:
        say(f"Then: {later}")
    if report.ended:
        say(f"The replay stopped {report.ended}")
    if report.cause:
        say(report.cause)


def _counted(recorded: AnyRecording, report: verify.Report) -> str:
    if _is_of_game(report):
        return "{players:,} players' states, {entities:,} entities and {calls:,} calls".format(**report.sets)
    return f"{report.checked:,} {'frames' if isinstance(recorded, verify.MovementRecording) else 'queries'}"

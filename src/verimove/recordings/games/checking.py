"""Comparing a replayed game with its recording, and naming the earliest difference."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.game import NewRule
from verimove.recordings.compare import Mismatch, Report, fields
from verimove.recordings.games.recording import GameRecording
from verimove.recordings.games.script import Script, Stretch, observe, widened
from verimove.recordings.games.setup import Setup

_PLACES = {
    "players": "client {run}, step {frame}",
    "entities": "entity {run}, game frame {frame}",
    "calls": "call {frame}",
}
_NEW_RULES = {
    NewRule.COMMAND_AT_ONCE: "a console line sent with EXEC_NOW runs at once, not after the next frame",
    NewRule.INFO_CONFIG_STRING: "config strings 0 and 1 hold the serverinfo and the systeminfo",
    NewRule.SERVERINFO: "the serverinfo leaves out the cvars that ioquake3 does",
    NewRule.CVAR_RESET: "setting a cvar to a null pointer resets it",
    NewRule.MAP_LOAD: "an init that is no restart clears the links, portals and config strings",
    NewRule.CLOCK: "the system call for milliseconds gives the last frame's time, not 0",
    NewRule.REFUSAL: "a system call that ioquake3 refuses ends the game",
}


class GameMismatch(Mismatch, kw_only=True):
    """`run` is a client or an entity, and `frame` a row of its array. It showed after `call`, at `time`."""

    call: int
    time: int

    def place(self) -> str:
        return f"{_PLACES[self.set].format(run=self.run, frame=self.frame)}, at {self.time} ms"


class GameReport(Report):
    """Counts of players' states, entities and calls together."""

    sets: dict[str, int] = msgspec.field(default_factory=lambda: dict.fromkeys(_PLACES, 0))  # checked of each
    firsts: dict[str, GameMismatch] = msgspec.field(default_factory=dict)  # of each set that differs
    ended: str | None = None  # why the game did not reach the end of the recording
    cause: str | None = None  # of a mismatch, if the host has changed in a way that matters to this game


def check_game(recording: GameRecording, setup: Setup, progress: Callable[[int, int], object]) -> GameReport:
    report = GameReport()
    script = recording.script
    for stretch in _replay(recording, setup):
        differed = bool(report.mismatches)
        for label, expected, got, first in _pairs(recording, stretch):
            part = Report()
            shape = next(iter(expected.values())).shape[:2]
            part.add(label, expected, got, shape, first)
            report.checked += part.checked
            report.sets[label] += part.checked
            report.mismatches += part.mismatches
            if part.first_mismatch:
                report.firsts.setdefault(label, _placed(part.first_mismatch, script))
        if report.mismatches and not differed and recording.host_version == 1 and stretch.new_rules:
            rules = "; ".join(text for rule, text in _NEW_RULES.items() if rule & stretch.new_rules)
            report.cause = f"It was recorded before the host followed ioquake3 in this: {rules}."
        if stretch.ended:
            if not stretch.end and setup.module.sha256 == recording.qvm_sha256 and not report.cause:
                raise BadInput(f"{recording.path}: its game cannot start: {stretch.ended}")
            report.ended = f"at call {stretch.end:,} of {len(script.calls):,}: {stretch.ended}"
        progress(stretch.end, len(script.calls))
    report.first_mismatch = min(report.firsts.values(), key=lambda each: each.call, default=None)
    recording.require_results(report.checked)
    return report


def _replay(recording: GameRecording, setup: Setup) -> Iterator[Stretch]:
    with reading(recording.path):
        yield from observe(setup.start, recording.script)


def _pairs(
    recording: GameRecording, stretch: Stretch
) -> Iterator[tuple[str, Mapping[str, Array], Mapping[str, Array], int]]:
    """Each set's expected and found values, and their first row. The most telling set comes first."""
    looks = recording.script.looks_between(stretch.first, stretch.end)
    yield "players", fields(recording.states[looks]), fields(stretch.states), looks.start
    if recording.entities:
        frames = recording.script.frames_between(stretch.first, stretch.end)
        width = max(stretch.entities.shape[1], *(each.shape[1] for each in recording.entities.values()))
        expected = {name: widened(name, each[frames], width) for name, each in recording.entities.items()}
        got = {name: widened(name, stretch.entities[name], width) for name in expected}
        yield "entities", expected, got, frames.start
    if recording.traps is not None:
        traps = recording.traps[stretch.first : stretch.end, None]
        yield "calls", {"call_traps": traps}, {"call_traps": stretch.traps[:, None]}, stretch.first
    if stretch.ended:
        yield "calls", {"ended": np.array([[0]])}, {"ended": np.array([[1]])}, stretch.end


def _placed(found: Mismatch, script: Script) -> GameMismatch:
    """A game's arrays have time as their first axis, where `Report` has the run."""
    row = found.run or 0
    column = found.frame
    if found.set == "calls":
        call = row
        column = script.client_of(row)
    else:
        call = int((script.looks if found.set == "players" else script.frames)[row]) - 1
    place: dict[str, Any] = {"run": column, "frame": row, "call": call, "time": int(script.times[call])}
    return GameMismatch(**msgspec.structs.asdict(found) | place)

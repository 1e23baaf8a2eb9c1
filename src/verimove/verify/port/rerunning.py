"""Asking a port the cases of recordings, with their recorded results as the right ones."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.io import StrPath
from verimove.maps import World
from verimove.movement import PLAYER_STATE, Quake3
from verimove.recordings import MovementRecording, Runs, TraceRecording, resting_values
from verimove.recordings import formats as recordings
from verimove.verify.port import findings, words
from verimove.verify.port.asking.opening import AnyPort, open_port
from verimove.verify.port.asking.ports import ANSWERED, Form, Offer, Port, forms_of
from verimove.verify.port.findings import NOUNS, Finding
from verimove.verify.port.judging import Judge, Tolerance, tolerances
from verimove.verify.port.reference import plain_frame
from verimove.verify.port.report import PortReport
from verimove.verify.port.words import TRACE

_GAPS = "some of its results are missing"
_UNRECORDED = 0x7FBADBAD  # the bits of a result that a file lacks


class _Saved(NamedTuple):
    form: Form
    cases: Array
    expected: Array
    plain: Array | int = 0  # the words that a finding leaves unsaid


def rerun(
    port: AnyPort,
    cases: StrPath | Sequence[StrPath],
    where: StrPath | None = None,
    *,
    name: str | None = None,
    tolerance: float | Tolerance | None = None,
) -> PortReport:
    """`cases` are recordings, or folders of them. Their maps are looked for in `where`."""
    report = PortReport(tolerance=tolerances(tolerance))
    worlds = dict[str, World]()
    with open_port(port) as opened:
        for file in _files([cases] if isinstance(cases, str | os.PathLike) else cases):
            recorded = recordings.load(file)
            asked = report.checked + report.broke
            if not (recorded.sha256 and recorded.sha256 in worlds):
                worlds[recorded.sha256] = recorded.find_map(where, name)
            for each in _cases(recorded, opened.offer):
                for finding in _ask(opened, recorded.world(worlds[recorded.sha256]), each, report):
                    finding.file = str(file)
                    report.findings.append(finding)
            report.files[str(file)] = report.checked + report.broke - asked
    report.map = ", ".join(world.name for world in worlds.values())
    return report.conclude()


def _ask(port: Port, world: World, saved: _Saved, report: PortReport) -> Iterator[Finding]:
    """The first case that differs, and the first that breaks the port."""
    form, cases, expected, plain = saved
    answers = port.ask(world, form, cases)
    judge = Judge(form, report.tolerance)
    got = np.where(expected[:, form.read] == _UNRECORDED, _UNRECORDED, answers.words).astype(np.int32)
    failing = np.flatnonzero(judge.fails(expected, got) & (answers.statuses == ANSWERED))
    report.count(NOUNS[form.kind], answers.counts() | {"mismatches": len(failing)})
    report.compared[NOUNS[form.kind]] = form.result.fields(
        form.read[(expected[:, form.read] != _UNRECORDED).any(0)].tolist()
    )
    for at, trouble in list(answers.troubles.items())[:1]:
        yield findings.described(form, cases[at], plain, trouble.problem, trouble.text, len(answers.troubles))
    for at in failing[:1]:
        text = f"{len(failing):,} of {len(cases):,} {NOUNS[form.kind]}s differ; the first is number {at}"
        text = f"the saved {NOUNS[form.kind]} differs" if len(cases) == 1 else text
        finding = findings.described(form, cases[at], plain, "unknown", text, len(failing))
        finding.differences = findings.differences(judge, expected[at], got[at])
        finding.questions = port.overhear(world, form, cases[at])
        yield finding


def _files(paths: Sequence[StrPath]) -> list[Path]:
    files = [
        file
        for path in map(Path, paths)
        for file in (sorted(filter(recordings.is_recording, path.iterdir())) if path.is_dir() else [path])
    ]
    if not files:
        raise BadInput(f"{', '.join(map(str, paths))}: there are no saved cases there")
    return files


def _cases(recorded: recordings.AnyRecording, offer: Offer) -> Iterator[_Saved]:
    """Each form that the port answers and the file has, with the cases and their recorded results."""
    with reading(recorded.path):
        if isinstance(recorded, MovementRecording):
            yield from (
                _frames(recorded, runs, offer) for runs in recorded.sets.values() if offer.move is not None
            )
        elif isinstance(recorded, TraceRecording):
            forms = forms_of(offer._replace(move=None), TRACE)
            sets = recorded.sets()
            for kind, label in (("trace", "traces"), ("contents", "points")):
                if kind in forms and label in sets and (count := len(next(iter(sets[label].values())))):
                    yield _with_results(forms[kind], forms[kind].case.pack(sets[label], count), sets[label])
        else:
            raise BadInput("it holds a whole game, and a port is asked frames and traces")


def _with_results(form: Form, cases: Array, results: dict[str, Array]) -> _Saved:
    if any(map(np.ma.isMaskedArray, results.values())):
        raise BadInput(_GAPS)
    rows = np.full((len(cases), len(form.result)), _UNRECORDED, np.int32)
    for name in results.keys() & set(form.result.owners):
        form.result.view(rows)[name] = results[name]
    return _Saved(form, cases, rows)


def _frames(recorded: MovementRecording, runs: Runs, offer: Offer) -> _Saved:
    """Frames with a setting that the port does not take are left out."""
    if not runs.results_at((slice(0), slice(0))).keys() >= set(PLAYER_STATE.names or ()):
        raise BadInput("it lacks the whole state after each frame; `move` with --out adds that")
    if runs.has_gaps():
        raise BadInput(_GAPS)
    usual = resting_values([*runs.settings, *offer.settings], recorded.cvars)
    usual |= {name: each.item() for name, each in Quake3.default_settings.items()}
    settings = usual | runs.settings
    frames = words.frame_words(settings)
    (count, length) = runs.commands.shape
    before = np.zeros((count, length + 1), PLAYER_STATE)
    before[:, 0] = runs.start
    for name in PLAYER_STATE.names or ():
        before[name][:, 1:] = runs.results[name]
    each_frame = {name: np.broadcast_to(each, count).repeat(length) for name, each in settings.items()}
    cases = words.frame_rows(frames, before[:, :-1].ravel(), runs.commands.ravel(), each_frame)
    form = forms_of(offer, frames)["move"]
    unsent = [at for at in frames.find(usual) if at not in form.sent]
    fit = (cases[:, unsent] == [usual[frames.names[at]] for at in unsent]).all(1)
    results = {name: each.reshape(len(cases), *each.shape[2:])[fit] for name, each in runs.results.items()}
    saved = _with_results(form, cases[fit], results)
    return (
        saved._replace(plain=plain_frame(recorded.model, frames, dict.fromkeys(settings, 0) | usual))
        if recorded.model
        else saved
    )

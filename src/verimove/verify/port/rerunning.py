"""Asking a port the cases of recordings, with their recorded results as the right ones."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from verimove.errors import BadInput, reading
from verimove.files import StrPath
from verimove.lowlevel.structs import Array
from verimove.maps import World
from verimove.movement import PLAYER_STATE, Quake3
from verimove.verify import recordings
from verimove.verify.port import findings, words
from verimove.verify.port.asking.opening import AnyPort, open_port
from verimove.verify.port.asking.ports import ANSWERED, SKIPPED, UNASKED, Form, Offer, Port, forms_of
from verimove.verify.port.findings import NOUNS, Finding
from verimove.verify.port.judging import Judge, Tolerance, tolerances
from verimove.verify.port.report import PortReport
from verimove.verify.port.words import TRACE
from verimove.verify.recorded import Runs
from verimove.verify.recordings import MovementRecording, TraceRecording

_UNRECORDED = 0x7FBADBAD  # the bits of a result that a file lacks


def rerun(
    port: AnyPort,
    cases: StrPath | Sequence[StrPath],
    where: StrPath | None = None,
    *,
    name: str | None = None,
    tolerance: float | Tolerance | None = None,
) -> PortReport:
    """`cases` are recordings, or folders of them. Their maps are looked for in `where`."""
    report, worlds = PortReport(tolerance=tolerances(tolerance)), dict[str, World]()
    with open_port(port) as opened:
        for file in _files(
            [Path(each) for each in ([cases] if isinstance(cases, str | os.PathLike) else cases)]
        ):
            recorded, asked = recordings.load(file), report.checked + report.broke
            if not (recorded.sha256 and recorded.sha256 in worlds):
                worlds[recorded.sha256] = recorded.find_map(where, name)
            for each in _cases(recorded, opened.offer):
                for finding in _ask(opened, recorded.world(worlds[recorded.sha256]), *each, report):
                    finding.file = str(file)
                    report.findings.append(finding)
            report.files[str(file)] = report.checked + report.broke - asked
    report.map = ", ".join(world.name for world in worlds.values())
    return report.conclude()


def _ask(
    port: Port, world: World, form: Form, cases: Array, expected: Array, report: PortReport
) -> Iterator[Finding]:
    """The first case that differs, and the first that breaks the port."""
    answers, judge = port.ask(world, form, cases), Judge(form, report.tolerance)
    got = np.where(expected[:, form.read] == _UNRECORDED, _UNRECORDED, answers.words).astype(np.int32)
    failing = np.flatnonzero(judge.fails(expected, got) & (answers.statuses == ANSWERED))
    statuses = {"checked": ANSWERED, "skipped": SKIPPED, "unasked": UNASKED}
    counts = {name: int((answers.statuses == each).sum()) for name, each in statuses.items()}
    report.count(NOUNS[form.kind], counts | {"mismatches": len(failing), "broke": len(answers.troubles)})
    report.compared[NOUNS[form.kind]] = form.result.fields(
        form.read[(expected[:, form.read] != _UNRECORDED).any(0)].tolist()
    )
    for at, trouble in list(answers.troubles.items())[:1]:
        yield findings.described(
            form, cases[at], 0, trouble.problem, trouble.problem, trouble.text, len(answers.troubles)
        )
    for at in failing[:1]:
        text = f"{len(failing):,} of {len(cases):,} {NOUNS[form.kind]}s differ; the first is number {at}"
        finding = findings.described(form, cases[at], 0, "differs", "unknown", text, len(failing))
        finding.differences = findings.differences(judge, expected[at], got[at])
        yield finding


def _files(paths: Sequence[Path]) -> list[Path]:
    files = [
        file
        for path in paths
        for file in (sorted(filter(recordings.is_recording, path.iterdir())) if path.is_dir() else [path])
    ]
    if not files:
        raise BadInput(f"{', '.join(map(str, paths))}: there are no saved cases there")
    return files


def _cases(recorded: recordings.AnyRecording, offer: Offer) -> Iterator[tuple[Form, Array, Array]]:
    """Each form that the port answers and the file has, with the cases and their recorded results."""
    with reading(recorded.path):
        if isinstance(recorded, MovementRecording):
            yield from (_frames(runs, offer) for runs in recorded.sets.values() if offer.move is not None)
        elif isinstance(recorded, TraceRecording):
            forms, sets = forms_of(offer._replace(move=None), TRACE), recorded.sets()
            for kind, label in (("trace", "traces"), ("contents", "points")):
                if kind in forms and label in sets and (count := len(next(iter(sets[label].values())))):
                    yield _with_results(forms[kind], forms[kind].case.pack(sets[label], count), sets[label])
        else:
            raise BadInput("it holds a whole game, and a port is asked frames and traces")


def _with_results(form: Form, cases: Array, results: dict[str, Array]) -> tuple[Form, Array, Array]:
    if any(map(np.ma.isMaskedArray, results.values())):
        raise BadInput("some of its results are missing")
    rows = np.full((len(cases), len(form.result)), _UNRECORDED, np.int32)
    for name in results.keys() & set(form.result.owners):
        form.result.view(rows)[name] = results[name]
    return form, cases, rows


def _frames(runs: Runs, offer: Offer) -> tuple[Form, Array, Array]:
    """Frames with a setting that the port does not take are left out."""
    if not runs.results.keys() >= set(PLAYER_STATE.names or ()):
        raise BadInput("it lacks the whole state after each frame; `move` with --out adds that")
    settings = dict(Quake3.default_settings) | runs.settings
    frames, (count, length) = words.frame_words(settings), runs.commands.shape
    before = np.zeros((count, length + 1), PLAYER_STATE)
    before[:, 0] = runs.start
    for name in PLAYER_STATE.names or ():
        before[name][:, 1:] = runs.results[name]
    each_frame = {name: np.broadcast_to(each, count).repeat(length) for name, each in settings.items()}
    cases = words.frame_rows(frames, before[:, :-1].ravel(), runs.commands.ravel(), each_frame)
    form = forms_of(offer, frames)["move"]
    unsent = [at for at in frames.find(Quake3.default_settings) if at not in form.sent]
    usual = [Quake3.default_settings[frames.names[at]].item() for at in unsent]
    fit = (cases[:, unsent] == usual).all(1)
    results = {name: each.reshape(len(cases), *each.shape[2:])[fit] for name, each in runs.results.items()}
    return _with_results(form, cases[fit], results)

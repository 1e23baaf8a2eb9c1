"""Checking ports: the protocol, the generated cases, the explanations and the campaigns."""

import json
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import verimove as vm
from tests.support import ROOT, SAMPLES, port_mistakes, real_modules
from verimove.maps.obstacle_course import course, with_doors
from verimove.recordings.switches import with_switches
from verimove.verify import port
from verimove.verify.campaign import Campaign
from verimove.verify.port import checking, searching, words
from verimove.verify.port.asking import lines
from verimove.verify.port.bytecode.watching import Watched
from verimove.verify.port.reference import Reference

FULL = ["node", str(port_mistakes.EXAMPLE / "main.mjs")]
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="the example port needs Node.js")

# Points, which it asks verimove for. TROUBLE strikes those whose x is over 900.
ECHO = """
import os, sys, time
print("verimove 1", "# a note", "collision ask", "contents", "ready", sep="\\r\\n", flush=True)
for line in sys.stdin:
    if float(line.split()[1]) > 900:
        TROUBLE
    print(line, flush=True)
    print(sys.stdin.readline(), flush=True)
"""
# It answers many requests at once, and so loses answers when it crashes.
BUFFERED = """
import os
os.write(1, b"verimove 1\\ncontents\\nready\\n")
rest = b""
while chunk := os.read(0, 9999):
    *lines, rest = (rest + chunk).split(b"\\n")
    assert all(float(line.split()[1]) <= 1000 for line in lines)
    os.write(1, b"skip\\n" * len(lines))
"""


def python(text):
    return [sys.executable, "-S", "-c", text]


def playing(model, **declared):
    """A port that is one of our own models."""
    return port.functions(
        lambda world, states, commands, **settings: model.record(
            world, states, commands[:, None], 1, details=True, **settings
        ),
        batches=True,
        **{"details": ["xyspeed"]} | declared,
    )


def test_the_course_never_changes():
    assert course().sha256 == "d6723cb808404af20d7a7bd78b0539146413eea39e3a13adce770d03a54cc451"


def test_numbers_come_back_from_lines_with_the_same_bits():
    rows, floats = (
        np.random.default_rng(0).integers(-(1 << 31), 1 << 31, (20_000, 4), np.int32),
        np.arange(4) > 0,
    )
    rows[:, 2] = np.float32(rows[:, 0] / 2.0 ** (rows[:, 1] % 40)).view(np.int32)
    rows[~np.isfinite(rows.view(np.float32))] = -(1 << 31)
    text, back = bytes(lines.to_lines("x", rows, floats)[0]), np.zeros_like(rows)
    assert lines.from_lines("x", text + b"x 1 2", 0, back, floats) == (len(rows), len(text))
    assert back.tobytes() == rows.tobytes()
    by_python = np.array([line.split()[2:] for line in text.splitlines()], float)
    assert by_python == pytest.approx(rows.view(np.float32)[:, 1:].astype(float), rel=1e-14, abs=0)


@pytest.mark.parametrize(
    "line", ["x 1", "x 1 2 3", "x 1.5 2", "x 1 2,5", "x 1 -", "x 1 2e", "y 1 2", "x 5e9 2", "x1 2", ""]
)
def test_a_line_that_is_not_plain_is_left_unread(line):
    assert lines.from_lines("x", f"{line}\n".encode(), 0, np.zeros((1, 2), np.int32), np.arange(2) > 0) == (
        0,
        0,
    )


@pytest.mark.parametrize("sample", ["odd_states", "arena", "rint", "away", "sinf", "constants"])
def test_the_movement_as_bytecode_gives_the_bits_of_the_kernels(sample):
    recorded = vm.verify.load(SAMPLES / f"engine_{sample}.npz")
    reference, runs = (
        Reference(recorded.model, recorded.world(recorded.find_map(None))),
        recorded.sets["long"],
    )
    cases = words.frame_rows(
        reference.words, runs.start, runs.commands[:, 0], recorded.model.default_settings | runs.settings
    )
    watched = Watched(reference)
    for frame in range(1, 8):
        expected = reference.frames(cases)
        assert watched.play(cases).results.tobytes() == expected.tobytes()
        states = expected[:, : len(words.STATE)].view(vm.movement.PLAYER_STATE)[:, 0]
        cases = words.frame_rows(
            reference.words, states, runs.commands[:, frame], recorded.model.default_settings | runs.settings
        )


@needs_node
def test_the_example_passes_on_frames_that_reach_nearly_every_branch(cli):
    result = cli("verify", "port", "--frames", 8000, "--traces", 8000, "--jobs", 1, "--json", "--", *FULL)
    report = json.loads(result.out)
    assert (result.status, report["checked"], report["findings"]) == (0, 18_000, [])
    assert report["coverage"]["branches"]["reached"] > 0.96 * report["coverage"]["branches"]["total"]
    assert any("MAX_TOUCHED" in each or "entity" in each for each in report["coverage"]["missed"])
    assert not list(Path().iterdir())


@needs_node
def test_the_example_gives_the_real_engines_recorded_answers():
    report = port.rerun(FULL, SAMPLES / "engine_arena.npz")
    assert report.passed and report.checked == 2000


@needs_node
@pytest.mark.parametrize(
    "name",
    [
        "snapping ties upward",
        "a hard landing at exactly 200",
        "fused traces",
        "Quake 2's skin",
    ],
)
def test_a_planted_mistake_is_found_shrunk_and_named(name, tmp_path):
    report, planted = port_mistakes.look_for(name, tmp_path, frames=5000, traces=5000)
    (finding,) = report.findings
    assert port_mistakes.is_as_planted(report, planted) and not report.passed
    assert len(finding.case) <= 13 and (finding.steps or finding.kind == "trace")


def test_the_tutorial_goes_from_its_failures_to_a_clean_run(cli):
    page, draft = (
        (ROOT / "docs/port-tutorial.md").read_text("utf-8"),
        (ROOT / "examples/port/draft.py").read_text(),
    )
    Path("draft.py").write_text(draft)
    command = "--", sys.executable, "draft.py"
    first = cli("verify", "port", "--plain", "--frames", 3000, "--jobs", 1, *command)
    causes = re.findall(r"^\d\. (.*)", page, re.MULTILINE)
    assert first.status == 1 and sorted(re.findall(r"^\d\. (.*)", first.out, re.MULTILINE)) == sorted(causes)
    fixes = re.findall(r"^-(.*)\n\+(.*)", page, re.MULTILINE)
    for left in (3, 2, 1, 0):
        result = cli("verify", "port", "--cases", "disagreements", "--junit", "port.xml", *command)
        failed = ElementTree.parse("port.xml").findall(".//testcase[failure]")
        assert (result.status, sum(each.get("name").endswith(".csv") for each in failed)) == (left > 0, left)
        assert result.out.count("The port asked") == left and "gravity" not in result.out
        Path("draft.py").write_text(draft := draft.replace(*fixes[left - 1]))
    assert cli("verify", "port", "--plain", "--frames", 3000, "--jobs", 1, *command).status == 0
    assert [cli("check", file).status for file in Path("disagreements").iterdir()] == [0, 0, 0]


@pytest.mark.parametrize(
    ("trouble", "problem", "words"),
    [
        ("sys.exit('too far east')", "crash", "exit status 1\ntoo far east"),
        ("time.sleep(9999)", "hang", "no answer in 0.3 s"),
        ("print('holds plenty')", "rubbish", "'plenty'"),
        ("os.write(1, bytes(range(256)))", "rubbish", "printed"),
        ("os.write(1, b'x' * 2000000)", "rubbish", "a line of more than"),
    ],
)
def test_a_port_that_breaks_is_reported_with_the_case_and_the_campaign_goes_on(
    trouble, problem, words, tmp_path
):
    broken = port.program(python(ECHO.replace("TROUBLE", trouble)), timeout=0.3 if problem == "hang" else 600)
    report = port.check_port(broken, traces=600, out=tmp_path)
    (finding,) = report.findings
    assert (report.passed, report.mismatches, finding.problem) == (False, 0, problem)
    assert words in finding.cause and finding.case["point_x"] > 900 and report.broke > 1
    assert report.checked + report.broke + report.unasked == 150 and report.checked > 5
    assert port.rerun(broken, tmp_path).findings[0].problem == problem


def test_a_saved_case_holds_what_the_port_got_wrong(tmp_path):
    def contents(world, point):
        return world.contents(point) or 64

    (finding,) = port.check_port(port.functions(contents=contents), traces=400, out=tmp_path).findings
    case = vm.verify.load(finding.file)
    assert (case.port_answer, case.point_contents.tolist(), case.ignored) == ("point_contents=64", [0], [])


def test_a_pause_that_does_not_come_again_is_no_hang(tmp_path):
    mark = repr(str(tmp_path / "paused"))
    pause = f"os.path.exists({mark}) or (os.mkdir({mark}), time.sleep(9999))"
    report = port.check_port(port.program(python(ECHO.replace("TROUBLE", pause)), timeout=1), traces=600)
    assert (tmp_path / "paused").exists() and report.passed and report.checked == 150


def test_a_question_may_hold_the_largest_float():
    ask = "print('trace 0 0 99 0 0 3e38 0 0 0 0 0 0 0', flush=True); assert 'Inf' not in input()"
    assert port.check_port(python(ECHO.replace("TROUBLE", ask)), traces=600).passed


def test_the_case_that_crashes_a_port_is_found_behind_its_buffer():
    report = port.check_port(python(BUFFERED), traces=1000)
    (finding,) = report.findings
    assert finding.case["point_x"] > 1000 and finding.case["point_y"] == finding.case["point_z"] == 0
    assert report.skipped > 100


@pytest.mark.parametrize("problem", ["crash", "hang", "rubbish"])
def test_a_function_that_raises_hangs_or_returns_rubbish_is_reported(problem):
    def contents(world, point):
        while point[0] > 0:
            if problem != "hang":
                return {"rubbish": "plenty"}[problem]
        return world.contents(point)

    timeout = 0.05 if problem == "hang" else 600
    (finding,) = port.check_port(port.functions(contents=contents, timeout=timeout), traces=400).findings
    assert finding.problem == problem and finding.case["point_x"] > 0


def test_a_port_that_keeps_something_between_requests_is_told_so():
    calls = iter(range(1 << 30))
    report = port.check_port(
        port.functions(contents=lambda world, point: world.contents(point) + (next(calls) == 50)), traces=400
    )
    assert [each.mistake for each in report.findings] == ["state"]


def test_a_check_that_compared_nothing_fails(cli):
    result = cli(
        "verify",
        "port",
        "--traces",
        100,
        "--junit",
        "a.xml",
        "--",
        *python(BUFFERED.replace("<= 1000", "< 1e9")),
    )
    assert (
        result.status == 1 and "nothing was compared" in result.out and "nothing" in Path("a.xml").read_text()
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "after --"),
        (["--", "no-such-port"], "cannot be started"),
        (["--", "python port.py"], "without quotes"),
        (["--", ROOT / "README.md"], "what runs it"),
        (["--", *python("print('hello')")], "`verimove 1` was due"),
        (["--", *python("raise SystemExit('no map')")], "no map"),
        (["--timeout", 0.05, "--", *python("input()")], "does it flush"),
        (["--", *python("print('verimove 1\\nready')")], "nothing to compare"),
        (["--", *python("print('verimove 1\\nmove orign\\nready')")], "did you mean 'origin'"),
        (["--", *python("print('verimove 1\\nmoves\\nready')")], "did you mean 'move'"),
        (["--frames", 5, "--", *python(BUFFERED)], "does not answer move"),
        (["--tolerance", "speeed=1", "--", "x"], "did you mean 'speed'"),
        (["--cases", ".", "--", *python(BUFFERED)], "no saved cases"),
    ],
)
def test_a_port_that_cannot_be_checked_is_bad_input(cli, arguments, words):
    result = cli("verify", "port", *arguments)
    assert result.status == 2 and words in result.err


def test_a_port_that_is_not_exact_is_held_to_a_tolerance_and_a_drift(monkeypatch):
    monkeypatch.setattr(checking, "_SEARCHES", 1)

    def check(model, **limits):
        fields = ["commandTime", "origin", "velocity", "groundEntityNum", "pm_flags", "pm_time"]
        return port.check_port(playing(model, fields=fields, details=[]), plain=True, frames=5000, **limits)

    near, limits = vm.movement.Quake3(overclip=1.0010002, snap="away"), {"floats": 0.01, "velocity": 1}
    report = check(near, tolerance=limits, drift_limit=4)
    assert report.passed and 0 < report.worst["origin"] < 0.01 and report.drift.runs > 300
    report = check(vm.movement.Quake3(friction=5), tolerance={"floats": 9, "velocity": 999}, drift_limit=4)
    assert report.drift.most > 4 and not report.passed
    assert "friction" in check(vm.movement.Quake3(friction=5), tolerance=limits).findings[0].cause


def test_a_constant_of_a_module_is_named(monkeypatch):
    file = real_modules.find(real_modules.URBAN_TERROR)
    module = vm.qvm.load(file)
    changed = bytearray(module.file)
    at = module.file.index(module.data) + 21208  # its ground friction
    changed[at : at + 4] = np.float32(4.5).tobytes()
    theirs = vm.movement.from_qvm(bytes(changed), profile="urt43", engine="interpreter")
    monkeypatch.setattr(checking, "_SEARCHES", 1)
    reference = vm.movement.from_qvm(file)
    theirs = playing(switched := with_switches(theirs), details=[], settings=list(switched.default_settings))
    report = port.check_port(theirs, with_doors(), reference=reference, frames=2000)
    assert "the 4.0 at address 21208, the port has 4.5" in report.findings[0].cause
    reached = report.coverage.instructions_weapons_aside
    assert reached.reached > 0.94 * reached.total


def test_a_long_campaign_keeps_a_bounded_sample_that_has_its_rare_failures(monkeypatch):
    sizes, samples = [], []

    def trace(world, *query):
        hits = world.trace(*query)
        sizes.append(len(hits))
        hits.dist += 1
        hits.contents[0] += len(sizes) == 4
        return hits

    monkeypatch.setattr(checking, "_BATCH", 100)
    monkeypatch.setattr(searching, "_KEPT_IN_ALL", 50)
    monkeypatch.setattr(
        checking, "explain_queries", lambda job, kind, failures: samples.append(failures) or []
    )
    report = port.check_port(port.functions(trace=trace, batches=True), traces=7000)
    ((_, expected, got),), contents = samples, words.HIT.find(["contents"])
    assert report.mismatches == 7000 and len(got) <= 100
    assert (got[:, contents] != expected[:, contents]).sum() == 1


def flawed(world, start, end, mins, maxs, mask):
    time.sleep(0.1 * (len(start) > 1))  # so that a worker is killed in the middle of a task
    hits = world.trace(start, end, mins, maxs, mask)
    hits.dist += (start[:, 0] * 64 % 97 < 1) & (hits.fraction < 1)
    return hits


def campaign_on(jobs, monkeypatch):
    monkeypatch.setattr(checking, "_BATCH", 1000)
    return port.check_port(port.functions(trace=flawed, batches=True), traces=17_000, seed=3, jobs=jobs)


def test_a_cluster_that_loses_a_worker_has_the_same_findings(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("verimove.verify.campaign._CONNECT_SECONDS", 600)
    alone = campaign_on(1, monkeypatch)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        victim = cluster.workers[0].process.process
        killer = threading.Thread(target=lambda: cluster.sync(victim.kill))

        def kill_one(done, total):
            if done == 5:
                killer.start()

        with Campaign(scheduler=cluster.scheduler_address, progress=kill_one) as campaign:
            shared = campaign_on(campaign, monkeypatch)
        killer.join()
        while victim.is_alive():
            time.sleep(0.01)
        assert victim.exitcode != 0
    assert alone.findings and alone.mismatches > 10 and shared == alone


def test_a_campaign_that_is_killed_resumes_and_loses_no_finding(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(checking, "_SLOW_BATCH", 1000)
    smaller = "import verimove.verify.port.checking as c; c._SLOW_BATCH = 1000; import runpy"
    verimove = sys.executable, "-c", f"{smaller}; runpy.run_module('verimove', run_name='__main__')"
    text = ECHO.replace("TROUBLE", "if float(line.split()[2]) > 1000: print('holds 9', flush=True); continue")
    # The port kills verimove, its parent, when it is started for the third time.
    starts = repr(str(tmp_path / "starts"))
    count = f"open({starts}, 'ab').write(b'.')\nif os.path.getsize({starts}) == 3: os.kill(os.getppid(), 9)\n"
    arguments = [
        "verify",
        "port",
        "--traces",
        "12000",
        "--jobs",
        "1",
        "--json",
        "--",
        *python(text.replace('print("verimove', count + 'print("verimove')),
    ]
    assert subprocess.run([*verimove, *arguments], capture_output=True).stdout == b""
    resumed, whole = cli(*arguments), cli(*arguments)
    assert "resuming: 1 of 2" in resumed.err and "resuming" not in whole.err
    assert resumed.out == whole.out and json.loads(whole.out)["mismatches"] > 0

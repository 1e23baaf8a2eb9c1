"""Whole checks: the examples, the tutorial, saved cases, tolerances and campaigns."""

import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import verimove as vm
from tests.support import ROOT, SAMPLES, port_mistakes
from tests.support.toy_ports import BUFFERED, ECHO, needs_node, playing, python
from verimove import recordings
from verimove.maps import course
from verimove.verify import port
from verimove.verify.campaign import Campaign
from verimove.verify.port import batches, check, rows

FULL = ["node", str(port_mistakes.EXAMPLE / "main.mjs")]


def test_the_course_never_changes():
    assert course().sha256 == "d6723cb808404af20d7a7bd78b0539146413eea39e3a13adce770d03a54cc451"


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
@pytest.mark.parametrize("name", ["runs.npz", "runs.csv"])
def test_runs_of_unequal_length_are_asked_without_their_padding(tmp_path, model, arena, name):
    start = model.spawn(arena, 2)
    arrays = recordings.movement_arrays(model, arena, start, vm.movement.wander(start, 10), {})
    recordings.write_recording(tmp_path / name, arrays | {"extents": np.int32([[0, 0, 10], [1, 0, 3]])})
    report = port.rerun(FULL, tmp_path / name)
    assert report.passed and report.checked == 13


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


def test_a_saved_case_holds_what_the_port_got_wrong(tmp_path):
    def contents(world, point):
        return world.contents(point) or 64

    (finding,) = port.check_port(port.functions(contents=contents), traces=400, out=tmp_path).findings
    case = vm.verify.load(finding.file)
    assert (case.port_answer, case.point_contents.tolist(), case.ignored) == ("point_contents=64", [0], [])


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


def test_a_port_that_is_not_exact_is_held_to_a_tolerance_and_a_drift(monkeypatch):
    monkeypatch.setattr(check, "_SEARCHES", 1)

    def run(model, **limits):
        fields = ["commandTime", "origin", "velocity", "groundEntityNum", "pm_flags", "pm_time"]
        return port.check_port(playing(model, fields=fields, details=[]), plain=True, frames=5000, **limits)

    near, limits = vm.movement.Quake3(overclip=1.0010002, snap="away"), {"floats": 0.01, "velocity": 1}
    report = run(near, tolerance=limits, drift_limit=4)
    assert report.passed and 0 < report.worst["origin"] < 0.01 and report.drift.runs > 300
    report = run(vm.movement.Quake3(friction=5), tolerance={"floats": 9, "velocity": 999}, drift_limit=4)
    assert report.drift.most > 4 and not report.passed
    assert "friction" in run(vm.movement.Quake3(friction=5), tolerance=limits).findings[0].cause


def test_a_long_campaign_keeps_a_bounded_sample_that_has_its_rare_failures(monkeypatch):
    sizes, samples = [], []

    def trace(world, *query):
        hits = world.trace(*query)
        sizes.append(len(hits))
        hits.dist += 1
        hits.contents[0] += len(sizes) == 4
        return hits

    monkeypatch.setattr(check, "_BATCH", 100)
    monkeypatch.setattr(batches, "_KEPT_IN_ALL", 50)
    monkeypatch.setattr(check, "diagnose_queries", lambda _, kind, failures: samples.append(failures) or [])
    report = port.check_port(port.functions(trace=trace, batches=True), traces=7000)
    ((_, expected, got),), contents = samples, rows.TRACE_RESULT.find(["contents"])
    assert report.mismatches == 7000 and len(got) <= 100
    assert (got[:, contents] != expected[:, contents]).sum() == 1


def flawed(world, start, end, mins, maxs, mask):
    time.sleep(0.1 * (len(start) > 1))  # so that a worker is killed in the middle of a task
    hits = world.trace(start, end, mins, maxs, mask)
    hits.dist += (start[:, 0] * 64 % 97 < 1) & (hits.fraction < 1)
    return hits


def campaign_on(jobs, monkeypatch):
    monkeypatch.setattr(check, "_BATCH", 1000)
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
    monkeypatch.setattr(check, "_SLOW_BATCH", 1000)
    smaller = "import verimove.verify.port.check as c; c._SLOW_BATCH = 1000; import runpy"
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

"""Talking to a port: the lines of the protocol, timeouts, processes, and ports that break."""

import os
import signal
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.toy_ports import BUFFERED, ECHO, python
from verimove.verify import port
from verimove.verify.port.adapters import line_codec, process, watchdog


def test_numbers_come_back_from_lines_with_the_same_bits():
    rows, floats = (
        np.random.default_rng(0).integers(-(1 << 31), 1 << 31, (20_000, 4), np.int32),
        np.arange(4) > 0,
    )
    rows[:, 2] = np.float32(rows[:, 0] / 2.0 ** (rows[:, 1] % 40)).view(np.int32)
    rows[~np.isfinite(rows.view(np.float32))] = -(1 << 31)
    text, back = bytes(line_codec.to_lines("x", rows, floats)[0]), np.zeros_like(rows)
    assert line_codec.from_lines("x", text + b"x 1 2", 0, back, floats) == (len(rows), len(text))
    assert back.tobytes() == rows.tobytes()
    by_python = np.array([line.split()[2:] for line in text.splitlines()], float)
    assert by_python == pytest.approx(rows.view(np.float32)[:, 1:].astype(float), rel=1e-14, abs=0)


@pytest.mark.parametrize(
    "line", ["x 1", "x 1 2 3", "x 1.5 2", "x 1 2,5", "x 1 -", "x 1 2e", "y 1 2", "x 5e9 2", "x1 2", ""]
)
def test_a_line_that_is_not_plain_is_left_unread(line):
    assert line_codec.from_lines(
        "x", f"{line}\n".encode(), 0, np.zeros((1, 2), np.int32), np.arange(2) > 0
    ) == (
        0,
        0,
    )


@pytest.mark.parametrize(("share", "in_time"), [(1.0, False), (0.1, True)])
def test_only_the_share_of_a_core_that_the_machine_gives_counts_toward_a_timeout(monkeypatch, share, in_time):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(watchdog, "time", SimpleNamespace(thread_time=lambda: share * clock.seconds))

    def wait(most):
        clock.seconds += 1
        return clock.seconds >= 20

    assert watchdog.within(3, wait) == in_time


def test_a_port_that_closes_its_output_and_stops_reading_is_ended():
    running = process.PortProcess(
        python("import os, time; os.read(0, 1); os.close(1); time.sleep(9999)"), "."
    )
    sender = threading.Thread(target=running.send, args=[bytes(1 << 22)], daemon=True)
    sender.start()
    with pytest.raises(process.OutputEnded):
        running.wait_for_line()
    assert running.end(gently=True) == ""
    sender.join()


def test_a_port_is_ended_even_if_its_tree_of_processes_cannot_be_killed(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    running = process.PortProcess(python("import time; time.sleep(9999)"), ".")
    monkeypatch.setattr(os, "killpg", refuse, raising=False)
    monkeypatch.setattr(process.subprocess, "run", refuse)
    running.end(gently=False)
    assert running._process.wait() != 0


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_a_process_that_got_away_with_the_pipes_holds_nothing_up():
    text = "import os, time\nif not os.fork(): os.setsid(); print(os.getpid(), flush=True)\ntime.sleep(9999)"
    running = process.PortProcess(python(text), ".")
    (runaway,) = running.read_words()
    try:
        threading.Thread(target=running.send, args=[bytes(1 << 22)], daemon=True).start()
        running.kill()
        with pytest.raises(process.OutputEnded):
            running.wait_for_line()
        assert running.end(gently=False) in ("", "signal 9")
    finally:
        os.kill(int(runaway), signal.SIGKILL)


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

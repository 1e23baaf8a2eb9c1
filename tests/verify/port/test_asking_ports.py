"""Timeouts, the end of a port's process, and the arguments and copies of what checks a port."""

import copy
import math
import os
import pickle
import signal
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import verimove as vm
from verimove.cli.harness import Harness
from verimove.verify import port
from verimove.verify.campaign import Campaign
from verimove.verify.port.asking import child, watchdog

COPIERS = [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))]
SKIPPER = """
import sys
print("verimove 1", "contents", "ready", sep="\\n", flush=True)
for _ in sys.stdin:
    print("skip", flush=True)
"""


def python(text):
    return [sys.executable, "-S", "-c", text]


def empty(world, point):
    return 0


@pytest.mark.parametrize(("share", "in_time"), [(1.0, False), (0.1, True)])
def test_only_the_share_of_a_core_that_the_machine_gives_counts_toward_a_timeout(monkeypatch, share, in_time):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(watchdog, "time", SimpleNamespace(thread_time=lambda: share * clock.seconds))

    def wait(most):
        clock.seconds += 1
        return clock.seconds >= 20

    assert watchdog.within(3, wait) == in_time


def test_a_port_that_closes_its_output_and_stops_reading_is_ended():
    running = child.Child(python("import os, time; os.read(0, 1); os.close(1); time.sleep(9999)"), ".")
    sender = threading.Thread(target=running.send, args=[bytes(1 << 22)], daemon=True)
    sender.start()
    with pytest.raises(child.Ended):
        running.wait_for_line()
    assert running.end(gently=True) == ""
    sender.join()


def test_a_port_is_ended_even_if_its_tree_of_processes_cannot_be_killed(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    running = child.Child(python("import time; time.sleep(9999)"), ".")
    monkeypatch.setattr(os, "killpg", refuse, raising=False)
    monkeypatch.setattr(child.subprocess, "run", refuse)
    running.end(gently=False)
    assert running._process.wait() != 0


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_a_process_that_got_away_with_the_pipes_holds_nothing_up():
    text = "import os, time\nif not os.fork(): os.setsid(); print(os.getpid(), flush=True)\ntime.sleep(9999)"
    running = child.Child(python(text), ".")
    (runaway,) = running.words()
    try:
        threading.Thread(target=running.send, args=[bytes(1 << 22)], daemon=True).start()
        running.kill()
        with pytest.raises(child.Ended):
            running.wait_for_line()
        assert running.end(gently=False) in ("", "signal 9")
    finally:
        os.kill(int(runaway), signal.SIGKILL)


@pytest.mark.parametrize("value", [2.5, -1, math.nan, math.inf, "3", True])
@pytest.mark.parametrize("name", ["frames", "traces", "seed", "jobs"])
def test_a_count_must_be_a_whole_number(name, value):
    with pytest.raises(vm.BadInput, match=f"{name} must be"):
        port.check_port(port.functions(contents=empty), **{name: value})


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, "3", None])
def test_a_timeout_must_be_a_time(value):
    for make in (lambda: port.functions(empty, timeout=value), lambda: port.program(["x"], value)):
        with pytest.raises(vm.BadInput, match="timeout must be"):
            make()


@pytest.mark.parametrize("value", ["nan", "-1"])
@pytest.mark.parametrize("option", ["timeout", "drift", "tolerance", "frames", "seed", "jobs"])
def test_an_option_that_is_negative_or_no_number_is_refused(cli, option, value):
    result = cli("verify", "port", f"--{option}={value}", "--", *python(SKIPPER))
    assert result.status == 2 and option in result.err and "compar" not in result.err


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("plain", lambda value: port.check_port(empty, plain=value)),
        ("plain", lambda value: port.reach(plain=value)),
        ("batches", lambda value: port.functions(empty, batches=value)),
        ("fresh", lambda value: Campaign(fresh=value)),
        ("graphs", lambda value: vm.view.plot(None, [], "a.png", graphs=value)),
    ],
)
@pytest.mark.parametrize("value", ["no", (True, False), None])
def test_a_flag_must_be_true_or_false(name, call, value):
    with pytest.raises(TypeError, match=f"{name} must be True or False"):
        call(value)


@pytest.mark.parametrize("copier", COPIERS)
def test_copies_of_a_port_a_campaign_and_a_report_work_alone(copier):
    with port.program(python(SKIPPER)) as original:
        running = original._child
        assert port.check_port(copier(original), traces=40, jobs=copier(Campaign(1))).skipped == 10
        assert original._child is running and running._process.poll() is None
    report = port.check_port(copier(port.functions(contents=empty)), traces=400)
    other = copier(report)
    assert other == report
    other.findings[0].case.clear()
    copier(report.findings[0]).differences.clear()
    assert report.findings[0].case and report.findings[0].differences


def test_a_saved_finding_takes_the_place_of_no_other_file(tmp_path, capsys):
    harness = Harness(out=tmp_path)
    names = [harness.save("a.toml", lambda _, text=text: text).name for text in (b"1", b"1", b"2", b"2")]
    assert names == ["a.toml", "a.toml", "a-2.toml", "a-2.toml"] and "--out" in capsys.readouterr().err
    assert [(tmp_path / name).read_bytes() for name in ("a.toml", "a-2.toml")] == [b"1", b"2"]


@pytest.mark.parametrize("linked", [False, True])
def test_the_default_page_takes_the_place_of_no_map(cli, arena, linked):
    (file := Path("mine.bsp" if linked else "view.html")).write_bytes(arena.data)
    if linked:
        Path("view.html").symlink_to(file)
    result = cli("view") if linked else cli("view", "--map", file)
    assert result.status == 2 and "--out" in result.err and file.read_bytes() == arena.data

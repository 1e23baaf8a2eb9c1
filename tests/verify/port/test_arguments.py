"""The arguments and copies of what checks a port, and the files that a check may replace."""

import copy
import math
import pickle
from pathlib import Path

import pytest

import verimove as vm
from tests.support import ROOT
from tests.support.toy_ports import BUFFERED, SKIPPER, python
from verimove.cli.harness import Harness
from verimove.verify import port
from verimove.verify.campaign import Campaign

COPIERS = [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))]


def empty(world, point):
    return 0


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


@pytest.mark.parametrize("copier", COPIERS)
def test_copies_of_a_port_a_campaign_and_a_report_work_alone(copier):
    with port.program(python(SKIPPER)) as original:
        running = original._process
        assert port.check_port(copier(original), traces=40, jobs=copier(Campaign(1))).skipped == 10
        assert original._process is running and running._process.poll() is None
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

"""Full disks, damaged caches, kills, and other trouble that is not in the input."""

import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

import verimove as vm
from tests.support import ROOT
from verimove import errors
from verimove.io import cache
from verimove.io.files import replacing

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits, signals or modes")
SINE = "from verimove.arithmetic import sine_table; print(sine_table('double')[8192].tolist())"
HALF_ROOT_TWO = "[0.7071067690849304, 0.7071067690849304]\n"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "


def start(code, folder, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder), "PYTHONDONTWRITEBYTECODE": "1", **variables}
    command = [sys.executable, "-c", code]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def files_in(folder):
    return sorted(each for each in folder.rglob("*") if each.is_file())


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)


def test_two_first_runs_at_once_leave_code_that_is_reused_until_it_is_damaged(tmp_path):
    both = [start(SINE, tmp_path) for _ in range(2)]
    answers, notices = zip(*(each.communicate() for each in both), strict=True)
    assert answers == (HALF_ROOT_TWO,) * 2 and "compiling the table of sines" in "".join(notices)
    assert start(SINE, tmp_path).communicate() == (HALF_ROOT_TWO, "")
    (code,) = files_in(tmp_path)
    content = code.read_bytes()
    code.write_bytes(content[:500] + bytes(300) + content[800:])
    answer, notice = start(SINE, tmp_path).communicate()
    assert answer == HALF_ROOT_TWO and "compiling" in notice


@POSIX
def test_a_full_disk_costs_only_the_cache(tmp_path):
    answer, notice = start(FULL_DISK + SINE, tmp_path).communicate()
    assert answer == HALF_ROOT_TWO and "cannot write to the cache" in notice
    assert files_in(tmp_path) == []


def test_no_changed_byte_cut_or_swap_of_an_item_is_believed(empty_cache):
    cache.write("kind", "key", b"the answer")
    assert cache.read("kind", "key") == b"the answer"
    whole = (file := cache.path("kind", "key")).read_bytes()
    for place, byte in enumerate(whole):
        for damaged in (whole[:place], whole[:place] + bytes([byte ^ 1]) + whole[place + 1 :]):
            file.write_bytes(damaged)
            assert cache.read("kind", "key") is None
    cache.path("kind", "other").write_bytes(whole)
    assert cache.read("kind", "other") is None


def test_a_journal_goes_on_from_before_its_first_damage(empty_cache):
    journal = cache.path("campaigns", "key")
    for each in (b"first", b"second", b"third"):
        cache.append(journal, each)
    journal.write_bytes(journal.read_bytes().replace(b"second", b"secomd"))
    assert cache.recover(journal) == [b"first"]
    cache.append(journal, b"fourth")
    assert cache.recover(journal) == [b"first", b"fourth"]


def test_a_file_for_a_port_is_made_again_if_damaged_and_elsewhere_if_the_cache_is_shut(empty_cache, tmp_path):
    made = []

    def ask():
        return cache.plain_file("maps", "key", ".json", lambda file: made.append(file.write_text("[1]")))

    assert ask() == ask() and len(made) == 1
    ask().write_text("[2]")
    assert ask().read_text() == "[1]"
    shutil.rmtree(tmp_path / "maps")
    (tmp_path / "maps").touch()
    assert ask().read_text() == "[1]"


def test_nothing_is_kept_once_the_source_has_changed_under_a_process(empty_cache, monkeypatch):
    monkeypatch.setattr(cache, "SOURCE", "as it was at the start")
    cache.write("kind", "key", b"from a mixture")
    assert cache.read("kind", "key") is None


@pytest.mark.parametrize(("hours_apart", "left"), [(30, 7), (2.5, 9), (1, 12)])
def test_a_new_folder_removes_those_that_are_neither_recent_nor_among_the_last_used(
    tmp_path, monkeypatch, hours_apart, left
):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    olds = [tmp_path / "verimove" / "compiled" / f"{age:016x}" for age in range(1, 13)]
    for age, old in enumerate(olds, 1):
        (old / "kernels").mkdir(parents=True)
        os.utime(old, (time.time() - age * hours_apart * 3600,) * 2)
    assert cache.folder.__wrapped__().is_dir()
    assert [old for old in olds if old.exists()] == olds[:left]


@POSIX
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_during_a_write_leaves_the_old_file(tmp_path, name):
    (out := tmp_path / "out" / "map.bsp").parent.mkdir()
    out.write_text("old")
    code = f"""if True:
        import os, signal, sys, verimove.__main__
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
        def write():
            with verimove.io.replacing({str(out)!r}) as stream:
                stream.write(bytes(100_000))
                signal.raise_signal(signal.{name})
        import verimove.io
        verimove.cli.app.command(write)
        sys.argv[1:] = ["write"]
        verimove.__main__.run()"""
    process = start(code, tmp_path)
    assert process.communicate() == ("", "") and out.read_text() == "old"
    expected = (-signal.SIGKILL, 2) if name == "SIGKILL" else (130, 1)
    assert (process.returncode, len(files_in(out.parent))) == expected


@POSIX
def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, arena):
    arena.save(source := tmp_path / "arena.bsp")
    (out := tmp_path / "out.json").write_text("old")
    arguments = ["export", "--map", str(source), "--out", str(out)]
    code = FULL_DISK + f"from verimove.cli import main; raise SystemExit(main({arguments!r}))"
    done = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.endswith(f"verimove: {out}: File too large\n")
    assert out.read_text() == "old" and files_in(tmp_path) == [source, out]


@POSIX
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("size", [3000, 100_000])
def test_output_that_a_full_disk_cuts_short_is_an_error(tmp_path, unbuffered, size):
    code = f"""{FULL_DISK}import sys, verimove.__main__
def talk(): sys.stdout.write("x" * {size})
verimove.cli.app.command(talk); sys.argv[1:] = ["talk"]; verimove.__main__.run()"""
    with (tmp_path / "out").open("w") as out:
        done = subprocess.run(
            [sys.executable, "-B", "-c", code],
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert done.returncode == 2 and re.fullmatch("verimove: .*File too large\n", done.stderr)


@POSIX
def test_a_private_file_stays_private_and_a_pipe_stays_a_pipe(tmp_path):
    (private := tmp_path / ("long" * 62)).touch(0o600)
    with replacing(private) as stream:
        stream.write(b"new")
    assert (private.read_bytes(), stat.S_IMODE(private.stat().st_mode)) == (b"new", 0o600)
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="not an ordinary file"), replacing(pipe):
        pass
    assert pipe.is_fifo()


def test_numba_switched_off_is_named(tmp_path):
    assert (
        "BadInput: NUMBA_DISABLE_JIT is set" in start(SINE, tmp_path, NUMBA_DISABLE_JIT="1").communicate()[1]
    )


def test_each_missing_extra_is_cured_by_a_package_that_the_project_lists():
    root = ROOT
    extras = tomllib.loads((root / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    listed = {re.split("[<>=]", each)[0] for name in extras.keys() - {"dev"} for each in extras[name]}
    listed = {name.replace("-", "_") for name in listed}  # pip takes either
    source = "".join(file.read_text("utf-8") for file in (root / "src").rglob("*.py"))
    assert {"pyarrow"} < set(re.findall(r'\bextra\("(\w+)', source)) <= listed
    assert "verimove[" not in source
    with pytest.raises(ImportError, match=r"^Drawing needs .*: pip install absent$") as caught:
        errors.extra("absent.part", "Drawing")
    assert isinstance(caught.value, vm.BadInput)


def held_open(monkeypatch, path, times):
    """As on Windows, where no rename can replace a file that another program has open."""
    usual, refusals = os.replace, iter(range(times))

    def replace(source, target):
        if Path(target) == path and next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied", str(source), 5, str(target))
        usual(source, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)


def test_an_output_that_is_held_for_a_moment_is_replaced(tmp_path, monkeypatch, arena):
    (out := tmp_path / "out.bsp").write_text("old")
    held_open(monkeypatch, out, 3)
    arena.save(out)
    assert (files_in(tmp_path), out.read_bytes()) == ([out], arena.data)


def test_finished_work_is_kept_beside_an_output_that_stays_open(cli, tmp_path, monkeypatch, arena):
    (out := tmp_path / "out.bsp").write_text("old")
    held_open(monkeypatch, out, 1000)
    result = cli("export", "--out", "out.bsp")
    (kept,) = set(files_in(tmp_path)) - {out}
    assert (result.status, out.read_text(), kept.read_bytes()) == (2, "old", arena.data)
    assert kept.match("out-*.bsp") and "out.bsp: " in result.err and str(kept) in result.err


def test_an_item_of_the_cache_that_is_held_open_leaves_nothing_behind(empty_cache, tmp_path, monkeypatch):
    held_open(monkeypatch, cache.path("kind", "key"), 1000)
    cache.write("kind", "key", b"the answer")
    assert files_in(tmp_path) == []

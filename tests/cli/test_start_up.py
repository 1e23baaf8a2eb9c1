"""What is left out of a short command's start, and that nothing is missed for it."""

import os
import subprocess
import sys
from typing import get_args, get_type_hints

import pytest

import verimove as vm
from verimove.cli.rules import Rules
from verimove.qvm.instance import EngineName

KERNELS = """
import sys
import numpy as np
from numba.core.runtime import rtsys
from verimove.compiled import Entry

__name__ = "verimove.kept"  # only our own code is kept
sys.modules[__name__] = sys.modules["__main__"]

def raises(count: int) -> int:
    if count < 0:
        raise ValueError("negative")
    return count + 1

def allocates(count: int) -> int:
    return len(np.sort(np.arange(count)))

first, second = Entry(raises, "one"), Entry(allocates, "another")
try:
    first.call(-1)
except ValueError as error:
    print(error, first.call(1), bool(first.address), rtsys._init)
print(second.call(5))
"""


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, **options)


@pytest.mark.parametrize("name", ["walk.csv", "walk.jsonl", "walk.npz"])
def test_checking_movement_imports_neither_games_nor_modules(cli, name):
    assert cli("move", "jump", "--out", name).status == 0
    assert cli("check", name).status == 0  # compiling the reader would import more
    code = f"import sys, verimove.cli; assert not verimove.cli.main(['check', {name!r}]); print(*sys.modules)"
    unneeded = {"verimove.game", "verimove.qvm", "verimove.movement.modules", "rich", "scipy.linalg"}
    assert not unneeded & set(python(code).stdout.split())


@pytest.mark.parametrize("package", ["movement", "verify"])
def test_every_public_name_is_listed_and_found_in_a_new_process(package):
    listed = f"import verimove.{package} as face; assert set(face.__all__) <= set(dir(face))"
    python(f"{listed}; assert not hasattr(face, 'nothing'); from verimove.{package} import *")


def test_the_command_line_offers_every_engine():
    assert get_args(get_type_hints(Rules)["engine"]) == get_args(EngineName)


def test_what_load_returns_includes_games():
    assert vm.verify.GameRecording in get_args(get_type_hints(vm.verify.load)["return"])


def test_kept_code_raises_without_numbas_runtime_and_allocates_with_it(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiled, kept = python(KERNELS, env=env), python(KERNELS, env=env)
    assert compiled.stdout == "negative 2 True True\n5\n"
    assert (kept.stdout, kept.stderr) == ("negative 2 True False\n5\n", "")

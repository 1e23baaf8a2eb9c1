"""The debug mode lets a kernel reach the last element of each kind of memory, and stops it one further."""

import os
import signal
import subprocess
import sys

import pytest

PROGRAM = """
import sys
from typing import Annotated
import numpy as np
from verimove.compiled import entry
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import call_address, local, view
from verimove.lowlevel.structs import Inline, Ptr, Struct, Word

class Holder(Struct):
    inside: Annotated[Ptr[int], Inline(4)]
    neighbour: int
    outside: Ptr[int]

@entry("a callee")
def callee(row: Ptr[int], index: int, _: int) -> int:
    return row[index]  # C function

@entry("a test of bounds")
def reach(kind: int, row: Ptr[int], holder: Holder, index: int, code: int) -> int:
    if kind == 0:
        row[index] = 1  # argument
    elif kind == 1:
        holder.inside[index] = 1  # inline array
    elif kind == 2:
        return holder.outside[index]  # field
    elif kind == 3:
        words = local(Holder).inside
        view(Word, words + index).value = 1  # local
    else:
        return call_address(code, row, index, 0)
    return 0

row = np.zeros(4, np.int32)
buffer = bytearray(16)
shorter = np.frombuffer(buffer, np.int32, 1)
address_of(shorter)  # its bounds must not hold for the longer array at the same address
other = np.frombuffer(buffer, np.int32)
holder = np.zeros(1, Holder.dtype)
holder["outside"] = address_of(other)
for index in (0, 3, int(sys.argv[2])):
    reach.call(int(sys.argv[1]), row, holder, index, callee.address)
    print(index, flush=True)
"""
KINDS = ["argument", "inline array", "field", "local", "C function"]


@pytest.mark.parametrize(("kind", "index"), [*((kind, 4) for kind in KINDS), ("argument", -1)])
def test_an_access_out_of_bounds_aborts_with_its_line(kind, index, tmp_path):
    (file := tmp_path / "kernels.py").write_text(PROGRAM)
    command = [sys.executable, file, str(KINDS.index(kind)), str(index)]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True
    )
    line = PROGRAM[: PROGRAM.index(f"# {kind}")].count("\n") + 1
    assert f"out of bounds, at {file}:{line}\n" in done.stderr
    assert (done.stdout, done.returncode) == ("0\n3\n", -signal.SIGABRT)

"""The commonest system call, as LLVM text that the compiler merges into the module's code.

A module asks after each of its cvars in every frame, and nearly always it has not changed.
"""

from typing import Any

from verimove.game.access import SPARE
from verimove.game.records import MAX_CVARS, Annex, Server
from verimove.game.traps import Trap
from verimove.qvm.module import Module


def shortcuts(module: Module) -> dict[int, str]:
    """For `jit.Engine`."""
    annex: Any = Annex.dtype.fields
    server: Any = Server.dtype.fields
    return {
        Trap.CVAR_UPDATE.value: f"""
%address = and i32 %first, {module.memory_size - 1}
%at.handle = getelementptr i8, ptr %mem, i32 %address
%handle = load i32, ptr %at.handle, align 1
%at.seen = getelementptr i8, ptr %at.handle, i64 4
%seen = load i32, ptr %at.seen, align 1
%row = and i32 %handle, {MAX_CVARS - 1}
%all.changes = getelementptr i8, ptr %mem, i64 {module.memory_size + SPARE + annex["changes"][1]}
%at.changes = getelementptr i32, ptr %all.changes, i32 %row
%changes = load i32, ptr %at.changes
%same = icmp eq i32 %seen, %changes
br i1 %same, label %count, label %ask
count:
%at.traps = getelementptr i8, ptr %m, i64 {server["traps"][1]}
%traps = load i32, ptr %at.traps
%more = add i32 %traps, 1
store i32 %more, ptr %at.traps
br label %done
"""
    }

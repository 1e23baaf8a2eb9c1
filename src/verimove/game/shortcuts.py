"""The commonest system calls, as LLVM text that the compiler merges into the module's code.

A module asks after each of its cvars in every frame, and nearly always it has not changed. It also asks for
the sine and the cosine of the same few angles again and again.
"""

from verimove.game.access import SPARE
from verimove.game.queries import ANGLE_BITS, ANGLE_MIXER, ONE_BITS, Angle, Host
from verimove.game.records import MAX_CVARS, Annex, Server
from verimove.game.traps import Trap
from verimove.lowlevel.structs import offset_of
from verimove.qvm import COS, SIN, Module


def _same_angle(field: str, flipped: int) -> str:
    return f"""
%mixed = mul i32 %first, {ANGLE_MIXER}
%row = lshr i32 %mixed, {32 - ANGLE_BITS}
%all.angles = getelementptr i8, ptr %m, i64 {offset_of(Host, "angles")}
%angle = getelementptr [{Angle.dtype.itemsize} x i8], ptr %all.angles, i32 %row
%known = load i32, ptr %angle
%at.result = getelementptr i8, ptr %angle, i64 {offset_of(Angle, field)}
%noted = load i32, ptr %at.result
%result = xor i32 %noted, {flipped}
%same = icmp eq i32 %known, %first
br i1 %same, label %done, label %ask"""


SAME_ANGLE = {SIN: _same_angle("sine", 0), COS: _same_angle("cosine", ONE_BITS)}  # for any `Host`


def shortcuts(module: Module) -> dict[int, str]:
    """For a `Server`."""
    return {Trap.CVAR_UPDATE.value: _same_cvar(module), **SAME_ANGLE}


def _same_cvar(module: Module) -> str:
    return f"""
%result = add i32 0, 0
%address = and i32 %first, {module.memory_size - 1}
%at.handle = getelementptr i8, ptr %mem, i32 %address
%handle = load i32, ptr %at.handle, align 1
%at.seen = getelementptr i8, ptr %at.handle, i64 4
%seen = load i32, ptr %at.seen, align 1
%row = and i32 %handle, {MAX_CVARS - 1}
%all.changes = getelementptr i8, ptr %mem, i64 {module.memory_size + SPARE + offset_of(Annex, "changes")}
%at.changes = getelementptr i32, ptr %all.changes, i32 %row
%changes = load i32, ptr %at.changes
%same = icmp eq i32 %seen, %changes
br i1 %same, label %count, label %ask
count:
%at.traps = getelementptr i8, ptr %m, i64 {offset_of(Server, "traps")}
%traps = load i32, ptr %at.traps
%more = add i32 %traps, 1
store i32 %more, ptr %at.traps
br label %done"""

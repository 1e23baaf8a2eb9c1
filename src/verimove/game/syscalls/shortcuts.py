"""Fast paths of the commonest system calls, as LLVM IR that the compiler inlines into the module's code.

A module updates each of its cvars in every frame, and nearly always it has not changed. It also asks for the
sine and the cosine of the same few angles again and again.

Each fragment sees the call's first argument as `%first`, the machine as `%m` and its memory as `%mem`. It
branches to `%done` with a `%result`, or to `%ask` to make the real system call.
"""

from verimove.game.constants import MAX_CVARS, Trap
from verimove.game.state import ServerContext, ServerState, state_offset
from verimove.game.syscalls.cvar_store import VmCvar
from verimove.game.syscalls.queries import ANGLE_HASH_BITS, ANGLE_HASH_MULTIPLIER, ONE_BITS, CachedAngle, Host
from verimove.lowlevel.structs import offset_of
from verimove.qvm import COS, SIN, Module


def _cached_angle(field: str, flipped_bits: int) -> str:
    return f"""
%mixed = mul i32 %first, {ANGLE_HASH_MULTIPLIER}
%row = lshr i32 %mixed, {32 - ANGLE_HASH_BITS}
%all.angles = getelementptr i8, ptr %m, i64 {offset_of(Host, "angles")}
%angle = getelementptr [{CachedAngle.dtype.itemsize} x i8], ptr %all.angles, i32 %row
%known = load i32, ptr %angle
%at.result = getelementptr i8, ptr %angle, i64 {offset_of(CachedAngle, field)}
%noted = load i32, ptr %at.result
%result = xor i32 %noted, {flipped_bits}
%same = icmp eq i32 %known, %first
br i1 %same, label %done, label %ask"""


ANGLE_SHORTCUTS: dict[int, str] = {SIN: _cached_angle("sine", 0), COS: _cached_angle("cosine", ONE_BITS)}


def _unchanged_cvar(module: Module) -> str:
    counts_offset = state_offset(module.memory_size) + offset_of(ServerState, "modification_counts")
    return f"""
%result = add i32 0, 0
%address = and i32 %first, {module.memory_size - 1}
%at.handle = getelementptr i8, ptr %mem, i32 %address
%handle = load i32, ptr %at.handle, align 1
%at.seen = getelementptr i8, ptr %at.handle, i64 {offset_of(VmCvar, "modification_count")}
%seen = load i32, ptr %at.seen, align 1
%row = and i32 %handle, {MAX_CVARS - 1}
%all.changes = getelementptr i8, ptr %mem, i64 {counts_offset}
%at.changes = getelementptr i32, ptr %all.changes, i32 %row
%changes = load i32, ptr %at.changes
%same = icmp eq i32 %seen, %changes
br i1 %same, label %count, label %ask
count:
%at.traps = getelementptr i8, ptr %m, i64 {offset_of(ServerContext, "trap_count")}
%traps = load i32, ptr %at.traps
%more = add i32 %traps, 1
store i32 %more, ptr %at.traps
br label %done"""


def game_shortcuts(module: Module) -> dict[int, str]:
    """The fragments for a whole game, by system call. ANGLE_SHORTCUTS alone need only a `Host`."""
    return {Trap.G_CVAR_UPDATE.value: _unchanged_cvar(module), **ANGLE_SHORTCUTS}

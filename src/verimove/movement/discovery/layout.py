"""Where things lie in a module's pmove_t, from the calls that its game made."""

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.layouts import ANGLES, CONTENTS_WATER, Command
from verimove.movement.discovery.code import Code
from verimove.movement.discovery.shape import CONTENTS, TRACES, missing
from verimove.movement.discovery.uses import Uses
from verimove.movement.discovery.watcher import WRITTEN
from verimove.movement.discovery.watching import Watched, commonest
from verimove.movement.modules.call_setup import data_end
from verimove.movement.modules.profile import MAX_PMOVE_BYTES, SIZES, PmoveLayout, Profile, Setting

_COMMAND_WORDS = Command.dtype.itemsize // 4
_SNAPPING = 1.5  # the most that rounding the velocity changes the speed
_MOSTLY = 0.8


def commands_of(calls: Array, frame: PmoveLayout) -> Array:
    first = frame.command // 4
    return np.ascontiguousarray(calls["frame_in"][:, first : first + _COMMAND_WORDS]).view(Command.dtype)


def outline(code: Code, uses: Uses, entry: int, watched: Watched) -> Profile:
    """A profile with the layout, and of the settings only the mask."""
    module = code.module
    calls = watched.living
    given = calls["frame_in"]
    cleared = commonest(calls["cleared"])
    if cleared > MAX_PMOVE_BYTES:
        raise missing(module, f"its pmove_t has {cleared:,} bytes, past the limit of {MAX_PMOVE_BYTES:,}")
    steady = {4 * int(index): int(given[0, index]) for index in np.flatnonzero((given == given[0]).all(0))}
    needed = {
        "state": commonest(calls["state_offset"]),
        "command": _command(calls),
        "trace": _callback(code, steady, TRACES, ()),
        "contents": _callback(code, steady, (CONTENTS,), TRACES),
    }
    offsets = {name: offset for name, offset in needed.items() if offset is not None}
    if absent := [name for name in needed if name not in offsets]:
        raise missing(
            module, f"the argument of instruction {entry} is no pmove_t: it has no {' and no '.join(absent)}"
        )
    size = max(cleared, *(offset + SIZES.get(name, 4) for name, offset in offsets.items()))
    if size > cleared:  # the game did not clear it all at once, so it ends where Pmove's use of it does
        size = max(size, *(offset + 4 for offset in _touched(watched)))
    fields = uses.fields | _results(calls["frame_out"][:, : size // 4], calls["state_out"])
    offsets |= {name: at for name, at in fields.items() if 0 <= at <= size - SIZES.get(name, 4)}
    mask = offsets.pop("tracemask", None)
    frame = PmoveLayout(size=size, **offsets)
    return Profile(
        version=2,
        title="Found movement",
        entry=entry,
        frame=frame,
        sha256=module.sha256,
        frame_pointer=_frame_pointer(code, uses, watched),
        pitch_offset=_pitch_offset(calls, frame),
        settings={} if mask is None else {"tracemask": Setting(mask, 0)},
    )


def _command(calls: Array) -> int | None:
    """A command begins with the time that the state ends at. Of copies of that, it is the one with angles."""
    given = calls["frame_in"]
    after = calls["state_out"]
    timely = (given[:, : -_COMMAND_WORDS + 1] == after["commandTime"][:, None]).mean(0) > _MOSTLY
    yaws = (_steps(after["viewangles"][:, 1]) - after["delta_angles"][:, 1]) % ANGLES
    found = np.flatnonzero(timely).tolist()
    return 4 * max(found, key=lambda index: (given[:, index + 2] % ANGLES == yaws).sum()) if found else None


def _steps(degrees: Array) -> Array:
    return np.asarray(np.rint(np.nan_to_num(degrees) % 360 / DEGREES_PER_STEP), np.int64)


def _callback(
    code: Code, steady: dict[int, int], wanted: tuple[int, ...], other: tuple[int, ...]
) -> int | None:
    """The offset of a wanted system call, or else of a function around one."""

    def wraps(value: int) -> bool:
        targets = {target for function in code.below([value]) for target in code.callees[function]}
        return value > 0 and not targets.isdisjoint(wanted) and targets.isdisjoint(other)

    direct = [offset for offset, value in steady.items() if value in wanted]
    return min(direct or [offset for offset, value in steady.items() if wraps(value)], default=None)


def _touched(watched: Watched) -> list[int]:
    start = int(watched.living["frame_at"][0])
    return [0, *(offset for offset in range(0, MAX_PMOVE_BYTES, 4) if start + offset in watched.marks)]


def _results(words: Array, states: Array) -> dict[str, int]:
    """The details that are known by their values."""
    wet = words == CONTENTS_WATER
    types = (wet | (words == 0)).all(0) & wet.any(0)
    in_water = wet[:, types.argmax(), None]
    levels = ((words >= 0) & (words <= 3) & ((words > 0) == in_water)).all(0) & (words > 1).any(0)
    with np.errstate(all="ignore"):
        speeds = np.hypot(*states["velocity"].T[:2])[:, None]
        near = abs(words.view(np.float32) - speeds) < _SNAPPING
    moving = speeds[:, 0] > _SNAPPING
    found = {
        "watertype": types,
        "waterlevel": levels,
        "xyspeed": near[moving].sum(0) > _MOSTLY * moving.sum(),
    }
    return {name: 4 * int(columns.argmax()) for name, columns in found.items() if columns.any()}


def _frame_pointer(code: Code, uses: Uses, watched: Watched) -> int | None:
    """A global that one instruction sets, and that Pmove has left pointing to its argument."""
    frame_at = int(watched.calls["frame_at"][-1])
    found = [
        address
        for address, marks in watched.marks.items()
        if marks == WRITTEN and address < data_end(code.module) and uses.stored[address] == 1
    ]
    return next((address for address in found if watched.word(address) == frame_at), None)


def _pitch_offset(calls: Array, frame: PmoveLayout) -> int:
    after = calls["state_out"]
    asked = commands_of(calls, frame)["angles"][:, 0, 0] + after["delta_angles"][:, 0]
    return commonest((_steps(after["viewangles"][:, 0]) - asked).astype(np.int16))

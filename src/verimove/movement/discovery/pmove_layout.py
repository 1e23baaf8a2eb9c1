"""Inferring the offsets of the fields of a module's pmove_t, from the calls that its game made."""

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.layouts import ANGLES, CONTENTS_WATER, Command
from verimove.movement.discovery.instrumentation import WRITTEN
from verimove.movement.discovery.observed_game import ObservedGame, most_common_value
from verimove.movement.discovery.static_analysis import CONTENTS, StaticAccesses
from verimove.movement.modules.call_setup import data_end
from verimove.movement.modules.profile import MAX_PMOVE_BYTES, SIZES, PmoveLayout, Profile, Setting
from verimove.qvm import ModuleCode
from verimove.qvm.naming import TRACES, not_found

_COMMAND_WORDS = Command.dtype.itemsize // 4
_MAX_SNAP_CHANGE = 1.5  # the most that rounding the velocity changes the speed
_MOSTLY = 0.8  # the share of calls in which a word must fit a field
_MAX_WATERLEVEL = 3


def commands_of(calls: Array, frame: PmoveLayout) -> Array:
    """The command of each observed call, as an array (N, 1)."""
    first = frame.command // 4
    return np.ascontiguousarray(calls["pmove_in"][:, first : first + _COMMAND_WORDS]).view(Command.dtype)


def infer_layout(code: ModuleCode, static: StaticAccesses, entry: int, observed: ObservedGame) -> Profile:
    """A first profile, which has the layout of the pmove_t and, of the settings, only `tracemask`."""
    module = code.module
    calls = observed.living_calls
    given = calls["pmove_in"]
    cleared = most_common_value(calls["cleared"])
    if cleared > MAX_PMOVE_BYTES:
        raise not_found(module, f"its pmove_t has {cleared:,} bytes, past the limit of {MAX_PMOVE_BYTES:,}")
    is_constant = (given == given[0]).all(0)
    constant_words = {4 * index: int(given[0, index]) for index in np.flatnonzero(is_constant).tolist()}
    needed = {
        "state": most_common_value(calls["state_offset"]),
        "command": _command_offset(calls),
        "trace": _callback_offset(code, constant_words, TRACES, ()),
        "contents": _callback_offset(code, constant_words, (CONTENTS,), TRACES),
    }
    offsets = {name: offset for name, offset in needed.items() if offset is not None}
    if absent := " and no ".join(name for name in needed if name not in offsets):
        raise not_found(module, f"the argument of instruction {entry} is no pmove_t: it has no {absent}")
    size = max(cleared, *(offset + SIZES.get(name, 4) for name, offset in offsets.items()))
    if size > cleared:  # the game did not clear it all at once, so it ends where Pmove's use of it does
        size = max(size, *(offset + 4 for offset in _accessed_offsets(observed)))
    fields = static.fields | _result_offsets(calls["pmove_out"][:, : size // 4], calls["state_out"])
    offsets |= {name: at for name, at in fields.items() if 0 <= at <= size - SIZES.get(name, 4)}
    mask = offsets.pop("tracemask", None)
    frame = PmoveLayout(size=size, **offsets)
    return Profile(
        version=2,
        title="Found movement",
        entry=entry,
        frame=frame,
        sha256=module.sha256,
        frame_pointer=_frame_pointer(static, observed),
        pitch_offset=_pitch_offset(calls, frame),
        settings={} if mask is None else {"tracemask": Setting(mask, 0)},
    )


def _command_offset(calls: Array) -> int | None:
    """A command begins with the time that the state ends at. Of such words, take the one with angles."""
    given = calls["pmove_in"]
    after = calls["state_out"]
    timely = (given[:, : -_COMMAND_WORDS + 1] == after["commandTime"][:, None]).mean(0) > _MOSTLY
    yaws = (_angle_steps(after["viewangles"][:, 1]) - after["delta_angles"][:, 1]) % ANGLES
    found = np.flatnonzero(timely).tolist()
    return 4 * max(found, key=lambda index: (given[:, index + 2] % ANGLES == yaws).sum()) if found else None


def _angle_steps(degrees: Array) -> Array:
    return np.asarray(np.rint(np.nan_to_num(degrees) % 360 / DEGREES_PER_STEP), np.int64)


def _callback_offset(
    code: ModuleCode, constant_words: dict[int, int], wanted: tuple[int, ...], other: tuple[int, ...]
) -> int | None:
    """The offset of a pointer to a wanted system call, or else to a wrapper that makes no `other` call."""

    def wraps(value: int) -> bool:
        targets = {target for function in code.below([value]) for target in code.callees[function]}
        return value > 0 and not targets.isdisjoint(wanted) and targets.isdisjoint(other)

    direct = [offset for offset, value in constant_words.items() if value in wanted]
    return min(direct or [offset for offset, value in constant_words.items() if wraps(value)], default=None)


def _accessed_offsets(observed: ObservedGame) -> list[int]:
    start = int(observed.living_calls["pmove_at"][0])
    return [0, *(offset for offset in range(0, MAX_PMOVE_BYTES, 4) if start + offset in observed.accesses)]


def _result_offsets(words: Array, states: Array) -> dict[str, int]:
    """The offsets of the results that can be recognised by their values."""
    wet = words == CONTENTS_WATER
    types = (wet | (words == 0)).all(0) & wet.any(0)
    in_water = wet[:, types.argmax(), None]
    fits_level = (words >= 0) & (words <= _MAX_WATERLEVEL) & ((words > 0) == in_water)
    levels = fits_level.all(0) & (words > 1).any(0)
    with np.errstate(all="ignore"):
        speeds = np.hypot(*states["velocity"].T[:2])[:, None]
        near = abs(words.view(np.float32) - speeds) < _MAX_SNAP_CHANGE
    moving = speeds[:, 0] > _MAX_SNAP_CHANGE
    fits_speed = near[moving].sum(0) > _MOSTLY * moving.sum()
    found = {"watertype": types, "waterlevel": levels, "xyspeed": fits_speed}
    return {name: 4 * int(columns.argmax()) for name, columns in found.items() if columns.any()}


def _frame_pointer(static: StaticAccesses, observed: ObservedGame) -> int | None:
    """The global `pm`, if there is one: one instruction sets it, and it is left pointing to the argument."""
    pmove_at = int(observed.calls["pmove_at"][-1])
    for address, accesses in observed.accesses.items():
        is_set_once = accesses == WRITTEN and static.stored[address] == 1
        if is_set_once and address < data_end(observed.module) and observed.word(address) == pmove_at:
            return address
    return None


def _pitch_offset(calls: Array, frame: PmoveLayout) -> int:
    """What the game usually added to a command's pitch."""
    after = calls["state_out"]
    asked = commands_of(calls, frame)["angles"][:, 0, 0] + after["delta_angles"][:, 0]
    return most_common_value((_angle_steps(after["viewangles"][:, 0]) - asked).astype(np.int16))

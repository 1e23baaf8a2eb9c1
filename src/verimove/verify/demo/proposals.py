"""The candidates that a search tries: fresh guesses from the gap's two ends, and small changes to them."""

from verimove.arithmetic import wrap
from verimove.compiled import inline, kernel
from verimove.layouts import ENTITY_NONE, Command
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.vectors import dot, f32, with_z, zero
from verimove.movement import KEY, codes
from verimove.verify.demo.candidates import (
    FREE_AIM,
    FREE_GRAVITY,
    FREE_KEY_VALUES,
    FREE_LENGTHS,
    FREE_SPEED,
    MAX_COMMANDS,
    PITCH,
    YAW,
    Candidate,
    Search,
    copy_candidate,
)

_FORWARD, _RIGHT, _UP = range(3)
_WALKING_KEY = 64
_MULTIPLIER = 6364136223846793005  # Knuth's, for a linear congruential generator of 64 bits
_INCREMENT = 1442695040888963407
_LARGEST_TURN_BITS = 13


@kernel
def below(search: Search, count: int) -> int:
    """A random number from 0 up to `count`."""
    search.random = search.random * _MULTIPLIER + _INCREMENT
    return (search.random >> 32 & 0xFFFFFFFF) * count >> 32


@inline
def chance(search: Search, percent: int) -> bool:
    """True so many times in a hundred."""
    return below(search, 100) < percent


@kernel
def _offset(search: Search, bits: int) -> int:
    """A random number of either sign and of up to `bits` bits. Each magnitude is about as likely."""
    size = 1 + below(search, 1 << below(search, bits + 1))
    return size if below(search, 2) else -size


@inline
def _begins_at(search: Search, index: int) -> int:
    return search.trial.commands[index - 1].server_time if index else search.start.commandTime


@inline
def _length(search: Search, index: int) -> int:
    return search.trial.commands[index].server_time - _begins_at(search, index)


@inline
def _key(command: Command, axis: int) -> int:
    if axis == _FORWARD:
        return command.forwardmove
    return command.rightmove if axis == _RIGHT else command.upmove


@kernel
def _set_key(command: Command, axis: int, value: int) -> None:
    if axis == _FORWARD:
        command.forwardmove = value
    elif axis == _RIGHT:
        command.rightmove = value
    else:
        command.upmove = value


@kernel
def _switch_key(search: Search, axis: int, old: int, new: int) -> None:
    """Have an axis go from `old` to `new`, as one key is released and another pressed at random times.

    In the frame in which a key changes, CL_KeyState weighs it by the share of the frame that it was down.
    """
    trial = search.trial
    frame = search.gap.frame_msec
    is_timed = chance(search, int(search.tune[20]))
    released = below(search, trial.count * frame)
    pressed = released if old == new or chance(search, int(search.tune[21])) else below(search, trial.count * frame)
    if not is_timed:
        released -= released % frame
        pressed -= pressed % frame
    for index in range(trial.count):
        old_msec = min(max(released - index * frame, 0), frame)
        new_msec = frame - min(max(pressed - index * frame, 0), frame)
        value = old if old == new else int(old * old_msec / frame) + int(new * new_msec / frame)
        _set_key(trial.commands[index], axis, value)


@kernel
def _divide_time(search: Search, shuffled: bool) -> None:
    """Cut the gap into commands of the usual length, and give what is left over to random ones.

    A client's frames are steady, but at each snapshot CL_AdjustTimeDelta moves its clock by 1 or -2 ms.
    """
    trial = search.trial
    duration = search.target.commandTime - search.start.commandTime
    count = (duration + search.gap.frame_msec // 2) // search.gap.frame_msec
    if shuffled and search.gap.freedom & FREE_LENGTHS and chance(search, 10):
        count += _offset(search, 1)
    trial.count = min(max(count, 1), duration, MAX_COMMANDS)
    # Until the last loop, `server_time` is a command's length.
    for index in range(trial.count):
        copy(trial.commands[index], search.gap.after)
        trial.commands[index].server_time = search.gap.frame_msec
    spare = duration - trial.count * search.gap.frame_msec
    unit = _time_unit(search)
    while spare:
        command = trial.commands[below(search, trial.count)]
        change = min(max(unit, spare // trial.count), spare) if spare > 0 else -2
        change = max(change, 1 - command.server_time)
        command.server_time += change
        spare -= change
    time = search.start.commandTime
    for index in range(trial.count):
        time += trial.commands[index].server_time
        trial.commands[index].server_time = time


@kernel
def _interpolate_view(search: Search, curved: bool) -> None:
    """Turn from the view before the gap to that after it. A `curved` turn joins the neighbours' smoothly."""
    gap = search.gap
    trial = search.trial
    begin = search.start.commandTime
    duration = trial.commands[trial.count - 1].server_time - begin
    for axis in (PITCH, YAW):
        turn = wrap(gap.after.angles[axis] - gap.before.angles[axis], 16)
        for index in range(trial.count - 1):
            done = (trial.commands[index].server_time - begin) / duration
            angle = turn * done
            if curved and axis == YAW:  # a cubic Hermite spline
                early = gap.turn_before * duration - turn
                late = gap.turn_after * duration - turn
                angle += done * (1 - done) * (early * (1 - done) - late * done)
            trial.commands[index].angles[axis] = gap.before.angles[axis] + round(angle)


@kernel
def _guess_keys(search: Search) -> None:
    """A state shows the direction of the last keys that were down, and not whether they still are."""
    gap = search.gap
    was_idle = chance(search, 15)
    is_idle = chance(search, 15) and not gap.keys_known
    pace = _WALKING_KEY if chance(search, 8) else KEY
    for axis in (_FORWARD, _RIGHT):
        old = 0 if was_idle else _key(gap.before, axis)
        new = 0 if is_idle else _key(gap.after, axis)
        _switch_key(search, axis, _full(old, pace), _full(new, pace))
    old = _full(gap.before.upmove, KEY)
    new = gap.after.upmove
    if not new and not gap.keys_known and search.target.groundEntityNum == ENTITY_NONE:
        new = KEY if chance(search, 70 if old > 0 else 25) else 0  # no state shows a jump that waits
    _switch_key(search, _UP, old, new)
    for index in range(search.trial.count):
        if pace == _WALKING_KEY:
            search.trial.commands[index].buttons |= codes.BUTTON_WALKING


@inline
def _full(value: int, pace: int) -> int:
    if value == 0:
        return 0
    return pace if value > 0 else -pace


@kernel
def propose_first(search: Search) -> None:
    """The plainest guess: even frames, an even turn, and the last keys throughout."""
    _divide_time(search, False)
    _interpolate_view(search, False)
    search.trial.speed = search.target.speed
    search.trial.gravity = search.target.gravity
    search.first_changed = 0


@kernel
def oddness(search: Search) -> float:
    """How unlike a player's input the trial is: in uneven frames, changes of keys, and jerks of the view."""
    trial = search.trial
    gap = search.gap
    uneven = 0
    changes = 0
    jerk = 0
    previous = gap.before
    previous_turn = round(gap.turn_before * search.gap.frame_msec)
    for index in range(trial.count):
        command = trial.commands[index]
        uneven += min(abs(_length(search, index) - search.gap.frame_msec), 4)
        for axis in range(3):
            if _key(command, axis) != _key(previous, axis):
                changes += 1
        turn = wrap(command.angles[YAW] - previous.angles[YAW], 16)
        jerk += abs(turn - previous_turn)
        previous = command
        previous_turn = turn
    return search.tune[0] * f32(uneven) + search.tune[1] * f32(changes) + search.tune[2] * f32(jerk) / f32(1000)


@kernel
def propose_guess(search: Search) -> None:
    """A fresh guess from the gap's two ends."""
    copy_candidate(search.trial, search.gap.best)
    _divide_time(search, True)
    _interpolate_view(search, chance(search, 50))
    _guess_keys(search)
    if chance(search, int(search.tune[11])):
        _shake_view(search)
    if chance(search, int(search.tune[3])):
        _change_discrete(search)
    search.first_changed = 0


@kernel
def propose_kick(search: Search) -> None:
    """The best so far, with a change that a descent would not accept."""
    trial = search.trial
    copy_candidate(trial, search.gap.best)
    if chance(search, 50):
        _change_discrete(search)
    if chance(search, 60):
        _shake_view(search)
    search.first_changed = 0


@kernel
def _shake_view(search: Search) -> None:
    """Turn every command but the last at random, by amounts of one scale, which grows with the gap's turn."""
    gap = search.gap
    rate = abs(gap.turn_before) + abs(gap.turn_after)
    most = 4 + int(rate * search.tune[12]) + (1 << below(search, int(search.tune[15])))
    most = most >> below(search, 3)
    for index in range(search.trial.count - 1):
        search.trial.commands[index].angles[YAW] += below(search, 2 * most + 1) - most


@kernel
def propose_neighbour(search: Search) -> None:
    """A small change to the current candidate."""
    trial = search.trial
    copy_candidate(trial, search.current)
    kind = below(search, 100)
    if trial.count == 1 or kind < search.tune[4]:
        _change_discrete(search)
    elif chance(search, int(search.tune[5])) and _newton_step(search):
        pass
    else:
        _turn_at_random(search)
    search.first_changed = _first_difference(trial, search.current)


@inline
def _first_difference(one: Candidate, other: Candidate) -> int:
    if one.speed != other.speed or one.gravity != other.gravity:
        return 0
    last = min(one.count, other.count) - 1
    for index in range(last):
        a = one.commands[index]
        b = other.commands[index]
        if a.angles[YAW] != b.angles[YAW] or not differ_only_in_yaw(a, b):
            return index
    return last


@inline
def differ_only_in_yaw(a: Command, b: Command) -> bool:
    """Whether all else that a search changes is the same in two commands."""
    same_keys = a.forwardmove == b.forwardmove and a.rightmove == b.rightmove and a.upmove == b.upmove
    same_aim = a.angles[PITCH] == b.angles[PITCH] and a.buttons == b.buttons
    return same_keys and same_aim and a.server_time == b.server_time


@kernel
def _turn_at_random(search: Search) -> None:
    """Turn one command, two against each other, or a run of them. The last one's view is known."""
    commands = search.trial.commands
    free = search.trial.count - 1
    first = below(search, free)
    second = below(search, free)
    steps = _offset(search, _LARGEST_TURN_BITS)
    axis = PITCH if chance(search, 25 if search.gap.freedom & FREE_AIM else 2) else YAW
    kind = below(search, 3)
    if first == second or kind == 0:
        commands[first].angles[axis] += steps
    elif kind == 1:
        commands[first].angles[axis] += steps
        commands[second].angles[axis] -= steps
    else:
        for index in range(min(first, second), max(first, second) + 1):
            commands[index].angles[axis] += steps


@kernel
def _newton_step(search: Search) -> bool:
    """Turn a random subset of the commands by the least that would cancel the origin's error.

    The game rounds the velocity after each command. So a turn that is too small to change the rounded
    velocity moves the gap's end exactly as it moves that command's end, and such turns add up.
    """
    trial = search.trial
    free = trial.count - 1
    error = with_z(search.target.origin - search.current_states[trial.count].origin, f32(0))
    chosen = below(search, 1 << free) | 1 << below(search, free)
    row_x = zero()
    row_y = zero()
    for index in range(free):
        if chosen >> index & 1:
            slope = search.slopes[index]
            row_x += slope * slope.x
            row_y += slope * slope.y
    damping = (row_x.x + row_y.y) / f32(4 << 2 * below(search, 8))
    xx = float(row_x.x + damping)
    yy = float(row_y.y + damping)
    xy = float(row_x.y)
    determinant = xx * yy - xy * xy
    if not determinant > 0:
        return False
    along_x = (yy * error.x - xy * error.y) / determinant
    along_y = (xx * error.y - xy * error.x) / determinant
    moved = False
    for index in range(free):
        slope = search.slopes[index]
        steps = slope.x * along_x + slope.y * along_y
        if chosen >> index & 1 and 0.5 < abs(steps) < 1 << _LARGEST_TURN_BITS:
            trial.commands[index].angles[YAW] += round(steps)
            moved = True
    return moved


@kernel
def _change_discrete(search: Search) -> None:
    """Change anything but the view."""
    trial = search.trial
    freedom = search.gap.freedom
    kind = below(search, 100)
    if kind < 30 and freedom & FREE_SPEED:
        trial.speed = max(trial.speed + _offset(search, 6), 1)
    elif kind < 30 and freedom & FREE_GRAVITY:
        trial.gravity = max(trial.gravity + _offset(search, 8), 1)
    elif kind < (search.tune[14] if freedom & FREE_LENGTHS else 5):
        _change_lengths(search)
    elif kind < 94:
        _change_keys(search)
    else:
        _change_buttons(search)


@kernel
def _change_keys(search: Search) -> None:
    """Press or release one or two keys, over the whole gap, its start, its end or some of its middle."""
    trial = search.trial
    first = 0 if chance(search, 35) else below(search, trial.count)
    last = trial.count - 1 if chance(search, 35) else first + below(search, trial.count - first)
    axis = below(search, 3)
    kind = below(search, 100)
    if kind < search.tune[22]:
        _change_one_value(search, trial.commands[first], axis)
        return
    if kind < search.tune[22] + search.tune[23]:
        old = _full(_key(trial.commands[0] if chance(search, 50) else search.gap.before, axis), KEY)
        _switch_key(search, axis, old, _full(_key(trial.commands[trial.count - 1], axis), KEY))
        return
    for each in range(3):
        if each == axis or (each != _UP and chance(search, 25)):
            value = _any_key(search)
            for index in range(first, last + 1):
                is_walking = trial.commands[index].buttons & codes.BUTTON_WALKING
                _set_key(trial.commands[index], each, _full(value, _WALKING_KEY if is_walking else KEY))


@kernel
def _change_one_value(search: Search, command: Command, axis: int) -> None:
    """Have a key down for another share of one frame."""
    value = _key(command, axis)
    frame = search.gap.frame_msec
    if search.gap.freedom & FREE_KEY_VALUES and chance(search, 50):
        value = min(max(value + _offset(search, 6), -KEY), KEY)
    else:
        full = _full(value, KEY) if value and chance(search, 80) else KEY * _offset(search, 0)
        value = int(full * below(search, frame + 1) / frame)
    _set_key(command, axis, value)


@inline
def _any_key(search: Search) -> int:
    return KEY * (below(search, 3) - 1)


@kernel
def _change_buttons(search: Search) -> None:
    """Press or release the trigger or the key for walking, before or after some moment."""
    trial = search.trial
    button = codes.BUTTON_ATTACK if chance(search, 60) else codes.BUTTON_WALKING
    moment = below(search, trial.count)
    is_before = chance(search, 50)
    is_down = chance(search, 50)
    for index in range(0 if is_before else moment, moment + 1 if is_before else trial.count):
        command = trial.commands[index]
        command.buttons = command.buttons | button if is_down else command.buttons & ~button
        if button == codes.BUTTON_WALKING:
            for axis in range(3):
                _set_key(command, axis, _full(_key(command, axis), _WALKING_KEY if is_down else KEY))


@kernel
def _change_lengths(search: Search) -> None:
    """Move time from one command to another, split one in two, or merge two."""
    trial = search.trial
    commands = trial.commands
    index = below(search, trial.count)
    unit = _time_unit(search)
    kind = below(search, 10 if unit == 1 else 2)
    if kind == 0 or trial.count == 1:
        units = _length(search, index) // unit
        if units > 1 and trial.count < MAX_COMMANDS:
            _repeat_command(trial, index)
            commands[index].server_time = _begins_at(search, index) + unit * (1 + below(search, units - 1))
    elif kind == 1:
        index = below(search, trial.count - 1)
        trial.count -= 1
        for later in range(index, trial.count):
            copy(commands[later], commands[later + 1])
    else:
        other = (index + 1 + below(search, trial.count - 1)) % trial.count
        msec = min(abs(_offset(search, 2)), _length(search, index) - 1)
        for between in range(min(index, other), max(index, other)):
            commands[between].server_time += msec if other < index else -msec


@inline
def _time_unit(search: Search) -> int:
    return 1 if search.gap.freedom & FREE_LENGTHS else search.gap.frame_msec


@inline
def _repeat_command(trial: Candidate, index: int) -> None:
    for later in range(trial.count, index, -1):
        copy(trial.commands[later], trial.commands[later - 1])
    trial.count += 1

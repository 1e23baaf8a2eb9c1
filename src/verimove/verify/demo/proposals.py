"""The candidates that a search tries: fresh guesses from the gap's two ends, and small changes to them.

The percentages were tuned on real demos. They decide only how soon an exact candidate is found.
"""

from verimove.arithmetic import wrap
from verimove.compiled import inline, kernel
from verimove.layouts import ANGLES, ENTITY_NONE, Command
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.vectors import f32, with_z, zero
from verimove.movement import BUTTON_SPRINT, KEY, codes
from verimove.verify.demo.candidates import (
    FREE_AIM,
    FREE_GRAVITY,
    FREE_KEY_VALUES,
    FREE_LENGTHS,
    FREE_SPEED,
    MAX_COMMANDS,
    PITCH,
    WALKING_KEY,
    YAW,
    Candidate,
    Search,
    copy_candidate,
    mixed,
)

_AXES = 3
_FORWARD, _RIGHT, _UP = range(_AXES)
# The kinds of change among which a random number chooses. Any higher number is the last kind too.
_SPLIT, _MERGE, _MOVE_TIME = range(3)
_TURN_ONE, _TURN_APART, _TURN_MANY = range(3)
_WALK, _SWITCH_WEAPON, _SPRINT = range(3)  # any other change of buttons is of the trigger
_PITCH_LIMIT = 16000  # PM_UpdateViewAngles
_ANGLE_BITS = 16
_LARGEST_TURN_BITS = 13
_CLOCK_SETBACK = -2  # ms
# What `oddness` charges.
_PER_UNEVEN_MSEC = f32(0.1)
_MOST_UNEVEN_MSEC = 4
_PER_KEY_CHANGE = f32(0.1)
_PER_STEP_OF_JERK = f32(0.001)


@kernel
def below(search: Search, count: int) -> int:
    """A random number from 0 up to `count`."""
    search.draws += 1
    bits = mixed(mixed(search.seed, search.draws), search.seed)
    fraction = bits >> 32 & 0xFFFFFFFF  # of 2 ** 32
    return fraction * count >> 32


@inline
def chance(search: Search, percent: int) -> bool:
    """True so many times in a hundred."""
    return below(search, 100) < percent


@kernel
def _offset(search: Search, bits: int) -> int:
    """A random number of either sign and of up to `bits` bits. Each magnitude is about as likely."""
    size = 1 + below(search, 1 << below(search, bits + 1))
    return size if below(search, 2) else -size


# Whole candidates


@kernel
def propose_first(search: Search) -> None:
    """The plainest guess: even frames, an even turn, and the last keys throughout."""
    _divide_time(search, False)
    _interpolate_view(search, False)
    search.trial.speed = search.target.speed
    search.trial.gravity = search.target.gravity


@kernel
def propose_guess(search: Search) -> None:
    """A fresh guess from the gap's two ends."""
    best = search.gap.best
    trial = search.trial
    copy_candidate(trial, best)
    _divide_time(search, True)
    _interpolate_view(search, chance(search, 50))
    _guess_keys(search)
    if search.gap.freedom & FREE_AIM and chance(search, 80):  # nothing at the ends shows the aim
        for index in range(min(trial.count, best.count) - 1):
            trial.commands[index].angles[PITCH] = best.commands[index].angles[PITCH]
            trial.commands[index].buttons &= ~codes.BUTTON_ATTACK
            trial.commands[index].buttons |= best.commands[index].buttons & codes.BUTTON_ATTACK
    if search.restarting:
        search.is_wild = search.gap.freedom & FREE_KEY_VALUES != 0 and chance(search, 50)
    if search.is_wild:
        _scramble(search)
    if chance(search, 20):
        _shake_view(search)
    if chance(search, 10):
        _change_discrete(search)


@kernel
def _scramble(search: Search) -> None:
    """Give commands a view and keys that no hand would, as a program may: those of an end, or any."""
    gap = search.gap
    trial = search.trial
    percent = 20 + below(search, 80)
    changes_keys = chance(search, 50)
    for index in range(trial.count - 1):
        command = trial.commands[index]
        if chance(search, percent):
            ends = gap.before if chance(search, 50) else gap.after
            command.angles[YAW] = ends.angles[YAW] + _offset(search, 10)
            if chance(search, 60):
                command.angles[YAW] += below(search, ANGLES) >> below(search, 3)
                command.angles[YAW] -= below(search, ANGLES) >> below(search, 3)
        for axis in range(3):
            if changes_keys and chance(search, percent):
                _set_key(command, axis, KEY * (below(search, 3) - 1))


@kernel
def propose_kick(search: Search) -> None:
    """The best so far, with a change that a descent would not accept."""
    copy_candidate(search.trial, search.gap.best)
    if chance(search, 50):
        _change_discrete(search)
    if chance(search, 60):
        _shake_view(search)


@kernel
def propose_neighbour(search: Search) -> int:
    """A small change to the current candidate. Returns the index of the first command that it changes."""
    trial = search.trial
    copy_candidate(trial, search.current)
    is_smooth = not search.gap.freedom & (FREE_AIM | FREE_SPEED | FREE_GRAVITY)
    needs_only_turns = is_smooth and not search.gap.freedom & FREE_KEY_VALUES
    if trial.count == 1 or chance(search, 5 if needs_only_turns else 20):
        _change_discrete(search)
    elif not (chance(search, 85 if is_smooth else 45) and _newton_step(search)):
        _turn_at_random(search)
    return _first_difference(trial, search.current)


@kernel
def oddness(search: Search) -> float:
    """How unlike a player's input the trial is: in uneven frames, changes of keys, and jerks of the view."""
    gap = search.gap
    total = f32(0)
    previous = gap.before
    previous_turn = round(gap.turn_before * gap.frame_msec)
    for index in range(search.trial.count):
        command = search.trial.commands[index]
        uneven_msec = abs(_length(search, index) - gap.frame_msec)
        total += _PER_UNEVEN_MSEC * f32(min(uneven_msec, _MOST_UNEVEN_MSEC))
        for axis in range(_AXES):
            if _key(command, axis) != _key(previous, axis):
                total += _PER_KEY_CHANGE
        turn = wrap(command.angles[YAW] - previous.angles[YAW], _ANGLE_BITS)
        total += _PER_STEP_OF_JERK * f32(abs(turn - previous_turn))
        previous = command
        previous_turn = turn
    return total


@inline
def _first_difference(one: Candidate, other: Candidate) -> int:
    if one.speed != other.speed or one.gravity != other.gravity:
        return 0
    last = min(one.count, other.count) - 1
    for index in range(last):
        ours = one.commands[index]
        theirs = other.commands[index]
        if ours.angles[YAW] != theirs.angles[YAW] or not differ_only_in_yaw(ours, theirs):
            return index
    return last


@inline
def differ_only_in_yaw(a: Command, b: Command) -> bool:
    """Whether all else that a search changes is the same in two commands."""
    same_keys = a.forwardmove == b.forwardmove and a.rightmove == b.rightmove and a.upmove == b.upmove
    same_weapon = a.angles[PITCH] == b.angles[PITCH] and a.buttons == b.buttons and a.weapon == b.weapon
    return same_keys and same_weapon and a.server_time == b.server_time


@kernel
def _change_discrete(search: Search) -> None:
    """Change anything but the view."""
    trial = search.trial
    freedom = search.gap.freedom
    if freedom & FREE_SPEED and chance(search, 40):
        trial.speed = max(trial.speed + _offset(search, 6), 1)
    elif freedom & FREE_GRAVITY and chance(search, 40):
        trial.gravity = max(trial.gravity + _offset(search, 8), 1)
    elif freedom & FREE_KEY_VALUES and chance(search, 30):
        _push_stick(search)
    elif chance(search, 60 if freedom & FREE_LENGTHS else 5):
        _change_lengths(search)
    elif chance(search, 50 if search.gap.miss == f32(0) or freedom & FREE_AIM else 8):
        _change_buttons(search)
    else:
        _change_keys(search)


# The commands' lengths


@inline
def _begins_at(search: Search, index: int) -> int:
    return search.trial.commands[index - 1].server_time if index else search.start.commandTime


@inline
def _length(search: Search, index: int) -> int:
    return search.trial.commands[index].server_time - _begins_at(search, index)


@inline
def _time_unit(search: Search) -> int:
    return 1 if search.gap.freedom & FREE_LENGTHS else search.gap.frame_msec


@kernel
def _divide_time(search: Search, any_count: bool) -> None:
    """Cut the gap into commands of the usual length, and give what is left over to random ones.

    A client's frames are steady, but at each snapshot CL_AdjustTimeDelta moves its clock by 1 or -2 ms.
    """
    trial = search.trial
    frame = search.gap.frame_msec
    duration = search.target.commandTime - search.start.commandTime
    count = (duration + frame // 2) // frame
    if any_count and search.gap.freedom & FREE_LENGTHS and chance(search, 10):
        count += _offset(search, 1)
    trial.count = min(max(count, 1), duration, MAX_COMMANDS)
    # Until the last loop, `server_time` is a command's length.
    for index in range(trial.count):
        copy(trial.commands[index], search.gap.after)
        trial.commands[index].server_time = frame
    spare = duration - trial.count * frame
    while spare:
        command = trial.commands[below(search, trial.count)]
        if spare > 0:
            change = min(max(_time_unit(search), spare // trial.count), spare)
        else:
            change = max(_CLOCK_SETBACK, 1 - command.server_time)
        command.server_time += change
        spare -= change
    for index in range(trial.count):
        trial.commands[index].server_time += _begins_at(search, index)


@kernel
def _change_lengths(search: Search) -> None:
    """Split a command in two, merge two, or move time from one to another."""
    trial = search.trial
    commands = trial.commands
    index = below(search, trial.count)
    unit = _time_unit(search)
    kind = below(search, 10 if unit == 1 else _MOVE_TIME)
    if kind == _SPLIT or trial.count == 1:
        units = _length(search, index) // unit
        if units > 1 and trial.count < MAX_COMMANDS:
            for later in range(trial.count, index, -1):
                copy(commands[later], commands[later - 1])
            trial.count += 1
            commands[index].server_time = _begins_at(search, index) + unit * (1 + below(search, units - 1))
    elif kind == _MERGE:
        trial.count -= 1
        for later in range(below(search, trial.count), trial.count):
            copy(commands[later], commands[later + 1])
    else:
        other = (index + 1 + below(search, trial.count - 1)) % trial.count
        msec = min(abs(_offset(search, 2)), _length(search, index) - 1)
        for between in range(min(index, other), max(index, other)):
            commands[between].server_time += msec if other < index else -msec


# The view. That of the last command is known.


@kernel
def _interpolate_view(search: Search, curved: bool) -> None:
    """Turn from the view before the gap to that after it. A `curved` turn joins the neighbours' smoothly."""
    gap = search.gap
    trial = search.trial
    begin = search.start.commandTime
    duration = search.target.commandTime - begin
    for axis in (PITCH, YAW):
        turn = wrap(gap.after.angles[axis] - gap.before.angles[axis], _ANGLE_BITS)
        for index in range(trial.count - 1):
            done = (trial.commands[index].server_time - begin) / duration
            angle = turn * done
            if curved and axis == YAW:  # a cubic Hermite spline
                early = gap.turn_before * duration - turn
                late = gap.turn_after * duration - turn
                angle += done * (1 - done) * (early * (1 - done) - late * done)
            trial.commands[index].angles[axis] = gap.before.angles[axis] + round(angle)
    # A pitch past the limit moves `delta_angles` by the excess, which gives that pitch away.
    delta = search.target.delta_angles[PITCH]
    excess = wrap(search.start.delta_angles[PITCH] - delta, _ANGLE_BITS)
    if excess and trial.count > 1:
        limit = _PITCH_LIMIT if excess > 0 else -_PITCH_LIMIT
        trial.commands[below(search, trial.count - 1)].angles[PITCH] = limit - delta


@kernel
def _shake_view(search: Search) -> None:
    """Turn every command at random, by amounts of one scale, which grows with the rate of turning."""
    rate = abs(search.gap.turn_before) + abs(search.gap.turn_after)
    scale = 4 + int(4 * rate) + (1 << below(search, 10))
    most = scale >> below(search, 3)
    for index in range(search.trial.count - 1):
        search.trial.commands[index].angles[YAW] += below(search, 2 * most + 1) - most


@kernel
def _turn_at_random(search: Search) -> None:
    """Turn one command, two against each other, or a run of them."""
    commands = search.trial.commands
    first = below(search, search.trial.count - 1)
    second = below(search, search.trial.count - 1)
    steps = _offset(search, _LARGEST_TURN_BITS)
    axis = PITCH if chance(search, 35 if search.gap.freedom & FREE_AIM else 8) else YAW
    kind = below(search, _TURN_MANY + 1)
    if first == second or kind == _TURN_ONE:
        commands[first].angles[axis] += steps
    elif kind == _TURN_APART:
        commands[first].angles[axis] += steps
        commands[second].angles[axis] -= steps
    else:
        for index in range(min(first, second), max(first, second) + 1):
            commands[index].angles[axis] += steps


@kernel
def _newton_step(search: Search) -> bool:
    """Turn a random subset of the commands by the least that would cancel the origin's error.

    The game rounds the velocity after each command. So a turn that is too small to change the rounded
    velocity moves the gap's end exactly as it moves that command's end, and such turns add up. This is a step
    of Levenberg and Marquardt, with a random damping. Returns False if it turns nothing.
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
    turned = False
    for index in range(free):
        slope = search.slopes[index]
        steps = slope.x * along_x + slope.y * along_y
        if chosen >> index & 1 and 0.5 < abs(steps) < 1 << _LARGEST_TURN_BITS:
            trial.commands[index].angles[YAW] += round(steps)
            turned = True
    return turned


# Keys and buttons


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


@inline
def _held(value: int, pace: int) -> int:
    """The value of the same key when it is down for a whole frame."""
    if value == 0:
        return 0
    return pace if value > 0 else -pace


@inline
def _pace(command: Command) -> int:
    return WALKING_KEY if command.buttons & codes.BUTTON_WALKING else KEY


@kernel
def _switch_key(search: Search, axis: int, old: int, new: int) -> None:
    """Have an axis go from `old` to `new`, as one key is released and another pressed at random times.

    In the frame in which a key changes, CL_KeyState weighs it by the share of the frame that it was down.
    """
    trial = search.trial
    frame = search.gap.frame_msec
    released = below(search, trial.count * frame)
    pressed = released if chance(search, 60) else below(search, trial.count * frame)
    if chance(search, 50):
        released -= released % frame
        pressed -= pressed % frame
    for index in range(trial.count):
        old_msec = min(max(released - index * frame, 0), frame)
        new_msec = frame - min(max(pressed - index * frame, 0), frame)
        value = old if old == new else int(old * old_msec / frame) + int(new * new_msec / frame)
        _set_key(trial.commands[index], axis, value)


@kernel
def _guess_keys(search: Search) -> None:
    """A state shows the direction of the last keys that were down, and not whether they still are."""
    gap = search.gap
    was_idle = chance(search, 15)
    is_idle = chance(search, 15) and not gap.keys_known
    walks = gap.after.buttons & codes.BUTTON_WALKING != 0
    pace = WALKING_KEY if chance(search, 90 if walks else 8) else KEY
    for axis in (_FORWARD, _RIGHT):
        old = 0 if was_idle else _key(gap.before, axis)
        new = 0 if is_idle else _key(gap.after, axis)
        _switch_key(search, axis, _held(old, pace), _held(new, pace))
    old = _held(gap.before.upmove, KEY)
    new = gap.after.upmove
    cannot_jump = search.target.groundEntityNum == ENTITY_NONE or search.target.pm_flags & gap.respawned_bit
    if not new and not gap.keys_known and cannot_jump:
        new = KEY if chance(search, 70 if old > 0 else 25) else 0  # no state shows a jump that waits
    _switch_key(search, _UP, old, new)
    for button in (codes.BUTTON_ATTACK, BUTTON_SPRINT):
        if gap.before.buttons & button != gap.after.buttons & button:
            for index in range(below(search, search.trial.count)):
                search.trial.commands[index].buttons ^= button
    if walks != (pace == WALKING_KEY):
        for index in range(search.trial.count):
            search.trial.commands[index].buttons ^= codes.BUTTON_WALKING


@kernel
def _change_keys(search: Search) -> None:
    """Change one key's value, the time at which it switches, or one or two keys over part of the gap."""
    trial = search.trial
    commands = trial.commands
    first = 0 if chance(search, 35) else below(search, trial.count)
    last = trial.count - 1 if chance(search, 35) else first + below(search, trial.count - first)
    axis = below(search, _AXES)
    if chance(search, 55):
        _change_one_value(search, commands[below(search, trial.count)], axis)
    elif chance(search, 50):
        old = _key(commands[0] if chance(search, 50) else search.gap.before, axis)
        _switch_key(search, axis, _held(old, KEY), _held(_key(commands[trial.count - 1], axis), KEY))
    else:
        for each in range(_AXES):
            if each == axis or (each != _UP and chance(search, 25)):
                sign = below(search, 3) - 1
                for index in range(first, last + 1):
                    _set_key(commands[index], each, sign * _pace(commands[index]))


@kernel
def _change_one_value(search: Search, command: Command, axis: int) -> None:
    """Have a key down for another share of one frame."""
    value = _key(command, axis)
    frame = search.gap.frame_msec
    sign = value if value and chance(search, 80) else _offset(search, 0)
    _set_key(command, axis, int(_held(sign, _pace(command)) * below(search, frame + 1) / frame))


@kernel
def _push_stick(search: Search) -> None:
    """Change the keys of one command by any amounts, as a joystick can."""
    command = search.trial.commands[below(search, search.trial.count)]
    axes = 1 + below(search, (1 << _AXES) - 1)  # a bit for each
    bits = below(search, 8)
    for axis in range(_AXES):
        if axes >> axis & 1:
            _set_key(command, axis, min(max(_key(command, axis) + _offset(search, bits), -KEY), KEY))


@kernel
def _change_buttons(search: Search) -> None:
    """Change the trigger, the key for walking or sprinting, or the weapon, before or after some moment."""
    trial = search.trial
    kind = below(search, 5)
    moment = below(search, trial.count)
    is_before = chance(search, 50)
    is_on = chance(search, 50)
    button = codes.BUTTON_WALKING if kind == _WALK else codes.BUTTON_ATTACK
    if kind == _SPRINT and (search.gap.before.buttons | search.gap.after.buttons) & BUTTON_SPRINT:
        button = BUTTON_SPRINT
    for index in range(0 if is_before else moment, moment + 1 if is_before else trial.count):
        command = trial.commands[index]
        if kind == _SWITCH_WEAPON:
            command.weapon = search.gap.after.weapon if is_on else search.gap.before.weapon
        else:
            command.buttons = command.buttons | button if is_on else command.buttons & ~button
        if kind == _WALK:
            for axis in range(_AXES):
                _set_key(command, axis, _held(_key(command, axis), _pace(command)))

"""Modules' own run timers: Defrag's, and that of Urban Terror's jump mode. Times are read, never counted.

    course = choose_course(world, module, None)           course_finding.py: what starts and stops it
    game = Game(module, world, cvars=timer_cvars(module))  mods.py: the mods that have a timer
    ...                                                    connect one client, and bring it into play
    timer = Timer(game, course)                            timer.py
    timer.arm(game)
    run = timer.read(game, commands)

Compiled code watches the timer around each step, with the kernels of `events.py`:

    memo = timer_memo(timer, server, ps)
    play_step(solo, command)
    events = timer_events(timer, server, ps, memo)

The two mods differ:

|                             | Defrag                          | Urban Terror                              |
|-----------------------------|---------------------------------|-------------------------------------------|
| the timer's resolution      | 8 ms                            | a server frame, which is 50 ms            |
| crossing the start again    | restarts it, after some 0.75 s  | does nothing                              |
| a course ends at            | any `target_stopTimer`          | a `ut_jumpstop` of the start's `type`     |
| checkpoints                 | give splits, and may be skipped | there are none                            |
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.tasks.timers.bounds import nearest_point
    from verimove.tasks.timers.course_finding import Course, choose_course, courses, is_timed
    from verimove.tasks.timers.events import (
        CANCELLED,
        CHECKPOINT,
        FINISHED,
        STARTED,
        TimerData,
        reported_msec,
        timer_events,
        timer_memo,
    )
    from verimove.tasks.timers.mods import timer_cvars
    from verimove.tasks.timers.timer import TimedRun, Timer
else:
    __getattr__, __dir__ = on_first_use(__name__)

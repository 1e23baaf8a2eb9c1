"""The system calls that a module's movement makes."""

from verimove.compiled import apart, entry
from verimove.game import POINT_CONTENTS, PRINT, SNAP_VECTOR, TRACE, Host, queries
from verimove.lowlevel.pointers import local
from verimove.maps.collision import Hit
from verimove.qvm import COS, SIN, serve


@apart
def _trace(host: Host, arguments: int) -> None:
    machine = host.machine
    call = queries.trace_call(host.machine, arguments)
    start = queries.vector_at(machine, call.start)
    end = queries.vector_at(machine, call.end)
    queries.report_trace(machine, call, queries.trace_world(host, local(Hit), call, start, end))


@entry("the modules' system calls")
def system_call(host: Host, number: int, arguments: int) -> int:
    if number == TRACE:
        _trace(host, arguments)
    elif number == POINT_CONTENTS:
        return queries.world_contents(host, queries.vector(host.machine, arguments))
    elif SIN <= number <= COS:
        return queries.turn(host, number, arguments)
    elif number == SNAP_VECTOR:
        queries.snap_vector(host.machine, arguments)
    elif number != PRINT:
        return serve(host.machine, number, arguments)
    return 0

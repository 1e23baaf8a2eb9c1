"""The system calls that a module's movement makes."""

from verimove.compiled import entry, kernel
from verimove.game import queries
from verimove.game.queries import POINT_CONTENTS, PRINT, TRACE, Host
from verimove.lowlevel.pointers import local
from verimove.maps.collision.tables import Hit

__all__ = ["POINT_CONTENTS", "TRACE", "Host", "system_call"]


@kernel
def _trace(host: Host, arguments: int) -> None:
    start, end, mins, maxs, mask = queries.trace_arguments(host.machine, arguments)
    hit = queries.trace_world(host, local(Hit), start, end, mins, maxs, mask)
    queries.report_trace(host.machine, arguments, hit)


@entry("the modules' system calls")
def system_call(host: Host, number: int, arguments: int) -> int:
    if number == TRACE:
        _trace(host, arguments)
    elif number == POINT_CONTENTS:
        return queries.world_contents(host, queries.vector(host.machine, arguments))
    elif number != PRINT:
        return queries.compute(host, number, arguments)
    return 0

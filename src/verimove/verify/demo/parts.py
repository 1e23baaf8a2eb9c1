"""Cutting a demo into parts, in each of which the map and the physics stay the same."""

import bisect
import operator
from typing import NamedTuple

from verimove.demos import CS_PLAYERS, CS_SYSTEMINFO, ConfigChange, Demo, Server
from verimove.errors import BadInput
from verimove.game import MAX_CLIENTS

_MOST_PARTS = 1000
_MOST_CHANGES = 10_000  # of the server's settings, which each restart changes


class Part(NamedTuple):
    """Some `snapshots` of a demo, and the `server` whose map and physics hold in the gaps between them."""

    snapshots: range
    server: Server


def parts_of(demo: Demo) -> list[Part]:
    """The parts in order. At a change of physics, two share a snapshot."""
    if len(setting_changes(demo, range(len(demo)))) + len(demo.game_states) > _MOST_CHANGES:
        raise BadInput(f"{demo.source}: its server's settings change more than {_MOST_CHANGES:,} times")
    parts = []
    for snapshots in filter(None, (each.snapshots for each in demo.game_states)):
        first = snapshots.start
        server = demo.server(first)
        for change in setting_changes(demo, snapshots[1:]):
            changed = demo.server(change)
            if _physics(changed) != _physics(server):
                parts.append(Part(range(first, change), server))
                first = change - 1
                server = changed
        parts.append(Part(range(first, snapshots.stop), server))
    if len(parts) > _MOST_PARTS:
        raise BadInput(f"{demo.source}: its map or physics changes more than {_MOST_PARTS:,} times")
    return parts


def servers_in(demo: Demo, snapshots: range) -> list[Server]:
    """The server at the first of some snapshots, and after each change of its settings among them."""
    return [demo.server(each) for each in (snapshots.start, *setting_changes(demo, snapshots[1:]))]


def is_alone(demo: Demo, snapshots: range) -> bool:
    """Whether the server had no other client, who could have opened a door or taken an item."""
    indexes = {*demo.config_strings(snapshots.start)}
    indexes |= {each.config_index for each in _changes_in(demo, snapshots)}
    return sum(CS_PLAYERS <= index < CS_PLAYERS + MAX_CLIENTS for index in indexes) <= 1


def setting_changes(demo: Demo, snapshots: range) -> list[int]:
    """Those of the snapshots that come with a new server info or system info."""
    changes = _changes_in(demo, snapshots)
    return sorted({each.snapshot for each in changes if each.config_index <= CS_SYSTEMINFO})


def _changes_in(demo: Demo, snapshots: range) -> list[ConfigChange]:
    changes = demo.config_changes
    key = operator.attrgetter("snapshot")
    begin, end = (bisect.bisect_left(changes, each, key=key) for each in (snapshots.start, snapshots.stop))
    return changes[begin:end]


def _physics(server: Server) -> object:
    return server.physics, server.pmove_fixed, server.pmove_msec, server.pmove_float

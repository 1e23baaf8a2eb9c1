"""What the server's kernels work on.

All that a game has to remember lies in one block: the module's memory, and after it the `Annex`. So a
snapshot is a set of that block's pages, and the annex's layout is part of the snapshot format.
"""

from enum import IntEnum, IntFlag
from typing import Annotated

from verimove.compiled import inline
from verimove.game.queries import Host
from verimove.layouts import Command
from verimove.lowlevel.structs import Elsewhere, Inline, Int16, Int64, Ptr, Struct, UInt8, Vec
from verimove.maps.collision import Memory
from verimove.qvm import Kind

MAX_CLIENTS = 64
MAX_ENTITIES = 1024
MAX_CONFIG_STRINGS = 1024
MAX_CVARS = 2048
MAX_AREAS = 256
NAME_BYTES = 256
VALUE_BYTES = 1780
CONFIG_BYTES = 8192
INFO_BYTES = 1024
LINE_BYTES = 9216
# the world is halved four times
CUTS = 15
SECTORS = 31
# under 4 MiB, from which NumPy would ask for huge pages
MESSAGES = 4000
MESSAGE_BYTES = 1012
MESSAGE_KINDS = ("print", "command", "console", "drop")

HOST_VERSION = 2  # of the rules by which the host answers a module, which a recording names
# calls that the host makes of itself
SET_CONFIG = -2
SET_CVAR = -1
INIT, SHUTDOWN, CONNECT, BEGIN, USERINFO, DISCONNECT, CLIENT_COMMAND, THINK, FRAME, CONSOLE = range(10)
_REFUSED = int(Kind.REFUSED)

# A cvar's flags, as in q_shared.h.
CVAR_ARCHIVE = 0x1
CVAR_USERINFO = 0x2
CVAR_SERVERINFO = 0x4
CVAR_SYSTEMINFO = 0x8
CVAR_INIT = 0x10
CVAR_LATCH = 0x20
CVAR_ROM = 0x40
CVAR_USER_CREATED = 0x80
CVAR_TEMP = 0x100
CVAR_CHEAT = 0x200
CVAR_MODIFIED = 0x40000000  # since the map was loaded
# These are the host's own.
CVAR_KEPT = 0x10000  # the user gave it, so the module cannot overwrite it as it starts
CVAR_PENDING = 0x20000  # it has a latched value
CVAR_OWN_RESET = 0x40000  # its reset string is stored; until then, that is its value


class Refusal(IntEnum):
    """Why the host has ended a call."""

    PYTHON = 1
    ENTITY = 2
    CLIENT = 3
    MODEL = 4
    CONFIG_STRING = 5
    TOO_LONG = 6
    CVARS = 7
    AREA = 8
    CAPSULE = 9
    CVAR_HANDLE = 10
    CVAR_COPY = 11


class NewRule(IntFlag):
    """The rules of host version 2 that can make a replay differ from a recording of version 1."""

    COMMAND_AT_ONCE = 1
    INFO_CONFIG_STRING = 2
    SERVERINFO = 4
    CVAR_RESET = 8
    MAP_LOAD = 16
    REFUSAL = 32
    CLOCK = 64


class Call(Struct):
    number: int
    arguments: Annotated[Ptr[int], Inline(3)]
    command: Command


class Cvar(Struct, size=2048):
    flags: int
    integer: int
    number: float
    name: Annotated[Ptr[UInt8], Inline(NAME_BYTES)]
    value: Annotated[Ptr[UInt8], Inline(VALUE_BYTES)]


class CvarStrings(Struct):
    """The values that a cvar may take later: on `reset`, and when it is next registered."""

    reset: Annotated[Ptr[UInt8], Inline(VALUE_BYTES)]
    latched: Annotated[Ptr[UInt8], Inline(VALUE_BYTES)]


class Busy(Struct, size=3072):
    """What changes in nearly every call. Nothing marks its pages: they always count as written."""

    time: int  # of the last frame
    entities_at: int
    entity_size: int
    entity_count: int
    states_at: int
    state_size: int
    next_token: int
    cvar_count: int
    flooded: bool  # `Annex.floods` is up to date
    counts: Annotated[Ptr[Int16], Inline(SECTORS)]  # of the entities in each sector
    sector: Annotated[Ptr[UInt8], Inline(MAX_ENTITIES)]  # one more than each entity's, or 0
    commands: Annotated[Ptr[Command], Inline(MAX_CLIENTS)]
    connected: Annotated[Ptr[bool], Inline(MAX_CLIENTS)]
    floods: Annotated[Ptr[UInt8], Inline(MAX_AREAS)]
    slots: int  # sv_maxclients, when the module last started
    modified_flags: int  # of the cvars that have changed since the last frame began


class Annex(Struct):
    busy: Busy
    members: Annotated[Ptr[Int16], Inline(SECTORS * MAX_ENTITIES)]  # of each sector, the last linked last
    changes: Annotated[Ptr[int], Inline(MAX_CVARS)]  # how often each cvar has been set
    cvar_index: Annotated[Ptr[Int16], Inline(2 * MAX_CVARS)]  # a hash table of one more than the handle
    cvars: Annotated[Ptr[Cvar], Inline(MAX_CVARS)]
    config: Annotated[Ptr[UInt8], Inline(MAX_CONFIG_STRINGS * CONFIG_BYTES)]
    userinfo: Annotated[Ptr[UInt8], Inline(MAX_CLIENTS * INFO_BYTES)]
    portals: Annotated[Ptr[Int16], Inline(MAX_AREAS * MAX_AREAS)]  # how many doors stand open between two
    word_count: int
    words: Annotated[Ptr[UInt8], Inline(LINE_BYTES)]  # of the command line, each ended by a 0
    cvar_strings: Annotated[Ptr[CvarStrings], Inline(MAX_CVARS)]


class Message(Struct):
    time: int
    kind: int
    client: int
    text: Annotated[Ptr[UInt8], Inline(MESSAGE_BYTES)]


class Leaf(Struct):
    cluster: int
    area: int


class Model(Struct):
    mins: Vec
    maxs: Vec
    root: int


class Sector(Struct):
    """Sector n lies strictly between `lo` and `hi`. Its upper half is 2n + 1, and its lower 2n + 2."""

    lo: Vec
    hi: Vec
    axis: int
    cut: float


class Level(Struct):
    """What the server needs of a map besides its collision. It never changes."""

    models: Ptr[Model]
    leaves: Ptr[Leaf]
    sight: Ptr[UInt8]  # for each cluster, a row of bits
    tokens: Ptr[UInt8]  # of the entity text, each ended by a 0
    first_leaf: int  # among the nodes of the collision's tables
    model_count: int
    clusters: int  # 0 where all see all
    row_bytes: int
    areas: int
    token_bytes: int
    sectors: Annotated[Ptr[Sector], Inline(SECTORS)]


class Company(Struct):
    """The entities of the sectors that one player's last question reached, in no order."""

    above: Annotated[Ptr[float], Inline(4)]  # any box whose `finding._reach` is above these,
    within: Annotated[Ptr[float], Inline(4)]  # and not above these, reaches the same sectors
    moves: Int64  # as `Server.moves` was
    count: int
    offsets: Annotated[Ptr[int], Inline(MAX_ENTITIES)]
    numbers: Annotated[Ptr[Int16], Inline(MAX_ENTITIES)]


class Server(Struct):
    host: Host
    annex: Annotated[Annex, Elsewhere()]
    level: Annotated[Level, Elsewhere()]
    memories: Ptr[Memory]  # one for each client, and one for all else
    companies: Ptr[Company]  # likewise
    company: Annotated[Company, Elsewhere()]
    moves: Int64  # goes up whenever a sector gains or loses an entity
    messages: Ptr[Message]  # a ring
    message_count: Int64
    registered: Ptr[int]  # pairs of a cvar's handle and an address at which the module keeps it
    registered_count: int
    run: Int64
    program: Int64
    budget: Int64
    desk: Int64  # the address of the function that serves the rare calls in Python
    answered: bool  # it ran to its end
    starting: bool  # the call is init
    replan: bool  # the console has a new line, a client has gone, or the frame rate may have changed
    new_rules: int  # the `NewRule`s that have applied
    spent: Int64  # steps, over all calls
    traps: int
    result: int


@inline
def refuse(server: Server, why: int) -> None:
    server.host.machine.fault = _REFUSED
    server.host.machine.detail = why

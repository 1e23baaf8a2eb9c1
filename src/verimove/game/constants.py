"""The numbers that the server and a game module agree on, and the server's limits.

A name that id's `g_public.h` or `q_shared.h` has is spelled as it is there.
"""

from enum import IntEnum, IntFlag

MAX_CLIENTS = 64
MAX_ENTITIES = 1024
MAX_CONFIG_STRINGS = 1024
MAX_CVARS = 2048
MAX_AREAS = 256
MAX_AREA_BYTES = MAX_AREAS // 8  # of a mask with a bit for each area
MAX_SNAPSHOT_ENTITIES = 256  # a server sends a client no more at once
PMOVE_MSEC_RANGE = 8, 33  # to which ClientThink_real bounds that cvar
MAX_MESSAGES = 4000  # their ring buffer stays under 4 MiB, from which NumPy would ask for huge pages
WORD_BYTES = 4  # of an integer, a float or a pointer in a module

# The room for each kind of string, with its terminating 0.
CVAR_NAME_BYTES = 256
CVAR_VALUE_BYTES = 1780
CONFIG_BYTES = 8192
INFO_BYTES = 1024
LINE_BYTES = 9216
MESSAGE_BYTES = 1012

# The sector tree halves the world four times. Its first INNER_SECTORS nodes have children.
INNER_SECTORS = 15
SECTORS = 31

MESSAGE_KINDS = ("print", "command", "console", "drop")
ALL_CLIENTS = -1  # in place of a client's number, as the receiver of a message

# The calls that the server makes of the module's `vmMain` (gameExport_t).
GAME_INIT = 0
GAME_SHUTDOWN = 1
GAME_CLIENT_CONNECT = 2
GAME_CLIENT_BEGIN = 3
GAME_CLIENT_USERINFO_CHANGED = 4
GAME_CLIENT_DISCONNECT = 5
GAME_CLIENT_COMMAND = 6
GAME_CLIENT_THINK = 7
GAME_RUN_FRAME = 8
GAME_CONSOLE_COMMAND = 9
# These do not run the module. They are calls too, so that a game's history replays them in order.
HOST_SET_CVAR = -1
HOST_SET_CONFIG_STRING = -2
HOST_SET_PLAYER_STATE = -3

CS_SERVERINFO = 0
CS_SYSTEMINFO = 1
CS_WARMUP = 5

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
CVAR_NORESTART = 0x400
CVAR_MODIFIED = 0x40000000  # since the map was loaded
# These flags are the host's own.
CVAR_KEPT = 0x10000  # the user gave it, so the module cannot overwrite it as it starts
CVAR_PENDING = 0x20000  # it has a latched value
CVAR_OWN_RESET = 0x40000  # its reset string is stored; until then, that is its value

HOST_VERSION = 2  # of the rules by which the host answers a module, which a recording names


class Trap(IntEnum):
    """The system calls that a module makes of the server (gameImport_t). A module's C says `trap_Trace`."""

    G_PRINT = 0
    G_ERROR = 1
    G_MILLISECONDS = 2
    G_CVAR_REGISTER = 3
    G_CVAR_UPDATE = 4
    G_CVAR_SET = 5
    G_CVAR_VARIABLE_INTEGER_VALUE = 6
    G_CVAR_VARIABLE_STRING_BUFFER = 7
    G_ARGC = 8
    G_ARGV = 9
    G_FS_FOPEN_FILE = 10
    G_FS_READ = 11
    G_FS_WRITE = 12
    G_FS_FCLOSE_FILE = 13
    G_SEND_CONSOLE_COMMAND = 14
    G_LOCATE_GAME_DATA = 15
    G_DROP_CLIENT = 16
    G_SEND_SERVER_COMMAND = 17
    G_SET_CONFIGSTRING = 18
    G_GET_CONFIGSTRING = 19
    G_GET_USERINFO = 20
    G_SET_USERINFO = 21
    G_GET_SERVERINFO = 22
    G_SET_BRUSH_MODEL = 23
    G_TRACE = 24
    G_POINT_CONTENTS = 25
    G_IN_PVS = 26
    G_IN_PVS_IGNORE_PORTALS = 27
    G_ADJUST_AREA_PORTAL_STATE = 28
    G_AREAS_CONNECTED = 29
    G_LINKENTITY = 30
    G_UNLINKENTITY = 31
    G_ENTITIES_IN_BOX = 32
    G_ENTITY_CONTACT = 33
    G_BOT_ALLOCATE_CLIENT = 34
    G_BOT_FREE_CLIENT = 35
    G_GET_USERCMD = 36
    G_GET_ENTITY_TOKEN = 37
    G_FS_GETFILELIST = 38
    G_DEBUG_POLYGON_CREATE = 39
    G_DEBUG_POLYGON_DELETE = 40
    G_REAL_TIME = 41
    G_SNAPVECTOR = 42
    G_TRACECAPSULE = 43
    G_ENTITY_CONTACTCAPSULE = 44
    G_FS_SEEK = 45


class Refusal(IntEnum):
    """Why a system call has ended the game, as Com_Error would. `instance.py` has a message for each."""

    PYTHON = 1  # the Python handler raised an exception
    ENTITY = 2
    CLIENT = 3
    MODEL = 4
    CONFIG_STRING = 5
    CVAR_TOO_LONG = 6
    TOO_MANY_CVARS = 7
    AREA = 8
    CAPSULE = 9
    CVAR_HANDLE = 10
    CVAR_COPY = 11


class NewRule(IntFlag):
    """The rules of host version 2 that can make a replay differ from a recording of version 1.

    A game notes each one that it applies, so that `check` can explain such a difference.
    """

    COMMAND_AT_ONCE = 1
    INFO_CONFIG_STRING = 2
    SERVERINFO = 4
    CVAR_RESET = 8
    MAP_LOAD = 16
    REFUSAL = 32
    CLOCK = 64

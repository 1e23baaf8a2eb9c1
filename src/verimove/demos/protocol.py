"""Facts of the game's network protocol, which a demo records: limits, opcodes and the order of fields."""

import re
from enum import IntEnum
from typing import Any

import numpy as np

from verimove import game
from verimove.arguments import Array
from verimove.layouts import Entity, PlayerState, Trajectory
from verimove.lowlevel.structs import Int16, Struct, offset_of

PROTOCOLS = 66, 67, 68, 70, 71  # their messages are the same; they differ in how a client connects
URBAN_TERROR_PROTOCOL = 70  # in the header of a .urtdemo
LONGEST_MOD_VERSION = 255  # in that header
OTHER_GAMES = {
    **dict.fromkeys(range(43, 49), "Quake 3 before version 1.29"),
    **dict.fromkeys(range(57, 61), "Return to Castle Wolfenstein"),
    **dict.fromkeys((73, 90, 91), "Quake Live"),
    **dict.fromkeys(range(82, 85), "Wolfenstein: Enemy Territory"),
    284: "Wolfenstein: Enemy Territory's ETTV",
}

MAX_MESSAGE_BYTES = 16384  # MAX_MSGLEN
END_OF_DEMO = -1  # in place of a message's length
PACKET_BACKUP = 32  # a client keeps the snapshots of so many messages, for deltas to refer to
MAX_SNAPSHOT_ENTITIES = game.MAX_SNAPSHOT_ENTITIES  # the format allows more
MAX_PARSE_ENTITIES = PACKET_BACKUP * MAX_SNAPSHOT_ENTITIES  # a client keeps so many entities
MAX_RELIABLE_COMMANDS = 64  # a client keeps so many server commands
MAX_AREA_BYTES = game.MAX_AREA_BYTES
MAX_CONFIG_STRINGS = game.MAX_CONFIG_STRINGS
MAX_GAME_STATE_CHARS = 16000  # for all config strings together
MAX_STRING_CHARS = 1024  # for a command, with its final 0
BIG_INFO_STRING = game.CONFIG_BYTES  # for a config string, with its final 0
SNAPFLAG_SERVERCOUNT = 4  # of a snapshot's flags: it flips at each restart
CS_SERVERINFO = game.CS_SERVERINFO
CS_SYSTEMINFO = game.CS_SYSTEMINFO
CS_LEVEL_START_TIME = 21
CS_PLAYERS = 544  # the first of the clients' info strings

ENTITY_NUMBER_BITS = 10
ENTITY_COUNT = 1 << ENTITY_NUMBER_BITS
END_OF_ENTITIES = ENTITY_COUNT - 1  # in place of an entity's number
FLOAT_INT_BITS = 13  # a whole float that fits in so many bits is sent as an integer
FLOAT_INT_BIAS = 1 << (FLOAT_INT_BITS - 1)
ARRAY_LENGTH = 16  # of a player's stats, persistant, ammo and powerups
WORD_BYTES = game.WORD_BYTES


class Opcode(IntEnum):
    """svc_ops_e: the byte before each part of a message."""

    NOP = 1
    GAME_STATE = 2
    CONFIG_STRING = 3
    BASELINE = 4
    SERVER_COMMAND = 5
    DOWNLOAD = 6
    SNAPSHOT = 7
    END = 8
    VOICE_SPEEX = 9
    VOICE_OPUS = 10


PLAYER_STATE: np.dtype[np.void] = PlayerState.dtype
_ENTITY_STATE_NAMES = list(Entity.__annotations__)[: list(Entity.__annotations__).index("unused")]
ENTITY_STATE: np.dtype[np.void] = np.dtype([(name, Entity.dtype[name]) for name in _ENTITY_STATE_NAMES])
RAW_ENTITY = np.dtype((np.void, ENTITY_STATE.itemsize))  # NumPy copies it many times as fast as a record
ENTITY_WORDS = ENTITY_STATE.itemsize // WORD_BYTES

FLOAT = 0  # in place of a field's width


class NetField(Struct):
    """netField_t: one field that is sent."""

    word: Int16  # its place in the struct, in words
    bits: Int16  # its width, which is negative for a signed field; or FLOAT


def _net_fields(struct: type[Struct], listing: str) -> Array:
    fields: list[Any] = []
    for name, member, index, width in re.findall(r"(\w+)(?:\.(\w+))?(?:\[(\d)\])?:(\S+)", listing):
        offset = offset_of(struct, name) + (offset_of(Trajectory, member) if member else 0)
        fields.append((offset // WORD_BYTES + int(index or 0), FLOAT if width == "float" else int(width)))
    return np.array(fields, NetField.dtype)


# The fields in the order in which they are sent, each with its width in bits.
PLAYER_FIELDS = _net_fields(
    PlayerState,
    """
    commandTime:32 origin[0]:float origin[1]:float bobCycle:8 velocity[0]:float velocity[1]:float
    viewangles[1]:float viewangles[0]:float weaponTime:-16 origin[2]:float velocity[2]:float legsTimer:8
    pm_time:-16 eventSequence:16 torsoAnim:8 movementDir:4 events[0]:8 legsAnim:8 events[1]:8 pm_flags:16
    groundEntityNum:10 weaponstate:4 eFlags:16 externalEvent:10 gravity:16 speed:16 delta_angles[1]:16
    externalEventParm:8 viewheight:-8 damageEvent:8 damageYaw:8 damagePitch:8 damageCount:8 generic1:8
    pm_type:8 delta_angles[0]:16 delta_angles[2]:16 torsoTimer:12 eventParms[0]:8 eventParms[1]:8
    clientNum:8 weapon:5 viewangles[2]:float grapplePoint[0]:float grapplePoint[1]:float
    grapplePoint[2]:float jumppad_ent:10 loopSound:16
    """,
)
ENTITY_FIELDS = _net_fields(
    Entity,
    """
    pos.trTime:32 pos.trBase[0]:float pos.trBase[1]:float pos.trDelta[0]:float pos.trDelta[1]:float
    pos.trBase[2]:float apos.trBase[1]:float pos.trDelta[2]:float apos.trBase[0]:float event:10
    angles2[1]:float eType:8 torsoAnim:8 eventParm:8 legsAnim:8 groundEntityNum:10 pos.trType:8 eFlags:19
    otherEntityNum:10 weapon:8 clientNum:8 angles[1]:float pos.trDuration:32 apos.trType:8 origin[0]:float
    origin[1]:float origin[2]:float solid:24 powerups:16 modelindex:8 otherEntityNum2:10 loopSound:8
    generic1:8 origin2[2]:float origin2[0]:float origin2[1]:float modelindex2:8 angles[0]:float time:32
    apos.trTime:32 apos.trDuration:32 apos.trBase[2]:float apos.trDelta[0]:float apos.trDelta[1]:float
    apos.trDelta[2]:float time2:32 angles[2]:float angles2[0]:float angles2[2]:float constantLight:32
    frame:16
    """,
)
PLAYER_FIELD_COUNT = len(PLAYER_FIELDS)
ENTITY_FIELD_COUNT = len(ENTITY_FIELDS)

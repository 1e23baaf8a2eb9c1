"""One message of a demo, read a bit at a time, and the deltas of players and entities in it."""

import ast
import struct

from verimove.errors import BadInput

# The Huffman tree. A pair has the branches for a 0 and a 1, and a number is a byte.
_TREE = ast.literal_eval("""\
(((((((((208, ((256, 247), 243)), (70, 146)), 117), 195), ((6, 65), (101, ((71, 90), ((241, 45), 18))))),
(((126, 2), ((105, (91, (251, 245))), 125)), (((237, 108), ((17, (219, 249)), 95)), (((176, 168), 199), (47,
((223, 227), 19)))))), ((((67, ((34, 62), (107, 141))), 255), (((((43, 185), 160), (40, (217, 215))), (192,
31)), (9, (139, (24, 46))))), ((((110, 113), 130), ((((163, 201), 80), (15, (41, 181))), 3)), (104, ((97,
(61, (187, 179))), 66))))), 0), (((((((134, (142, (211, 189))), (102, ((221, 239), (165, 177)))), ((68, 4),
(((169, 235), 55), 121))), (((5, (225, (59, 231))), (69, (224, (167, 244)))), ((((157, 233), 144), 53),
(((229, 44), (85, 75)), (57, 200))))), (((196, 232), (129, 10)), (((119, ((226, 183), 58)), 116), ((14,
((213, 252), (159, 209))), (115, ((153, 250), (161, 37))))))), (((((((248, 238), 93), 112), (((202, 155),
(149, 171)), ((180, 242), (205, 36)))), (16, 127)), 8), (((((54, (212, 38)), ((191, 253), (25, 218))),
((143, (175, 206)), ((173, 35), (214, 39)))), 13), (((((207, 246), (204, 166)), ((81, 188), 76)), (194,
((210, 164), (20, 222)))), ((((151, 178), 72), (106, (216, 220))), 131))))), ((((((((203, 186), 193), 133),
(29, 49)), ((((228, 236), (60, 23)), 122), (((73, 190), (145, 27)), ((154, 170), (86, 182))))), ((12, (52,
((33, 230), (84, 184)))), ((((42, 87), (162, 79)), 111), (123, (96, (63, 21)))))), (((11, (120, ((174, 89),
140))), ((((148, 22), (156, 152)), ((26, 77), 98)), (((150, 172), (82, 83)), (94, (28, 158))))), 1)),
((((((56, (234, 198)), 135), (114, (92, (78, 197)))), (48, (136, 137))), (((118, (100, 51)), (138, ((88,
74), (240, 147)))), 32)), ((((132, (109, 99)), ((30, 103), 64)), (254, (124, 50))), (128, 7))))))
""")

# The members of playerState_t and entityState_t in the order of the struct, a word each. "name*3" is an
# array, and "_" is never sent.
_PLAYER_MEMBERS = """
    commandTime pm_type bobCycle pm_flags pm_time origin*3 velocity*3 weaponTime gravity speed delta_angles*3
    groundEntityNum legsTimer legsAnim torsoTimer torsoAnim movementDir grapplePoint*3 eFlags eventSequence
    events*2 eventParms*2 externalEvent externalEventParm _ clientNum weapon weaponstate viewangles*3
    viewheight damageEvent damageYaw damagePitch damageCount stats*16 persistant*16 powerups*16 ammo*16
    generic1 loopSound jumppad_ent _*4
"""
_ENTITY_MEMBERS = """
    number eType eFlags posType posTime posDuration posBase*3 posDelta*3 aposType aposTime aposDuration
    aposBase*3 aposDelta*3 time time2 origin*3 originB*3 angles*3 anglesB*3 otherEntityNum otherEntityNumB
    groundEntityNum constantLight loopSound modelindex modelindexB clientNum frame solid event eventParm
    powerups weapon legsAnim torsoAnim generic1
"""
# The order in which members are sent.
_PLAYER_ORDER = """
    commandTime origin0 origin1 bobCycle velocity0 velocity1 viewangles1 viewangles0 weaponTime origin2
    velocity2 legsTimer pm_time eventSequence torsoAnim movementDir events0 legsAnim events1 pm_flags
    groundEntityNum weaponstate eFlags externalEvent gravity speed delta_angles1 externalEventParm viewheight
    damageEvent damageYaw damagePitch damageCount generic1 pm_type delta_angles0 delta_angles2 torsoTimer
    eventParms0 eventParms1 clientNum weapon viewangles2 grapplePoint0 grapplePoint1 grapplePoint2 jumppad_ent
    loopSound
"""
_ENTITY_ORDER = """
    posTime posBase0 posBase1 posDelta0 posDelta1 posBase2 aposBase1 posDelta2 aposBase0 event anglesB1 eType
    torsoAnim eventParm legsAnim groundEntityNum posType eFlags otherEntityNum weapon clientNum angles1
    posDuration aposType origin0 origin1 origin2 solid powerups modelindex otherEntityNumB loopSound generic1
    originB2 originB0 originB1 modelindexB angles0 time aposTime aposDuration aposBase2 aposDelta0 aposDelta1
    aposDelta2 time2 angles2 anglesB0 anglesB2 constantLight frame
"""
# The widths of members that are not of 8 bits. 0 means a float, and a negative width a signed number.
_PLAYER_WIDTHS = {
    0: "origin velocity viewangles grapplePoint",
    4: "movementDir weaponstate",
    5: "weapon",
    10: "groundEntityNum externalEvent jumppad_ent",
    12: "torsoTimer",
    16: "eventSequence pm_flags eFlags gravity speed delta_angles loopSound",
    32: "commandTime",
    -8: "viewheight",
    -16: "weaponTime pm_time",
}
_ENTITY_WIDTHS = {
    0: "posBase posDelta aposBase aposDelta origin originB angles anglesB",
    10: "event groundEntityNum otherEntityNum otherEntityNumB",
    16: "powerups frame",
    19: "eFlags",
    24: "solid",
    32: "posTime posDuration aposTime aposDuration time time2 constantLight",
}


def _layout(members: str, widths: dict[int, str]) -> list[tuple[str, int]]:
    """The name and width of each word of a struct. An array's words are named like `origin2`."""
    width_of = {name: width for width, names in widths.items() for name in names.split()}
    words = []
    for member in members.split():
        name, _, count = member.partition("*")
        suffixes = map(str, range(int(count))) if count else [""]
        words += [(name + suffix, width_of.get(name, 8)) for suffix in suffixes]
    return words


def _sent(layout: list[tuple[str, int]], order: str) -> list[tuple[int, int]]:
    """The word and the width of each member, in the order of sending."""
    places = {name: (word, width) for word, (name, width) in enumerate(layout)}
    return [places[name] for name in order.split()]


_PLAYER = _layout(_PLAYER_MEMBERS, _PLAYER_WIDTHS)
_ENTITY = _layout(_ENTITY_MEMBERS, _ENTITY_WIDTHS)
_PLAYER_SENT = _sent(_PLAYER, _PLAYER_ORDER)
_ENTITY_SENT = _sent(_ENTITY, _ENTITY_ORDER)
_ARRAYS = [_PLAYER.index((f"{name}0", 8)) for name in ("stats", "persistant", "ammo", "powerups")]

Words = tuple[int, ...]  # a struct
BLANK_PLAYER: Words = (0,) * len(_PLAYER)
BLANK_ENTITY: Words = (0,) * len(_ENTITY)


def to_bytes(words: Words) -> bytes:
    """A struct as it lies in the client's memory."""
    return struct.pack(f"<{len(words)}I", *(word % 2**32 for word in words))


class Message:
    """msg_t. Every method raises BadInput if it reads to the end, as the client drops such a message."""

    def __init__(self, data: bytes) -> None:
        self._bits = [byte >> place & 1 for byte in data for place in range(8)]
        self._next = 0

    def bit(self) -> int:
        """The next bit."""
        self._next += 1
        if self._next >= len(self._bits):
            raise BadInput("read past the end of a message")
        return self._bits[self._next - 1]

    def bits(self, width: int) -> int:
        """MSG_ReadBits."""
        size = abs(width)
        value = 0
        for place in range(size % 8):
            value |= self.bit() << place
        for place in range(size % 8, size, 8):
            node = _TREE
            while isinstance(node, tuple):
                node = node[self.bit()]
            value |= node << place
        if width < 0 and value >> (size - 1) & 1:
            value |= -1 << size
        return value

    def integer(self, size: int) -> int:
        """MSG_ReadByte, which is unsigned, MSG_ReadShort or MSG_ReadLong: an integer of `size` bytes."""
        value = self.bits(8 * size) % 256**size
        return int.from_bytes(value.to_bytes(size, "little"), "little", signed=size > 1)

    def string(self, longest: int) -> str:
        """MSG_ReadString or MSG_ReadBigString."""
        text = ""
        while (byte := self.integer(1)) and len(text) < longest:
            text += "." if byte > 127 or chr(byte) == "%" else chr(byte)
        return text

    def player(self, old: Words) -> Words:
        """MSG_ReadDeltaPlayerstate."""
        new = list(old)
        for word, width in self._first_of(_PLAYER_SENT):
            if self.bit():
                new[word] = self._value(width)
        if self.bit():
            for first_word, size in zip(_ARRAYS, (2, 2, 2, 4), strict=True):
                changed = self.bits(16) if self.bit() else 0
                for index in range(16):
                    if changed >> index & 1:
                        new[first_word + index] = self.integer(size)
        return tuple(new)

    def entity(self, old: Words, number: int) -> Words | None:
        """MSG_ReadDeltaEntity. None means that the entity is removed."""
        if self.bit():
            return None
        new = [number, *old[1:]]
        if self.bit():
            for word, width in self._first_of(_ENTITY_SENT):
                if self.bit():
                    new[word] = self._value(width) if self.bit() else 0
        return tuple(new)

    def _first_of(self, sent: list[tuple[int, int]]) -> list[tuple[int, int]]:
        count = self.integer(1)
        if count > len(sent):
            raise BadInput("too many fields")
        return sent[:count]

    def _value(self, width: int) -> int:
        if width:
            return self.bits(width)
        if self.bit():
            return self.bits(32)
        return int.from_bytes(struct.pack("<f", self.bits(13) - 4096), "little")

"""A tiny game module that makes whichever system call a test asks of it, and keeps count of its own calls."""

import functools

import numpy as np

import verimove as vm
from tests.support.worlds import yard
from verimove.game.constants import GAME_SHUTDOWN

ENTITIES, STATES, TALLY, ARGUMENTS, SCRATCH, FAR = 0x10000, 0x40000, 0x100, 0x200, 0x1000, 0x803FE
ENTITY_BYTES, STATE_BYTES = 600, 500
_OBEY_WORD = 0x0BE1  # as the second argument of a call for which the host prepares nothing


def _call(number, *arguments):
    pushes = (f"{each}\nARG {8 + 4 * place}" for place, each in enumerate(arguments))
    return "\n".join([*pushes, f"CONST {~number}", "CALL", "POP"])


def _when(number, label, body):
    return f"LOCAL 72\nLOAD4\nCONST {number}\nNE {label}\n{body}\nCONST 0\nLEAVE 64\n{label}:"


def _add_one(address):
    return f"{address}\n{address}\nLOAD4\nCONST 1\nADD\nSTORE4"


_FIRST = "LOCAL 76\nLOAD4"
_STATE = f"{_FIRST}\nCONST {STATE_BYTES}\nMULI\nCONST {STATES}\nADD"
_THINK = [
    _call(36, _FIRST, "LOCAL 40"),  # the command's time becomes the state's
    f"{_STATE}\nLOCAL 40\nLOAD4\nSTORE4",
    f"CONST {FAR}\nLOCAL 40\nLOAD4\nCONST 65537\nMULI\nSTORE4",  # across two pages
    f"CONST {FAR + 0x2000}\nCONST {FAR - 5000}\nBLOCK_COPY 6000",
]
_LOCATE = [f"CONST {each}" for each in (ENTITIES, 100, ENTITY_BYTES, STATES, STATE_BYTES)]
_OBEY = [f"CONST {ARGUMENTS + 4 * place}\nLOAD4\nARG {8 + 4 * place}" for place in range(7)]
TEXT = "\n".join(
    [
        "ENTER 64",
        _add_one(f"LOCAL 72\nLOAD4\nCONST 4\nMULI\nCONST {TALLY}\nADD"),
        _when(0, "started", _call(15, *_LOCATE)),
        _when(7, "thought", "\n".join(_THINK)),
        f"LOCAL 80\nLOAD4\nCONST {_OBEY_WORD}\nEQ obey\nCONST 0\nLEAVE 64\nobey:",
        *_OBEY,
        f"{_FIRST}\nCALL\nLEAVE 64",
        ".bss 900000",
    ]
)


@functools.cache
def module():
    return vm.qvm.load(vm.qvm.assemble(TEXT))


class Puppet(vm.game.Game):
    def __init__(self, world=None, **options):
        super().__init__(module(), world or yard(), **options)

    def put(self, address, data):
        self._overwrite(address, bytes(data))
        return address

    def trap(self, number, *arguments):
        """Texts and vectors are put in memory, and passed by address."""
        words = []
        for place, each in enumerate(arguments):
            if isinstance(each, str | tuple):
                data = each.encode() + b"\0" if isinstance(each, str) else np.float32(each).tobytes()
                each = self.put(SCRATCH + 4096 * (place + 1), data)
            words.append(each)
        self.put(ARGUMENTS, np.array(words, np.int64).astype("<i4").tobytes())
        return self._server.call(GAME_SHUTDOWN, ~int(number), _OBEY_WORD)

    def text(self, address=SCRATCH):
        return self.memory[address : address + 16384].tobytes().partition(b"\0")[0].decode()

    def words(self, address, count, kind="<i4"):
        return self.memory[address : address + 4 * count].view(kind).tolist()

    def tally(self, number):
        return self.words(TALLY + 4 * number, 1)[0]

    def entity(self, number, **fields):
        """Write one, and return its address."""
        row = np.zeros((), vm.game.ENTITY)
        for name, value in ({"number": number, "ownerNum": 1023} | fields).items():
            row[name] = value
        return self.put(ENTITIES + number * ENTITY_BYTES, row.tobytes())


def ticks(game, steps, msec=8):
    """Commands that press nothing, for each client."""
    commands = np.zeros((len(game.clients), steps), vm.movement.COMMAND)
    commands["server_time"] = game.time + msec * np.arange(1, steps + 1)
    return commands

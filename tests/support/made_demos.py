"""Demos that tests make: ordinary ones from the writer, and odd ones that are put together bit by bit."""

import itertools
import random
import struct

import numpy as np

import verimove as vm
from verimove.demos.huffman import ENCODING, LENGTH_BITS, LENGTH_MASK
from verimove.demos.protocol import ENTITY_FIELDS, FLOAT, PLAYER_FIELDS, Opcode
from verimove.oracles.demos import PlainClient

END_OF_DEMO = struct.pack("<ii", -1, -1)
_FLOATS = np.array([0, -0.0, 1, -1, 0.5, 4095, 4096, -4096, -4097, 1e-42, 3e38, np.inf, np.nan], "<f4")


def _disturb(rng, words, fields):
    """Give a few of a struct's fields new values, which may be too wide for them."""
    for word, bits in rng.sample(fields.tolist(), rng.choice([0, 1, 3, 8, len(fields)])):
        if bits == FLOAT and rng.random() < 0.6:
            words[word] = rng.choice(_FLOATS.view("<i4").tolist())
        else:
            words[word] = rng.choice([0, 1, -1, rng.getrandbits(32) - 2**31])


def random_snapshots(seed, count):
    """States and entities in which every field changes at times, and entities come and go."""
    rng = random.Random(seed)
    state = np.zeros(1, vm.movement.PLAYER_STATE)
    entities = np.zeros(12, vm.demos.ENTITY_STATE)
    entities["number"] = [0, *sorted(rng.sample(range(1, 1022), 10)), 1022]
    for _ in range(count):
        _disturb(rng, state.view("<i4"), PLAYER_FIELDS)
        for name in rng.sample(["stats", "persistant", "ammo", "powerups"], rng.randrange(3)):
            state[name][0, rng.randrange(16)] = rng.getrandbits(32) - 2**31
        for words in rng.sample(list(entities.view("<i4").reshape(len(entities), -1)), 2):
            _disturb(rng, words, ENTITY_FIELDS)
        yield state.copy(), entities[[rng.random() < 0.8 for _ in entities]]


def random_demo(seed, count=30):
    """A writer with two game states, and `count` random snapshots in each."""
    writer = vm.demos.Writer()
    for number in range(2):
        snapshots = list(random_snapshots(2 * seed + number, count))
        info = f"\\mapname\\map{number}\\protocol\\68"
        writer.game_state(
            {0: info, 1: "\\sv_cheats\\0", 5: "five"}, snapshots[1][1], client_number=3 + number
        )
        for index, (state, entities) in enumerate(snapshots):
            if index % 7 == 3:
                writer.command(f'print "{index}\n"')
                writer.config_string(5, "long " * 450 if index == 10 else f"at {index}")
            writer.snapshot(
                1000 + 50 * index, state, entities, flags=4 * number, area_mask=bytes([index % 256, 1])
            )
    return writer


class Bits:
    """A message, written part by part. Each method returns the message."""

    def __init__(self):
        self.value = self.size = 0
        self.put(0, 32)

    def raw(self, value, width):
        self.value |= (value & (2**width - 1)) << self.size
        self.size += width
        return self

    def put(self, value, width):
        self.raw(value, width % 8)
        for shift in range(width % 8, width, 8):
            self.symbol(value >> shift & 0xFF)
        return self

    def symbol(self, symbol):
        code = int(ENCODING[symbol])
        return self.raw(code >> LENGTH_BITS, code & LENGTH_MASK)

    def data(self, data):
        for byte in data:
            self.symbol(byte)
        return self

    def game_state(self, strings=None, sequence=0):
        self.put(Opcode.GAME_STATE, 8).put(sequence, 32)
        for index, text in (strings or {0: b"\\mapname\\odd"}).items():
            self.put(Opcode.CONFIG_STRING, 8).put(index, 16).data(text + b"\0")
        return self.put(Opcode.END, 8).put(0, 32).put(0, 32)

    def command(self, sequence, text):
        return self.put(Opcode.SERVER_COMMAND, 8).put(sequence, 32).data(text + b"\0")

    def snapshot_head(self, time=0, distance=0, area_mask=b""):
        return self.put(Opcode.SNAPSHOT, 8).put(time, 32).data([distance, 0, len(area_mask), *area_mask])

    def snapshot(self, time=0, distance=0, entities=()):
        """The player's commandTime becomes `time`, and so does the trTime of each entity that is listed."""
        self.snapshot_head(time, distance).put(1, 8).raw(1, 1).put(time, 32).raw(0, 1)
        for number in entities:
            self.put(number, 10).raw(0b10, 2).put(1, 8).raw(0b11, 2).put(time, 32)
        return self.put(1023, 10)

    def voice(self, opcode, data, sender=1):
        self.put(opcode, 8).put(sender, 16).put(1, 8).put(7, 32).put(2, 8)
        return self.put(len(data), 16).put(3, 2).data(data)

    def framed(self, number):
        body = self.put(Opcode.END, 8).value.to_bytes(self.size // 8 + 1, "little")
        return struct.pack("<ii", number, len(body)) + body


def demo_of(*messages):
    """A game state, and then messages. One that is not a pair (number, message) follows the one before."""
    parts = [Bits().game_state().framed(100)]
    number = 100
    for each in messages:
        number, message = each if isinstance(each, tuple) else (number + 1, each)
        parts.append(message.framed(number))
    return b"".join(parts) + END_OF_DEMO


def odd_demos():
    """By name, demos that no server of ours would send, and that ioquake3 reads."""
    pieces = [b'bcs0 9 "one "', b'bcs1 9 "two "', b'bcs2 9 "three"']
    crowd = range(1000)
    long_voice = b"\2" * 4100
    return {
        "voice": demo_of(
            Bits().voice(Opcode.VOICE_SPEEX, b"\7\10" * 20).snapshot(1).voice(Opcode.VOICE_OPUS, long_voice),
            Bits().voice(Opcode.VOICE_OPUS, b"", sender=-1).put(Opcode.NOP, 8).snapshot(2, 1),
        ),
        "missing deltas": demo_of(
            Bits().snapshot(1, 3, [5]),
            Bits().snapshot(2, 1, [6]),
            Bits().snapshot(3, 0, [7]),
            (105, Bits().snapshot(4, 1, [8])),
            Bits().snapshot(5, 3, [9]),
            (138, Bits().snapshot(6, 32, [10])),
            Bits().snapshot(7, 33),
            (300, Bits().snapshot(8, 162)),
        ),
        "lost messages": demo_of(
            Bits().snapshot(1), Bits().snapshot(2, 1), (134, Bits().snapshot(3)), (103, Bits().snapshot(4, 2))
        ),
        "deltas from before message 1": demo_of((2, Bits().snapshot(1, 0, [4])), Bits().snapshot(2, 3, [5])),
        "deltas that wrap round": demo_of((-(2**31), Bits().snapshot(1, 1, [4])), (7, Bits().snapshot(2))),
        "old entities": demo_of(
            Bits().snapshot(0, 0, crowd), *(Bits().snapshot(step, step, [step]) for step in range(1, 11))
        ),
        "time leaps": demo_of(*(Bits().snapshot(time) for time in (5000, 10, 2**31 - 1, -(2**31), 0))),
        "commands": demo_of(
            Bits().command(1, b"one").command(2, b'cs 3 "a  b" c // d').snapshot(1),
            Bits().command(2, b"again").command(3, pieces[0]).command(4, pieces[1]).snapshot(2, 1),
            Bits().command(5, pieces[2]).command(6, b"print 100%\xff"),
            Bits().snapshot(3, 2),
            Bits().command(7, b"cs/**/3").snapshot(4, 1),
            Bits().command(8, b"x" * 1023).command(9, b'cs 3 "after the last"'),
        ),
        "game states": demo_of(
            Bits().command(5, b'cs 7 "old"').snapshot(1, 0, [3]),
            Bits().command(6, b"before").game_state({0: b"\\mapname\\empty"}, 6),
            Bits().game_state({0: b"\\mapname\\third", 1023: b"last"}, 2),
            Bits().snapshot(2, 3),
            Bits().command(3, b"after").snapshot(3),
        ),
        "the unused code word": demo_of(
            Bits().snapshot_head().put(13, 8).raw(1, 1).symbol(256).data(b"\0\0").symbol(256).raw(0, 11)
            .raw(1, 1).data(b"\0").symbol(256).raw(0, 1).put(1023, 10)
        ),
    }  # fmt: skip


def assert_same_as_the_twin(demo, twin):
    """Everything that the two readers give, with the entities taken in a shuffled order."""
    assert len(demo) == len(twin.snapshots)
    order = random.Random(0).sample(range(len(demo)), len(demo))
    columns = demo.server_times, demo.snapshot_flags, demo.message_numbers, demo.game_state_indexes
    for index in order:
        structs = demo.area_mask(index), demo.states[index].tobytes(), demo.entities(index).tobytes()
        ours = (*(each[index] for each in columns), *structs, demo.config_strings(index))
        assert ours == twin.snapshots[index], index
    assert demo.commands == twin.commands
    states = enumerate(demo.game_states)
    assert [(*each[1:3], demo.baselines(index).tobytes()) for index, each in states] == twin.game_states


def twin_of(data):
    return PlainClient(data, urban_terror=data[4:9] == b"4.3.4")


def transcript(demo):
    """The bytes that a small program round ioquake3's cl_parse.c writes for a demo. See data/README.md."""

    def words(*values):
        return struct.pack(f"<{len(values)}i", *values)

    def text(number, value):
        return words(number, len(value)) + value.encode()

    commands = [each for each in demo.commands if each.text]
    by_place = itertools.groupby(commands, lambda each: (each.game_state, each.snapshot))
    waiting = {place: [words(ord("C")) + text(*each[1:3]) for each in group] for place, group in by_place}
    heads = list(
        zip(
            demo.server_times.tolist(),
            demo.snapshot_flags.tolist(),
            demo.message_numbers.tolist(),
            strict=True,
        )
    )
    states = demo.states.view(f"V{demo.states.itemsize}")
    for number, game_state in enumerate(demo.game_states):
        baselines = np.zeros(1024, vm.demos.ENTITY_STATE)
        baselines[demo.baselines(number)["number"]] = demo.baselines(number)
        yield words(ord("G"), game_state.client_number, game_state.checksum_feed) + baselines.tobytes()
        for index in game_state.snapshots:
            yield from waiting.get((number, index), ())
            if index == game_state.snapshots[0] or (number, index) in waiting:
                strings = itertools.starmap(text, demo.config_strings(index).items())
                yield words(ord("T")) + b"".join(strings) + words(-1)
            entities = demo.entities(index)
            yield words(ord("S"), *heads[index], number, len(entities)) + demo.area_mask(index)
            yield states[index].tobytes() + entities.tobytes()
        yield from waiting.get((number, game_state.snapshots.stop), ())

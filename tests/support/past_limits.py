"""Files that are broken, or past a limit of docs/formats.md. Run as a program, it tries them under caps."""

import contextlib
import io
import json
import signal
import struct
import sys
import zipfile

import numpy as np

import verimove as vm
from tests.support import SAMPLES, puppet
from tests.support.counting import counting_lines
from verimove.cli import main
from verimove.maps import bsp
from verimove.qvm.assembler import encode
from verimove.qvm.opcodes import Op

MEMORY, LINES = 1 << 30, 100_000_000  # of Python, for each file
HANG_SECONDS = 600  # of CPU: hundreds of times what any file takes
MIB = 1 << 20
BALL = 'duration = 1\n[[body]]\nname = "ball"\nradius = 1\n'
HEADER = "cmd_server_time,start_origin_x,start_origin_y,start_origin_z"


def hollow(size):
    def write(path):
        with path.open("wb") as stream:
            stream.truncate(size)

    return write


def zipped(member, size):
    """Only its directory says that it is so large."""

    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(member, b"")
            archive.getinfo(member).file_size = size

    return write


def arena_with(lump, count, **fields):
    """With one lump made of so many copies of its last record."""

    def make(_):
        records = getattr(vm.maps.arena().bsp, lump)[-1:].repeat(count)
        for name, value in fields.items():
            records[name] = value
        return bsp.Bsp(**vars(vm.maps.arena().bsp) | {lump: records}).to_bytes()

    return make


def line_of_nodes(count):
    children = np.column_stack([np.append(np.arange(1, count), -1), np.full(count, -1)])
    return arena_with("nodes", count, children=children)


def module(count, bss=0):
    return lambda _: encode([Op.ENTER] + [Op.BREAK] * (count - 1), np.zeros(count), bss=bss)


def arrays(**contents):
    return lambda path: np.savez_compressed(path, **contents)


def header(version, text):
    return arrays(**{version: 1}, header=np.frombuffer(text.encode(), np.uint8))


def table(**columns):
    def write(path):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table({name: make() for name, make in columns.items()}), path)

    return write


def long_texts(rows, groups=1, wrap=lambda text: text, **options):
    """A mebibyte in each row of the column `map`."""

    def write(path):
        import pyarrow.parquet

        texts = pyarrow.DictionaryArray.from_arrays(np.zeros(rows, np.int8), ["x" * MIB])
        group = pyarrow.table({"map": [wrap("x" * MIB)] * rows if options else texts})
        with pyarrow.parquet.ParquetWriter(path, group.schema, store_schema=False, **options) as writer:
            for _ in range(groups):
                writer.write_table(group)

    return write


def holding(kind, name, write):
    """A scene that names another file."""

    def make(path):
        put(path.with_name(name), write)
        return f'{BALL}[[{kind}]]\nname = "it"\npath = "{name}"'

    return make


def tree(depth):
    parts = (f'[[body]]\nname = "p{n + 1}"\nparent = "p{n}"\nradius = 0\n' for n in range(depth))
    return 'duration = 1\n[[body]]\nname = "p0"\nradius = 0\nmass = inf\n' + "".join(parts)


def stl(count):
    def write(path):
        hollow(84 + 50 * count)(path)
        with path.open("r+b") as stream:
            stream.write(bytes(80) + struct.pack("<I", count))

    return write


_AGAIN = '\n[[mesh]]\nname = "again"\npath = "half.obj"'
_POINTS = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
_DEEP = '{"x":' + "[" * 100_000
_SAMPLE = SAMPLES / "engine_rint.npz"
_WORDS = np.zeros((1, 117), np.int32)

# For each command, by the file's name: the words that its refusal must have, and the file or what makes it.
CASES = {
    "move jump --map": {
        "cut.bsp": ("truncated", lambda _: vm.maps.arena().data[:5000]),
        "cyclic.bsp": ("cycle", arena_with("nodes", 1, children=0)),
        "range.bsp": ("out of range", arena_with("nodes", 1, plane=10**9)),
        "large.bsp": ("256 MiB", hollow(256 * MIB + 1)),
        "large.pk3": ("256 MiB", zipped("maps/a.bsp", 256 * MIB + 1)),
        "records.bsp": ("limit of 1048576", arena_with("leaf_brushes", MIB + 1)),
        "entities.bsp": ("limit of 4194304", arena_with("entities", 4 * MIB + 1)),
        "sides.bsp": ("brush sides are past", arena_with("brushes", 20_000, sides=100, first_side=0)),
        "listed.bsp": ("listed", arena_with("leaves", 60_000, first_brush=0, brushes=20)),
        "deep.bsp": ("limit of 1024", line_of_nodes(50_000)),
        "patches.bsp": ("limit of 65536", arena_with("surfaces", 65_537)),
        "facets.bsp": ("262144 facets", arena_with("surfaces", 65_536)),
    },
    "qvm info": {
        "cut.qvm": ("truncated", lambda _: puppet.module().file[:200]),
        "large.qvm": ("64 MiB", hollow(64 * MIB + 1)),
        "module.pk3": ("64 MiB", zipped("vm/qagame.qvm", 64 * MIB + 1)),
        "long.qvm": ("2,097,152", module(2 * MIB + 1)),
        "memory.qvm": ("256 MiB", module(1, 256 * MIB + 1)),
    },
    "qvm asm": {
        "large.asm": ("128 MiB", hollow(128 * MIB + 1)),
        "lines.asm": ("4,194,304 lines", lambda _: "\n" * (100 * MIB)),
        "long.asm": ("2,097,152", lambda _: "POP\n" * (4 * MIB)),
        "wide.asm": ("1,048,576 characters", lambda _: ".data" + " 1" * (50 * MIB)),
        "quotes.asm": ("no closing quote", ".literal " + '"\\' * 400_000),
        "labels.asm": ("no opcode", lambda _: "".join(f"a{n}:" for n in range(130_000)) + " WHAT"),
    },
    "run": {
        "nan.toml": ("position must be finite", BALL + "position = [0, nan, 0]"),
        "misspelt.toml": ("did you mean 'velocity'", BALL + "velocty = [0, 0, 1]"),
        "repeated.toml": ("'ball' is used twice", BALL + BALL.partition("\n")[2]),
        "large.toml": ("64 MiB", hollow(64 * MIB + 1)),
        "lists.toml": ("limit of 32", "gravity = " + "[" * MIB),
        "dots.toml": ("limit of 32", "a." * MIB + "a = 1"),
        "tables.toml": (
            "limit of 32",
            "format_version = " + ("{" + "a." * 30 + "a = ") * 99 + "1" + "}" * 99,
        ),
        "tree.toml": ("limit of 256", tree(10_000)),
        "points.toml": ("limit of 65536", f'[[convex]]\nname = "c"\npoints = {[[0, 0, 0]] * 65_537}'),
        "obj.toml": ("128 MiB", holding("mesh", "large.obj", hollow(128 * MIB + 1))),
        "face.toml": (
            "4096 vertices",
            holding("mesh", "face.obj", lambda _: f"{_POINTS}f{' 12' * 40 * MIB}"),
        ),
        "faces.toml": (
            "limit of 2097152",
            holding("mesh", "faces.obj", lambda _: _POINTS + f"f{' 1 2 3' * 1000}\n" * 20_000),
        ),
        "stl.toml": ("limit of 2097152", holding("mesh", "many.stl", stl(2 * MIB + 1))),
        "maps.toml": ("limit of 16", "".join(f'[[map]]\nname = "m{number}"\n' for number in range(10_000))),
        "meshes.toml": (
            "128 MiB",
            lambda path: holding("mesh", "half.obj", hollow(65 * MIB))(path) + _AGAIN,
        ),
        "level.toml": ("256 MiB", holding("map", "level.bsp", hollow(256 * MIB + 1))),
    },
    "run --duration 1": {
        "snapshot.npz": ("4096 MiB", zipped("body_id.npy", 4096 * MIB + 1)),
        "header.npz": ("header is damaged", header("snapshot_version", _DEEP)),
    },
    "check": {
        "large.npz": ("4096 MiB", zipped("ps.npy", 4096 * MIB + 1)),
        "frames.npz": ("5,000,000", arrays(ps0=_WORDS, cmd_server_time=np.broadcast_to(0, (1, 5 * MIB)))),
        "empty.npz": ("5,000,000", arrays(ps0=_WORDS[:0], cmd_server_time=np.zeros((0, 1 << 40), np.int32))),
        "calls.npz": ("5,000,000", arrays(calls=np.broadcast_to(np.int32(0), (5 * MIB, 4)))),
        "model.npz": ("its model", arrays(**dict(np.load(_SAMPLE)) | {"model": _DEEP})),
        "rows.csv": ("5,000,000", lambda _: f"{HEADER}\n" + "8,0,0,0\n" * (5 * MIB)),
        "rows.jsonl": ("5,000,000", lambda _: '{"cmd_server_time":8}\n' * (5 * MIB)),
        "rows.parquet": ("5,000,000", table(cmd_server_time=lambda: np.zeros(100 * MIB, np.int8))),
        "repeats.parquet": ("1024 MiB", long_texts(100_000)),
        "packed.parquet": ("1024 MiB", long_texts(5, 205, compression="zstd", use_dictionary=False)),
        "prefixes.parquet": (
            "plain values",
            long_texts(9, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
        ),
        "lists.parquet": ("plain values", long_texts(9, wrap=lambda text: [text], use_dictionary=True)),
        "line.csv": ("1,048,576 characters", "x" * (4 * MIB)),
        "columns.csv": ("1,024 columns", HEADER + ",x" * 400_000 + "\n8" * 5000),
        "keys.jsonl": ("1,024", "".join(f'{{"k{n}":1}}\n' for n in range(5000))),
        "deep.jsonl": ("line 1", _DEEP),
        "sets.csv": ("64 sets", f"{HEADER},set\n" + "".join(f"8,0,0,0,s{n}\n" for n in range(65))),
        "ragged.csv": (
            "5,000,000",
            f"run,frame,{HEADER}\n" + "".join(f"0,{n},8,0,0,0\n{n + 1},0,8,0,0,0\n" for n in range(3000)),
        ),
    },
    "move": {
        "large.txt": ("16 MiB", hollow(16 * MIB + 1)),
        "long.txt": ("500,000 frames", "forward 1s\n" * MIB),
    },
}


def put(path, content):
    if callable(content):
        content = content(path)
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def refusal(command, path):
    """Past LINES or HANG_SECONDS, this process ends. The first try is not counted, since it may compile."""
    signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
    for cap in (contextlib.nullcontext(), counting_lines(LINES)):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), cap:
            status = main([*command.split(), str(path)])
    signal.setitimer(signal.ITIMER_PROF, 0)
    return {
        "status": status,
        "out": out.getvalue(),
        "err": err.getvalue(),
    }


if __name__ == "__main__":
    import resource

    with contextlib.redirect_stdout(sys.stderr):  # compiling is not under the caps
        puppet.module(), main(["move", "jump"])
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    for line in sys.stdin:
        print(json.dumps(refusal(*json.loads(line))), flush=True)

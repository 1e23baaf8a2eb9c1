"""For each reader: its samples, the damage that suits them, and what to run once one has loaded."""

import contextlib
import copy
import functools
import io
import random
import struct
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import verimove as vm
from tests.fuzzing import mutations
from tests.fuzzing.mutations import arrays, directory, members, raw, text
from tests.support import made_demos, made_runs, puppet, toy_game, worlds
from verimove import cli
from verimove.cli.qvm.toolkit import asm
from verimove.game.pages import PAGE_BYTES
from verimove.game.state import HotState, ServerState, state_offset
from verimove.qvm.assembler import encode
from verimove.qvm.disassembler import Listing
from verimove.qvm.opcodes import Op
from verimove.verify.jit import choices, linking, programs

DATA = Path(__file__).parents[1] / "data"
ZIPPED = [arrays] * 8 + [members, directory, raw]
SLOW = {"engine": "interpreter", "steps": 1_000_000}
MODEL = vm.movement.Quake3()


def command(*arguments, about=None):
    """Exit 2 must come with the file's name."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(said := io.StringIO()):
        status = cli.main([str(each) for each in arguments])
    assert status != 2 or about.name in said.getvalue(), f"no name: {said.getvalue()}"


class Reader:
    """`samples` yields a file's ending, its bytes and its mutations. `folder` is for scratch files."""

    def __init__(self, folder):
        self.folder = folder
        self.cases = list(self.samples())

    def written(self, suffix, write):
        write(path := self.folder / f"sample{suffix}")
        return path.read_bytes()

    def damaged(self, number):
        rng = random.Random(number)
        suffix, data, ways = rng.choice(self.cases)
        (path := self.folder / f"case{suffix}").write_bytes(rng.choice(ways)(rng, data))
        return path

    def attempt(self, path, number):
        """Whether the file loaded. Whatever is raised, or warned of, is a find."""
        with warnings.catch_warnings(action="error"):
            try:
                loaded = self.load(path)
            except vm.BadInput as error:
                assert path.name in str(error), f"no name: {error}"
                return False
            with contextlib.suppress(vm.BadInput):
                self.run(loaded, path, random.Random(number))
            return True


def ask_the_server(game, rng):
    """Each kind of system call that reads the server's tables or the map."""
    here, there = (tuple(rng.uniform(-200, 200) for _ in range(3)) for _ in range(2))
    entity, out, box = puppet.ENTITIES + puppet.ENTITY_BYTES * rng.randrange(8, 14), 0x800, worlds.BOX
    calls = [(3, 0x400, "g_new", "1", 0), (4, 0x400), (5, "sv_fps", "25"), (7, "mapname", out, 64), (8,)]
    calls += [
        (9, 1, out, 64),
        (10, "note", out, 0),
        (11, out, 9, 2),
        (12, "text", 4, 1),
        (13, 1),
        (45, 2, 1, 0),
    ]
    calls += [
        (19, 3, out, 999),
        (20, 0, out, 999),
        (22, out, 999),
        (36, 0, out),
        (37, out, 99),
        (37, out, 99),
    ]
    calls += [(23, entity, "*1"), (30, entity), (28, entity, 1), (29, 0, 0), (31, entity), (33, *box, entity)]
    calls += [(number, out, here, *box, there, 0, -1) for number in (24, 24, 43)]
    calls += [(25, here, 0), (26, here, there), (27, here, there), (32, (-999,) * 3, (999,) * 3, out, 64)]
    for call in rng.sample(calls, len(calls)):
        before = game.snapshot()
        try:
            game.trap(*call)
        except vm.game.Ended:
            game.restore(before)


def busy_game(world):
    game = puppet.Puppet(world, files=[], **SLOW)
    game.connect()
    for number in range(8, 14):
        place = {"currentOrigin": (number * 60 - 600, 0, 20), "mins": (-20,) * 3, "maxs": (20,) * 3}
        game.trap(30, game.entity(number, contents=1, **place))
    return game


class Maps(Reader):
    def samples(self):
        for world in (vm.maps.arena(), worlds.yard(), worlds.yard()):
            yield ".bsp", world.data, [mutations.lumps] * 5 + [raw]

    def load(self, path):
        return vm.maps.load(path)

    def run(self, world, path, rng):
        points = np.random.default_rng(rng.getrandbits(32)).normal(0, (300, 300, 100), (2, 200, 3))
        last = len(world.model_bounds) - 1
        for keywords in ({}, {"nearby": True}, {"model": last, "origin": (1, 2, 3), "angles": (0, 30, 0)}):
            world.contents(points, **keywords)
            world.trace(*points, **keywords)
            world.trace(*points, *worlds.BOX, capsule=rng.random() < 0.5, **keywords)
        states = MODEL.spawn(worlds.yard(), 4)
        solid = world.with_solids([vm.maps.Solid(70, last)] if last and rng.random() < 0.5 else [])
        MODEL.run(solid, states, vm.movement.wander(states, 60, 33), threads=1)
        match rng.randrange(12):
            case 0:
                command("move", "forward 0.2s", "--map", path, "--json", about=path)
            case 1:
                command(
                    "export",
                    "--map",
                    path,
                    "--out",
                    self.folder / rng.choice(["m.json", "m.obj"]),
                    about=path,
                )
            case 2:
                _ = vm.scene.Scene(obstacles=[vm.scene.Map(path=str(path))]).facets
            case 3 | 4:
                ask_the_server(busy_game(world), rng)


class Pk3s(Reader):
    def samples(self):
        one = {"maps/floor.bsp": worlds.floor().data}
        for files in (one, one | {"vm/qagame.qvm": puppet.module().file, "é/note.txt": b"text"}):
            data = self.written(".pk3", functools.partial(worlds.pk3, members=files))
            yield ".pk3", data, [raw, directory, members]

    def load(self, path):
        with contextlib.suppress(vm.BadInput):
            vm.qvm.load(path)
        with contextlib.suppress(vm.BadInput):
            puppet.Puppet(files=path, **SLOW).trap(10, "maps/floor.bsp", 0x800, 0)
        return vm.maps.load(path)

    def run(self, world, path, rng):
        states = MODEL.spawn(world, 1)
        MODEL.run(world, states, vm.movement.wander(states, 20), threads=1)


def instructions(rng, data):
    module = vm.qvm.Module(data)
    ops, operands = module.ops.copy(), module.operands.copy()
    for _ in mutations.times(rng):
        at = rng.randrange(len(ops))
        if rng.random() < 0.4:
            ops[at] = rng.choice(list(Op))
        else:
            operands[at] = np.int64(mutations.number(rng, int(operands[at]))).astype(np.int32)
    return encode(ops, operands, module.data, module.literals, rng.choice([module.bss] * 9 + [0]))


def assembled_samples():
    small = [vm.qvm.assemble(puppet.TEXT), toy_game.build().file]
    made = [programs.generate(choices.Choices(f"fuzz {n}")) for n in range(16)]
    return small * 4 + [linking.link([each], list_targets=n % 2 == 1)[0] for n, each in enumerate(made)]


class Modules(Reader):
    compiled_share = 0.1  # the compiler takes a hundred times as long

    def samples(self):
        for data in assembled_samples():
            yield ".qvm", data, [instructions, instructions, raw]

    def load(self, path):
        return vm.qvm.load(path)

    def run(self, module, path, rng):
        again = vm.qvm.load(vm.qvm.assemble(Listing(module).whole()))
        assert np.array_equal([again.ops, again.operands], [module.ops, module.operands]), (
            "another disassembly"
        )
        limits = SLOW | {"engine": "jit"} if rng.random() < self.compiled_share else SLOW
        with contextlib.suppress(vm.BadInput):
            entry = int(rng.choice(module.functions))
            vm.qvm.Instance(module, limits["engine"]).call(
                entry, *rng.choices(mutations.INTEGERS, k=3), steps=20_000
            )
        if rng.random() < 0.03:
            command("qvm", "match", path, path, "--json", about=path)
        game = vm.game.Game(module, worlds.yard(), **(limits if rng.random() < 0.2 else SLOW))
        game.connect()
        game.wait(50)


class Texts(Modules):
    def samples(self):
        for data in assembled_samples():
            yield ".asm", Listing(vm.qvm.Module(data)).whole().encode(), [text] * 5 + [raw]

    def load(self, path):
        (out := path.with_name(f"{path.name}.qvm")).unlink(missing_ok=True)
        with contextlib.redirect_stdout(io.StringIO()):
            asm(path, out)
        return vm.qvm.load(out)

    def run(self, module, path, rng):
        super().run(module, Path(module.source), rng)


class Recordings(Reader):
    def samples(self):
        solid = worlds.yard().with_solids([vm.maps.Solid(70, 1)]).with_surface_flags([0], vm.maps.SURF_SLICK)
        states = MODEL.spawn(solid, 2)
        moves = {"model": MODEL, "world": solid, "states": states, "commands": vm.movement.wander(states, 4)}
        vm.verify.save(self.folder / "moves.npz", **moves)
        traces = {
            name: each[:6] if each.ndim else each
            for name, each in np.load(DATA / "engine_traces.npz").items()
        }
        np.savez(self.folder / "traces.npz", **traces)
        tables = {
            ".csv": [text] * 5 + [raw],
            ".jsonl": [text, mutations.json_row] * 2 + [raw],
            ".parquet": [raw],
        }
        for name in ("moves.npz", "traces.npz"):
            yield from [(".npz", (self.folder / name).read_bytes(), ZIPPED)] * 2
            for suffix, ways in tables.items():
                yield (
                    suffix,
                    self.written(suffix, functools.partial(vm.verify.export, self.folder / name)),
                    ways,
                )
        game = vm.game.Game(puppet.module(), worlds.yard(), record=True, **SLOW)
        game.command(game.connect(), "say hello")
        game.wait(60)
        yield from [(".npz", self.written(".npz", lambda path: vm.verify.save_game(path, game)), ZIPPED)] * 3

    def load(self, path):
        return vm.verify.load(path)

    def run(self, recorded, path, rng):
        world = worlds.yard() if recorded.sha256 == worlds.yard().sha256 else vm.maps.arena()
        if isinstance(recorded, vm.verify.GameRecording):
            vm.verify.check(recorded, world, module=puppet.module(), engine="interpreter")
            return
        world.save(place := self.folder / "map.bsp")
        match rng.randrange(8):
            case 0:
                command("check", path, "--map", place, *["--json"] * rng.randrange(2), about=path)
            case 1:
                vm.verify.export(path, self.folder / rng.choice(["out.csv", "out.jsonl", "out.parquet"]))
        vm.verify.check(recorded, world)


def pages(rng, data):
    """Changes fields of the server's tables, which a snapshot holds only as pages."""
    parts = dict(np.load(io.BytesIO(data)))
    start, size = state_offset(puppet.module().memory_size), ServerState.dtype.itemsize
    hot = np.searchsorted(parts["numbers"], start // PAGE_BYTES)
    for _ in mutations.times(rng):
        if rng.random() < 0.5:
            mutations.values(rng, parts["pages"][hot:][:3].reshape(-1).view(HotState.dtype))
        elif rng.random() < 0.8:
            mutations.values(rng, rng.choice(parts["pages"]).view(rng.choice(["u1", "<i2", "<i4", "<f4"])))
        elif (number := (start + rng.randrange(size)) // PAGE_BYTES) not in parts["numbers"]:
            at = np.searchsorted(parts["numbers"], number)
            parts["numbers"] = np.insert(parts["numbers"], at, number)
            parts["pages"] = np.insert(parts["pages"], at, rng.choice([1, 127, 255]), 0)
    np.savez(stream := io.BytesIO(), **parts)
    return stream.getvalue()


class GameSnapshots(Reader):
    def samples(self):
        self.game = game = busy_game(worlds.yard())
        for call in ((10, "note", 0x800, 1), (12, "text", 4, 1), (10, "note", 0x800, 0), (18, 3, "text")):
            game.trap(*call)
        game.command(0, "say hello")
        game.trap(14, 2, "set x 1\n")
        yield from [(".npz", self.written(".npz", game.snapshot().save), [*ZIPPED, *[pages] * 12])] * 5
        yield ".npz", (DATA / "snapshot_of_game_1.npz").read_bytes(), ZIPPED

    def load(self, path):
        return vm.game.Snapshot.load(path)

    def run(self, snapshot, path, rng):
        game = self.game
        game.restore(snapshot)
        for name in ("players", "entities", "config_strings", "cvars", "written", "messages"):
            with contextlib.suppress(vm.BadInput):
                getattr(game, name)
        ask_the_server(game, rng)
        if rng.random() < 0.5:
            game.disconnect(0)
        game.wait(60)
        game.restart()


_CUBE = [(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)]
_OBJ = "".join(f"v {x} {y} {z}\n" for x, y, z in _CUBE) + "f 1 2 4 3\nf 5/1 6/1 8/1\nf -1 -3 -7 -5 -2\n"
_STL = "solid\nfacet\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid\n"
_BINARY_STL = bytes(80) + struct.pack("<I12fH", 1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0)
_FALLING = "duration = 1\ngravity = [0, 0, -10]\n[[body]]\nradius = 0.2\nposition = [0.3, 0.3, 2]\n"
_OBSTACLES = f"""{_FALLING}
[[convex]]\nname = "hull"\npoints = {[list(each) for each in _CUBE]}
[[capsule]]\nname = "rail"\nends = [[0, 0, 1.2], [4, 0, 1.2]]\nradius = 0.05\nfriction = 0.5
[[mesh]]\nname = "lid"\nvertices = [[0, 0, 1.5], [1, 0, 1.1], [0, 1, 1.1]]\ntriangles = [[0, 1, 2]]
"""


def scene_files():
    return [*sorted((DATA / "scenes").glob("*.toml")), DATA.parents[1] / "examples" / "pinball.toml"]


_LONG_SECONDS = 3


def advance(space, duration):
    """A scene may ask for hours of work. That is no hang while the engine reports, and its clock moves."""
    deadline, times = time.process_time() + _LONG_SECONDS, []

    def note(_):
        times.append(space.time)
        if time.process_time() > deadline and times[-1] > times[len(times) // 2]:
            space.stop()

    space.advance(min(duration, 10), collisions=200, progress=note)
    return space.positions, space.velocities, str(space.events)


class Scenes(Reader):
    def samples(self):
        texts = [path.read_bytes() for path in scene_files()] + [_OBSTACLES.encode()] * 6
        for data in [*texts, f"{_FALLING}[map]\nscale = 0.0254\n".encode()]:
            yield ".toml", data, [text] * 9 + [raw]
        for suffix, data in ((".obj", _OBJ.encode()), (".stl", _STL.encode()), (".stl", _BINARY_STL)):
            yield from [(suffix, data, [text, text, raw])] * 2

    def load(self, path):
        if path.suffix != ".toml":
            mesh, path = path.name, self.folder / "holder.toml"
            path.write_text(f'{_FALLING}[[mesh]]\nname = "mesh"\npath = "{mesh}"')
        return vm.scene.load(path)

    def run(self, scene, path, rng):
        assert vm.scene.loads(vm.scene.dumps(scene)) == scene, "another scene when written again"
        advance(vm.space.Space(scene), scene.duration or 1)


class Snapshots(Reader):
    def samples(self):
        for scene in [*map(vm.scene.load, scene_files()), *[vm.scene.loads(_OBSTACLES)] * 4]:
            space = vm.space.Space(scene)
            advance(space, scene.duration * 0.7)
            yield ".npz", self.written(".npz", space.save), ZIPPED
        yield from [(".npz", (DATA / "snapshot_1.npz").read_bytes(), ZIPPED)] * 3

    def load(self, path):
        return vm.space.Space.restore(path)

    def run(self, space, path, rng):
        advance(space, 1)


def zeroed(rng, data):
    return data[: rng.randrange(len(data))].ljust(len(data), b"\0")


class Demos(Reader):
    def samples(self):
        for seed, suffix in enumerate([".dm_68", ".dm_71", ".urtdemo"] * 3):
            yield (
                suffix,
                made_demos.random_demo(seed, 2 + seed).to_bytes(suffix),
                [raw, mutations.message, mutations.message, zeroed],
            )
        for name, data in made_demos.odd_demos().items():
            yield from [(".dm_68", data, [raw, mutations.message])] * (1 if name == "old entities" else 2)

    def load(self, path):
        """What one reader refuses, the other must."""
        self.twin = None
        with contextlib.suppress(vm.BadInput):
            self.twin = made_demos.twin_of(path.read_bytes())
        try:
            with contextlib.redirect_stderr(io.StringIO()):
                return vm.demos.load(path)
        except vm.BadInput as error:
            assert not self.twin or "protocol" in str(error) or path.suffix == ".urtdemo", error
            raise

    def run(self, demo, path, rng):
        if self.twin or path.suffix != ".urtdemo":  # the twin is told what a damaged header would say
            made_demos.assert_same_as_the_twin(demo, self.twin)
        whole = b"".join(demo.entities(index).tobytes() for index in range(len(demo)))
        with mock.patch("verimove.demos.entities._BATCH_ENTITIES", rng.choice([1, 30, 5000])):
            batches = copy.copy(demo).entity_batches()
            assert b"".join(each.tobytes() for _, each in batches) == whole, "other entities in other batches"
        match rng.randrange(20):
            case 0:
                table = rng.choice(["players", "entities", "commands", "config-strings"])
                out = self.folder / rng.choice(["out.csv", "out.jsonl", "out.parquet"])
                command("export", path, "--out", out, "--table", table, about=path)
            case 1:
                vm.view.animate_demo(demo, worlds.yard(), vm.view.shown_snapshots(demo, None))


class CheckedDemos(Reader):
    """Demos of runs on the arena, which stay whole, with states and settings that no server would send."""

    def samples(self):
        world = vm.maps.arena()
        for seed, mod in enumerate(["baseq3", "defrag", "baseq3"]):
            states = made_runs.honest(world, seed, 20 * (1 + seed))
            yield ".dm_68", made_runs.demo_bytes(world, states, 1 + seed, gamename=mod), [mutations.message]

    def load(self, path):
        with contextlib.redirect_stderr(io.StringIO()):
            return vm.demos.load(path)

    def run(self, demo, path, rng):
        if len(demo):
            words = demo.states.view(np.int32)
            for _ in range(rng.randrange(8)):
                words[rng.randrange(len(words))] = rng.choice(
                    [0x7FC00000, 0x7F800000, 0x7FFFFFFF, -1, 1 << 30, 1]
                )
        module = rng.choice([None, None, toy_game.build()])
        with contextlib.suppress(vm.BadInput):
            report = vm.verify.check_demo(demo, module=module, any_module=True, effort=0.001, threads=1)
            assert report.gaps - report.explained == sum(each.gaps for each in report.stretches)


READERS = {
    "map": Maps,
    "pk3": Pk3s,
    "module": Modules,
    "assembler": Texts,
    "recording": Recordings,
    "game-snapshot": GameSnapshots,
    "demo": Demos,
    "checked-demo": CheckedDemos,
    "scene": Scenes,
    "snapshot": Snapshots,
}

"""Whole frames on a map, with each oracle held to every call of its function."""

import hashlib
from collections.abc import Callable, Iterator

import numpy as np

from verimove.errors import BadInput
from verimove.layouts import ANGLES
from verimove.maps import MASK_PLAYERSOLID, World
from verimove.oracles.urt import ORACLES, Command, Trace, codes, functions
from verimove.qvm import Module
from verimove.qvm.probe import Call, Memory, Probe
from verimove.verify.urt import outings
from verimove.verify.urt.bench import POINTER_FIELDS, without_source
from verimove.verify.urt.catching import Catcher, Caught
from verimove.verify.urt.judging import judge
from verimove.verify.urt.report import CompositionReport, FunctionReport
from verimove.verify.urt.scene import FRAME, FRAME_SPAN, STATE_SPAN

# Of the state after every frame on the arena, from 4.3.4. It covers the code that has no oracle, as far as
# these runs show it.
_ARENA_STATES = "0e674ef1fbc0aa880b40c031bb56545966be080c411021355af25eda12129c5e"
_FRAME_STEPS = 1_000_000
_NEW_PLAYER = {
    "gravity": 800,
    "speed": 220,
    "ground": codes.NOTHING,
    "view_height": 38,
    "stamina": 30_000,
    "health": 100,
    "wall_jump_limit": 3,
}


def compose(module: Module, world: World | None, progress: Callable[[int, int], None]) -> CompositionReport:
    on_arena = world is None
    plans = outings.on_the_arena() if world is None else outings.on_a_map(world)
    world = world or outings.arena_with_ladders()
    player = _Player(module, world)
    problems = []
    try:
        for done, outing in enumerate(plans):
            progress(done, len(plans))
            player.play(outing)
    except BadInput as error:
        problems.append(f"{player.where}: {without_source(error, module)}")
    else:
        progress(len(plans), len(plans))
    counts = list(player.counts.values())
    states = player.states.hexdigest()
    if on_arena and not problems:
        problems += [f"{each.name} is never called on the arena" for each in counts if not each.caught]
        if states != _ARENA_STATES:
            problems.append("the states on the arena are not those of Urban Terror 4.3.4")
    labels = [outing.label for outing in plans]
    return CompositionReport(world.name, world.sha256, labels, player.frames, states, counts, problems)


def _commands(outing: outings.Outing) -> Iterator[Command]:
    time = 0
    pitch = 0.0
    yaw = outing.yaw
    for hold in outing.holds:
        for _ in range(hold.frames):
            time = time + hold.msec
            pitch = pitch + hold.look_down
            yaw = yaw + hold.turn
            angles = int(pitch * ANGLES / 360), int(yaw * ANGLES / 360), 0
            yield Command(time, angles, hold.buttons, 0, hold.forward, hold.right, hold.up)


class _Player:
    def __init__(self, module: Module, world: World) -> None:
        self.counts = {function: FunctionReport(function.name, function.target) for function in ORACLES}
        self.frames = 0
        self.states = hashlib.sha256()
        self.where = ""
        self._world = world
        self._probe = Probe(module, lenient=True)
        self._probe.record(functions.TRACE.target, self._trace)
        self._probe.record(functions.CONTENTS.target, self._contents)
        self._probe.record(functions.SNAP.target, self._snap)
        self._scene = Catcher(self._probe, self._judge).scene

    def play(self, outing: outings.Outing) -> None:
        scene = self._scene
        scene.write(STATE_SPAN[0], bytes(STATE_SPAN[1]))
        scene.set({**_NEW_PLAYER, "position": outing.origin, "type": outing.type})
        for frame, command in enumerate(_commands(outing)):
            self.where = f"run {outing.label!r}, frame {frame}"
            scene.write(FRAME, bytes(FRAME_SPAN[1]))
            scene.set(
                {**POINTER_FIELDS, "command": command, "mask": MASK_PLAYERSOLID, "physics": outing.physics}
            )
            self._probe.call(functions.PMOVE.target, FRAME, steps=_FRAME_STEPS)
            self.states.update(scene.read(*STATE_SPAN))
            self.frames += 1

    def _judge(self, caught: Caught) -> None:
        if count := self.counts.get(caught.function):
            count.caught += 1
            if disagreement := judge(ORACLES[caught.function], caught):
                count.disagreements += 1
                count.first_disagreement = count.first_disagreement or f"{self.where}: {disagreement}"

    def _trace(self, call: Call, memory: Memory) -> int:
        start, mins, maxs, end = (memory.floats(pointer, 3) for pointer in call.arguments[1:5])
        hit = self._world.trace(start, end, mins, maxs, call.arguments[6]).item()
        all_solid, start_solid, fraction, end, normal, distance, surface, contents, entity = hit
        answer = Trace.of(
            all_solid=all_solid,
            start_solid=start_solid,
            fraction=fraction,
            end=end,
            normal=normal,
            distance=distance,
            surface=surface,
            contents=contents,
            entity=entity,
        )
        memory.write(call.arguments[0], bytes(answer))
        return 0

    def _contents(self, call: Call, memory: Memory) -> int:
        return int(self._world.contents(memory.floats(call.arguments[0], 3)))

    def _snap(self, call: Call, memory: Memory) -> int:
        """Adding 0 turns -0 into 0, as the engine's way through an integer does."""
        with np.errstate(all="ignore"):
            memory.write(call.arguments[0], np.rint(memory.floats(call.arguments[0], 3)) + 0)
        return 0

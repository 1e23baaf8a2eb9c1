"""Whole frames of Pmove on a map, in which every call of a function is compared with its oracle.

The report calls this part the composition.
"""

import hashlib
from collections.abc import Iterator
from functools import partial

import numpy as np

from verimove.errors import BadInput, cause_of
from verimove.layouts import ANGLES
from verimove.maps import MASK_PLAYERSOLID, World
from verimove.oracles.urt import ORACLES, Trace, UserCmd, codes, functions
from verimove.qvm import Module
from verimove.qvm.probe import Call, Memory, Probe
from verimove.verify.campaign import Campaign
from verimove.verify.urt import scenarios
from verimove.verify.urt.player_memory import PMOVE_ADDRESS, PMOVE_BYTES, STATE_ADDRESS, STATE_BYTES
from verimove.verify.urt.probe_harness import POINTER_FIELDS
from verimove.verify.urt.record_replay import CallRecorder, RecordedCall, find_disagreement
from verimove.verify.urt.report import CompositionReport, FunctionReport

# Of the state after every frame on the arena, from 4.3.4. It covers the code that has no oracle, as far as
# these runs show it.
_ARENA_STATES = "0e674ef1fbc0aa880b40c031bb56545966be080c411021355af25eda12129c5e"
_FRAME_STEPS = 1_000_000
_RULES = {"gravity": 800, "speed": 220, "wall_jump_limit": 3}
_NEW_PLAYER = {"ground": codes.ENTITYNUM_NONE, "view_height": 38, "stamina": 30_000, "health": 100}


def run_whole_frames(module: Module, world: World | None, campaign: Campaign) -> CompositionReport:
    """Play the scenarios of a world, or with None those of the arena, whose states must be 4.3.4's."""
    on_arena = world is None
    plans = scenarios.on_the_arena() if world is None else scenarios.on_a_map(world)
    world = world or scenarios.arena_with_ladders()
    runner = _FrameRunner(module, world)
    problems = []
    try:
        list(campaign.run([partial(runner.play, scenario) for scenario in plans], "whole frames"))
    except BadInput as error:
        problems.append(f"{runner.where}: {cause_of(error, module.source)}")
    counts = list(runner.counts.values())
    states = runner.states.hexdigest()
    if on_arena and not problems:
        problems += [f"{each.name} is never called on the arena" for each in counts if not each.caught]
        if states != _ARENA_STATES:
            problems.append("the states on the arena are not those of Urban Terror 4.3.4")
    labels = [scenario.label for scenario in plans]
    return CompositionReport(world.name, world.sha256, labels, runner.frames, states, counts, problems)


def _commands(scenario: scenarios.UrtScenario) -> Iterator[UserCmd]:
    time = 0
    pitch = 0.0
    yaw = scenario.yaw
    for keys in scenario.holds:
        for _ in range(keys.frames):
            time += keys.msec
            pitch += keys.look_down
            yaw += keys.turn
            angles = int(pitch * ANGLES / 360), int(yaw * ANGLES / 360), 0
            yield UserCmd(time, angles, keys.buttons, 0, keys.forward, keys.right, keys.up)


class _FrameRunner:
    """Plays scenarios in turn. It answers the module's system calls from the world, and hashes the states."""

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
        self._player = CallRecorder(self._probe, self._check_call).player

    def play(self, scenario: scenarios.UrtScenario) -> None:
        player = self._player
        player.write(STATE_ADDRESS, bytes(STATE_BYTES))
        player.set(_RULES | _NEW_PLAYER | {"position": scenario.origin, "type": scenario.type})
        pmove = {**POINTER_FIELDS, "mask": MASK_PLAYERSOLID, "physics": scenario.physics}
        for frame, command in enumerate(_commands(scenario)):
            self.where = f"run {scenario.label!r}, frame {frame}"
            player.write(PMOVE_ADDRESS, bytes(PMOVE_BYTES))
            player.set(pmove | {"command": command})
            self._probe.call(functions.PMOVE.target, PMOVE_ADDRESS, steps=_FRAME_STEPS)
            self.states.update(player.read(STATE_ADDRESS, STATE_BYTES))
            self.frames += 1

    def _check_call(self, recorded: RecordedCall) -> None:
        if count := self.counts.get(recorded.function):
            count.caught += 1
            if disagreement := find_disagreement(ORACLES[recorded.function], recorded):
                count.disagreements += 1
                count.first_disagreement = count.first_disagreement or f"{self.where}: {disagreement}"

    def _trace(self, call: Call, memory: Memory) -> int:
        start, mins, maxs, end = (memory.floats(pointer, 3) for pointer in call.arguments[1:5])
        hit = self._world.trace(start, end, mins, maxs, call.arguments[6]).item()
        memory.write(call.arguments[0], bytes(Trace.of(*hit)))  # its fields are in the same order
        return 0

    def _contents(self, call: Call, memory: Memory) -> int:
        return int(self._world.contents(memory.floats(call.arguments[0], 3)))

    def _snap(self, call: Call, memory: Memory) -> int:
        """Adding 0 turns -0 into 0, as the engine's way through an integer does."""
        with np.errstate(all="ignore"):
            memory.write(call.arguments[0], np.rint(memory.floats(call.arguments[0], 3)) + 0)
        return 0

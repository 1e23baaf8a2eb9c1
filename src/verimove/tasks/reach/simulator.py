"""`Simulator`: one player, whom the search's kernels step, save and load.

The kernels call those three by address, so they are the same for movement alone, which is here, and for a
whole game, which is in `game_simulator.py`.
"""

import math
from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry
from verimove.layouts import SURF_SLICK, Command, PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import call_address, copy, view
from verimove.lowlevel.structs import Elsewhere, Inline, Int64, Ptr, Struct, UInt8, Vec3, allocate
from verimove.maps import TraceScratch
from verimove.maps.collision import Tracer
from verimove.movement import NONE_REFUSED, MoveJob, Workspace, state_bits
from verimove.tasks.reach.controller import Controller
from verimove.tasks.reach.goals import GoalData
from verimove.tasks.reach.problem import Problem

ENDED = -1  # what a step returns if the model refuses the player, or the game ends
MAX_TARGETS = 16
_STATE_BYTES = PlayerState.dtype.itemsize
_TURN_MARGIN = 2 * math.tau / 65536  # for the rounding of a command's angles


class SimulatorData(Struct):
    """A `Simulator` as kernels see it. Each of its functions takes this struct and two integers."""

    step: Int64  # plays `command`, and returns the timer's events or ENDED
    save: Int64  # (offset, room): moves the state to `states`. Returns its bytes, and `ps` is then void
    load: Int64  # (offset, bytes)
    is_blocked: Int64  # (whether crouched): whether an entity lies between the player and `sweep_end`
    rules: Int64  # the address of what only those functions know
    states: Ptr[UInt8]
    ps: Annotated[PlayerState, Elsewhere()]
    tracer: Annotated[Tracer, Elsewhere()]
    command: Command
    sweep_end: Vec3
    timer_msec: int  # the time that the game gave, after a step that finished a run
    controller: Controller
    goals: GoalData
    nominal_speed: float
    min_height: float
    has_slick: bool  # some surface of the map is
    # The rest stay 0 without a game.
    moved: int  # a bit for each door or button that was out of its place at the last `save`
    seeks_grenade: bool  # whether that also looks where the player's grenade is,
    grenade: Vec3
    weapons_stat: int  # the index in `stats` of the weapons that a player has, if they are Quake 3's
    use_buttons: int  # that work a door, a button or an item
    target_count: int
    targets: Annotated[Ptr[Vec3], Inline(MAX_TARGETS)]  # the centres of entities that a shot sets off


class _MovementRules(Struct):
    job: Annotated[MoveJob, Elsewhere()]
    move_all: Int64


@entry("the search's movement")
def _step(simulator: SimulatorData, _: int, __: int) -> int:
    rules = view(_MovementRules, simulator.rules)
    rules.job.tickets[0] = 0
    return 0 if call_address(rules.move_all, rules.job, 0, 1) == NONE_REFUSED else ENDED


@entry("the search's saving")
def _save(simulator: SimulatorData, offset: int, room: int) -> int:
    if room >= _STATE_BYTES:
        copy(view(PlayerState, simulator.states + offset), simulator.ps)
    return _STATE_BYTES


@entry("the search's loading")
def _load(simulator: SimulatorData, offset: int, _: int) -> int:
    copy(simulator.ps, view(PlayerState, simulator.states + offset))
    return 0


class Simulator:
    """Plays a problem's player under its model, for one thread. `data` is its `SimulatorData`."""

    usual_state_bytes = _STATE_BYTES

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.data = allocate(SimulatorData, 1)
        self._scratch = TraceScratch(problem.world)
        self.data["tracer"] = address_of(self._scratch.tracer)
        self.data["goals"], self._goal_shapes = problem.goals.data()
        self.data["nominal_speed"] = problem.nominal_speed
        self.data["min_height"] = problem.min_height
        self.data["has_slick"] = (problem.world.bsp.shaders["surface_flags"] & SURF_SLICK).any()
        self._fill_controller(self.data["controller"])
        self._bind()

    def _fill_controller(self, controller: Array) -> None:
        problem = self.problem
        controller["key_sets"] = address_of(problem.calibration.key_sets)
        controller["key_set_count"] = len(problem.calibration.key_sets)
        controller["pitch_offset"] = problem.model.pitch_offset
        bits = state_bits(problem.model._game)
        controller["jump_held_flag"] = bits.jump_held
        controller["teleport_bit"] = bits.teleport
        controller["msec"] = problem.msec
        controller["running_speed"] = max(problem.start["speed"][0], 1)
        turn = math.radians(problem.limits.turn_rate) * problem.msec / 1000
        controller["max_turn"] = min(max(turn - _TURN_MARGIN, 0), math.tau)
        controller["is_urban_terror"] = problem.is_urban_terror
        controller["snaps"] = problem.calibration.snaps
        controller["whole_keys"] = problem.limits.whole_keys

    def _bind(self) -> None:
        """Point `data` at the player's state, and at the functions that work on it."""
        world, model = self.problem.world, self.problem.model
        self._state = self.problem.start.copy()
        self._kernel = model._borrow_kernel(1, world._variant)
        self._settings = model._settings_table({}, 1)
        self._workspace = Workspace(world)
        batch = self._state, self.data["command"][None], self._settings
        self._workspace.bind_in_place(world, self._kernel, batch, 1)
        fields = address_of(self._workspace.jobs[0]), self._kernel.move_all.address
        self._rules = np.array([fields], _MovementRules.dtype)
        self.data["rules"] = address_of(self._rules)
        self.data["ps"] = address_of(self._state)
        self.data[["step", "save", "load"]] = _step.address, _save.address, _load.address

    def reset(self) -> None:
        """Put the player at the start."""
        self._state[:] = self.problem.start

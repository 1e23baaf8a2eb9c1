"""`Quake3`: the built-in model of baseq3's movement."""

import dataclasses
import json
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.layouts import ENTITY_NONE
from verimove.lowlevel.bounds import address_of
from verimove.movement.arguments import PLAYER_STATE, as_settings
from verimove.movement.built_in import BuiltInModel
from verimove.movement.quake3 import batch, codes
from verimove.movement.quake3.ground import DEFAULT_VIEWHEIGHT
from verimove.movement.quake3.player_loop import ModelData
from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS
from verimove.movement.runner import ModelKernel


@dataclasses.dataclass(frozen=True, kw_only=True)
class Quake3(BuiltInModel):
    """Quake 3's player movement, as a model. The defaults are the game's.

    `arithmetic` names a whole engine's: "ioquake3", "quake3e" or "openarena". It sets both `snap` and
    `collision`, and the model keeps only those two.

    `snap` is how the velocity is rounded after each step: "even" (the default: ties to even, and never -0),
    "rint" (the same, but keeping -0), "away" (ties away from zero) or "none". `trig` is how sines are
    computed: in "double" and then rounded, or with "sinf". `collision` is None to move in each world as it
    is, or else "ioquake3" or "quake3e" to move in it with that engine's collision.

    With `triggers`, the map's jump pads, teleporters and deadly triggers act on the player after each
    command, as in baseq3. A player who dies has the `pm_type` PM_DEAD, and does not respawn.

    `accelerate`, `air_accelerate`, `water_accelerate` and `fly_accelerate` are the speed gained in a second,
    as a multiple of the wished speed. `friction`, `water_friction`, `flight_friction` and
    `spectator_friction` are the speed lost in a second, as a multiple of the present speed; on the ground,
    that counts as at least `stop_speed`. `duck_scale` and `swim_scale` are shares of the top speed.
    `jump_speed` and `stop_speed` are in units a second, and `step_size` is in units. `min_walk_normal` is
    the least z of the normal of walkable ground. `overclip` multiplies the part of a velocity that a surface
    removes. Gravity and the top speed are fields of each state.

    `BadInput` is raised for an unknown choice, or a number that is not a finite binary32.
    """

    accelerate: float = 10.0
    air_accelerate: float = 1.0
    water_accelerate: float = 4.0
    fly_accelerate: float = 8.0
    friction: float = 6.0
    water_friction: float = 1.0
    flight_friction: float = 3.0
    spectator_friction: float = 5.0
    stop_speed: float = 100.0
    duck_scale: float = 0.25
    swim_scale: float = 0.5
    jump_speed: float = 270.0
    step_size: float = 18.0
    min_walk_normal: float = 0.7
    overclip: float = 1.001

    default_settings: ClassVar[Mapping[str, Array]] = as_settings(batch.SETTINGS)  # type: ignore[misc]

    def _describe(self) -> dict[str, str]:
        """Return what a recording stores of the model: its parameters as JSON, under the key "model"."""
        return {"model": json.dumps(self._keywords(), default=float)}

    def _spawn_state(self) -> Array:
        state = np.zeros((), PLAYER_STATE)
        state["pm_flags"] = codes.PMF_RESPAWNED | codes.PMF_TIME_KNOCKBACK
        state["pm_time"] = 100
        state["gravity"] = 800
        state["speed"] = 320
        state["viewheight"] = DEFAULT_VIEWHEIGHT
        state["groundEntityNum"] = ENTITY_NONE
        state["legsAnim"] = codes.LEGS_IDLE
        state["torsoAnim"] = codes.TORSO_STAND
        state["stats"][codes.STAT_HEALTH] = 125
        state["stats"][codes.STAT_MAX_HEALTH] = 100
        state["stats"][codes.STAT_WEAPONS] = 1 << codes.WP_GAUNTLET | 1 << codes.WP_MACHINEGUN
        state["ammo"][[codes.WP_GAUNTLET, codes.WP_GRAPPLING_HOOK]] = -1  # which never runs out
        state["ammo"][codes.WP_MACHINEGUN] = 100
        state["weapon"] = codes.WP_MACHINEGUN
        return state

    def _make_kernel(self) -> ModelKernel:
        data = np.zeros(1, ModelData.dtype)
        sines = self._fill_in(data)
        move_all = batch.move_all_with_triggers if self.triggers else batch.move_all
        return ModelKernel(move_all, address_of(data), (data, sines), triggers=self._trigger_game)

    def _refusal(self, kernel: ModelKernel, player: int, state: Array) -> BadInput:
        return BadInput(
            f"player {player} cannot be played: "
            f"its weapon ({state['weapon']}) must be 0 to {AMMO_SLOTS - 1}, "
            f"its holdable item ({state['stats'][codes.STAT_HOLDABLE_ITEM]}) 0 to {len(ITEM_TAGS) - 1}, "
            "and with pmove_fixed, its pmove_msec at least 1"
        )

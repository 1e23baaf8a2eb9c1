"""`UrbanTerror`: the built-in model of Urban Terror 4.3.4's movement."""

import dataclasses
import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeVar

import numpy as np

from verimove.arguments import Array, require_type
from verimove.errors import BadInput
from verimove.layouts import ENTITY_NONE, URBAN_TERROR_PITCH_OFFSET
from verimove.lowlevel.bounds import address_of
from verimove.movement.arguments import PLAYER_STATE, as_number, as_settings, sub_step_settings
from verimove.movement.built_in import BuiltInModel
from verimove.movement.quake3.ground import DEFAULT_VIEWHEIGHT
from verimove.movement.runner import ModelKernel
from verimove.movement.urban_terror import batch, codes
from verimove.movement.urban_terror.context import Settings, make_tables
from verimove.movement.urban_terror.pmove import SHORT_STEP_MSEC
from verimove.movement.urban_terror.weapon_table import (
    MAX_MODES,
    NO_SLOT,
    SLOTS,
    WEAPON_COUNT,
    playable_slots,
)

MODULE_SHA256 = "a589351dfe517470a1b121dd2164714987d9e4577bf00c6486e1540035d7a79d"  # of its qagame.qvm
_Value = TypeVar("_Value")
_TITLE = "Urban Terror"
_PHYSICS = {"8": "8ms", "66": "66ms", "1": "8ms", "0": "66ms"}  # the last two as the setting has them
_MAX_STEP_SIZE = 32  # a step takes its height off the box, and a swimmer's is only 34 tall


@dataclasses.dataclass(frozen=True, kw_only=True)
class UrbanTerror(BuiltInModel):
    """Urban Terror 4.3.4's player movement, as a model that needs no module. The defaults are the game's.

    It gives the same bits as `from_qvm` does with that game's module, and has the same settings. `cvars` may
    change `g_walljumps` and `g_stamina`. `physics` is "8ms" or "66ms": the longest step of a frame, for runs
    that do not give that setting.

    With `triggers`, the map's jump pads, teleporters and deadly triggers act on the player after each
    command, as in this game's free-for-all.

    `arithmetic`, `collision`, `snap` and `trig` are as for `Quake3`. So are the constants
    `accelerate`, `air_accelerate`, `water_accelerate`, `fly_accelerate`, `friction`, `water_friction`,
    `spectator_friction`, `stop_speed`, `duck_scale`, `swim_scale`, `jump_speed`, `step_size`,
    `min_walk_normal` and `overclip`. Here `step_size` is at most 32, and `overclip` applies only to a
    velocity that points into a surface.

    `BadInput` is raised for an unknown cvar or choice, or a number that is out of range.
    """

    cvars: Mapping[str, float | str] = dataclasses.field(default_factory=dict, hash=False, kw_only=False)
    physics: str | int = "8ms"
    accelerate: float = 5.0
    air_accelerate: float = 1.0
    water_accelerate: float = 4.0
    fly_accelerate: float = 8.0
    friction: float = 4.0
    water_friction: float = 1.0
    spectator_friction: float = 5.0
    stop_speed: float = 100.0
    duck_scale: float = 0.45
    swim_scale: float = 0.5
    jump_speed: float = 270.0
    step_size: float = 18.0
    min_walk_normal: float = 0.7
    overclip: float = 1.001
    _switches: tuple[str, ...] = dataclasses.field(default=(), init=False, repr=False)  # further settings

    pitch_offset = URBAN_TERROR_PITCH_OFFSET

    def __post_init__(self, arithmetic: str | None) -> None:
        super().__post_init__(arithmetic)
        if not 0 <= self.step_size <= _MAX_STEP_SIZE:
            raise BadInput(f"step_size must be from 0 to {_MAX_STEP_SIZE}, not {self.step_size!r}")
        physics = _PHYSICS.get(str(self.physics).lower().removesuffix("ms").strip())
        if physics is None:
            raise BadInput(f"{_TITLE}: its physics are 8ms and 66ms, not {self.physics!r:.60}")
        vars(self).update(cvars=_cvar_values(self.cvars), physics=physics)

    @functools.cached_property
    def _own_settings(self) -> dict[str, int]:
        """Every word of `Settings`."""
        physics = np.asarray(sub_step_settings(self.physics, _TITLE)).item()
        cvars = {name: int(value) for name, value in self.cvars.items()}
        return batch.SETTINGS | batch.SWITCHES | cvars | {"physics": physics}

    @functools.cached_property
    def default_settings(self) -> Mapping[str, Array]:  # type: ignore[override]
        """The name of each setting that `run` and `record` take, with its default."""
        return as_settings({name: self._own_settings[name] for name in (*batch.SETTINGS, *self._switches)})

    def _with_switches(self, names: Iterable[str]) -> Self:
        """The same model, in which these of `batch.SWITCHES` are settings too."""
        extended = dataclasses.replace(self)
        vars(extended).update(_switches=tuple(dict.fromkeys([*self._switches, *names])))
        return extended

    def _on_server(self, cvars: Mapping[str, float]) -> Self:
        """The same model with a server's values of those cvars that it has left at their defaults."""
        changed = {name: value for name, value in self.cvars.items() if value != batch.CVARS[name]}
        return dataclasses.replace(self, cvars={**cvars, **changed})

    def _settings_table(self, given: dict[str, Any], players: int) -> Array:
        """As any model's, after turning names of physics into numbers."""
        if "physics" in given:
            given = given | {"physics": sub_step_settings(given["physics"], _TITLE)}
        return super()._settings_table(given, players)

    def _describe(self) -> dict[str, str]:
        """The parameters and the cvars, as JSON. "game" tells the parameters from Quake 3's."""
        keywords = {"game": "urt", "physics": self.physics} | self._keywords()
        return {"model": json.dumps(keywords, default=float), "cvars": json.dumps(self.cvars)}

    def _spawn_state(self) -> Array:
        state = np.zeros((), PLAYER_STATE)
        state["gravity"] = 800
        state["speed"] = 220
        state["viewheight"] = DEFAULT_VIEWHEIGHT  # Quake 3's, until the first step
        state["groundEntityNum"] = ENTITY_NONE
        state["stats"][codes.STAT_STAMINA] = 30000
        state["stats"][codes.STAT_HEALTH] = 100
        return state

    def _make_kernel(self) -> ModelKernel:
        data = np.zeros(1, batch.UrtData.dtype)
        sines = self._fill_in(data)
        tables = make_tables()
        data["tables"] = address_of(tables)
        for name, value in self._own_settings.items():
            data["settings"][name] = value
        varied = [list(Settings.__annotations__).index(name) for name in self.default_settings]
        data["varied_count"] = len(varied)
        data["varied"][0, : len(varied)] = varied
        move_all = batch.move_all_with_triggers if self.triggers else batch.move_all
        return ModelKernel(move_all, address_of(data), (data, sines, tables), triggers=self._trigger_game)

    def _refusal(self, kernel: ModelKernel, player: int, state: Array) -> BadInput:
        index = int(state["weapon"])
        if not NO_SLOT <= index < SLOTS:
            return BadInput(
                f"player {player} cannot be played: its weapon ({index}) must be the index of a slot of "
                f"powerups, {NO_SLOT} to {SLOTS - 1}"
            )
        slots = np.append(state["powerups"], state["persistant"][codes.PERS_BEFORE_SLOTS])
        names = [*(f"powerups[{at}]" for at in range(SLOTS)), f"persistant[{codes.PERS_BEFORE_SLOTS}]"]
        odd = ", ".join(
            f"{names[at]} is {slots[at]:#x}" for at in np.flatnonzero(playable_slots(slots) != slots)
        )
        return BadInput(
            f"player {player} cannot be played, since it holds a slot that the game has no rules for: {odd}. "
            f"A slot's lowest byte is a weapon below {WEAPON_COUNT}, and its third a mode below {MAX_MODES}. "
            "A weapon with no magazine has neither rounds nor a mode"
        )


def settings_shown(states: Array) -> dict[str, int]:
    """The settings that a player's states betray. A step of over 8 ms means that its `physics` is 66 ms."""
    return {"physics": 0} if (states["persistant"][:, codes.PERS_STEP_MSEC] > SHORT_STEP_MSEC).any() else {}


def movement_cvars(cvars: Mapping[str, _Value]) -> dict[str, _Value]:
    """Those of a game's `cvars` that `UrbanTerror` takes."""
    return {name: value for name, value in cvars.items() if name.lower() in batch.CVARS}


def _cvar_values(given: Mapping[str, float | str] | None) -> dict[str, float | str]:
    """Check the given cvars, and return them with the defaults of the others."""
    values: dict[str, float | str] = {name: float(default) for name, default in batch.CVARS.items()}
    require_type(given or {}, "cvars", Mapping)
    for name, value in (given or {}).items():
        if str(name).lower() not in values:
            raise BadInput(f"{_TITLE}'s movement has no cvar {name}, only: {', '.join(values)}")
        number = as_number(value)
        if isinstance(number, str) or not abs(number) < 1 << 31:
            raise BadInput(f"the cvar {name} must be a number that fits in 32 bits")
        values[name.lower()] = number
    return values

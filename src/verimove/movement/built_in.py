"""What the built-in models have in common: their arithmetic, their constants and their kernels."""

import dataclasses
import functools
import numbers
from abc import abstractmethod
from typing import Any, Literal

import numpy as np

from verimove import arithmetic, maps
from verimove.arguments import Array, flag
from verimove.arithmetic import Snap, resolve_arithmetic, sine_table
from verimove.compiled import Variant
from verimove.errors import BadInput
from verimove.lowlevel.bounds import address_of
from verimove.movement.model import Model
from verimove.movement.quake3.context import Quake3Rules
from verimove.movement.runner import ModelKernel

_LARGEST = float(np.finfo(np.float32).max)
_CHOICES = {"snap": arithmetic.SNAPS, "trig": arithmetic.TRIGS}


@dataclasses.dataclass(frozen=True, kw_only=True)
class BuiltInModel(Model):
    """A model whose rules are our own kernels. A subclass has a field for each of its `Quake3Rules`."""

    arithmetic: dataclasses.InitVar[str | None] = None
    collision: maps.Collision | None = None
    snap: Snap | None = None
    trig: Literal["double", "sinf"] = "double"
    triggers: bool = False

    def __post_init__(self, arithmetic: str | None) -> None:
        collision, snap = resolve_arithmetic(arithmetic, self.collision, self.snap)
        vars(self).update(collision=collision, snap=snap, triggers=flag(self.triggers, "triggers"))
        for name, value in self._rules().items():
            if name in _CHOICES:
                if value not in _CHOICES[name]:
                    raise BadInput(f"{name} is one of {', '.join(_CHOICES[name])}, not {value!r}")
            elif not (isinstance(value, numbers.Real) and abs(float(value)) <= _LARGEST):
                raise BadInput(f"{name} must be a finite binary32 number, not {value!r}")

    def _rules(self) -> dict[str, Any]:
        """The parameters of the movement itself, as `Quake3Rules` has them."""
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if name in Quake3Rules.__annotations__}

    def _has_changed_constants(self) -> bool:
        """Whether any constant differs from the game's."""
        usual = type(self)()._rules()
        return any(value != usual[name] for name, value in self._rules().items() if name not in _CHOICES)

    def _keywords(self) -> dict[str, Any]:
        """What a recording stores of the model.

        `triggers` is there only if it is on, since a release that lacks a keyword refuses the recording.
        """
        return self._rules() | ({"triggers": True} if self.triggers else {})

    @property
    def _trigger_game(self) -> maps.GameName | None:
        """The game whose triggers it touches, if any."""
        return self._game if self.triggers else None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached kernel, which holds addresses."""
        return dataclasses.asdict(self)

    def _fill_in(self, data: Array) -> Array:
        """Fill in a `ModelData`. Return the table of sines, which the caller must keep alive."""
        table = sine_table(self.trig)
        data["sines"] = address_of(table)
        for name, value in self._rules().items():
            data["rules"][name] = _CHOICES[name].index(value) if name in _CHOICES else value
        return table

    @abstractmethod
    def _make_kernel(self) -> ModelKernel:
        """The kernel for worlds with ioquake3's collision."""

    @functools.cached_property
    def _kernel(self) -> ModelKernel:
        return self._make_kernel()

    def _borrow_kernel(self, threads: int, variant: Variant | None) -> ModelKernel:
        if variant is None:
            return self._kernel
        move_all, data_address, arrays, _, triggers = self._kernel
        return ModelKernel(move_all.compiled_for(variant), data_address, arrays, variant, triggers)

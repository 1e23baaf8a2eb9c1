"""A model whose rules are a module's own code."""

import copy
import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, integer
from verimove.arithmetic import turns
from verimove.errors import BadInput
from verimove.game import SAME_ANGLE
from verimove.lowlevel.structs import allocate
from verimove.maps import World, words
from verimove.movement import runner
from verimove.movement.arguments import PLAYER_STATE, as_settings
from verimove.movement.model import Model
from verimove.movement.modules import batch, calling, host
from verimove.movement.modules.profile import Conditions, Profile
from verimove.qvm import EngineName, Module, fault_of, open_engine

STEPS_A_FRAME = 1_000_000_000
_OWN = -1  # as the setting `physics`: that of the model
_SUB_STEPS = {"66ms": 0, "8ms": 1}  # the values of Urban Terror's setting `physics`


class ModuleModel(Model):
    """`physics` is None, one of the profile's names, or the default of a setting of that name."""

    def __init__(
        self,
        module: Module,
        profile: Profile,
        cvars: calling.Cvars,
        engine: EngineName,
        physics: str | int | None = None,
        steps: int = STEPS_A_FRAME,
    ) -> None:
        self.module = module
        self.profile = profile
        self.engine = engine
        self.cvars = calling.cvar_values(module, profile, cvars)
        self.pitch_offset = profile.pitch_offset
        self._made_with = (cvars, engine, physics, steps)
        defaults = {name: each.default for name, each in profile.settings.items()}
        self.physics: str | None = None
        if profile.physics:
            defaults["physics"] = _OWN
            if physics is not None:
                self.physics = [*profile.physics, None][self._numbered(physics).item()]
            if self.physics:
                self.cvars[profile.switch] = calling.as_number(profile.physics[self.physics].value)
        elif physics is not None:
            if "physics" not in defaults:
                raise BadInput(f"{module.source}: it has no switch of physics, so no physics {physics!r}")
            defaults["physics"] = self._sub_steps(physics).item()
        self.default_settings = as_settings(defaults)
        if not module.is_function(profile.entry):
            raise BadInput(
                f"{module.source}: instruction {profile.entry}, the profile's entry, starts no function"
            )
        self._call, steady = calling.lay_out(module, profile)
        self._patches = calling.patches_of(module, profile, self.cvars, self.physics, self._call)
        self._engine = open_engine(module, engine, steady, SAME_ANGLE)
        self._call["run"], self._call["program"] = self._engine.prepare(profile.entry)
        self._call["steps"] = integer(steps, "steps", 1, 1 << 62)
        self._turns = turns("double")  # the hosts hold only its address
        self._idle: list[tuple[Array, list[Array]]] = []

    def __repr__(self) -> str:
        return f"<{self.profile.title} from {self.module.source}, {self.cvars}>"

    def __reduce__(self) -> tuple[object, ...]:
        return ModuleModel, (self.module, copy.deepcopy(self.profile), *self._made_with)

    def describe(self) -> dict[str, str]:
        return {"qvm_sha256": self.module.sha256, "cvars": json.dumps(self.cvars)}

    def spawn(
        self,
        world: World,
        n: int = 1,
        *,
        origin: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        physics: ArrayLike | None = None,
    ) -> Array:
        """As any model's. `physics` is one name, or one a player."""
        states = super().spawn(world, n, origin=origin, angles=angles)
        if physics is None:
            return states
        if not self.profile.physics:
            raise BadInput(f"{self.module.source}: it has no switch of physics to spawn a player by")
        kinds = np.concatenate([self._born_under(name) for name in (*self.profile.physics, self.physics)])
        chosen: Array = kinds[np.broadcast_to(self._numbered(physics), len(states))]
        for name in ("origin", "viewangles", "delta_angles"):
            chosen[name] = states[name]
        return chosen

    def _numbered(self, physics: Any) -> Array:
        """Names, or their places among the profile's, as int32."""
        names = [name.lower() for name in self.profile.physics]
        given = np.asarray(physics)
        if given.dtype.kind in "UO":
            texts, which = np.unique(given.astype(str), return_inverse=True)
            places = [names.index(text.lower()) if text.lower() in names else len(names) for text in texts]
            given = np.array(places, int)[which].reshape(given.shape)
        numbers = words(given, "physics")
        if ((numbers < _OWN) | (numbers >= len(names))).any():
            raise BadInput(
                f"{self.module.source}: its physics are {' and '.join(names)}, not {physics!r:.60}"
            )
        return numbers

    def _sub_steps(self, physics: Any) -> Array:
        """The setting's values, as int32, from themselves or from their names."""
        given = np.asarray(physics)
        if given.dtype.kind not in "UO":
            values = words(physics, "physics")
            # The module would take 66 for 8 ms. It is given as it is only in int32, as recordings hold it.
            return values if given.dtype == np.int32 else values * (values != 66)
        names = [str(each).lower().removesuffix("ms").strip() + "ms" for each in given.flat]
        if not _SUB_STEPS.keys() >= set(names):
            raise BadInput(f"{self.module.source}: its physics are 8ms and 66ms, not {physics!r:.60}")
        return np.array([_SUB_STEPS[name] for name in names], np.int32).reshape(given.shape)

    def _newborn(self) -> Array:
        return self._born_under(self.physics)

    def _born_under(self, physics: str | None) -> Array:
        changes = self.profile.physics[physics] if physics else Conditions()
        state = np.zeros(PLAYER_STATE.itemsize // 4, np.uint32)
        for offset, value in (self.profile.spawn | changes.spawn).items():
            state[offset // 4] = value & 0xFFFFFFFF
        return state.view(PLAYER_STATE)

    def setting_columns(self, given: dict[str, Any], players: int) -> list[Any]:
        if "physics" in given and "physics" in self.default_settings:
            read = self._numbered if self.profile.physics else self._sub_steps
            given = given | {"physics": read(given["physics"])}
        return super().setting_columns(given, players)

    def kernel(self, players: int, threads: int, settings: list[Any]) -> runner.Kernel:
        seats, images = self._borrow(threads)
        return runner.Kernel(batch.move_all, self._own(seats, players, settings), images)

    def _own(self, seats: Array, players: int, settings: list[Any]) -> tuple[object, ...]:
        *columns, varied = settings
        table = np.empty((players if varied else 1, len(columns)), np.int32)
        for index, column in enumerate(columns):
            table[:, index] = column
        return seats, self._call, table, len(columns) if varied else 0

    def _move(
        self, world: World, states: Array, commands: Array, job: runner.Job, settings: list[Any]
    ) -> tuple[Array, Array]:
        seats, images = self._borrow(job[-1])
        own = self._own(seats, len(states), settings)
        try:
            played = runner.play(world, batch.move_all.call, own, states, commands, job)
        except runner.Refused:  # these images are not given back, so the next call starts afresh
            machines = seats["host"]["machine"]
            if machines["fault"].any():
                raise fault_of(self.module, machines[machines["fault"] != 0][:1]) from None
            moved = "the function changed a pointer that its profile says it is given"
            raise BadInput(f"{self.module.source}: instruction {self.profile.entry}: {moved}") from None
        self._idle.append((seats, images))
        return played

    def _borrow(self, threads: int) -> tuple[Array, list[Array]]:
        """For each thread, a host and an image of the module's memory, whose untouched pages are free."""
        try:
            seats, images = self._idle.pop()
            if len(images) >= threads:
                return seats, images
        except IndexError:
            pass
        seats = allocate(batch.Seat, threads)
        images = [calling.image_of(self.module, self.profile, self.cvars) for _ in range(threads)]
        hosts = seats["host"]
        machines = seats["host"]["machine"]
        machines["memory"] = [image.ctypes.data for image in images]
        machines["mask"] = self.module.memory_size - 1
        machines["host"] = host.system_call.address
        hosts["turns"] = self._turns.ctypes.data
        return seats, images

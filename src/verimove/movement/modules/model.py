"""`ModuleModel`: a model whose rules are a module's own code."""

import copy
import json
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, integer
from verimove.arithmetic import DEFAULT_SNAP, SNAPS, Snap, sine_table
from verimove.compiled import Variant
from verimove.errors import BadInput
from verimove.game import ANGLE_SHORTCUTS
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.maps import Collision, World, as_int32
from verimove.movement.arguments import PLAYER_STATE, as_number, as_settings, sub_step_settings
from verimove.movement.model import Model
from verimove.movement.modules import batch, call_setup
from verimove.movement.modules.profile import Conditions, Profile
from verimove.movement.runner import ModelKernel
from verimove.qvm import EngineName, Module, fault_of, open_engine

STEPS_PER_FRAME = 1_000_000_000
_OWN_PHYSICS = -1  # as the setting `physics`: that of the model


class ModuleModel(Model):
    """The movement inside a game module. `from_qvm` makes one, and describes the arguments and errors.

    `module` is the loaded module, and `profile` says how to call its `Pmove`. `cvars` holds the values that
    it runs with, and `engine` names what runs it. `physics` is the name of the profile's physics that it
    plays by default, or None. A frame that takes more than a billion instructions raises `BadInput`.
    `collision` and `snap` are as for `Quake3`.
    """

    def __init__(
        self,
        module: Module,
        profile: Profile,
        cvars: call_setup.Cvars,
        engine: EngineName,
        physics: str | int | None = None,
        steps: int = STEPS_PER_FRAME,
        collision: Collision | None = None,
        snap: Snap = DEFAULT_SNAP,
    ) -> None:
        self.module = module
        self.profile = profile
        self.engine = engine
        self.collision = collision
        self.snap = snap
        self.cvars = call_setup.cvar_values(module, profile, cvars)
        self.pitch_offset = profile.pitch_offset
        self._made_with = (cvars, engine, physics, steps, collision, snap)
        defaults = {name: each.default for name, each in profile.settings.items()}
        self.physics: str | None = None
        if profile.physics:
            defaults["physics"] = _OWN_PHYSICS
            if physics is not None:
                self.physics = [*profile.physics, None][self._physics_indices(physics).item()]
            if self.physics:
                self.cvars[profile.switch] = as_number(profile.physics[self.physics].value)
        elif physics is not None:
            if "physics" not in defaults:
                raise BadInput(f"{module.source}: it has no switch of physics, so no physics {physics!r}")
            defaults["physics"] = np.asarray(self._sub_step_settings(physics)).item()
        self.default_settings = as_settings(defaults)
        entry = profile.entry
        if not module.is_function(entry):
            raise BadInput(f"{module.source}: instruction {entry}, the profile's entry, starts no function")
        self._call, pointers = call_setup.lay_out(module, profile)
        self._patches = call_setup.attach_patches(module, profile, self.cvars, self.physics, self._call)
        self._engine = open_engine(module, engine, pointers, ANGLE_SHORTCUTS)
        self._call["run"], self._call["program"] = self._engine.prepare(entry)
        self._call["steps"] = integer(steps, "steps", 1, 1 << 62)
        self._sines = sine_table("double")  # the hosts hold only its address
        self._idle_kernels: dict[Variant | None, list[ModelKernel]] = defaultdict(list)

    def __repr__(self) -> str:
        return f"<{self.profile.title} from {self.module.source}, {self.cvars}>"

    def __reduce__(self) -> tuple[object, ...]:
        return ModuleModel, (self.module, copy.deepcopy(self.profile), *self._made_with)

    def _describe(self) -> dict[str, str]:
        """The module's hash and cvars, by which a recording names this model, and any other snap."""
        names: dict[str, str] = {"qvm_sha256": self.module.sha256, "cvars": json.dumps(self.cvars)}
        return names if self.snap == DEFAULT_SNAP else names | {"snap": str(self.snap)}

    def spawn(
        self,
        world: World,
        n: int = 1,
        *,
        origin: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        physics: ArrayLike | None = None,
    ) -> Array:
        """Return the states (n,) of new players. `world`, `origin` and `angles` are as for `Model.spawn`.

        `physics` is one name for all, or one for each player. Raises `BadInput` if the module has no such
        physics.
        """
        states = super().spawn(world, n, origin=origin, angles=angles)
        if physics is None:
            return states
        if not self.profile.physics:
            raise BadInput(f"{self.module.source}: it has no switch of physics to spawn a player by")
        names = *self.profile.physics, self.physics  # the last is for _OWN_PHYSICS
        by_physics = np.concatenate([self._spawn_state_under(name) for name in names])
        chosen: Array = by_physics[np.broadcast_to(self._physics_indices(physics), len(states))]
        for name in ("origin", "viewangles", "delta_angles"):
            chosen[name] = states[name]
        return chosen

    def _physics_indices(self, physics: Any) -> Array:
        """Indices into the profile's physics, as int32, from names or from such indices."""
        names = [name.lower() for name in self.profile.physics]
        given = np.asarray(physics)
        if given.dtype.kind in "UO":
            texts, which = np.unique(given.astype(str), return_inverse=True)
            indices = [names.index(text.lower()) if text.lower() in names else len(names) for text in texts]
            given = np.array(indices, int)[which].reshape(given.shape)
        numbers = as_int32(given, "physics")
        if ((numbers < _OWN_PHYSICS) | (numbers >= len(names))).any():
            known = " and ".join(names)
            raise BadInput(f"{self.module.source}: its physics are {known}, not {physics!r:.60}")
        return numbers

    def _sub_step_settings(self, physics: Any) -> Array | int:
        return sub_step_settings(physics, self.module.source)

    def _spawn_state(self) -> Array:
        return self._spawn_state_under(self.physics)

    def _spawn_state_under(self, physics: str | None) -> Array:
        changes = self.profile.physics[physics] if physics else Conditions()
        state = np.zeros(PLAYER_STATE.itemsize // 4, np.uint32)
        for offset, value in (self.profile.spawn | changes.spawn).items():
            state[offset // 4] = value & call_setup.ALL_BITS
        return state.view(PLAYER_STATE)

    def _settings_table(self, given: dict[str, Any], players: int) -> Array:
        """As any model's, after turning names of physics into numbers."""
        if "physics" in given and "physics" in self.default_settings:
            read = self._physics_indices if self.profile.physics else self._sub_step_settings
            given = given | {"physics": read(given["physics"])}
        return super()._settings_table(given, players)

    def _borrow_kernel(self, threads: int, variant: Variant | None) -> ModelKernel:
        """Its first array has a `ThreadContext` for each thread, with an image of the module's memory."""
        try:
            kernel = self._idle_kernels[variant].pop()
            if len(kernel.arrays[0]) >= threads:
                return kernel
        except IndexError:
            pass
        contexts = allocate(batch.ThreadContext, threads)
        images = [call_setup.memory_image(self.module, self.profile, self.cvars) for _ in range(threads)]
        contexts["host"]["turns"] = address_of(self._sines)
        contexts["host"]["snap"] = SNAPS.index(self.snap)
        machines = contexts["host"]["machine"]
        machines["memory"] = [address_of(image) for image in images]
        machines["mask"] = self.module.memory_size - 1
        machines["host"] = batch.system_call.compiled_for(variant).address
        data = np.array([(address_of(self._call), address_of(contexts))], batch.ModuleData.dtype)
        return ModelKernel(batch.move_all, address_of(data), (contexts, data, *images), variant)

    def _give_back(self, kernel: ModelKernel) -> None:
        self._idle_kernels[kernel.variant].append(kernel)

    def _refusal(self, kernel: ModelKernel, player: int, state: Array) -> BadInput:
        machines = kernel.arrays[0]["host"]["machine"]
        if machines["fault"].any():
            return fault_of(self.module, machines[machines["fault"] != 0][:1])
        cause = "the function changed a pointer that its profile says it is given"
        return BadInput(f"{self.module.source}: instruction {self.profile.entry}: {cause}")

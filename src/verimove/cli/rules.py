"""The options that choose a model of movement."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from cyclopts import Parameter

import verimove as vm
from verimove.arithmetic import Snap
from verimove.cli.output import notice
from verimove.errors import BadInput, reading
from verimove.io import given_files
from verimove.movement import BuiltInModel, Model, Quake3, are_urban_terror, urban_terror
from verimove.recordings import MovementRecording, Recording

Cvars = Annotated[
    list[str] | None,
    Parameter(negative="", help="NAME=VALUE for the module or --model urt, as in g_walljumps=5."),
]


_ENGINE_NAMES = ("arithmetic", "collision", "snap")  # what --set takes with a module too
_SWITCH_VALUES = {"1": True, "true": True, "on": True, "0": False, "false": False, "off": False}


R = TypeVar("R", bound=Recording)


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """Parse the NAME=VALUE texts that were given to an option."""
    for text in texts or ():
        if "=" not in text.strip()[1:]:
            raise BadInput(f"{option} {text}: give NAME=VALUE")
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts or ())}


def _parsed(text: str, like: object) -> str | bool | float:
    """The value of a keyword of the model, which has the type of `like`."""
    if isinstance(like, bool):
        if text not in _SWITCH_VALUES:
            raise ValueError("give 1 or 0")
        return _SWITCH_VALUES[text]
    return text if isinstance(like, str) else float(text)


def _changed(model: BuiltInModel, changes: list[str] | None) -> BuiltInModel:
    """A copy of the model, with the changes that --set gave."""
    known = dict.fromkeys(_ENGINE_NAMES, "") | model._rules() | {"triggers": False}
    for change in changes or ():
        name, _, text = (part.strip().lower() for part in change.partition("="))
        if name in urban_terror.CVARS:
            raise BadInput(f"--set {change}: that is a cvar of Urban Terror's, so give it with --cvar")
        if name not in known:
            raise BadInput(f"--set {change}: the names are {', '.join(known)}")
        try:
            values: dict[str, Any] = {name: _parsed(text, known[name])}
            if name == "arithmetic":
                values |= {"collision": None, "snap": None}
            model = dataclasses.replace(model, **values)
        except ValueError as error:
            raise BadInput(f"--set {change}: {error}") from None
    return model


def _has_urban_terror_players(recorded: MovementRecording) -> bool:
    return any(are_urban_terror(runs.start_of(slice(1))).any() for runs in recorded.sets.values())


@Parameter(name="*")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules:
    """The options that choose a model: a built-in one with changes, or a module's.

    Parameters
    ----------
    built_in
        The built-in movement: Quake 3's, or Urban Terror 4.3.4's.
    set
        NAME=VALUE: change the arithmetic or a constant, as in arithmetic=quake3e, collision=quake3e,
        snap=rint or jump_speed=300. triggers=1 turns on jump pads, teleporters and deadly triggers.
    qvm
        Use the movement of this game module: a .qvm or a .pk3.
    physics
        vq3 or cpm, for a module that has both; 8ms or 66ms, for Urban Terror's sub-steps.
    profile
        Do not search the module: use this profile's file, or urt43.
    engine
        What runs the module.
    """

    built_in: Annotated[Literal["quake3", "urt"] | None, Parameter(name="--model")] = None
    set: Annotated[list[str] | None, Parameter(negative="")] = None
    qvm: Path | None = None
    cvar: Cvars = None
    physics: str | None = None
    profile: str | None = None
    engine: Literal["jit", "interpreter"] = "jit"

    def __post_init__(self) -> None:
        if self.built_in and self.qvm:
            raise BadInput("give --model for a built-in movement or --qvm for a module's, and not both")

    def refuse_model(self) -> None:
        """Raise `BadInput` if --model is given for a whole game."""
        if self.built_in:
            raise BadInput("--model is movement alone; a whole game, as with --game or --timed, needs --qvm")

    def collision(self) -> "vm.maps.Collision | None":
        """The collision that --set chooses, by itself or as part of an engine's arithmetic; or None."""
        return _changed(self._named_model(), self.set).collision

    def snap(self) -> Snap | None:
        """The snap that --set chooses, likewise."""
        return _changed(self._named_model(), self.set).snap if self.names() & {"arithmetic", "snap"} else None

    def world(self, world: "vm.maps.World") -> "vm.maps.World":
        """The world, with any collision that --set chooses."""
        return world.with_collision(self.collision() or world.collision)

    def recording(self, recorded: R) -> R:
        """The recording, with any collision and snap that --set chooses in place of its own."""
        collision = self.collision() or recorded.collision
        return dataclasses.replace(recorded, collision=collision, snap=self.snap() or recorded.snap)

    def names(self) -> frozenset[str]:
        """The names that --set gives a value."""
        return frozenset(each.partition("=")[0].strip().lower() for each in self.set or ())

    def changes_movement(self) -> bool:
        """Whether --set changes something that only the built-in movement has."""
        return not self.names().issubset(_ENGINE_NAMES)

    def model(self, recorded: MovementRecording | None = None, files: list[Path] | None = None) -> Model:
        """The model that the options choose, by default the recording's own.

        This also changes the recording's runs: they get the physics of --physics, and the model's values in
        any fields of their starts that a table leaves out.
        """
        model = (
            self._built_in_model(recorded, files) if self.qvm is None else self._module_model(recorded, files)
        )
        if recorded:
            recorded.sets.update(recorded._played_by(model).sets)
        if recorded and self.physics:
            for runs in recorded.sets.values():
                if "physics" in runs.settings:
                    runs.settings["physics"] = np.resize(model.default_settings["physics"], len(runs.start))
        return model

    def _named_model(self) -> BuiltInModel:
        return vm.movement.UrbanTerror() if self.built_in == "urt" else Quake3()

    def _physics(self) -> str | int | None:
        return int(self.physics) if self.physics in ("0", "1") else self.physics

    def _built_in_model(self, recorded: MovementRecording | None, files: list[Path] | None) -> BuiltInModel:
        if self.profile or self.engine != "jit" or files:
            raise BadInput("--files, --profile and --engine go with --qvm")
        model = self._recorded_model(recorded) if recorded else self._named_model()
        if not isinstance(model, Quake3):
            assert isinstance(model, vm.movement.UrbanTerror)
            cvars = {**model.cvars, **pairs("--cvar", self.cvar)}
            physics = self._physics()
            model = dataclasses.replace(
                model, cvars=cvars, physics=model.physics if physics is None else physics
            )
        elif self.cvar or self.physics:
            raise BadInput("--cvar and --physics go with --qvm or --model urt")
        return _changed(model, self.set)

    def _recorded_model(self, recorded: MovementRecording) -> BuiltInModel:
        """The recording's own model, unless --model names another."""
        is_of_module = recorded.model is None
        if self.built_in is None or (recorded.model and recorded.model._game == self.built_in):
            model = recorded.own_model()
            if is_of_module:
                notice(
                    f"{recorded.path}: the built-in movement stands in for its module, as with --model urt"
                )
            return model
        if self.built_in == "quake3":
            if is_of_module or recorded._is_urban_terror:
                notice(f"{recorded.path}: it was recorded with another movement than Quake 3's")
            return Quake3(snap=recorded.snap)
        if not recorded._is_urban_terror and (is_of_module or not _has_urban_terror_players(recorded)):
            notice(f"{recorded.path}: nothing shows that it was recorded with Urban Terror 4.3.4's movement")
        cvars = urban_terror.movement_cvars(recorded.cvars)
        if others := recorded.cvars.keys() - cvars.keys():
            notice(f"{recorded.path}: the built-in movement lacks its cvars {', '.join(sorted(others)):.200}")
        with reading(recorded.path):
            return vm.movement.UrbanTerror(cvars, snap=recorded.snap)

    def _module_model(self, recorded: MovementRecording | None, files: list[Path] | None) -> Model:
        assert self.qvm
        if self.changes_movement():
            raise BadInput(
                "--set changes the built-in movement; a module takes --cvar, and of --set only "
                "arithmetic, collision and snap"
            )
        module = vm.qvm.load(self.qvm)
        if recorded and recorded.qvm_sha256 not in ("", module.sha256) and not self.profile:
            notice(f"{recorded.path}: it was recorded with another module than {module.source}")
        recorded_cvars = recorded.cvars if recorded else {}
        cvars = {**recorded_cvars, **pairs("--cvar", self.cvar)}
        return self.movement_of(module, cvars, files, recorded.snap if recorded else None)

    def movement_of(
        self,
        module: "vm.qvm.Module",
        cvars: Mapping[str, float | str],
        files: list[Path] | None,
        snap: Snap | None = None,
    ) -> "vm.movement.ModuleModel":
        """The movement of the module that --qvm gave, whose game may read these files.

        `snap` holds unless --set chooses one.
        """
        readable = given_files(self.qvm, files)
        return vm.movement.from_qvm(
            module,
            cvars,
            physics=self._physics(),
            engine=self.engine,
            profile=self.profile,
            files=readable,
            collision=self.collision(),
            snap=self.snap() or snap,
        )


AS_RECORDED = Rules()

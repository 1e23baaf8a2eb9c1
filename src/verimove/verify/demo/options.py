"""How a demo is to be replayed: the models, searches and games that its parts are given."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

from verimove.arguments import Array
from verimove.demos import TRIGGERS_CVAR, Server
from verimove.errors import BadInput, reading
from verimove.game import Game, atoi, is_urban_terror
from verimove.io import StrPath
from verimove.maps import World
from verimove.movement import BuiltInModel, Model, Quake3, UrbanTerror, are_urban_terror, from_qvm
from verimove.movement.urban_terror import movement_cvars, settings_shown
from verimove.qvm import EngineName, Module
from verimove.verify.demo.search import ModelSearch

_FULL_BUDGETS = 4  # more parts than this, or more games in a part, divide so many budgets among them


def share_of_budget(count: int) -> float:
    """What each of so many parts or games gets of a budget that does not depend on its length."""
    return min(_FULL_BUDGETS / count, 1) if count else 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `check_demo` that say how to replay."""

    module: Module | None
    model: Model | None
    files: Sequence[StrPath] | None
    cvars: dict[str, float | str]
    engine: EngineName
    fixed_collision: bool
    effort: float
    threads: int | None
    record: bool
    _searches: dict[object, ModelSearch] = dataclasses.field(default_factory=dict)

    def search_for(self, server: Server, states: Array) -> ModelSearch:
        """The search with the movement of a server, which sent these `states`.

        Servers that are alike share one, since it is large.
        """
        physics = self._physics_of(server)
        is_urt = is_urban_terror(server.mod)
        if isinstance(self.model, UrbanTerror) and not (is_urt or are_urban_terror(states).any()):
            raise BadInput(
                f"{server.source}: it is a demo of the mod {server.mod!r}, and not of Urban Terror"
            )
        wanted = {
            "pmove_fixed": int(server.pmove_fixed),
            "pmove_msec": server.pmove_msec,
            "pmove_float": int(server.pmove_float),
        }
        if is_urt or isinstance(self.model, UrbanTerror):
            wanted |= settings_shown(states)
        cvars = {name: atoi(value) for name, value in movement_cvars(server.cvars).items()}
        has_triggers = server.info.get(TRIGGERS_CVAR) == "1"
        key = physics, is_urt, has_triggers, *wanted.items(), *cvars.items()
        if key not in self._searches:
            model = self.model or self._new_model(physics, server.pmove_float, is_urt)
            if isinstance(model, UrbanTerror):
                with reading(server.source):
                    model = model._on_server(cvars)
            if has_triggers and isinstance(model, BuiltInModel):
                model = dataclasses.replace(model, triggers=True)
            settings = {name: value for name, value in wanted.items() if name in model.default_settings}
            self._searches[key] = ModelSearch(model, settings, self.threads)
        return self._searches[key]

    def new_game(self, world: World, cvars: Mapping[str, object], time: int) -> Game:
        """A game of the module that begins at `time`. The caller's cvars go over these `cvars`."""
        assert self.module
        return Game(
            self.module,
            world,
            cvars={**cvars, **self.cvars},
            time=time,
            files=self.files,
            stand_in=True,
            record=self.record,
            engine=self.engine,
        )

    def _new_model(self, physics: str | None, is_unrounded: bool, is_urt: bool) -> Model:
        if self.module is None and is_urt:
            return UrbanTerror()
        if self.module is None:
            return Quake3(snap="none" if is_unrounded else "even")
        return from_qvm(self.module, self.cvars, physics=physics, engine=self.engine, files=self.files)

    def _physics_of(self, server: Server) -> str | None:
        return server.physics if server.physics in self._physics_to_choose else None

    @functools.cached_property
    def _physics_to_choose(self) -> set[str]:
        """The names of the module's physics, unless the caller has chosen."""
        if self.model or self.module is None:
            return set()
        profile = from_qvm(self.module, self.cvars, engine=self.engine, files=self.files).profile
        return set() if profile.switch in self.cvars else set(profile.physics)

"""How a demo is to be replayed: the models, searches and games that its parts are given."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

from verimove.demos import TRIGGERS_CVAR, Server
from verimove.game import Game
from verimove.io import StrPath
from verimove.maps import World
from verimove.movement import Model, Quake3, from_qvm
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

    def search_for(self, server: Server) -> ModelSearch:
        """The search with a server's movement. Servers that are alike share one, since it is large."""
        physics = self._physics_of(server)
        wanted = {
            "pmove_fixed": int(server.pmove_fixed),
            "pmove_msec": server.pmove_msec,
            "pmove_float": int(server.pmove_float),
        }
        has_triggers = server.info.get(TRIGGERS_CVAR) == "1"
        key = physics, has_triggers, *wanted.values()
        if key not in self._searches:
            model = self.model or self._new_model(physics, server.pmove_float)
            if has_triggers and isinstance(model, Quake3):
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

    def _new_model(self, physics: str | None, is_unrounded: bool) -> Model:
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

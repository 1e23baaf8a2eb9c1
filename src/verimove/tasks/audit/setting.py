"""`Setting`: an audit's checked arguments, and the explorers that it makes from them."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from verimove import maps
from verimove.arguments import flag, integer, require_type
from verimove.errors import BadInput
from verimove.maps import World
from verimove.movement import BuiltInModel, Model, Quake3, generator
from verimove.tasks import places
from verimove.tasks.audit import map_features
from verimove.tasks.audit.budget import Budget
from verimove.tasks.audit.explorer import Explorer
from verimove.tasks.audit.map_features import GIVEN, Start
from verimove.tasks.audit.roadmap import Roadmap
from verimove.tasks.audit.simulator import Simulator
from verimove.tasks.places import Where

MAX_MSEC = 66  # of a frame. The game cuts a longer one into steps of this


class Setting:
    """The `world` and `model` that are played, the `budget`, and the `starts` in rounds.

    Later rounds are for starts that a player may well come to from the first, which shows more.
    """

    def __init__(
        self,
        world: World,
        model: Model | None,
        starts: Sequence[Where],
        triggers: bool,
        budget: Budget,
        seed: int,
        threads: int | None,
    ) -> None:
        require_type(world, "world", World)
        require_type(model, "model", Model, type(None))
        require_type(starts, "starts", list, tuple, np.ndarray)
        triggers = flag(triggers, "triggers")
        model = model or Quake3()
        stand_in = triggers and not isinstance(model, BuiltInModel)  # a module's movement touches no triggers
        if isinstance(model, BuiltInModel):
            model = dataclasses.replace(model, triggers=triggers)
        self.model = model
        self.world = map_features.with_static_solids(model._in_world(world))
        self.budget = budget
        self.rng = generator(seed)
        table = maps.map_triggers(world, model._game)
        given = [Start(GIVEN, places.start(self.world, each)) for each in starts]
        self.starts = [map_features.spawn_starts(world) + given, map_features.trigger_starts(table, stand_in)]
        if not self.starts[0]:
            raise BadInput(f"{world.source}: the map has no spawn point, so give a start")
        self._zones = map_features.zones(world, table, stand_in)
        self._threads = threads

    def simulator(self, msec: int, world: World | None = None) -> Simulator:
        """A simulator for frames of this length, on the map or in another world."""
        zones = self._zones if world is None else self._zones[:0]
        msec = integer(msec, "msec", 1, MAX_MSEC)
        return Simulator(world or self.world, self.model, zones, msec, self._threads, self.budget)

    def flooded(self, msec: int, until: float) -> Explorer:
        """An explorer that has flooded from all the starts, as far as that share of the budget allows."""
        explorer = Explorer(Roadmap(self.simulator(msec)), self.rng)
        for starts in self.starts:
            explorer.roadmap.add_starts(
                [each for each in starts if (abs(each.origin) < maps.WORLD_EDGE).all()]
            )
            explorer.flood(until)
        return explorer

"""Everything that a game needs before its first call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from verimove import maps
from verimove.game import Game
from verimove.io import StrPath
from verimove.qvm import Engine, EngineName, Module


@dataclass(frozen=True)
class Setup:
    module: Module
    world: maps.World
    seed: int
    cvars: Mapping[str, tuple[str, int]]  # values and flags
    stand_in: bytes
    files: Sequence[StrPath] | None
    engine: EngineName | Engine

    @classmethod
    def of(cls, game: Game) -> "Setup":
        return cls(
            game.module,
            game.world,
            game.seed,
            game.first_cvars,
            game.stand_in,
            game.files,
            game.engine,
        )

    def start(self) -> Game:
        """A game that waits for its first call."""
        return Game(
            self.module,
            self.world,
            start=False,
            seed=self.seed,
            cvars={name: value for name, (value, _) in self.cvars.items()},
            cvar_flags={name: flags for name, (_, flags) in self.cvars.items()},
            stand_in=self.stand_in,
            files=self.files,
            engine=self.engine,
        )

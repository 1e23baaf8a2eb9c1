"""Many games on many cores."""

from collections.abc import Sequence

from verimove import threads as pool
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.game.game import Game
from verimove.game.server import Ended


def run_all(
    games: Sequence[Game], commands: Sequence[Array] | Array, threads: int | None = None
) -> list[Array | Ended]:
    """Each game's `run` of its own commands. A game that ends gives its error, and the others go on."""
    if len(commands) != len(games) or len(set(map(id, games))) != len(games):
        raise BadInput(
            f"{len(games)} games, none of them twice, need as many sets of commands, not {len(commands)}"
        )
    results: dict[int, Array | Ended] = {}
    waiting = list(range(len(games)))[::-1]

    def work() -> None:
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                try:
                    results[index] = games[index].run(commands[index])
                except Ended as error:
                    results[index] = error
        finally:
            waiting.clear()  # so that after Ctrl-C the other threads take no more

    pool.together(work, [()] * pool.count(threads, len(games)))
    return [results[index] for index in range(len(games))]

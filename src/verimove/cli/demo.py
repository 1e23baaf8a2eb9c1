"""`verimove demo`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from verimove import maps, movement
from verimove.bench import time_wandering_crowd
from verimove.cli.options import Count, Index, Json, Whole
from verimove.cli.output import progress_bar, say, say_json
from verimove.threads import all_cores
from verimove.view import picture_format, plot

_DRAWN = 40


def demo(
    *,
    players: Count = 1024,
    frames: Annotated[Whole, Parameter(validator=validators.Number(gte=1, lte=20_000))] = 750,
    threads: Count | None = None,
    seed: Index = 0,
    out: Path = Path("demo.png"),
    json: Json = False,
) -> None:
    """Move a crowd through the arena, print the speed, and draw the paths.

    Parameters
    ----------
    players
        The size of the crowd.
    frames
        Frames of 8 ms for each player.
    threads
        The default is all cores.
    seed
        For the players' random inputs.
    out
        The picture to write.
    """
    picture_format(out)
    world = maps.arena()
    model = movement.Quake3()
    threads = threads or all_cores()
    shown = model.spawn(world, min(players, _DRAWN))
    paths = model.record(world, shown, movement.wander(shown, frames, seed=seed))
    with progress_bar("moving") as progress:
        seconds = time_wandering_crowd(world, model, players, frames, threads, seed, progress)
    plot(world, paths, out, graphs=False)
    speed = players * frames / seconds
    if json:
        work = {"players": players, "frames": players * frames, "threads": threads}
        say_json(work | {"seconds": seconds, "frames_per_second": speed, "picture": str(out)})
    else:
        say(f"Moved {players:,} players for {frames:,} frames each in {seconds:.2f} s (threads: {threads}).")
        say(f"That is {speed:,.0f} frames a second. The paths of {len(shown)} players are in {out}.")

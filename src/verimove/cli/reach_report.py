"""What `verimove reach` prints, from the facts of its JSON."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verimove.cli.output import say, say_table
from verimove.tasks import places


def goal_names(goals: list[str], timed: bool) -> list[str]:
    """What to call each stage of a route."""
    return ["the timer's start", *goals, "the finish"] if timed else goals


def say_route(facts: dict[str, Any], goals: list[str]) -> None:
    """Print a route to these goals, or how far its search came."""
    start, goal, end = (_place(facts[name]) for name in ("start", "goal", "end"))
    took = _seconds(facts["msec"])
    frames = "1 frame" if facts["frames"] == 1 else f"{facts['frames']:,} frames"
    if not facts["found"]:
        _say_miss(facts, goals)
        return
    if facts["timer_msec"] is None:
        say(f"A route on {facts['map']} from {start} to {goal}: {took}, {frames}.")
        arrival = f"{facts['distance']:.2f} units from the goal" if facts["distance"] else "touching the goal"
        say(f"Replayed, it ends at {end}, {arrival}.")
    else:
        say(f"A run on {facts['map']}: {_seconds(facts['timer_msec'])} by the module's timer.")
        if facts["splits"]:
            say(f"Splits: {', '.join(map(_seconds, facts['splits']))}.")
        say(f"With its run-up from {start}, it takes {took}, {frames}.")
    say(f"Jumps: {facts['jumps']}. Top speed: {facts['top_speed']:.0f}.")
    if facts["gains"]:
        _say_gains(facts)


def _say_miss(facts: dict[str, Any], goals: list[str]) -> None:
    start, goal, end = (_place(facts[name]) for name in ("start", "goal", "end"))
    reached = goals[: facts["goals_reached"]]
    missed = goals[len(reached)]
    target = f"{missed}, at {goal}" if places.is_name(missed) else goal
    say(f"No route found on {facts['map']} from {start} to {target}, in {facts['searched_frames']:,} frames.")
    if reached:
        say(f"It came as far as {reached[-1]}.")
    took = _seconds(facts["msec"])
    say(f"The nearest miss was at {end}, {facts['distance']:.1f} units from the goal, after {took}.")
    say("The search did not try:")
    for each in facts["untried"]:
        say(f"- {each}")
    say("That is no proof that there is none: a larger --budget may find one, and --to can show the way.")


def _say_gains(facts: dict[str, Any]) -> None:
    earlier = facts["earlier_msec"]
    gained = earlier - (facts["timer_msec"] or facts["msec"])
    change = f"{_seconds(abs(gained))}, or {abs(gained) / max(earlier, 1):.1%}"
    say(f"The earlier run took {_seconds(earlier)}, so this {'gains' if gained >= 0 else 'loses'} {change}:")
    rows = (
        [_place(each["place"]), *(_seconds(each[name]) for name in ("earlier_msec", "msec", "gained_msec"))]
        for each in facts["gains"]
    )
    say_table(["up to", "earlier", "now", "gained"], rows)


def say_map(facts: dict[str, Any]) -> None:
    """Print the extent of a reach map."""
    cells = f"{facts['cells']:,} cells, {facts['cells_on_ground']:,} of them on the ground"
    say(f"On {facts['map']}, a player from {_place(facts['start'])} reached {cells}.")
    say(f"The furthest ground: {_place(facts['furthest'])}, after {facts['furthest_msec'] / 1000:.2f} s.")
    say("It may be able to reach more, and sooner.")


def _place(point: ArrayLike) -> str:
    return places.text(np.round(np.asarray(point), 1))


def _seconds(msec: int) -> str:
    return f"{msec / 1000:.3f} s"

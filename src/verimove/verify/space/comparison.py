"""The engine and its twins on one scene."""

import math
from typing import NamedTuple

from verimove.oracles.space import Unsettled
from verimove.scene import Scene
from verimove.space import Space
from verimove.verify.space.exact import ExactRun
from verimove.verify.space.itinerary import scout
from verimove.verify.space.lasting import WholeRun
from verimove.verify.space.scales import Scales
from verimove.verify.space.sides import WINDOW, Differs, Opener
from verimove.verify.space.tally import Tally


class Case(NamedTuple):
    scene: Scene
    collisions: int = 10_000  # the exact comparison ends after so many, if the scene has not
    window: float = WINDOW  # in the scene's unit of time
    legs: int = 400  # of the run in which invariants are checked and lasting contact is stepped
    to_the_end: bool = False  # if not, and no contact lasts, that run ends with the exact comparison


class Difference(NamedTuple):
    about: str  # a quantity, "events", or an exception's type
    time: float
    text: str


class Verdict(NamedTuple):
    ending: str
    difference: Difference | None  # also says why the oracle could not settle
    tally: Tally


def compare(case: Case, open_space: Opener = Space) -> Verdict:
    runs = list[ExactRun | WholeRun]()
    tally = Tally()
    margin = Scales.of(case.scene).margin
    scene = case.scene
    duration = case.scene.duration or 0.0
    difference = None
    try:
        plan = scout(open_space(scene), duration, case.collisions, margin)
        runs.append(exact := ExactRun(scene, case.window, tally))
        try:
            stopped = not exact.go(open_space(scene), plan)
        except Unsettled as error:
            stopped = True
            difference = Difference("Unsettled", error.time, str(error))
        runs.append(whole := WholeRun(scene, exact.pairs, open_space, tally))
        until = duration if stopped or case.to_the_end else min(duration, plan.end)
        ending = whole.go(until, case.legs, exact.agreed_until if stopped else math.inf)
        ending = "unsettled" if difference else ending
    except Differs as error:
        ending = "disagreed"
        difference = Difference(error.args[0], runs[-1].time, error.args[1])
    except Exception as error:  # a side that cannot run a scene is a finding too
        about = type(error).__name__
        ending = "disagreed"
        difference = Difference(about, duration, f"{about}: {error}")
    tally.endings[ending] += 1
    return Verdict(ending, difference, tally)

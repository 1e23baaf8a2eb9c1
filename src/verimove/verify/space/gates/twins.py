"""Gates on the oracle, and on both sides together."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from verimove.scene import Body, Scene
from verimove.verify.space.checks import Measure, error_of, holds
from verimove.verify.space.comparison import Case, compare
from verimove.verify.space.generators import generate
from verimove.verify.space.sides import WINDOW, Opener, by_oracle

_AS_GOOD_AS_STILL = 1e-12


def oracle_converges() -> Iterator[Measure]:
    for family in ("box", "chain", "tree", "bullet_grazing", "thin_part"):
        scene = generate(family, 0, gravity=True)
        runs = [by_oracle(scene, scene.duration or 0.0, WINDOW / parts, most=3) for parts in (1, 2, 4)]
        coarse, medium, fine = ([event.time for event in run.events] for run in runs)
        subjects = {tuple(event[1:] for event in run.events) for run in runs}
        yield holds(f"{family}: some events, and the same with each window", coarse and len(subjects) == 1)
        first_move = float(np.abs(np.subtract(coarse, medium)).max())
        yield error_of(
            f"{family}: a quarter of the window", fine, medium, max(first_move / 4, _AS_GOOD_AS_STILL)
        )


def accelerations_match(open_space: Opener) -> Iterator[Measure]:
    thrown = Body("thrown", radius=0.5, velocity=(2, 0, 0), acceleration=(-1, 0, 0))
    other = Body("other", radius=0.5, position=(2.2, 0.3, 0))
    for name, second in (
        ("different", replace(other, acceleration=(0.1, 0.2, -0.3))),
        ("opposite", replace(other, position=(1.7, 0.3, 0), acceleration=(1, 0, 0))),
        ("near a double root", replace(other, position=(2.8 - 1e-8, 0.6, 0))),
    ):
        verdict = compare(Case(Scene(bodies=[thrown, second], duration=4)), open_space)
        yield holds(f"{name}: {verdict.difference or 'they agree'}", verdict.ending == "agreed")
        yield Measure(f"{name}: contacts", verdict.tally.events["contact"], 1)

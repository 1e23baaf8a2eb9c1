"""The gates, by name."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from verimove.verify.space.checks import Measure
from verimove.verify.space.gates import casts, closed_forms, resting, running, twins
from verimove.verify.space.gates.motions import MOTIONS
from verimove.verify.space.sides import Opener, Runner, by_engine, by_oracle

Gate = Callable[[Opener], Iterable[Measure]]


def _on_both_sides(gate: Callable[[Runner], Iterable[Measure]]) -> Gate:
    def measure(open_space: Opener) -> Iterator[Measure]:
        sides: dict[str, Runner] = {"engine": partial(by_engine, open_space), "oracle": by_oracle}
        for side, run in sides.items():
            yield from (replace(each, what=f"{side}: {each.what}") for each in gate(run))

    return measure


GATES: dict[str, Gate] = {
    "the oracle converges": lambda _: twins.oracle_converges(),
    "simultaneous events are all kept": _on_both_sides(closed_forms.simultaneous_events),
    "an arm stops at its limit": _on_both_sides(closed_forms.arm_stops_at_its_limit),
    "a projectile follows its parabola": _on_both_sides(closed_forms.projectile),
    "bounces shrink by the restitution": _on_both_sides(closed_forms.bounces),
    "accelerated bodies meet on time": _on_both_sides(closed_forms.accelerations),
    "accelerated bodies match the oracle": twins.accelerations_match,
    "a moving parent does not shift an expiry": _on_both_sides(closed_forms.expiry),
    "a steered parent does not shift an expiry": running.expiry_when_steered,
    "a falling tree carries its parts": _on_both_sides(closed_forms.falling_tree),
    "an advance includes its end": _on_both_sides(closed_forms.end_of_an_advance),
    "a closing touch collides at once": _on_both_sides(closed_forms.start_in_touch),
    "units and origin do not matter": _on_both_sides(closed_forms.scale_invariance),
    "the stepper converges": lambda _: resting.stepper_converges(),
    "the stepper reaches the closed forms": lambda _: resting.stepper_reaches_closed_forms(),
    "bounces end in rest on time": resting.rest,
    **{name: partial(resting.follows, motions) for name, motions in MOTIONS.items()},
    "a collapse is passed": resting.collapse,
    "a stack bears its weight": resting.stack,
    "a ball wakes when hit or when its support goes": resting.waking,
    "a crushed ball stops the run": resting.crush,
    "a cast and a real body on the same path agree": casts.casts_match_bodies,
    "a long run meets no limit": running.long_run,
    "looking changes nothing": running.looking_changes_nothing,
}

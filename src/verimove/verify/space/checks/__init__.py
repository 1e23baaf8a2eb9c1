"""The named checks: fixed scenes whose right answers come from a formula, physics or another run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from verimove.verify.space.checks import casts, closed_forms, physics, resting, run_control, size_series
from verimove.verify.space.checks.known_motions import MOTIONS
from verimove.verify.space.checks.measurements import CheckFunction, Measurement
from verimove.verify.space.simulators import Simulator, SpaceFactory, run_engine, run_oracle


def _on_engine_and_oracle(check: Callable[[Simulator], Iterable[Measurement]]) -> CheckFunction:
    def measure(make_space: SpaceFactory) -> Iterator[Measurement]:
        simulators: dict[str, Simulator] = {"engine": partial(run_engine, make_space), "oracle": run_oracle}
        for name, run in simulators.items():
            yield from (replace(each, what=f"{name}: {each.what}") for each in check(run))

    return measure


def named_checks(soak: bool) -> dict[str, CheckFunction]:
    """Every check by its name, in the order in which they run. A soak has more, and larger ones."""
    return {
        "the oracle converges": lambda _: closed_forms.oracle_converges(),
        "simultaneous events are all kept": _on_engine_and_oracle(closed_forms.simultaneous_events),
        "an arm stops at its limit": _on_engine_and_oracle(closed_forms.arm_stops_at_its_limit),
        "a projectile follows its parabola": _on_engine_and_oracle(closed_forms.projectile),
        "bounces shrink by the restitution": _on_engine_and_oracle(closed_forms.bounces),
        "accelerated bodies meet on time": _on_engine_and_oracle(closed_forms.accelerations),
        "accelerated bodies match the oracle": closed_forms.accelerations_match,
        "a moving parent does not shift an expiry": _on_engine_and_oracle(closed_forms.expiry),
        "a steered parent does not shift an expiry": run_control.expiry_when_steered,
        "a falling tree carries its parts": _on_engine_and_oracle(closed_forms.falling_tree),
        "an advance includes its end": _on_engine_and_oracle(closed_forms.end_of_an_advance),
        "a closing touch collides at once": _on_engine_and_oracle(closed_forms.start_in_touch),
        "units and origin do not matter": _on_engine_and_oracle(closed_forms.scale_invariance),
        "the stepper converges": lambda _: resting.stepper_converges(),
        "the stepper reaches the closed forms": lambda _: resting.stepper_reaches_closed_forms(),
        "bounces end in rest on time": resting.rest,
        **{name: partial(resting.engine_follows, motions) for name, motions in MOTIONS.items()},
        "a collapse is passed": resting.collapse,
        "a stack bears its weight": resting.stack,
        "a ball wakes when hit or when its support goes": resting.waking,
        "a crushed ball stops the run": resting.crush,
        "a cast and a real body on the same path agree": casts.casts_match_bodies,
        "a long run meets no limit": run_control.long_run,
        "looking changes nothing": run_control.looking_changes_nothing,
        **physics.physics_checks(soak),
        **size_series.series_checks(soak),
    }

"""The engine and the oracle on one scene."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.oracles.space import Event, Oracle, Unsettled
from verimove.scene import Scene
from verimove.scene.numbers import Array
from verimove.space import Space, Stalled
from verimove.verify.space.generators import AIMED
from verimove.verify.space.itinerary import scout
from verimove.verify.space.rounding import Rounding, Touch
from verimove.verify.space.scales import ROUNDING_STEPS, TOLERANCE, Scales
from verimove.verify.space.sides import MOST_ORACLE_EVENTS, WINDOW, Happening, Opener, State, reach
from verimove.verify.space.tally import Errors, Tally

_EVENTS_A_LEG = 4  # between restarts of the oracle
_SAFE_DOUBT = TOLERANCE / ROUNDING_STEPS / 100  # above it, one more impact could outgrow the tolerance


class Case(NamedTuple):
    scene: Scene
    collisions: int = 10_000  # the comparison ends after so many, if the scene has not
    window: float = WINDOW  # in the scene's unit of time


class Difference(NamedTuple):
    about: str  # a quantity, "events", "stall", or an exception's type
    time: float
    text: str


class Verdict(NamedTuple):
    ending: str
    difference: Difference | None  # also says why the oracle could not settle
    tally: Tally


class _Differs(Exception):
    pass


class _Seen(NamedTuple):
    what: Happening
    centres: dict[str, Array]
    point: Array


class _Expected(NamedTuple):
    what: Happening
    event: Event
    touch: Touch


def compare(case: Case, open_space: Opener = Space) -> Verdict:
    run, difference = _Comparison(case), None
    try:
        ending = run.go(open_space)
    except _Differs as error:
        ending, difference = "disagreed", Difference(error.args[0], run.time, error.args[1])
    except Unsettled as error:
        ending, difference = "unsettled", Difference("Unsettled", error.time, str(error))
    except Exception as error:  # a side that cannot run a scene is a finding too
        about = type(error).__name__
        ending, difference = "disagreed", Difference(about, case.scene.duration or 0.0, f"{about}: {error}")
    run.tally.endings[ending] += 1
    return Verdict(ending, difference, run.tally)


class _Comparison:
    def __init__(self, case: Case) -> None:
        self._case, self._scene, self._scales = case, case.scene, Scales.of(case.scene)
        self._seen: list[_Seen] = []
        self.tally, self.time = Tally(), 0.0

    def go(self, open_space: Opener) -> str:
        scene, scales = self._scene, self._scales
        plan = scout(open_space(scene), scene.duration or 0.0, self._case.collisions, scales.margin)
        self._space = open_space(scene)
        self._space.on(self._note)
        self._oracle = Oracle(scene, window=self._case.window * scales.time)
        self._rounding = Rounding(scene, self._oracle.pairs, State.of(self._oracle))
        self.tally.counts["aimed"] = int(set(AIMED) <= self._rounding.rows.keys())
        units, restarted = np.array([[scales.unit(each)] for each in State._fields]), 0
        for self.time in plan.samples:
            reach(self._space, self.time)
            self._compare_events(self._follow())
            state = self._compare_states()
            events = len(self._oracle.events)
            if events - restarted >= _EVENTS_A_LEG or (self._rounding.doubt > _SAFE_DOUBT * units).any():
                self._oracle.adopt(*state)
                self._rounding.restart(state)
                self.tally.counts["restarts"] += 1
                restarted = events
        watched = self._space.events
        if watched.tolist() != plan.events[plan.events["time"] <= self.time].tolist() and plan.samples:
            raise _Differs("events", "the engine has other events when it is watched than in one long run")
        if plan.stall:
            self.time = plan.end
            self._confirm(plan.stall)
        return "both stopped" if plan.stall else "agreed"

    def _note(self, event: Any) -> None:
        what, rows = Happening.of(event.time, event.kind, event.a, event.b), self._rounding.rows
        centres = self._space.unwrapped_positions
        self._seen.append(
            _Seen(what, {name: centres[rows[name]] for name in what.names if name in rows}, event.point)
        )

    def _follow(self) -> list[_Expected]:
        """Take the oracle to the sample time, or as far as shows that it has more events than the engine."""
        oracle, expected = self._oracle, list[_Expected]()
        while len(expected) <= len(self._seen):
            known = len(oracle.events)
            oracle.advance(self.time, most=1)
            self._state = State.of(oracle)
            self._rounding.move(oracle.time, self._state)
            for event in oracle.events[known:]:
                expected.append(_Expected(Happening.of(*event[:4]), event, self._rounding.meet(event)))
            if oracle.time == self.time:
                break
        return expected

    def _compare_events(self, expected: list[_Expected]) -> None:
        """Events are paired by kind and names, so the order of unrelated ones does not matter."""
        waiting: dict[object, list[_Seen]] = defaultdict(list)
        for seen in self._seen:
            waiting[seen.what[1:]].append(seen)
        for each in expected:
            if not waiting[each.what[1:]]:
                raise self._unmatched(f"the engine lacks the oracle's {each.what}", expected)
            self._compare_event(waiting[each.what[1:]].pop(0), each)
        if extra := [seen.what for left in waiting.values() for seen in left]:
            raise self._unmatched(f"the oracle lacks the engine's {min(extra)}", expected)
        self._seen.clear()

    def _unmatched(self, text: str, expected: list[_Expected]) -> Exception:
        """In an inelastic collapse the closing speeds fall to nothing, and rounding decides the count."""
        for what, event, touch in expected:
            if touch.time > self._scales.margin:
                return Unsettled(what.time, (event.a, str(event.b)), "rounding decides whether they meet")
        return _Differs("events", text)

    def _compare_event(self, seen: _Seen, expected: _Expected) -> None:
        what, event, touch = expected
        self._judge("time", what, abs(seen.what.time - what.time), touch.time)
        names = [name for name in (event.a, event.b) if name in seen.centres]
        offsets = [*(seen.centres[name] - at for name, at in zip(names, event.positions, strict=True))]
        doubts = touch.centres
        if what.kind == "contact":
            radius = self._scene.table.columns["radius"][self._rounding.rows[event.a]]
            offsets.append(self._rounding.nearest(seen.point - (event.positions[0] - radius * touch.normal)))
            doubts = [*doubts, touch.point]
        self._judge("contact position", what, np.abs(offsets).max(axis=1), doubts)
        self.tally.events[what.kind] += 1
        self.tally.counts["events of turning parts"] += any(map(self._rounding.is_turning, what.names))
        if set(what.names) == set(AIMED):
            self.tally.counts["aimed and hit"] = 1

    def _compare_states(self) -> State:
        state = State.of(self._space)
        for quantity, got, right, doubt in zip(
            State._fields, state, self._state, self._rounding.doubt, strict=True
        ):
            self._judge(quantity, None, np.abs(got - right).max(axis=1), doubt)
        if (box := self._scene.box) and box.periodic:
            wrapped = self._space.positions
            outside = np.maximum(box.min - wrapped, wrapped - box.max)
            astray = np.abs(self._rounding.nearest(wrapped - self._state.position))
            self._judge("position", None, np.maximum(outside, astray).max(axis=1), self._rounding.doubt[0])
        self.tally.counts["samples"] += 1
        return state

    def _judge(self, quantity: str, what: Happening | None, error: ArrayLike, doubt: ArrayLike) -> None:
        """With no event, there is an error for each body."""
        unit = self._scales.unit(quantity)
        errors = np.nan_to_num(np.atleast_1d(error) / unit, nan=np.inf)
        budgets = np.maximum(np.atleast_1d(doubt) * (ROUNDING_STEPS / unit), TOLERANCE)
        if not errors.size:
            return
        shares, plain = errors / budgets, budgets == TOLERANCE
        worst = int(shares.argmax())
        sizes = shares[worst], (errors * plain).max(), errors.max(), budgets.max()
        self.tally.errors[quantity].add(Errors(plain.size, plain.size - int(plain.sum()), *map(float, sizes)))
        if not shares[worst] <= 1:
            subject = f"the {what}" if what else f"{self._scene.table.name(worst)!r} at {self.time!r}"
            amounts = f"{errors[worst] * unit:.3g}, with a budget of {budgets[worst] * unit:.3g}"
            raise _Differs(quantity, f"the {quantity} of {subject} differs by {amounts}")

    def _confirm(self, stall: Stalled) -> None:
        """Each side gives up some rounding steps short of rest, and so at about the same time."""
        leeway, claim = ROUNDING_STEPS * self._scales.margin, f"the engine stalls at {self.time!r} ({stall})"
        try:
            self._oracle.advance(self.time + leeway, MOST_ORACLE_EVENTS)
        except Unsettled as error:
            bodies = set(error.bodies) & self._rounding.rows.keys()
            if abs(error.time - self.time) > leeway or not bodies <= set(stall.bodies):
                raise _Differs("stall", f"{claim}, but {error}") from None
        else:
            raise _Differs("stall", f"{claim}, but the oracle goes on")

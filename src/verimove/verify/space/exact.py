"""The engine and the exact oracle, for as long as every contact is an instant."""

from collections import defaultdict
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.oracles.space import Event, Oracle, Stepper, Unsettled
from verimove.scene import Scene
from verimove.space import Space
from verimove.verify.space.generators import AIMED
from verimove.verify.space.itinerary import Itinerary
from verimove.verify.space.rounding import Rounding, Touch
from verimove.verify.space.scales import ROUNDING_STEPS, TOLERANCE, Scales
from verimove.verify.space.sides import Differs, Happening, State, reach
from verimove.verify.space.tally import Errors, Tally

_EVENTS_A_LEG = 4  # between restarts of the oracle
_SAFE_DOUBT = TOLERANCE / ROUNDING_STEPS / 100  # above it, one more impact could outgrow the tolerance
_CROWD = 200  # events that the oracle has and the engine has merged


class _Lasts(Exception):
    """The oracle has come to a rebound that is too slow to end a contact."""


class _Seen(NamedTuple):
    what: Happening
    centres: dict[str, Array]
    point: Array


class _Expected(NamedTuple):
    what: Happening
    event: Event
    touch: Touch


class ExactRun:
    """`time` is that of the sample in hand, and `agreed_until` that of the last one that passed."""

    def __init__(self, scene: Scene, window: float, tally: Tally) -> None:
        self._scene = scene
        self._scales = Scales.of(scene)
        self.tally = tally
        self._oracle = Oracle(scene, window=window * self._scales.time)
        self.pairs = self._oracle.pairs
        self._rounding = Rounding(scene, self.pairs, State.of(self._oracle))
        self._seen: list[_Seen] = []
        self.time = self.agreed_until = 0.0
        self._restarted = 0
        tally.counts["aimed"] = int(AIMED[0] in self._rounding.rows)

    def go(self, space: Space, plan: Itinerary) -> bool:
        """Say whether it got to the end of the plan, or else to where contact begins to last."""
        self._space = space
        space.on(self._note)
        for self.time in plan.samples:
            reach(space, self.time)
            try:
                self._leg()
            except _Lasts:
                return False
            except (Differs, Unsettled) as error:
                if self._both_go_over(plan, error) or self._starts_in_touch(error):
                    return False
                raise
            self.agreed_until = self.time
        if space.events.tolist() != plan.events[plan.events["time"] <= self.time].tolist() and plan.samples:
            raise Differs("events", "the engine has other events when it is watched than in one long run")
        return not plan.cut_short

    def _leg(self) -> None:
        expected = self._follow()
        seen = [each.what for each in self._seen]
        try:
            self._compare_events(expected)
            state = self._compare_states()
            events = len(self._oracle.events)
        except Differs:
            self._check_order(expected, seen)
            raise
        self._seen.clear()
        units = np.array([[self._scales.unit(each)] for each in State._fields])
        if events - self._restarted >= _EVENTS_A_LEG or (self._rounding.doubt > _SAFE_DOUBT * units).any():
            self._oracle.adopt(*state)
            self._rounding.restart(state)
            self.tally.counts["restarts"] += 1
            self._restarted = events

    def _check_order(self, expected: list[_Expected], seen: list[Happening]) -> None:
        """Of two impacts on a body within rounding of one time, the engine may have the second sooner."""
        times = {each[1:]: each.time for each in reversed(seen)}
        impacts = [
            each for each in expected if each.what.kind in ("contact", "taut") and each.what[1:] in times
        ]
        for (one, _, early), (other, event, late) in combinations(impacts, 2):
            shared = set(one.names) & set(other.names) & self._rounding.rows.keys()
            is_tie = other.time - one.time <= ROUNDING_STEPS * (early.time + late.time)
            if shared and is_tie and times[other[1:]] < times[one[1:]]:
                raise Unsettled(other.time, (event.a, str(event.b)), "rounding decides which impact is first")

    def _both_go_over(self, plan: Itinerary, error: Exception) -> bool:
        """Where impacts crowd, the engine may end them sooner than the oracle sees that they must end."""
        soon = self.time + ROUNDING_STEPS * self._scales.margin
        known = len(self._oracle.events)
        rests = plan.events["time"][plan.events["kind"] == "rest"]
        if not ((rests > self.agreed_until).any() or self._space.pile_steps or len(self._space.contacts)):
            return False
        if isinstance(error, Unsettled):
            return True
        try:
            self._oracle.advance(soon, _CROWD)
        except Unsettled:
            return True
        later = self._oracle.events[known:]
        return len(later) >= _CROWD or any(event.lasts for event in later)

    def _starts_in_touch(self, error: Exception) -> bool:
        """Whether the engine began as the stepper does, with an instant of impacts among bodies in touch.

        A contact can last from the start. Those rules then set the order, and each pair reports once.
        """
        seen = [each.what for each in self._seen]
        if self.agreed_until or error.args[0] not in ("events", *State._fields):
            return False
        if any(each.time > self._scales.margin for each in seen):
            return False
        if not (run := Stepper(self._scene, self.pairs).run(self.time, 1)):
            return False
        struck = {tuple(sorted(self.pairs[each].names)) for each in np.flatnonzero(run.reports).tolist()}
        if not 2 <= len(seen) <= run.impacts or struck != {each.names for each in seen}:
            return False
        self.tally.errors = {quantity: Errors() for quantity in self.tally.errors}
        self._state = State(*run[:3])
        self._compare_states()
        return True

    def _note(self, event: Any) -> None:
        what = Happening.of(event.time, event.kind, event.a, event.b)
        rows = self._rounding.rows
        centres = self._space.unwrapped_positions
        self._seen.append(
            _Seen(what, {name: centres[rows[name]] for name in what.names if name in rows}, event.point)
        )

    def _follow(self) -> list[_Expected]:
        """Take the oracle to the sample time, or as far as shows that it has more events than the engine."""
        oracle = self._oracle
        expected = list[_Expected]()
        while len(expected) <= len(self._seen):
            known = len(oracle.events)
            oracle.advance(self.time, most=1)
            if any(event.lasts for event in oracle.events[known:]):
                raise _Lasts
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

    def _unmatched(self, text: str, expected: list[_Expected]) -> Exception:
        """In an inelastic collapse the closing speeds fall to nothing, and rounding decides the count."""
        for what, event, touch in expected:
            if touch.time > self._scales.margin:
                return Unsettled(what.time, (event.a, str(event.b)), "rounding decides whether they meet")
        return Differs("events", text)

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
        shares = errors / budgets
        plain = budgets == TOLERANCE
        worst = int(shares.argmax())
        sizes = shares[worst], (errors * plain).max(), errors.max(), budgets.max()
        self.tally.errors[quantity].add(Errors(plain.size, plain.size - int(plain.sum()), *map(float, sizes)))
        if not shares[worst] <= 1:
            subject = f"the {what}" if what else f"{self._scene.table.name(worst)!r} at {self.time!r}"
            amounts = f"{errors[worst] * unit:.3g}, with a budget of {budgets[worst] * unit:.3g}"
            raise Differs(quantity, f"the {quantity} of {subject} differs by {amounts}")

"""When the index is built again, and by what plan."""

import math

import numpy as np

from verimove.space import stalls
from verimove.space.engine import costs, roster
from verimove.space.engine.records import EXPIRY, NEWS, NOBODY, RENEWAL
from verimove.space.index_tables import lay_cages, lay_calendar, lay_grid
from verimove.space.layout import Load, Plan, Survey
from verimove.space.state import State

_COUNTERS = ("looks", "crossings", "sieved", "crowding", "roaming")
_CALM = 1 << 24
_FEW = 48  # so many bodies do best in the heap alone
_EVENTS_A_BUCKET = 1.25
_STALE, _SURVEYED, _PLANNED, _READY = range(4)


class Index:
    """It is built in stages, so that Ctrl-C loses only one of them."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.work = 0  # in all, of builds and of the loop, in the units of `costs`
        self.reset()

    @property
    def ready(self) -> bool:
        """Whether the kernels may use it. Clearing this is always safe, and a change from outside must."""
        return self._stage == _READY

    @ready.setter
    def ready(self, ready: bool) -> None:
        self._stage = _READY if ready else _STALE

    def reset(self) -> None:
        """Forget all that was learnt."""
        self.ready = False
        self.next_review = 0
        self._edited = False
        self.state.e.rate = self.state.e.broken = 0
        self._spacing = math.inf
        self._plan = Plan(math.inf)
        self._link_rows = self._population = self._first_work = self.state.e.link_rows = 0
        self.settled = self._has_roamed = False

    def prepare(self) -> None:
        while self._stage != _READY or self.state.e.broken:
            if self._stage == _SURVEYED:
                self._choose_plan()
            elif self._stage == _PLANNED:
                self._build()
            else:
                self._take_stock()

    def tend(self, task: int, first: int, end: int, if_stopped: int = _STALE) -> None:
        """One of `roster`'s tasks, on an index that is ready. It may be left broken."""
        self._stage = if_stopped
        while first < end:
            first = roster.tend.call(self.state.header, task, first, end)
        self._stage, self._edited = _READY, self._edited or task != roster.REFILE

    def enlist(self, first: int) -> None:
        """Take in the slots from `first`."""
        state = self.state
        if self.ready and state.capacity == len(state.arrays["shadows"]):
            self.tend(roster.ENLIST, first, state.slots)
        else:
            self.ready = False
        self.prepare()

    def _widen(self, edge: float) -> None:
        self._plan = self._plan._replace(edge=max(self._plan.edge, edge))

    def _take_stock(self) -> None:
        state = self.state
        e = self.state.e
        self._stage = _STALE
        # so that each filling counts once
        filled = e.link_count >= e.link_rows > 0
        e.link_count = 0
        # Void links pile up in any long run. Only a pool that fills soon is too small.
        if filled and not (self.settled and e.work > 4 * self._first_work):
            self._link_rows = 4 * e.link_rows
            if self._link_rows > 256 * state.slots + (1 << 22):
                self._widen(1.5 * self._plan.edge)  # many cages overlap, and fewer cells take fewer links
        for name in ("cells", "tenants", "links", "nodes", "shadows"):
            state.arrays.pop(name, None)
        self._survey = Survey(state, self._has_roamed)
        self._stage = _SURVEYED

    def _choose_plan(self) -> None:
        survey = self._survey
        guess = survey.first_load()
        if not (0.67 < guess.plan.edge / self._spacing < 1.5 and survey.count <= 2 * self._population):
            self._plan = survey.best_plan(guess)
            self._spacing = guess.plan.edge
            self._population = survey.count
        self._widen(survey.least_edge)
        self._stage = _PLANNED

    def _build(self) -> None:
        state = self.state
        e = self.state.e
        lay_grid(state, self._survey, self._plan)
        lay_calendar(state)
        e.has_cages = e.needs_cages or state.slots <= _FEW  # for a few, a second build costs more than cages
        rows = state.capacity if e.has_cages else 0
        self._link_rows = max(self._link_rows, 8 * rows + 4096)
        lay_cages(state, rows, self._link_rows)
        e.unlooked = 1
        for name in ("needs_cages", "changes", "idle_from", "broken", "lost", "work"):
            setattr(e, name, 0)
        self._window = self._patience = 2 * (costs.REBUILD * state.slots + costs.FIXED_REBUILD)
        self.work += self._window // 2
        self._regret = 0.0
        self._roamed = 0.0
        self.settled = False
        self.next_review = 1 << 62
        self.tend(roster.ENLIST, 1, state.slots, _PLANNED)
        self._edited = False
        if e.lost:
            raise stalls.blame(state, e.lost, "has gone too far or too fast to be placed in the periodic box")

    def has_events(self) -> bool:
        return bool((self.state.arrays["nodes"]["when"][1 : self.state.slots] < math.inf).any())

    def expects_collision(self) -> bool:
        balls = self.state.balls
        sensors = self.state.traits["sensor"][balls["traits"]]
        sure = (
            (balls["due"] < math.inf)
            & ~balls["rough"]
            & ~np.isin(balls["partner"], (NOBODY, EXPIRY, RENEWAL, NEWS))
        )
        return bool((sure & (balls["mass"] < math.inf) & ~sensors & ~sensors[balls["partner"].clip(0)]).any())

    def settle(self) -> None:
        """Call once every body has looked."""
        if not self.settled:
            self._first_work = self.state.e.work + self._window
            self._restart_review()
            self.settled = True

    def review(self) -> None:
        """Change the cells once they have cost, in all, twice what a change would."""
        e = self.state.e
        survey = self._survey
        looks, crossings, sieved, crowding, roaming = (getattr(e, name) for name in _COUNTERS)
        counted = sieved + crowding + roaming + looks * (costs.EVENT + costs.LOOK) + crossings * costs.EVENT
        rest = max(e.work - self._reviewed - counted, 0) if e.has_cages else 0
        load = Load(
            self._plan, looks, sieved, costs.CROSSING * crossings, crowding, roaming, rest, e.link_count
        )
        best = survey.best_plan(load) if e.now > self._reviewed_at else self._plan
        now, then = survey.cost(load, *np.transpose([self._plan, best]))
        self._regret = self._regret + now - then if then < 0.92 * now else 0.0
        # Reviews grow rare while they find nothing, but stay prompt on a human scale.
        self._patience = self._window if self._regret else min(2 * self._patience, max(self._window, _CALM))
        self._roamed += max(load.crossing - 4 * costs.CROSSING * looks, 0) + roaming
        self._roamed += crowding + roaming + rest if self._edited else 0  # newcomers may be caged for nothing
        if self._regret > self._window:
            self.ready = False
            self._plan = best
        elif self._roamed > 2 * self._window and (self._edited or self._has_spread()):
            self.ready = False
        else:
            self._restart_review()

    def _has_spread(self) -> bool:
        """A crowd that has spread out wraps round the grid, and looks no sparser from inside.

        Or a few bodies have begun to outrun all the rest.
        """
        self._roamed = 0.0
        self._has_roamed = True
        survey = Survey(self.state, True)
        return (
            survey.first_load().plan.edge > 1.5 * self._spacing or survey.fastest < 0.5 * self.state.e.fastest
        )

    def _restart_review(self) -> None:
        state = self.state
        e = self.state.e
        for name in _COUNTERS:
            setattr(e, name, 0)
        self._reviewed = e.work
        self._reviewed_at = e.now
        self.next_review = self._reviewed + self._patience
        if state.slots > _FEW:
            stride = 1 + state.slots // 512 | 1
            waits = state.arrays["nodes"]["when"][1 : state.slots : stride] - e.now
            waits = waits[(waits > 0) & (waits < math.inf)]
            rate = (
                0.7 * len(waits) * stride / max(np.median(waits), 1e-200) / _EVENTS_A_BUCKET
                if len(waits)
                else 0
            )
            if not 0.7 * rate <= e.rate <= 1.4 * rate:
                self.ready = False
                e.rate = rate
                self.tend(roster.REFILE, 0, 1)

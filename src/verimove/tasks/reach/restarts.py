"""`Restarts`: now and then, looking for another first route from nothing.

Shortening keeps near the route that it has. So a first route that goes the wrong way round a map is only ever
beaten by another first route.
"""

from collections.abc import Callable

from verimove.tasks.reach.explorer import Explorer
from verimove.tasks.reach.jobs import Outcome, Plan

_WORK_SHARE = 0.2  # of the work after the first route, at most
_ALLOWANCE = 1.5  # times the work that the first route took, after which a restart is given up
_LEAST_ALLOWANCE = 1_000_000  # frames


class Restarts:
    """Plans searches with one new explorer after another, when the first route took `first_work` frames."""

    def __init__(self, new_explorer: Callable[[], Explorer], first_work: int) -> None:
        self._new_explorer = new_explorer
        self._first_work = first_work
        self._allowance = max(_ALLOWANCE * first_work, _LEAST_ALLOWANCE)
        self._explorer: Explorer | None = None
        self._spent = 0  # by all of them
        self._spent_before = 0  # the present one

    def plan(self, work: int) -> Plan | None:
        """The next search, if a restart is under way or due.

        Each runs without a break, since its searches are small and would wait behind the large ones.
        """
        if not self._explorer and self._spent + self._allowance / 2 < _WORK_SHARE * (work - self._first_work):
            self._explorer = self._new_explorer()
            self._spent_before = self._spent
        if not (explorer := self._explorer):
            return None
        plan = explorer.plan(self._spent - self._spent_before)

        def take(outcome: Outcome) -> None:
            plan.take(outcome)
            self._spent += outcome.frames_played
            is_over = outcome.route or self._spent - self._spent_before > self._allowance
            if is_over and self._explorer is explorer:
                self._explorer = None

        return plan._replace(take=take)

"""`Incumbent`: the best that a search has found so far."""

from verimove.tasks.reach.actions import NEVER
from verimove.tasks.reach.jobs import Attempt, Outcome, Trajectory


class Incumbent:
    """The `soonest` route by a fraction of a frame, and the `steadiest` of those with as few whole frames.

    Later searches build on the first, and users get the second. Until there is a route, `nearest` is the
    attempt that came nearest to the furthest goal.
    """

    def __init__(self) -> None:
        self.soonest: Trajectory | None = None
        self.steadiest: Trajectory | None = None
        self.nearest: Attempt | None = None

    @property
    def arrival(self) -> float:
        """That of the soonest route, or NEVER."""
        return self.soonest.arrival if self.soonest else NEVER

    def offer(self, outcome: Outcome) -> float:
        """Keep what is better in an outcome. Returns the frames that it gains."""
        route, miss = outcome.route, outcome.nearest
        if miss and (
            not self.nearest or (miss.stage, -miss.distance) > (self.nearest.stage, -self.nearest.distance)
        ):
            self.nearest = miss
        if not route:
            return 0
        gain = max(self.arrival - route.arrival, 0)
        if gain:
            self.soonest = route
        held = self.steadiest
        if not held or (int(route.arrival), route.turning) < (int(held.arrival), held.turning):
            self.steadiest = route
        return gain

"""How far a port strays when it goes on from its own answers."""

import msgspec
import numpy as np

from verimove.verify.port.asking.ports import ANSWERED
from verimove.verify.port.making import Maker
from verimove.verify.port.searching import Job
from verimove.verify.port.words import CLOCK, FRAME_END, MOVED, STATE

FRAMES = 125
MSEC = 8
SHARE = 0.95  # of the runs; the others may graze a corner, after which no two paths stay together
_RUNS = 400
_SLOW_RUNS = 60
_WHIMS = 0.03


class Drift(msgspec.Struct):
    """Distances from the reference's player at the end of each run."""

    runs: int
    frames: int
    median: float
    most: float  # that 95% of the runs stay within
    worst: float
    limit: float | None

    @property
    def passed(self) -> bool:
        return self.limit is None or (self.runs > 0 and self.most <= self.limit)


def measure(job: Job, limit: float | None) -> Drift:
    """Plain play. A run in which the port skips a frame is left out."""
    form = job.forms["move"]
    maker = Maker(job.reference, job.scope._replace(plain=True), job.places, job.generator(5))
    right = maker.fresh(_SLOW_RUNS if job.port.offer.slow else _RUNS)
    theirs = right.copy()
    for _ in range(FRAMES):
        theirs[:, len(STATE) :] = right[:, len(STATE) :]
        right[:, FRAME_END] = theirs[:, FRAME_END] = right[:, CLOCK] + MSEC
        answers = job.port.ask(job.reference.world, form, theirs)
        carried = form.read < len(STATE)
        theirs[:, form.read[carried]] = answers.words[:, carried]
        going = (answers.statuses == ANSWERED) & (not answers.troubles)
        right = maker.following(right[going], job.reference.frames(right[going]), _WHIMS)
        theirs = theirs[going]
    origin = MOVED.find(["origin"])
    gaps = np.linalg.norm(
        right.view(np.float32)[:, origin] - theirs.view(np.float32)[:, origin].astype(float), axis=1
    )
    gaps = np.nan_to_num(gaps, nan=np.inf, posinf=np.inf) if len(gaps) else np.full(1, np.nan)
    median, most, worst = np.quantile(gaps, [0.5, SHARE, 1], method="higher").tolist()
    return Drift(len(right), FRAMES, median, most, worst, limit)

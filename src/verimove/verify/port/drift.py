"""How far a port strays from the reference when it goes on from its own answers."""

import msgspec
import numpy as np

from verimove.verify.port.adapters.base import ANSWERED
from verimove.verify.port.batches import PortCheck, RandomStream
from verimove.verify.port.case_generation import FrameGenerator
from verimove.verify.port.reference import USUAL_FRAME_MSEC
from verimove.verify.port.rows import COMMAND_TIME, SERVER_TIME, STATE

_FRAMES = 125  # one second
_QUANTILE = 0.95  # the other runs may graze a corner, after which no two paths stay together
_RUNS = 400
_SLOW_RUNS = 60
_KEY_CHANGES = 0.03  # the share of the players who choose new keys in a frame


class Drift(msgspec.Struct):
    """Distances from the reference's player, in the map's units, at the end of `runs` runs of `frames`.

    95% of the runs end within `most`, which `limit` applies to.
    """

    runs: int
    frames: int
    median: float
    most: float
    worst: float
    limit: float | None

    @property
    def passed(self) -> bool:
        """Whether there is no limit, or some runs were made and kept within it."""
        return self.limit is None or (self.runs > 0 and self.most <= self.limit)


def measure_drift(check: PortCheck, limit: float | None) -> Drift:
    """Give both sides the same plain commands. A run in which the port skips a frame is left out."""
    request = check.requests["move"]
    of_state = request.read < len(STATE)
    scope = check.scope._replace(plain=True)
    generator = FrameGenerator(check.reference, scope, check.starts, check.rng(RandomStream.DRIFT))
    ours = generator.fresh(_SLOW_RUNS if check.port.declared.one_at_a_time else _RUNS)
    theirs = ours.copy()
    for _ in range(_FRAMES):
        ours[:, SERVER_TIME] = ours[:, COMMAND_TIME] + USUAL_FRAME_MSEC
        theirs[:, len(STATE) :] = ours[:, len(STATE) :]
        answers = check.port.ask(check.reference.world, request, theirs)
        theirs[:, request.read[of_state]] = answers.words[:, of_state]
        going = (answers.statuses == ANSWERED) & (not answers.breakages)
        ours = generator.following(ours[going], check.reference.frames(ours[going]), _KEY_CHANGES)
        theirs = theirs[going]
    origin = STATE.find(["origin"])
    offsets = ours.view(np.float32)[:, origin] - theirs.view(np.float32)[:, origin].astype(float)
    gaps = np.linalg.norm(offsets, axis=1)
    gaps = np.nan_to_num(gaps, nan=np.inf, posinf=np.inf) if len(gaps) else np.full(1, np.nan)
    median, most, worst = np.quantile(gaps, [0.5, _QUANTILE, 1], method="higher").tolist()
    return Drift(len(ours), _FRAMES, median, most, worst, limit)

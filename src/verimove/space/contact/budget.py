"""Choosing an island's accuracy by the work that it has cost. Work is counted, never timed, so runs repeat.

Each island has a leaky bucket. Its pieces and impacts fill it, and it drains as the clock runs. Past one
level the tolerance of its pieces is relaxed, and when the bucket is full the island is time-stepped.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.triples import greater, lesser, norm
from verimove.lowlevel.vectors import f32
from verimove.space.contact import island
from verimove.space.contact.records import SolverContext
from verimove.space.engine.records import NEVER, Engine

# A unit is about what the solver's visit of half a contact costs.
# an instant of impacts; a body or contact in a piece
IMPACT = 500
EACH = 100
_CAPACITY = 300_000.0
_RELAXED = 180_000.0
_AFTER_STEPPING = 270_000.0
# or the many buckets of a crowd would all fill in one frame
_IN_CROWD = 20_000.0
_IN_CROWD_EACH = 6_000.0
_DRAIN = 6_000.0  # in a nominal step
USUAL_TURN = 1e-3  # a tighter tolerance than this one's buys a bucket that is larger in proportion
_LOOSEST_TURN = 0.01  # a piece of more would be about as long as a step, which costs a tenth as much
_TURN_AFTER_STEPPING = 0.1  # so that what the steps leave of speeds and gaps is not taken for impacts
_TIGHTENING = 0.85  # of the turn, from one short piece to the next, whose errors it must still accept

# Time-stepping's limits, as shares of a radius, which also give the nominal step
TRAVEL = 0.25  # in one step
TURN = 0.02  # radians, of a tether or a part
FALL = 1e-3  # the acceleration times the step squared
STEPPED = 0.4  # the accuracy that stands for it: an impact can come this share of a radius early


@inline
def set_turn(e: Engine, turn: float) -> None:
    """The tolerance is the square of the angle by which a contact may turn in one piece."""
    e.turn = turn
    e.skin = turn * turn * 1e-3


@inline
def piece_turn(e: Engine) -> float:
    """The angle that ends a piece. After steps the tolerance is looser, but only to accept their errors."""
    return lesser(e.turn, greater(e.scene_turn, _LOOSEST_TURN))


@kernel
def step_rate(ctx: SolverContext) -> float:
    """Nominal steps in a unit of time."""
    e = ctx.e
    rate = 0.0
    for at in range(1, e.members + 1):
        ball, traits = island.member(e, at)
        size = (
            ball.radius
            if ball.radius or traits.first_tether < 0
            else e.tethers[traits.first_tether >> 1].length
        )
        falling = math.sqrt(norm(island.free_pull(traits)) / (FALL * size))
        rate = greater(rate, greater(falling, norm(ball.velocity) / (TRAVEL * size)) if size else 0.0)
        if traits.first_tether >= 0:
            tether = e.tethers[traits.first_tether >> 1]
            swing = e.balls[tether.ends[0]].velocity - e.balls[tether.ends[1]].velocity
            rate = greater(rate, norm(swing) / (TURN * tether.length))
    return rate


@kernel
def open_bucket(ctx: SolverContext) -> bool:
    """Drain the members' bucket, and set the tolerance by its level. Returns False if it is full."""
    e = ctx.e
    drain = _DRAIN * step_rate(ctx)
    turn = ctx.e.scene_turn
    for at in range(1, e.members + 1):
        _, traits = island.member(e, at)
        ctx.level = greater(ctx.level, traits.level - drain * ctx.members[at].elapsed)
        turn = greater(turn, _TIGHTENING * traits.last_turn if 0.0 < traits.step < NEVER else 0.0)
    share = lesser((ctx.level - _RELAXED) / (_CAPACITY - _RELAXED), 1.0)
    if share > 0.0 and e.scene_turn < _LOOSEST_TURN:  # the count of pieces falls in step with the level
        turn = greater(
            turn,
            1.0 / ((1.0 - share) ** 2 * (1.0 / e.scene_turn - 1.0 / _LOOSEST_TURN) + 1.0 / _LOOSEST_TURN),
        )
    if ctx.level < _CAPACITY and turn > e.scene_turn:
        set_turn(e, turn)
    return ctx.level < _CAPACITY


@inline
def is_full(ctx: SolverContext) -> bool:
    """After pouring in the work of this renewal so far."""
    ctx.level = ctx.level + ctx.work * lesser(ctx.e.scene_turn / USUAL_TURN, 1.0)
    ctx.work = 0
    return ctx.level >= _CAPACITY


@inline
def should_look_round(ctx: SolverContext, before: float) -> bool:
    """Whether the level has just risen past a mark at which an island in a crowd gives up its pieces."""
    mark = _IN_CROWD + _IN_CROWD_EACH * ctx.e.members
    return int(ctx.level / mark) > int(before / mark)


@kernel
def close_bucket(ctx: SolverContext, stepped: bool) -> None:
    """Leave the level with the members, and note the accuracy that they had. Steps are not charged for."""
    e = ctx.e
    for at in range(1, e.members + 1):
        _, traits = island.member(e, at)
        traits.level = f32(
            lesser(greater(ctx.level, 1.0 * traits.level), _AFTER_STEPPING) if stepped else ctx.level
        )
        traits.last_turn = f32(_TURN_AFTER_STEPPING if stepped else e.turn)
    if stepped or e.turn > e.scene_turn:
        e.accuracy = greater(e.accuracy, STEPPED if stepped else e.turn * e.turn)
    e.turn = e.scene_turn
    e.skin = e.scene_skin

"""Sprinting and stamina."""

from verimove.arithmetic import more, truncate, wrap
from verimove.compiled import inline
from verimove.layouts import PlayerState
from verimove.lowlevel.vectors import f32
from verimove.movement.quake3 import physics
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.codes import STAT_STAMINA
from verimove.movement.urban_terror.context import UrtContext, has_item

RUN_SPEED = f32(220)
SPRINT_SPEED = f32(340)
STAMINA_PER_HEALTH = 300
_MAX_MOVING_MSEC = 1700


@inline
def holds_sprint(pm: UrtContext) -> bool:
    """Whether the keys ask for a sprint: its button, with forward alone."""
    return pm.buttons & codes.BUTTON_SPRINT != 0 and pm.rightmove == 0 and pm.forwardmove > 80


@inline
@reproduces("PM_CmdScale")
def cmd_scale(pm: UrtContext) -> float:
    """`PM_CmdScale`, which here pays no heed to the state's `speed`."""
    sprints = holds_sprint(pm) and pm.ps.stats[STAT_STAMINA] > 10
    return physics.cmd_scale(pm, SPRINT_SPEED if sprints else RUN_SPEED)


@inline
def is_tireless(pm: UrtContext) -> bool:
    """Whether the server keeps the stamina full."""
    return pm.settings.g_stamina >= 2


@inline
def spend(ps: PlayerState, cost: float) -> None:
    """Take from the stamina, at most to 0."""
    ps.stats[STAT_STAMINA] = max(truncate(f32(ps.stats[STAT_STAMINA]) - cost), 0)


@inline
def _full_stamina(ps: PlayerState) -> int:
    return wrap(ps.stats[codes.STAT_HEALTH] * STAMINA_PER_HEALTH, 32)


@inline
def _sprint_cost(pm: UrtContext, speed: float) -> float:
    effort = (physics.capped(speed, SPRINT_SPEED) - RUN_SPEED) * f32(0.0091743115)  # 1 at 329
    cost = effort * f32(7.5) * f32(pm.msec)
    return cost * (f32(0.9) if has_item(pm.ps, codes.ITEM_VEST) else f32(0.5))


@inline
def _recovery(pm: UrtContext, speed: float) -> float:
    """What a player who is not sprinting regains. One who tries to, or is very fast, loses instead."""
    if holds_sprint(pm) and more(speed, f32(105)) and not pm.ps.pm_flags & codes.PMF_ON_LADDER:
        return f32(pm.msec) * f32(0.125) * f32(-33.33)
    return (f32(1) - speed * f32(0.003787879)) * f32(6) * f32(pm.msec)  # 0 at 264


@inline
@reproduces("PM_Stamina")
def update_stamina(pm: UrtContext, speed: float) -> None:
    """Change the stamina by one step at this speed, on the ground or on a ladder."""
    ps = pm.ps
    stats = ps.stats
    if is_tireless(pm):
        stats[STAT_STAMINA] = _full_stamina(ps)
        return
    stats[STAT_STAMINA] = max(stats[STAT_STAMINA], 0)
    if pm.settings.pmove_244:
        return
    is_upright = not ps.pm_flags & (codes.PMF_DUCKED | codes.PMF_MUST_DUCK)
    if holds_sprint(pm) and is_upright and more(speed, f32(221)):
        spend(ps, _sprint_cost(pm, speed))
    else:
        recovered = truncate(f32(stats[STAT_STAMINA]) + _recovery(pm, speed))
        stats[STAT_STAMINA] = min(recovered, _full_stamina(ps))
    if speed == f32(0):
        stats[codes.STAT_MOVING_MSEC] = 0
    else:
        stats[codes.STAT_MOVING_MSEC] = min(
            wrap(stats[codes.STAT_MOVING_MSEC] + pm.msec, 32), _MAX_MOVING_MSEC
        )

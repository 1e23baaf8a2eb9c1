"""What a landing does: a fall's damage, a stomp on another player, and the start of a power slide."""

from verimove.arithmetic import less, more, truncate
from verimove.compiled import inline, kernel
from verimove.game import MAX_CLIENTS
from verimove.layouts import SURF_NODAMAGE
from verimove.lowlevel.vectors import f32, with_z
from verimove.movement.quake3.animation import horizontal_speed
from verimove.movement.quake3.context import add_event, add_event_with
from verimove.movement.quake3.ground import LANDING_ANIMATION_MSEC, impact_in_water, landing_speed
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.animation import add_footstep, force_legs_anim
from verimove.movement.urban_terror.context import UrtContext, clear_flag

POWER_SLIDE_SPEED = f32(300)  # a power slide starts above this, and lasts until the speed is below it
# An impact is the square of a fall's speed, over 10,000.
_AUDIBLE_IMPACT = f32(7)
_HARMFUL_IMPACT = f32(30)
_SEVERE_IMPACT = f32(45)
_STOMP_BOUNCE = f32(300)


@inline
def _take_impact(pm: UrtContext, impact: float, entity: int) -> None:
    """A hard landing hurts, unless it is on another player, from whom it bounces."""
    ps = pm.ps
    if not more(impact, _HARMFUL_IMPACT):
        if more(impact, _AUDIBLE_IMPACT):
            add_footstep(pm)
    elif entity < MAX_CLIENTS:
        add_event_with(ps, codes.EV_STOMP, entity)
        pm.velocity = with_z(pm.velocity, _STOMP_BOUNCE)
    elif more(impact, _SEVERE_IMPACT):
        add_event(ps, codes.EV_FALL_FAR)
        ps.stats[codes.STAT_EVENT_AMOUNT] = truncate(
            impact * f32(0.015384615) * f32(110)
        )  # 110 at an impact of 65
    else:
        add_event(ps, codes.EV_FALL_MEDIUM)
        ps.stats[codes.STAT_EVENT_AMOUNT] = truncate(impact * f32(0.025) * f32(30))  # 30 at an impact of 40


@kernel
@reproduces("PM_CrashLand")
def crash_land(pm: UrtContext, entity: int) -> None:
    """`PM_CrashLand`, on the ground or on a ladder that is part of this entity."""
    ps = pm.ps
    ps.generic1 = 0  # the count of wall jumps
    clear_flag(ps, codes.SF_KICKED)
    speed, discriminant = landing_speed(pm)
    if less(discriminant, f32(0)):
        return
    if less(speed, f32(-200)) and not ps.pm_flags & codes.PMF_DUCKED:
        ps.legsTimer = LANDING_ANIMATION_MSEC  # which starting the animation nearly always zeroes again
        force_legs_anim(ps, codes.LEGS_LAND)
    impact = impact_in_water(pm, speed * speed * f32(0.0001))
    if less(impact, f32(1)):
        return
    if ps.stats[codes.STAT_HEALTH] > 0 and not pm.cache.ground.surface_flags & SURF_NODAMAGE:
        _take_impact(pm, impact, entity)
    ps.bobCycle = 0
    if ps.pm_flags & codes.PMF_DUCKED and more(horizontal_speed(pm), POWER_SLIDE_SPEED):
        ps.eFlags |= codes.EF_POWER_SLIDE

"""What Urban Terror's jump pads, teleporters and deadly triggers do to a player."""

from verimove.arithmetic import truncate
from verimove.compiled import apart, inline, kernel
from verimove.layouts import ANGLES, Command, PlayerState
from verimove.lowlevel.vectors import f32
from verimove.maps import TRIGGER_PUSH, TRIGGER_TELEPORT, MapTrigger, TriggerTable
from verimove.movement.quake3 import touching, triggers
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.context import UrtContext
from verimove.movement.urban_terror.stamina import STAMINA_PER_HEALTH

_WAIT_UNIT = 256  # which leaves a slot's weapon at WP_NONE, so that the slot still counts as empty
_STEPS_PER_DEGREE = f32(ANGLES / 360)


@inline
def touch_triggers(pm: UrtContext, table: TriggerTable, command: Command, began: int) -> None:
    """End a frame that `began` at this time, and that `Pmove` has just played."""
    ps = pm.ps
    touching.touch_triggers(pm, table, command, ps.stats[codes.STAT_HEALTH], _touch_near)
    touching.run_down_waits(ps.powerups + codes.SLOT_TRIGGER_WAITS, _WAIT_UNIT, began, ps.commandTime)


@apart
def _touch_near(pm: UrtContext, table: TriggerTable, runs: int, command: Command) -> None:
    waits = pm.ps.powerups + codes.SLOT_TRIGGER_WAITS
    touching.fire_touched(pm, table, runs, command, waits, _WAIT_UNIT, _fire)


@kernel
def _fire(pm: UrtContext, trigger: MapTrigger, command: Command) -> None:
    """Unlike Quake 3's, a pad sends no event, and a teleporter always turns the view."""
    ps = pm.ps
    if trigger.kind == TRIGGER_PUSH:
        if ps.pm_type == codes.PM_NORMAL:
            triggers.push(pm, trigger)
    elif trigger.kind == TRIGGER_TELEPORT:
        if ps.pm_type == codes.PM_NORMAL or trigger.is_relayed:
            triggers.move_to_destination(ps, trigger, codes.EF_TELEPORT_BIT)
            steps = trigger.angles * _STEPS_PER_DEGREE
            triggers.throw_from_destination(pm, trigger)
            for axis in range(3):
                ps.delta_angles[axis] = (truncate(steps[axis]) & ANGLES - 1) - command.angles[axis]
    else:
        _damage(ps, trigger.damage)


@inline
def _damage(ps: PlayerState, damage: int) -> None:
    """`G_Damage`. No vest helps against a trigger, and stamina goes with the health."""
    ps.stats[codes.STAT_STAMINA] = max(ps.stats[codes.STAT_STAMINA] - damage * STAMINA_PER_HEALTH, 0)
    triggers.take_health(ps, codes.STAT_HEALTH, damage)

"""The probes, in groups: every threshold exactly and one step to each side, and every bit of a mask.

Each file has the probes for the file of the same name in `oracles/urt/`. Their thresholds are written out,
and not taken from the oracles, so that a wrong constant there cannot move its own probes.
"""

from verimove.verify.urt.probes import duck_and_water, fly_swim_climb, friction, ground, substep, walk_and_air
from verimove.verify.urt.probes.inputs import ProbeGroup


def probe_groups() -> list[ProbeGroup]:
    """All the groups, in the order of the report."""
    return [
        substep.update_view_angles(),
        substep.view_axes(),
        *fly_swim_climb.position_updates(),
        duck_and_water.set_water_level(),
        ground.ground_trace(),
        friction.friction_in_a_chain(),
        substep.pmove_single(),
        fly_swim_climb.fly_move(),
        fly_swim_climb.noclip_move(),
        friction.friction(),
        friction.command_scale(),
        friction.accelerate(),
        duck_and_water.check_duck(),
        ground.add_touch_entity(),
        ground.ground_trace_missed(),
        ground.crash_land(),
        ground.correct_all_solid(),
        ground.check_kick(),
        walk_and_air.check_jump(),
        walk_and_air.walk_move(),
        walk_and_air.air_move(),
        fly_swim_climb.water_move(),
        fly_swim_climb.ladder_move(),
        fly_swim_climb.ledge_move(),
    ]

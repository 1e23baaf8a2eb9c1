"""The probes, in groups: every threshold exactly and one step to each side, and every bit of a mask."""

from verimove.verify.urt.probes import (
    afloat,
    contact,
    flight,
    forces,
    ground,
    on_foot,
    posture,
    substep,
    view,
)
from verimove.verify.urt.probes.cases import Behaviour


def behaviours() -> list[Behaviour]:
    return [
        view.view_angles(),
        view.basis_vectors(),
        flight.flying_update(),
        flight.noclip_update(),
        posture.water_level(),
        ground.ground(),
        forces.friction_in_a_chain(),
        substep.sub_step(),
        flight.fly(),
        flight.noclip(),
        forces.friction(),
        forces.command_scale(),
        forces.accelerate(),
        posture.posture(),
        contact.touch(),
        ground.lose_ground(),
        ground.land(),
        ground.escape_solid(),
        contact.kick(),
        on_foot.jump(),
        on_foot.walk(),
        on_foot.air(),
        afloat.swim(),
        afloat.ladder(),
        afloat.ledge(),
    ]

"""What a game adds to a command's pitch, as far as a player's state tells.

A state does not keep its last command, so its angles cannot tell. Its layout can: Urban Terror, the one
known game that adds something, uses the fields as docs/urban-terror.md lists them.
"""

import numpy as np

from verimove.arguments import Array
from verimove.movement.quake3.codes import STAT_WEAPONS

_OFFSET = 2000
# Quake 3's are at 26, 12 and -16
_STANDING_EYES = 38
_CROUCHED_EYES = 20
_SWIMMING_EYES = -5
_SPEED = 220
# in stats, where Quake 3 has the health and its limit
_STAMINA = 0
_HEALTH = 6
_LAST_STEP = 9  # in persistant
_MOST_HEALTH = 1000


def pitch_offsets(states: Array) -> Array | int:
    """For each player, or one for all. A state needs two signs, so no one edit makes it Urban Terror's."""
    stats = states["stats"]
    has_its_numbers = (
        (states["speed"] == _SPEED)
        | (stats[:, _STAMINA] > _MOST_HEALTH)
        | (states["persistant"][:, _LAST_STEP] > 0)
    )
    if not has_its_numbers.any():
        return 0
    eyes = states["viewheight"]
    has_its_eyes = (eyes == _STANDING_EYES) | (eyes == _CROUCHED_EYES) | (eyes == _SWIMMING_EYES)
    # The first frame sets the eyes and the animation. Quake 3's players have weapons from the start.
    is_new = (
        ((eyes == 0) | (states["torsoAnim"] == 0)) & (stats[:, _HEALTH] > 0) & (stats[:, STAT_WEAPONS] == 0)
    )
    return np.where(has_its_numbers & (has_its_eyes | is_new), _OFFSET, 0)

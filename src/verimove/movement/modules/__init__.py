"""The movement inside a game module, called alone with no game around it."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.movement.modules import call_setup, profile
    from verimove.movement.modules.call_setup import data_end, lay_out, memory_image
    from verimove.movement.modules.profile import MAX_SETTINGS, SIZES, Profile, Setting
else:
    __getattr__, __dir__ = on_first_use(__name__)

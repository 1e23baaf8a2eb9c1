"""Where the player looks."""

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.arithmetic import f32, signed, vector
from verimove.oracles.urt.game import Game
from verimove.oracles.urt.records import Command

_LOWEST_PITCH = -18000
_HIGHEST_PITCH = 14000
_PITCH_BIAS = 2000
_DEGREES_PER_UNIT = f32(360 / 65536)
_RADIANS_PER_DEGREE = f32(0.017453292)


def view_angles(game: Game, state: int, command: Command) -> None:
    """The module only ever passes the frame's own state."""
    if game.type == codes.INTERMISSION:
        return
    if not (game.type == codes.SPECTATOR or game.more_flags & codes.GHOST or game.health > 0):
        return
    deltas = game.delta_angles
    pitch, yaw, roll = (
        signed(angle + delta, 16) for angle, delta in zip(command.angles, deltas, strict=True)
    )
    held = min(max(pitch, _LOWEST_PITCH), _HIGHEST_PITCH)
    if held != pitch:
        game.delta_angles = [held - command.angles[0], *deltas[1:]]
    game.view_angles = vector(held + _PITCH_BIAS, yaw, roll) * _DEGREES_PER_UNIT


def basis(game: Game) -> None:
    if not game.skip_view:
        game.call(functions.VIEW_ANGLES, game.state, game.command)
    pitch, yaw, roll = game.view_angles * _RADIANS_PER_DEGREE
    (sy, cy), (sp, cp), (sr, cr) = (
        (game.call(functions.SIN, angle), game.call(functions.COS, angle)) for angle in (yaw, pitch, roll)
    )
    game.forward = vector(cp * cy, cp * sy, -sp)
    game.right = vector(cr * sy - sr * sp * cy, -sr * sp * sy - cr * cy, -sr * cp)
    game.up = vector(cr * sp * cy + sr * sy, cr * sp * sy - sr * cy, cr * cp)
    game.call(functions.KICK)

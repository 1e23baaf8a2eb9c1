"""What the step's kernel is given, and the layouts of an action and an observation."""

from verimove.layouts import Command, PlayerState
from verimove.lowlevel.structs import Int64, Ptr, Struct, Vec, Vec3
from verimove.lowlevel.vectors import f32
from verimove.tasks import places

RUNNING_SPEED = f32(320)  # the unit of observed velocities and of rewards
GOAL_RADIUS = f32(places.GOAL_RADIUS)
DISTANCE_UNIT = f32(1024)
LIMIT = f32(32)  # of any observed number
MAX_FRAMES = 1000  # of a step


class Action(Struct):
    forward: float
    right: float
    up: float
    turn: float
    look: float
    sprint: float


class Body(Struct):
    """The start of an observation. A `Bearing` follows if there is a goal, and then the rays."""

    velocity: Vec3  # ahead, to the right and up
    on_ground: float
    crouched: float
    jump_held: float
    pitch: float
    facing_x: float
    facing_y: float
    place: Vec3


class Bearing(Struct):
    direction: Vec3  # ahead, to the right and up
    distance: float


class Episode(Struct):
    goal: Vec3
    distance: float  # to the goal, when last observed
    seed: Int64
    number: Int64  # of episodes since that seed
    steps: int
    over: bool
    due: bool  # to begin anew, because `reset` asks


class Task(Struct):
    centre: Vec  # of the map
    scale: Vec  # takes the map to -1 and 1
    bottom: float  # nothing stops a player below this
    turn_steps: float  # a command's angle steps in a frame, at full rate
    ray_length: float
    states: Ptr[PlayerState]
    commands: Ptr[Command]
    episodes: Ptr[Episode]
    starts: Ptr[PlayerState]
    goals: Ptr[Vec3]  # rows of them
    rays: Ptr[Vec3]  # ahead, to the left and up
    turns: Ptr[float]
    tickets: Ptr[int]
    move_all: Int64
    max_steps: Int64
    threads: int
    players: int
    frames: int
    msec: int
    pitch_offset: int
    start_count: int
    goal_count: int  # in a row; 0 if the task is speed
    goal_step: int  # from one start's row to the next; 0 if they share one
    ray_count: int
    width: int  # of an observation
    any_yaw: bool
    autoreset: bool


ACTION_WIDTH, BODY_WIDTH, BEARING_WIDTH = (each.dtype.itemsize // 4 for each in (Action, Body, Bearing))

"""Every parameter that differs between beam searches: what it means, and the range that it is drawn from.

No one setting suits every map, so each search draws its own, and settings that have helped are drawn again
with small changes. The ranges decide how soon routes are found, and never whether a route is valid.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.structs import Struct

_REDRAW_CHANCE = 0.25  # of each parameter, when a setting that has helped is used again
_NUDGE = 0.2  # the standard deviation of the logarithm of the factor by which the others change


class Weights(Struct):
    """The parameters that kernels read. Costs are in seconds, and 0 switches a term off."""

    # The heuristic
    distance_weight: float  # 1 if the estimated time to the goal counts in full
    approach_weight: float  # seconds of the velocity towards the waypoint that count as distance covered
    speed_weight: float  # the same for speed in any level direction
    height_weight: float  # units of distance that a unit of height is worth
    lift_weight: float  # the same for an armed player, counting the height to which it will rise
    flight_weight: float  # the share that counts of the progress that a player in the air is about to make
    fall_penalty: float  # for a flight that ends off the way
    tracking_weight: float  # units of distance that a unit to the side of the guide costs
    velocity_tracking_weight: float  # the same for a velocity across that of the guide
    by_distance: float  # above 0, progress along the guide is by its length, and not by its time
    visit_penalty: float  # times the logarithm of the number of earlier searches that saw a niche
    lateness_penalty: float  # for each second by which an earlier search came to a niche sooner
    supplies_weight: float  # the share of the worth of ammunition and health that counts
    grenade_reward: float  # for staying by a grenade that is about to go off
    turn_penalty: float  # for each square radian that the view turns in a frame
    # Before the timer starts, only these count. With no speed weight, the guide's own run-up is followed
    run_up_speed_weight: float  # as `speed_weight`
    run_up_pull: float  # the share that counts of the time to the start
    run_up_room: float  # the share of the distance to the start in which speed is expected to be gained
    run_up_turn_loss: float  # the share of its speed that a player is expected to lose in turning round
    # The diversity penalty, for the logarithm of a node's rank in each of three buckets
    cell_penalty: float  # among the nodes in its cell, in this step or selected in an earlier one
    motion_penalty: float  # among those with nearly its position and velocity, likewise
    cluster_penalty: float  # among those with roughly its position and velocity, in this step only
    bucket_size: float  # of a motion bucket, in map units
    # Along a guide, a part of the beam is kept for nodes that are much like it, in case the leaders fail
    careful_share: float
    caution: float  # the weight of a node's `mismatch` in the least careful tier of that part
    # The choice of actions
    exploration_rate: float  # the share of new headings that ignore the node's aim and velocity
    mutation_rate: float  # the share of new actions that are a small change of the old one
    copy_rate: float  # the share of first children that copy the guide
    jump_rate: float  # the share of new actions that jump
    fire_rate: float  # the share of new actions that fire, if there is a weapon to jump with
    sloppiness: float  # the share of new actions that do not strafe at the best angle


class Range(NamedTuple):
    """A value is 0 with the chance `off`, and otherwise as likely to be in each octave of the range."""

    least: float
    most: float
    off: float = 0

    def draw(self, rng: np.random.Generator) -> float:
        """A random value."""
        value = math.exp(rng.uniform(math.log(self.least), math.log(self.most)))
        return 0 if rng.random() < self.off else value


Ranges = Mapping[str, Range | float]
Setting = dict[str, float]

# Besides the `Weights`, the planner reads these:
#
# diversity        scales the three diversity penalties together
# branching        the children of each node. More polish one line, and fewer keep more lines
# patience         the steps without progress after which a search gives up
# back_up          the steps that it starts before a niche, or before the place where another search failed
# depth            the steps for which a search from a niche is sized
# greed            how much each second from the goal counts against a niche, when one is chosen to start from
# depth_reward     how much it counts for a niche to be the one that took longest to get to
# rise_unit        the height, above an ordinary jump's, that makes a jump one step more difficult
# work_share       scales the work that a search is sized for
# step_share       scales the frames of its macro-actions
# run_up_seconds   for how long players gather speed before the timer starts
# look_ahead       the distance along the guide to the point to head for
# loop_radius      a guide's loop is cut out if it ends this near its beginning,
# loop_speed_loss  and the player then had no more than this much more speed
# skips_items      above 0, a player may pass the guide's items and buttons by
# keeps_elite      above 0, one node replays the guide's route, so that the beam never loses it
_USUAL: Ranges = {
    "cell_penalty": Range(0.3, 1),
    "motion_penalty": Range(0.5, 2),
    "cluster_penalty": Range(0.3, 2),
    "turn_penalty": 0.0005,  # only enough to break ties
    "mutation_rate": Range(0.15, 0.5),
    "jump_rate": Range(0.4, 0.8),
    "fire_rate": Range(0.05, 0.5, off=0.15),  # without shots, the ammunition is kept for later
    "supplies_weight": Range(0.02, 0.3),
    "grenade_reward": Range(0.5, 4, off=0.5),
    "sloppiness": Range(0.25, 0.55),
    "branching": 2,
}

# From the start, straight for the goal. Most goals need no more.
DIRECT: Ranges = {
    **_USUAL,
    "distance_weight": 1,
    "approach_weight": Range(0.2, 0.8),
    "speed_weight": Range(0.05, 0.5),
    "lift_weight": Range(0.3, 4, off=0.25),
    "flight_weight": Range(0.2, 0.8, off=0.3),
    "fall_penalty": Range(0.1, 1, off=0.3),
    "visit_penalty": Range(0.01, 0.1),
    "exploration_rate": 0.15,
    "diversity": Range(0.2, 0.8),
    "bucket_size": Range(16, 48),
    "patience": Range(12, 30),
    "depth": 80,
}
# From a niche near the goal, or near an item or a button, and on towards it.
ADVANCE: Ranges = {
    **DIRECT,
    "distance_weight": Range(0.2, 1),
    "approach_weight": Range(0.1, 1.5),
    "speed_weight": Range(0.03, 1),  # a long gap needs a run-up that first leads away
    "height_weight": Range(0.1, 2, off=0.6),
    "visit_penalty": Range(0.01, 0.3),
    "diversity": Range(0.08, 0.8),
    "bucket_size": Range(8, 40),
    "patience": Range(12, 50),
    "back_up": Range(1, 50),
    "depth": Range(40, 120),
    "greed": Range(0.1, 3),
}
# From a rare niche, to wherever nobody has been. It finds the ways that a distance field does not know.
EXPLORE: Ranges = {
    **ADVANCE,
    "distance_weight": Range(0.02, 0.2, off=0.3),
    "height_weight": Range(0.1, 4, off=0.2),  # height is hard to gain, and easy to lose
    "visit_penalty": Range(0.05, 0.5),
    "exploration_rate": 0.3,
    "patience": Range(12, 80),  # a lift may have to be waited for
    "greed": Range(0.01, 0.3, off=0.5),
    "depth_reward": Range(2, 12, off=0.4),  # on a course, the place that took longest is the furthest
}
# From a niche to a floor of the frontier.
JUMP: Ranges = {
    **_USUAL,
    "flight_weight": Range(0.6, 1.1),
    "lift_weight": Range(0.1, 2, off=0.6),
    "speed_weight": Range(0.02, 0.6, off=0.4),
    "visit_penalty": Range(0.005, 0.08),
    "exploration_rate": 0.15,
    "diversity": Range(0.03, 0.4),
    "bucket_size": Range(6, 24),
    "patience": Range(10, 30),
    "back_up": Range(1, 40),
    "depth": Range(20, 40),
    "greed": Range(0.02, 0.5, off=0.4),
    "rise_unit": Range(12, 150),  # the more, the likelier that a weapon or a trick gets a player up there
}
# With no goal: from a rare niche to new ones, and from the start to known ones sooner.
SURVEY_FURTHER: Ranges = {
    **EXPLORE,
    "distance_weight": 0,
    "flight_weight": 0,
    "fall_penalty": 0,
    "speed_weight": Range(0.1, 0.6),
    "patience": 16,
    "depth_reward": 0,
    "greed": 0,
}
SURVEY_SOONER: Ranges = {
    **_USUAL,
    "speed_weight": Range(0.1, 0.6),
    "lateness_penalty": Range(0.5, 3),
    "exploration_rate": 0.2,
    "diversity": Range(0.15, 0.9),
    "bucket_size": Range(16, 48),
    "patience": Range(8, 40),
    "depth": 100,
    "work_share": 4,  # times a usual search's work, since it must be as wide as the wave of soonest arrivals
}

_SHORTEN: Ranges = {
    **_USUAL,
    "distance_weight": 1,
    "approach_weight": Range(0.15, 3),  # on an open track, speed keeps paying for seconds
    "fall_penalty": Range(0.02, 0.6, off=0.4),
    "run_up_speed_weight": Range(0.5, 3),
    "run_up_pull": Range(0.02, 0.4, off=0.4),
    "run_up_room": Range(0.3, 1.2, off=0.35),
    "run_up_turn_loss": Range(0.1, 0.9, off=0.25),  # with air control, it loses none
    "run_up_seconds": Range(0.8, 8),
    "supplies_weight": Range(0.005, 0.2),
    "sloppiness": Range(0.1, 0.5),
    "exploration_rate": 0.03,
    "bucket_size": Range(5, 30),
    "branching": Range(2, 4.5),
    "patience": Range(25, 60),
    "back_up": Range(8, 60),
}
# A new line, by the distance field.
REROUTE: Ranges = {
    **_SHORTEN,
    "speed_weight": Range(0.05, 1),
    "flight_weight": Range(0.1, 0.8, off=0.6),
    "diversity": Range(0.02, 0.4),
}
# Loosely along the route, without its loops and pauses. This makes the large gains on a first route.
STRAIGHTEN: Ranges = {
    **_SHORTEN,
    "by_distance": 1,
    "approach_weight": Range(0.1, 1),
    "speed_weight": Range(0.03, 0.5, off=0.3),
    "tracking_weight": Range(0.05, 0.6, off=0.3),
    "velocity_tracking_weight": Range(0.03, 0.4, off=0.5),
    "copy_rate": Range(0.2, 0.8),
    "diversity": Range(0.04, 0.4),
    "look_ahead": Range(80, 400),
    "loop_radius": Range(24, 160),
    "loop_speed_loss": Range(50, 1000),
    "careful_share": Range(0.3, 0.8, off=0.1),
    "caution": Range(0.7, 4),
    "skips_items": Range(1, 1, off=0.85),
}
# Closely along the route, and a little ahead of it.
TRACK: Ranges = {
    **_SHORTEN,
    "tracking_weight": Range(0.05, 1.2),
    "velocity_tracking_weight": Range(0.05, 0.8),
    "copy_rate": Range(0.5, 1),
    "mutation_rate": Range(0.3, 0.8),
    "run_up_speed_weight": Range(0.5, 3, off=0.5),
    "diversity": Range(0.004, 0.15),
    "look_ahead": Range(80, 250),
    "loop_radius": Range(16, 48, off=0.5),
    "loop_speed_loss": Range(20, 200),
    "careful_share": Range(0.15, 0.75, off=0.3),
    "caution": Range(0.7, 4),
    "keeps_elite": Range(1, 1, off=0.3),
}
# The same with macro-actions of a few frames or of one, over the last part of the route.
POLISH: Ranges = {
    **TRACK,
    "run_up_speed_weight": 0,
    "diversity": Range(0.001, 0.03),
    "bucket_size": Range(2, 12),
    "turn_penalty": Range(0.0005, 0.01),
    "loop_radius": 0,
    "keeps_elite": 1,
    "careful_share": 0,
    "work_share": 0.3,  # of a usual search's work, since it can gain but little
    "step_share": Range(0.1, 0.55),  # of a usual macro-action's frames
}


def draw(ranges: Ranges, rng: np.random.Generator, like: Setting | None = None) -> Setting:
    """A value for each parameter. With `like`, most are near their values there."""
    setting = {}
    for name, choice in ranges.items():
        if not isinstance(choice, Range):
            setting[name] = float(choice)
        elif like is None or rng.random() < _REDRAW_CHANCE:
            setting[name] = choice.draw(rng)
        else:
            nudged = like[name] * math.exp(rng.normal(0, _NUDGE))
            setting[name] = like[name] and min(max(nudged, choice.least), choice.most)
    return setting


def weights_of(setting: Setting) -> Array:
    """The `Weights` (1,) of a setting."""
    weights = np.array([tuple(setting.get(name, 0) for name in Weights.__annotations__)], Weights.dtype)
    for name in ("cell_penalty", "motion_penalty", "cluster_penalty"):
        weights[name] *= setting["diversity"]
    return weights

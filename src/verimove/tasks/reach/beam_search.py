"""The loop of one beam search: give each node children, play them, select the best, and repeat.

It all runs as machine code, so threads that each run a search of their own never wait for each other.
"""

from verimove.compiled import entry, inline
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.structs import Ptr
from verimove.lowlevel.vectors import f32
from verimove.tasks.reach.action_sampling import sample_step
from verimove.tasks.reach.actions import NEVER, NO_ROW, Action
from verimove.tasks.reach.archive import niche_key, visit
from verimove.tasks.reach.beam import Beam
from verimove.tasks.reach.goals import nearest_shape
from verimove.tasks.reach.guide import Sample
from verimove.tasks.reach.heuristics import add_familiarity, evaluate, match_guide
from verimove.tasks.reach.nodes import Node, describe, load, play_frame, save
from verimove.tasks.reach.selection import UNPLANTED, select, waits
from verimove.tasks.reach.simulator import SimulatorData

_LEAST_PROGRESS = 0.01  # seconds of the estimate
_DOUBT = 6  # the weight of a mismatch with the guide, in judging progress
_SAMPLE_FRAMES = 4  # between two looks at the movers, in a replay


@inline
def _write_sample(simulator: SimulatorData, node: Node, sample: Sample) -> None:
    sample.origin = node.origin
    sample.velocity = node.velocity
    copy(sample.command, simulator.command)
    sample.stage = node.stage
    sample.clock = node.clock
    sample.gained = node.gained | node.situation
    sample.on_ground = node.on_ground


@entry("the search's replays")
def replay(
    simulator: SimulatorData, node: Node, actions: Ptr[Action], count: int, samples: Ptr[Sample], room: int
) -> bool:
    """Play actions from the start, for a blank node, until they end or it does. Returns whether it can go on.

    It writes a sample of the start and of each frame, and saves the last state at the beginning of `states`.
    """
    node.arrival = f32(NEVER)
    node.least_distance = f32(NEVER)
    describe(simulator, node)
    if simulator.goals.stages:
        node.distance = nearest_shape(simulator.goals, node.stage, node.origin)[1]
    _write_sample(simulator, node, samples[0])
    goes_on = True
    for frame in range(count):
        goes_on = play_frame(simulator, node, actions[frame])
        describe(simulator, node)
        if goes_on and frame % _SAMPLE_FRAMES == 0:
            goes_on = save(simulator, node, 0, room)
            if goes_on:
                load(simulator, node)
        _write_sample(simulator, node, samples[frame + 1])
        if not goes_on:
            break
    return save(simulator, node, 0, room) and goes_on


@inline
def _play_step(beam: Beam, child: Node) -> bool:
    step = child.step
    for frame in range(beam.step_frames):
        action = step.before if frame < step.delay else step.after
        if step.guide_frame != NO_ROW:
            action = beam.guide_actions[min(step.guide_frame + frame, beam.guide_action_count - 1)]
        beam.frames_played += 1
        if not play_frame(beam.simulator, child, action):
            return False
    return child.clock < beam.limit


@inline
def _note_results(beam: Beam, child: Node) -> None:
    """Of arrivals in one frame, the sooner is taken unless the turns of its view cost more than it gains."""
    first = beam.first
    if child.arrival < beam.limit:
        extra_turning = beam.weights.turn_penalty * (child.turning - first.turning)
        lead = (first.arrival - child.arrival) * beam.simulator.controller.msec / 1000
        if int(child.arrival) < int(first.arrival) or lead > extra_turning:
            copy(first, child)
            beam.limit = f32(int(child.arrival) + 1)
    nearest = beam.nearest
    if child.arrival == NEVER and (child.stage, -child.least_distance) > (
        nearest.stage,
        -nearest.least_distance,
    ):
        copy(nearest, child)


@inline
def _play_child(beam: Beam, child: Node, is_first: bool, offset: int, room: int) -> bool:
    """Give a copy of a node a step, and play, judge and save it. Returns whether that made progress."""
    simulator = beam.simulator
    load(simulator, child)
    if waits(beam, child):
        if not save(simulator, child, offset, room):
            child.cost = f32(NEVER)
        return False
    sample_step(beam, child, is_first)
    child.row = UNPLANTED
    child.least_distance = f32(NEVER)
    goes_on = _play_step(beam, child)
    if goes_on:
        describe(simulator, child)
        evaluate(beam, child)
    goes_on = save(simulator, child, offset, room if goes_on else 0) and goes_on
    _note_results(beam, child)
    if not goes_on:
        child.cost = f32(NEVER)
        child.state_bytes = 0
        return False
    is_news = False
    if beam.explores:
        niche = niche_key(child, beam.is_survey)
        known = beam.niche_index.count
        visit(beam.niche_index, beam.niches, niche, child, simulator.controller.msec, beam.is_survey)
        is_news = add_familiarity(beam, child, niche) and beam.niche_index.count > known
        is_news = is_news and (child.on_ground or child.velocity.z > 0)
    furthest = beam.furthest
    if (
        child.estimate + _DOUBT * child.mismatch
        < furthest.estimate + _DOUBT * furthest.mismatch - _LEAST_PROGRESS
    ):
        copy(furthest, child)
        return True
    return is_news or child.is_elite or (child.fuse > 0 and beam.weights.grenade_reward > 0 and beam.explores)


@inline
def _expand(beam: Beam) -> bool:
    """Play the children of all nodes. Returns whether any made progress.

    The nodes of a beam that is not yet full have more children each.
    """
    playing = 0
    for row in range(beam.node_count):
        playing += not waits(beam, beam.nodes[row])
    branching = beam.branching * max(beam.width // (2 * max(playing, 1)), 1)
    offset = beam.state_room * (1 - beam.steps % 2)
    end = offset + beam.state_room
    progress = False
    beam.child_count = 0
    for row in range(beam.node_count):
        for number in range(1 if waits(beam, beam.nodes[row]) else branching):
            child = beam.children[beam.child_count]
            copy(child, beam.nodes[row])
            progress |= _play_child(beam, child, number == 0, offset, end - offset)
            offset += child.state_bytes if child.cost < NEVER else 0
            beam.child_count += 1
    return progress


@inline
def _anyone_waits(beam: Beam) -> bool:
    found = False
    for row in range(beam.child_count):
        found |= beam.children[row].stage > 0 and beam.children[row].cost < NEVER
    return found


@entry("the search")
def search(beam: Beam) -> None:
    """Search from the one node that `replay` has left, until there is a reason to stop."""
    root = beam.nodes[0]
    beam.root_height = root.origin.z
    load(beam.simulator, root)
    if beam.guide_count:
        match_guide(beam, root, 0 if root.is_elite else beam.guide_count)
    evaluate(beam, root)
    save(beam.simulator, root, 0, beam.state_room)
    last_progress = 0
    while beam.node_count and beam.steps < beam.most_steps and not beam.cancelled[0]:
        if _expand(beam) or beam.steps < beam.run_up_steps:
            last_progress = beam.steps
        beam.steps += 1
        if beam.steps == beam.run_up_steps and not _anyone_waits(beam):
            beam.run_up_steps += 1
        is_spent = beam.frames_played >= beam.most_frames or beam.tree_rows + 2 * beam.width > beam.tree_room
        has_route = beam.explores and beam.first.arrival < NEVER
        if is_spent or has_route or beam.steps - last_progress > beam.patience:
            return
        if beam.steps == beam.wide_steps:
            beam.width = beam.later_width
        select(beam)

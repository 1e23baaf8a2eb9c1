"""Checks on impacts and free flight. Most have a closed form, which the engine and the oracle must give."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from verimove.oracles.space import WINDOW
from verimove.scene import Body, Box, Plane, Scene, Tether
from verimove.verify.space.budgets import ROUNDING_STEPS, TOLERANCE
from verimove.verify.space.checks.measurements import Measurement, error_of, holds
from verimove.verify.space.comparison import Scenario, compare
from verimove.verify.space.generators import converted, generate
from verimove.verify.space.simulators import SceneRunner, SpaceFactory, run_oracle

G = 9.81
DOWN = (0.0, 0.0, -G)
FLOOR = Plane("floor", normal=(0, 0, 1))
_FAR = 1e8
_NO_CHANGE = 1e-12  # in the time of an event


def dropped(height: float, restitution: float) -> Scene:
    """A ball that is let go at a height above the floor."""
    ball = Body("ball", radius=0.5, position=(0, 0, height + 0.5))
    return Scene(bodies=[ball], planes=[FLOOR], gravity=DOWN, restitution=restitution)


def time_to_rest(height: float, restitution: float) -> float:
    """When the bounces of that ball end: the sum of a geometric series."""
    return math.sqrt(2 * height / G) * (1 + 2 * restitution / (1 - restitution))


def _on_row(name: str, y: float, x: float, speed: float = 0.0) -> Body:
    return Body(name, radius=0.5, position=(x, y, 0), velocity=(speed, 0, 0))


def simultaneous_events(run: SceneRunner) -> Iterator[Measurement]:
    """Three walls, two pairs and a Newton's cradle all have their impacts at time 1."""
    corner = Body("corner", radius=0.5, position=(6.5, 6.5, 6.5), velocity=(1, 1, 1))
    pairs = [_on_row("a", 0, 0, 1), _on_row("b", 0, 2), _on_row("c", 2, 0, 2), _on_row("d", 2, 3)]
    cradle = [_on_row("striker", -2, -2, 1), *(_on_row(f"ball{x}", -2, x) for x in range(3))]
    result = run(Scene(bodies=[corner, *pairs, *cradle], box=Box((-8, -8, -8), (8, 8, 8))), 1.5)
    yield error_of("the times of 3 walls, 2 pairs and a cradle", result.times("contact"), [1] * 8, TOLERANCE)
    yield error_of("the speeds after", result.state.velocity[:, 0], [-1, 0, 1, 0, 2, 0, 0, 0, 1], TOLERANCE)


def arm_stops_at_its_limit(run: SceneRunner) -> Iterator[Measurement]:
    """An arm's spin expires just before its hand would hit a ball."""
    hub = Body("hub", radius=0, mass=math.inf, spin=(0, 0, 2), valid_until=math.pi / 4)
    hand = Body("hand", parent="hub", radius=0.25, position=(2, 0, 0))
    beyond = Body("beyond", radius=0.25, position=(-0.51, 2, 0))
    result = run(Scene(bodies=[hub, hand, beyond]), 3)
    yield error_of("where the hand stops", result.state.position[1], (0, 2, 0), TOLERANCE)
    yield error_of("its velocity", result.state.velocity[1], (0, 0, 0), 0)
    yield Measurement("contacts beyond the limit", len(result.times("contact")), 0)


def projectile(run: SceneRunner) -> Iterator[Measurement]:
    """The apex and the landing of a thrown ball."""
    ball = Body("ball", radius=0.5, position=(0, 0, 0.5), velocity=(3, 4, 12))
    top = 12 / G
    scene = Scene(bodies=[ball], planes=[FLOOR], gravity=DOWN)
    apex = run(scene, top).state
    yield error_of("the apex", apex.position[0], (3 * top, 4 * top, 0.5 + 6 * top), TOLERANCE)
    yield error_of("the velocity there", apex.velocity[0], (3, 4, 0), TOLERANCE)
    yield error_of("the time of landing", run(scene, 3 * top).times("contact"), [2 * top], TOLERANCE)


def bounces(run: SceneRunner) -> Iterator[Measurement]:
    """Each bounce is lower by the square of the restitution."""
    height = 2.0
    restitution = 0.9
    scene = dropped(height, restitution)
    fall = math.sqrt(2 * height / G)
    until = time_to_rest(height, restitution)
    flights = 2 * fall * restitution ** np.arange(1, 100)
    landings = fall + np.cumsum([0, *flights])
    due = landings[landings <= 0.9 * until]
    times = run(scene, 0.9 * until).times("contact")
    yield Measurement("bounces by 90% of the time to rest", len(times), len(due))
    yield error_of("their times", times, due, TOLERANCE)
    apexes = [run(scene, top).state.position[0, 2] - 0.5 for top in (landings[:-1] + flights / 2)[:5]]
    yield error_of("five heights", apexes, height * restitution ** (2 * np.arange(1, 6)), TOLERANCE)


def accelerations(run: SceneRunner) -> Iterator[Measurement]:
    """Meetings under a shared acceleration, under opposite ones, and near a double root."""

    def meeting(one: Body, other: Body) -> list[float]:
        return run(Scene(bodies=[one, other]), 4).times("contact")[:1]

    left = _on_row("left", 0, 0, 2)
    right = _on_row("right", 0.6, 5)
    shared = (3.0, -7.0, 2.0)
    both = meeting(replace(left, acceleration=shared), replace(right, acceleration=shared))
    yield error_of("meeting under one acceleration", both, [(5 - 0.8) / 2], TOLERANCE)
    opposed = meeting(replace(left, acceleration=(1, 0, 0)), replace(right, acceleration=(-1, 0, 0)))
    yield error_of("meeting under opposite ones", opposed, [math.sqrt(1 + 4.2) - 1], TOLERANCE)
    # Thrown so as to turn back just after touching, or just before.
    for depth, times in ((2.0**-30, [2 - 2.0**-14.5]), (-(2.0**-30), [])):
        near = meeting(replace(left, acceleration=(-1, 0, 0)), _on_row("right", 0, 3 - depth))
        yield error_of(f"a near double root, {'hit' if times else 'missed'}", near, times, TOLERANCE)


def expiry(run: SceneRunner) -> Iterator[Measurement]:
    """A part's motion expires on time, however its parent moves."""
    still = Body("hub", radius=0, mass=math.inf)
    slider = Body("slider", parent="hub", radius=0.1, position=(1, 0, 0), velocity=(1, 0, 0), valid_until=0.7)
    for name, hub, place in (
        ("accelerated", replace(still, acceleration=(0, 3, 0)), (1.7, 6, 0)),
        ("spun", replace(still, spin=(0, 0, 5)), (1.7 * math.cos(10), 1.7 * math.sin(10), 0)),
    ):
        result = run(Scene(bodies=[hub, slider]), 2)
        yield error_of(f"the one expiry, its parent {name}", result.times("expire"), [0.7], 0)
        yield error_of("the place after it", result.state.position[1], place, TOLERANCE)


def falling_tree(run: SceneRunner) -> Iterator[Measurement]:
    """Gravity reaches a part through its root, and acts as an equal acceleration would."""
    root = Body("root", radius=0.2, mass=math.inf, gravity_scale=1, velocity=(1, 0, 0), spin=(0, 0, 1))
    part = Body("part", parent="root", radius=0.3, position=(2, 0, 0))
    ball = Body("ball", radius=0.3, position=(1.5, 2.2, 0.1))
    falling = run(Scene(bodies=[root, part, ball], gravity=DOWN), 2)
    place = (2 + 2 * math.cos(2), 2 * math.sin(2), -2 * G)
    yield error_of("the part's place", falling.state.position[1], place, TOLERANCE)
    yield Measurement("contacts on the way", len(falling.times("contact")), 1)
    pushed = run(Scene(bodies=[replace(root, acceleration=DOWN), part, replace(ball, acceleration=DOWN)]), 2)
    yield error_of("the state, with accelerations for gravity", pushed.state, falling.state, TOLERANCE)


def end_of_an_advance(run: SceneRunner) -> Iterator[Measurement]:
    """An event of any kind at exactly the end of a run belongs to that run."""
    bodies = [_on_row("a", 0, 0, 1), _on_row("b", 0, 2), _on_row("held", 4, 0, 1), _on_row("holder", 4, -2)]
    bodies += [_on_row("visitor", 8, 0, 1), replace(_on_row("sensor", 8, 2), sensor=True)]
    bodies += [replace(_on_row("brief", 12, 0, 1), valid_until=1), _on_row("walled", 16, 2.5, 1)]
    wall = Plane("wall", normal=(-1, 0, 0), point=(4, 0, 0))
    scene = Scene(bodies=bodies, planes=[wall], tethers=[Tether(("held", "holder"), 3)])
    yield Measurement("events at exactly the end", len(run(scene, 1).events), 5)
    yield Measurement("events just before it", len(run(scene, 1 - TOLERANCE).events), 0)


def start_in_touch(run: SceneRunner) -> Iterator[Measurement]:
    """Bodies that start in touch collide at time 0 only if they are closing."""

    def pair(name: str, y: float, speed: float) -> list[Body]:
        return [_on_row(name, y, 0, speed), _on_row(f"{name}'s", y, 1)]

    x = Body("x", radius=0.1, position=(0, 8, 0), velocity=(1, 0, 0))
    rounded = [x, Body(radius=0.2, position=(0.3, 8, 0))]  # 0.1 + 0.2 is more than 0.3
    sliding = Body("sliding", radius=0.5, position=(0, 12, -1.5), velocity=(1, 0, 0))
    landing = Body("landing", radius=0.5, position=(0, 16, -1.5), velocity=(0, 0, -1))
    pairs = [*pair("closing", 0, 1), *pair("parting", 2, -1), *pair("still", 4, 0)]
    scene = Scene(bodies=[*pairs, *rounded, sliding, landing], planes=[replace(FLOOR, point=(0, 0, -2))])
    for until in (0, 1):
        result = run(scene, until)
        times = [time for name in ("closing", "x", "landing") for time in result.times("contact", name)]
        yield error_of(f"the three closing touches, run to {until}", times, [0, 0, 0], 0)
        yield Measurement("all events", len(result.events), 3)


def scale_invariance(run: SceneRunner) -> Iterator[Measurement]:
    """A scene in other units, or far from the origin, has the same events.

    No body collides twice with another, so that chaos does not magnify the rounding of the conversion.
    """
    bodies = [
        Body("hub", radius=0, mass=math.inf, position=(0, 0, 6), spin=(0, 0, 2)),
        Body("hand", parent="hub", radius=0.4, position=(2, 0, 0)),
        Body("struck", radius=0.4, position=(0.1, 2, 6.1), gravity_scale=0),
        Body("hung", radius=0.2, position=(0.1, 0.2, 3), velocity=(0, 0, 2)),
        Body("dropped", radius=0.5, position=(-5, 0, 1.5), spin=(0, 3, 0)),
        Body("left", radius=0.3, position=(5, 0, 9), velocity=(3, 0, 0), mass=2),
        Body("right", radius=0.3, position=(7, 0.1, 9)),
    ]
    tethers = [Tether(("hub", "hung"), 4)]
    scene = Scene(bodies=bodies, planes=[FLOOR], tethers=tethers, gravity=DOWN, restitution=0.8, friction=0.2)
    plain = run(scene, 0.9)
    times = [event.time for event in plain.events]
    yield Measurement("events in the scene", len(times), 4)
    for length, time, mass in ((1e9, 1, 1), (1e-9, 1, 1e9), (1, 1e9, 1), (1, 1e-9, 1e-9), (1e-9, 1e9, 1)):
        other = run(converted(scene, length, time, mass), 0.9 * time)
        units = f"lengths x {length:g} and times x {time:g}"
        yield error_of(f"times, {units}", [event.time / time for event in other.events], times, TOLERANCE)
        factors = np.reshape([length, length / time, 1 / time], (3, 1, 1))
        yield error_of(f"the state, {units}", other.state / factors, plain.state, TOLERANCE)
    far = run(converted(scene, shift=(_FAR, -_FAR, _FAR)), 0.9)
    slowest = 3.0  # of the closing speeds
    budget = ROUNDING_STEPS * 2 * math.ulp(_FAR) / slowest
    yield error_of(f"times, {_FAR:g} from the origin", [event.time for event in far.events], times, budget)


def oracle_converges() -> Iterator[Measurement]:
    """Narrower windows do not move the oracle's events."""
    for family in ("box", "chain", "tree", "bullet_grazing", "thin_part"):
        scene = generate(family, 0, gravity=True)
        runs = [run_oracle(scene, scene.duration or 0.0, WINDOW / parts, most=3) for parts in (1, 2, 4)]
        coarse, medium, fine = ([event.time for event in run.events] for run in runs)
        subjects = {tuple(event[1:] for event in run.events) for run in runs}
        yield holds(f"{family}: some events, and the same with each window", coarse and len(subjects) == 1)
        first_move = float(np.abs(np.subtract(coarse, medium)).max())
        yield error_of(f"{family}: a quarter of the window", fine, medium, max(first_move / 4, _NO_CHANGE))


def accelerations_match(make_space: SpaceFactory) -> Iterator[Measurement]:
    """Bodies with different accelerations meet as they do in the oracle."""
    thrown = Body("thrown", radius=0.5, velocity=(2, 0, 0), acceleration=(-1, 0, 0))
    other = Body("other", radius=0.5, position=(2.2, 0.3, 0))
    for name, second in (
        ("different", replace(other, acceleration=(0.1, 0.2, -0.3))),
        ("opposite", replace(other, position=(1.7, 0.3, 0), acceleration=(1, 0, 0))),
        ("near a double root", replace(other, position=(2.8 - 1e-8, 0.6, 0))),
    ):
        verdict = compare(Scenario(Scene(bodies=[thrown, second], duration=4)), make_space)
        yield holds(f"{name}: {verdict.difference or 'they agree'}", verdict.ending == "agreed")
        yield Measurement(f"{name}: contacts", verdict.tally.events["contact"], 1)

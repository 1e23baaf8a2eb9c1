"""Meshes of very many triangles: their memory, their tree, and balls that are stepped on them."""

import copy
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.spatial import KDTree

import verimove as vm
from verimove.geometry import triangles
from verimove.scene import Block, Body, Mesh, Scene, validation
from verimove.space import Space, scenery

DOWN, RADIUS = (0, 0, -10), 0.1


def bowl(x, y):
    return (x * x + y * y) / 2


def flat(x, _):
    return 0 * x


def groove(x, y):
    return 0.7 * abs(x) + 0.3 * y * y


def cone(x, y):
    return 0.7 * np.hypot(x, y)


def bumps(x, y):
    return bowl(x, y) + 0.02 * np.sin(20 * x) * np.sin(20 * y)


def terrain(height, side):
    """The vertices and the 2 · side² triangles of a surface over the square from -1 to 1."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, side + 1)] * 2)
    at = np.arange(x.size).reshape(x.shape)
    a, b, c, d = at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]
    faces = np.concatenate([np.stack(corners, -1).reshape(-1, 3) for corners in ((a, b, c), (a, c, d))])
    return np.stack([x, y, height(x, y)], -1).reshape(-1, 3), faces


def on(mesh, bodies, restitution=0.3, friction=0.3):
    settings = {"gravity": DOWN, "restitution": restitution, "friction": friction}
    return Space(Scene(obstacles=[Mesh("ground", *mesh)], bodies=bodies, **settings))


def ball_in_bowl(side, **material):
    ball = Body(radius=RADIUS, position=(0.6, 0, 0.305), velocity=(0, 0.5, 0))
    return on(terrain(bowl, side), [ball], **material)


def marbles(mesh):
    places = itertools.product((-0.3, -0.08, 0.14, 0.36), (-0.25, -0.02, 0.21), (0.55, 0.78))
    return on(mesh, [Body(radius=RADIUS, position=(x + z / 30, y + x / 30, z)) for x, y, z in places])


def advance_in_steps(space, time):
    """A lone ball would never cost enough to be stepped."""
    store = space._store
    for _ in range(round(100 * time)):
        store.traits["steps_to_stay"][store.bodies["traits"][1]] = 1000
        space.advance(0.01)


def distance_to(corners, point):
    """From the nearest of some triangles."""
    edges, arms = np.roll(corners, -1, 1) - corners, point - corners
    normals = np.cross(edges[:, 0], edges[:, 1])
    normals /= np.linalg.norm(normals, axis=1)[:, None]
    shares = ((arms * edges).sum(2) / (edges * edges).sum(2)).clip(0, 1)
    to_edges = np.linalg.norm(arms - shares[..., None] * edges, axis=2).min(1)
    over = ((np.cross(edges, arms) * normals[:, None]).sum(2) >= 0).all(1)
    return np.where(over, abs((arms[:, 0] * normals).sum(1)), to_edges).min()


def bits(space):
    return [each.tobytes() for each in (space.positions, space.velocities, space.spins, space.events)]


def test_an_elastic_ball_keeps_its_energy_in_a_bowl_of_131072_triangles():
    space = ball_in_bowl(256, restitution=1, friction=0)
    before = space.energy
    space.advance(5)
    assert space.collisions > 50 and space.energy == pytest.approx(before, rel=1e-12)


def test_a_rolling_ball_loses_at_the_seams_in_proportion_to_their_angles():
    losses = []
    for side in (64, 256):
        space = ball_in_bowl(side)
        space.advance(1)
        before = space.energy
        space.advance(3)
        losses.append(1 - space.energy / before)
        assert not space.pile_steps
    assert 0 < losses[1] < 0.01 and 3 < losses[0] / losses[1] < 5


# 450 and 512 triangles, and widths on both sides of half the radius
@pytest.mark.parametrize("side", [15, 16, 23, 26, 100, 256])
def test_the_edges_ahead_do_not_brake_a_ball_that_is_stepped(side):
    """Each seam costs a plastic impact, which steps may at most double."""
    exact, stepped = ball_in_bowl(side), ball_in_bowl(side)
    before = exact.energy
    exact.advance(2)
    advance_in_steps(stepped, 2)
    assert stepped.pile_steps > 500 and not exact.pile_steps
    assert 0.5 < (before - stepped.energy) / (before - exact.energy) < 2


@pytest.mark.parametrize(("radius", "speed"), [(0.1, 1), (0.1, 2.4), (0.3, 1.8)])
def test_a_stepped_ball_that_circles_a_fine_bowl_does_not_creep_into_it(radius, speed):
    vertices, faces = terrain(bowl, 256)
    ball = Body(radius=radius, position=(0.45, 0, 0.105 + 1.2 * radius), velocity=(0, speed, 0))
    space, corners = on((vertices, faces), [ball], restitution=0), vertices[faces]
    centres = KDTree(corners.mean(1))
    for _ in range(100):
        advance_in_steps(space, 0.02)
        (place,) = space.positions
        assert distance_to(corners[centres.query(place, 80)[1]], place) > radius * (1 - 1e-3)
    assert space.pile_steps > 200


def test_a_raft_of_balls_glides_over_a_fine_floor_as_over_a_plane():
    """They are drawn together, by forces that add up to nothing."""
    places = [(0.1 * x - 0.55, 0.1 * y - 0.55) for x in range(12) for y in range(12)]
    bodies = [
        Body(radius=0.05, position=(x, y, 0.05), velocity=(0.3, 0.1, 0), acceleration=(-x, -y, 0))
        for x, y in places
    ]
    space = on(terrain(flat, 256), bodies, restitution=0, friction=0)
    space.advance(0.5)
    assert space.pile_steps > 100
    assert space.velocities.mean(0) == pytest.approx((0.3, 0.1, 0), abs=1e-6)


@pytest.mark.parametrize("height", [bowl, groove, cone, bumps])
def test_a_pile_neither_sinks_into_a_fine_mesh_nor_gains_energy(height):
    vertices, faces = terrain(height, 128)
    space, corners = marbles((vertices, faces)), vertices[faces]
    centres, energies = KDTree(corners.mean(1)), [space.energy]
    for _ in range(30):
        space.advance(0.05)
        energies.append(space.energy)
        for place, near in zip(space.positions, centres.query(space.positions, 60)[1], strict=True):
            assert distance_to(corners[near], place) > RADIUS * (1 - 1e-3)
        assert (space.positions[:, 2] > height(*space.positions.T[:2])).all()
    assert space.pile_steps > 100 and np.diff(energies).max() < 1e-5 * energies[0]


def test_a_fine_mesh_bears_the_weight_of_a_pile_asleep():
    space = marbles(terrain(cone, 128))
    space.advance(20)
    contacts, weight = space.contacts, 10 * space.masses.sum()
    assert space.asleep.all()
    assert contacts["force"][contacts["b"] < 0].sum(0) == pytest.approx((0, 0, weight), abs=1e-3 * weight)


def test_a_pile_on_a_fine_mesh_goes_on_the_same_from_a_copy_or_a_file(tmp_path):
    whole, watched = marbles(terrain(bumps, 128)), marbles(terrain(bumps, 128))
    whole.advance(until=1.2)
    for time in (0.5, 0.7, 0.9):
        watched.advance(until=time)
        watched.cast((0, 0, 2), (0, 0, -1), radius=0.3)
        copy.copy(watched).save(tmp_path / "pile.npz")
        watched = Space.restore(tmp_path / "pile.npz")
    assert watched.pile_steps
    watched.advance(until=1.2)
    assert bits(watched) == bits(whole)


@pytest.mark.parametrize("leaves", [1, 4, 512])
def test_exact_events_and_casts_do_not_depend_on_the_tree_or_the_cache(leaves, monkeypatch):
    """With one leaf, every facet is tried. The rays go through vertices, where several facets tie."""

    def results():
        vertices, faces = terrain(bumps, 24)
        throws = np.random.default_rng(0).uniform(-1, 1, (4, 3))
        space = on((vertices, faces), [Body(radius=0.2, position=(0, 0, 1))])
        for throw in throws:
            space.redirect(0, velocity=tuple(throw))
            space.advance(0.4)
        assert space.collisions > 10 and not space.pile_steps
        hits = [space.cast(np.add(vertices, (0, 0, 2)), (0, 0, -1), radius=radius) for radius in (0, 0.3)]
        return bits(space), [(hit.distance.tobytes(), hit.normal.tobytes()) for hit in hits]

    usual = results()
    monkeypatch.setattr(scenery, "_MAX_LEAVES", leaves)
    monkeypatch.setattr(scenery, "_CACHED_CORNERS", leaves)
    assert results() == usual


def test_a_ray_at_the_edge_of_a_block_meets_the_first_of_its_faces():
    scene = Scene(obstacles=[Block("block", (0, 0, 0), (1, 1, 1))])
    for one, other in itertools.combinations(scene.facets.normal, 2):
        if not one @ other:
            hit = Space(scene).cast(0.5 + one + other, -one - other)
            assert tuple(hit.normal) == tuple(one)


def write_stl(file, vertices, faces):
    records = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    records["corners"] = vertices[faces]
    file.write_bytes(bytes(80) + len(faces).to_bytes(4, "little") + records.tobytes())


def write_obj(file, vertices, faces):
    with file.open("w") as stream:
        np.savetxt(stream, vertices, "v %.9f %.9f %.9f")
        np.savetxt(stream, faces + 1, "f %d %d %d")


@pytest.mark.parametrize("form", ["arrays", "stl", "obj"])
def test_a_mesh_takes_under_350_bytes_a_triangle_at_its_peak(form, tmp_path, monkeypatch):
    """The largest mesh and all that does not grow with it, at a sixty-fourth of their size."""
    ball_in_bowl(16).advance(1)  # for the kernels
    sizes = [(scenery, "_MAX_LEAVES"), (scenery, "_CACHED_CORNERS"), (triangles, "_BATCH")]
    for module, name in [*sizes, (validation, "_MOST_TUPLES")]:
        monkeypatch.setattr(module, name, getattr(module, name) // 64)
    vertices, faces = terrain(bowl, 128)
    mesh = Mesh("bowl", vertices, faces)
    if form != "arrays":
        {"stl": write_stl, "obj": write_obj}[form](file := tmp_path / f"bowl.{form}", vertices, faces)
        mesh = Mesh("bowl", path=file)
    tracemalloc.start()
    try:
        space = Space(Scene(obstacles=[mesh]), keep=1)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 350 * len(faces)
    assert space.cast((0.5, 0, 1), (0, 0, -1)).distance == pytest.approx(0.875)


@pytest.mark.parametrize("most", [5, 15, 16, 17, 18])  # of 16 vertices and 18 triangles
def test_a_large_meshs_rows_read_as_tuples_do(most, monkeypatch):
    vertices, faces = terrain(bowl, 3)
    small = Scene(obstacles=[Mesh("bowl", vertices, faces)])
    monkeypatch.setattr(validation, "_MOST_TUPLES", most)
    large = Scene(obstacles=[Mesh("bowl", vertices, faces)])
    vertices[:] = 0
    (one,), (other,) = small.obstacles, large.obstacles
    assert one == other and hash(one) == hash(other) and other == pickle.loads(pickle.dumps(other))
    assert list(other.vertices) == list(one.vertices) and other.triangles[-1] == one.triangles[-1]
    assert other.triangles[2:] == one.triangles[2:] != other.triangles
    assert vm.scene.dumps(large) == vm.scene.dumps(small)
    assert np.array_equal(large.facets.vertices, small.facets.vertices)

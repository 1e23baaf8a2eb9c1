"""A map's faces are drawn where collision finds them, and hide little of a path."""

import numpy as np
import pytest

import verimove as vm
from verimove.maps import with_doors
from verimove.view import animate_movement
from verimove.view.quake.map_layers import map_layers
from verimove.view.render import mesh, rasteriser


def solid_faces(world):
    return np.vstack([each.vertices for each in map_layers(world) if each.opacity == 1])


@pytest.mark.parametrize("make", [vm.maps.arena, with_doors])
def test_a_trace_meets_each_face_where_it_is_drawn_and_from_its_front(make):
    triangles = solid_faces(world := make())
    middles, normals = triangles.mean(1), mesh.normals(triangles)
    hits = world.trace(middles + normals, middles - normals)
    free = ~hits.startsolid.astype(bool) & (
        np.linalg.norm(mesh.area_vectors(triangles), axis=1) > 1
    )  # no slivers
    assert free.sum() > 50 and (hits.fraction[free] < 0.51).all()
    assert np.median((hits.normal * normals).sum(1)[free]) > 0.999


def test_the_first_view_of_a_real_map_has_the_floors_and_few_paths_are_hidden(movement_recording):
    recorded, world = vm.verify.load(movement_recording.path), movement_recording.world
    animation = animate_movement(recorded, recorded.world(world), recorded.model)
    assert animation.initial_clip == 0 and not any(clip.notes for clip in animation.clips)
    clip, track = animation.clips[0], animation.tracks[0]
    camera = rasteriser.Camera(
        clip.viewpoint, mesh.box_edges(clip.viewpoint.low, clip.viewpoint.high).reshape(-1, 3), 240, 160
    )
    depths = rasteriser.render(animation.layers, camera)[1]
    column, row, depth = camera.project(track.positions).T
    assert (depth < depths[row.astype(int), column.astype(int)]).mean() > 0.6
    column, row, _ = camera.project(track.positions[track.readouts["on ground"]] - np.array([0, 0, 24])).T
    assert np.isfinite(depths[row.astype(int), column.astype(int)]).mean() > 0.8

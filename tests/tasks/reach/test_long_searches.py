"""Starting from an earlier route, going on after a stop, and searching on a cluster."""

import numpy as np
import pytest

import verimove as vm
from tests.tasks.reach.courses import START, built, ends_at, find
from verimove.tasks import reach
from verimove.tasks.reach import checkpoint, planner
from verimove.tasks.reach.jobs import Outcome, Plan
from verimove.tasks.reach.restarts import Restarts

GOAL = -600, 800, 152


def test_more_frames_never_give_a_slower_route(arena):
    times = [find(arena, START, GOAL, frames=frames).msec for frames in (60_000, 120_000, 240_000, 480_000)]
    assert times == sorted(times, reverse=True)
    assert times[-1] < times[0]


def test_an_earlier_route_is_never_made_slower_and_gives_its_start(arena, tmp_path):
    earlier = find(arena, (64, 64, 24.125), GOAL, frames=500_000)
    earlier.save(tmp_path / "r.csv")
    assert find(arena, earlier.start, GOAL, frames=1, seed=1).msec != earlier.msec
    for source in (earlier, tmp_path / "r.csv"):
        route = find(arena, goal=GOAL, improve=source, frames=1, seed=1)
        assert ends_at(route, GOAL)
        assert route.msec <= route.earlier_msec == earlier.msec


def test_an_earlier_run_of_another_map_or_to_another_goal_is_refused(arena, tmp_path):
    find(arena, START, (200, 0, 24), frames=1).save(tmp_path / "r.npz")
    with pytest.raises(vm.BadInput, match="no nearer to goal 1"):
        find(arena, START, GOAL, improve=tmp_path / "r.npz")
    with pytest.raises(vm.BadInput, match="another map"):
        find(built(((-256, -256, -16), (256, 256, 0))), START, (200, 0, 24), improve=tmp_path / "r.npz")


@pytest.mark.parametrize("kind", ["route", "reach map"])
def test_a_search_that_is_stopped_goes_on_from_what_it_had(arena, monkeypatch, kind):
    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL", 0)
    monkeypatch.setattr(checkpoint, "_INTERVAL_PER_COST", 0)
    saved, notices, shares = [], [], []

    def search(keeping, stop_at=np.inf):
        def progress(done, total):
            shares.append(done / total)
            if done / total > stop_at:
                raise KeyboardInterrupt

        shares.clear()
        options = {"checkpoint": keeping, "progress": progress, "notice": notices.append, "frames": 400_000}
        if kind == "route":
            return find(arena, START, GOAL, best_so_far=saved.append, **options)
        return reach.survey(arena, budget=np.inf, **options)

    with pytest.raises(KeyboardInterrupt):
        search("resume", stop_at=0.8)
    best = saved[-1].msec if saved else None
    result = search("resume")
    assert min(shares) > 0.8 and len(notices) == 1
    if kind == "route":
        assert ends_at(result, GOAL) and result.msec <= best
    else:
        assert len(result.points) > 0.8 * len(search("off").points)
    with pytest.raises(KeyboardInterrupt):
        search("resume", stop_at=0.8)
    assert min(shares) < 0.3  # a search that ended left nothing
    search("fresh")
    assert min(shares) < 0.3 and len(notices) == 1


def test_a_dask_cluster_finds_the_same_route(arena):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster:
        remote = find(arena, START, GOAL, scheduler=cluster.scheduler_address)
    assert remote.commands.tobytes() == find(arena, START, GOAL).commands.tobytes()


def test_searches_along_an_earlier_run_do_not_end_a_search_that_has_no_route(arena, monkeypatch):
    monkeypatch.setattr(planner, "_CONVERGED_SEARCHES", 2)
    earlier = find(arena, START, (200, 0, 24), frames=1)
    route = find(arena, START, (200, 0, 140), improve=earlier, frames=500_000)
    assert not route.found and route.searched >= 500_000


def test_restarts_take_a_fifth_of_the_work_and_each_ends_at_a_route_or_its_allowance():
    explorers = []

    class Explorer:
        def __init__(self):
            self.searches = 0
            explorers.append(self)

        def plan(self, work):
            self.searches += 1
            return Plan(None, [], lambda outcome: None)

    restarts, work = Restarts(Explorer, first_work=2_000_000), 2_000_000
    for _ in range(1000):
        if plan := restarts.plan(work):
            finds_route = len(explorers) == 1 and explorers[0].searches == 5
            plan.take(Outcome(100_000, route=finds_route or None))
        work += 100_000
    assert [each.searches for each in explorers[:3]] == [5, 31, 31]
    assert sum(each.searches for each in explorers) == pytest.approx(200, abs=20)

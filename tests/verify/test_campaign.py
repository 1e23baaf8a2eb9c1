"""The harness that the campaigns share."""

import time
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest

from verimove.verify.campaign import Campaign, minimise


def square(number, folder=None, stop_at=None):
    if number == stop_at:
        raise KeyboardInterrupt
    if folder:
        (folder / str(number)).touch(exist_ok=False)
    time.sleep(0.05 * (number == 0))
    return number * number


def squares(name, jobs=1, fresh=False, **keywords):
    with Campaign(jobs, name=name, fresh=fresh) as campaign:
        return list(
            campaign.run([partial(square, n, **keywords) for n in range(9)], "squares")
        ), campaign.resumed


def test_results_come_in_the_order_of_their_tasks():
    assert squares(None, jobs=2) == ([n * n for n in range(9)], 0)


def test_a_stopped_campaign_runs_no_task_twice_and_a_finished_one_leaves_nothing(tmp_path):
    for stop_at in (3, 6):
        with pytest.raises(KeyboardInterrupt):
            squares(tmp_path, folder=tmp_path, stop_at=stop_at)
    assert squares(tmp_path, folder=tmp_path) == ([n * n for n in range(9)], 6)
    assert squares(tmp_path)[1] == 0


@pytest.mark.parametrize(("fresh", "kept"), [(False, 3), (True, 0)])
def test_a_journal_that_was_cut_short_loses_only_its_last_entry(tmp_path, fresh, kept):
    with pytest.raises(KeyboardInterrupt), Campaign(1, name=tmp_path) as campaign:
        list(campaign.run([partial(square, n, stop_at=4) for n in range(9)], "squares"))
    (journal,) = campaign._journals
    journal.write_bytes(journal.read_bytes()[:-3])
    assert squares(tmp_path, fresh=fresh) == ([n * n for n in range(9)], kept)


def test_minimising_keeps_only_what_the_failure_needs():
    def edits(case):
        return [partial(lambda gone, now: tuple(n for n in now if n != gone), each) for each in case]

    assert minimise(tuple(range(20)), edits, lambda case: {3, 17} <= set(case), 100, key=tuple) == (3, 17)
    assert len(minimise(tuple(range(20)), edits, lambda case: True, 5, key=tuple)) == 15


def test_minimising_skips_edits_that_do_not_apply_and_tests_each_key_once():
    tested = []

    def fails(case):
        tested.append(case)
        return 2 in case

    edits = [lambda case: None, lambda case: case[:-1], lambda case: case[::-1]]
    assert minimise([1, 2, 3], lambda case: edits, fails, 100, key=frozenset) == [1, 2]
    assert tested == [[1, 2], [1]]


def test_a_campaign_writes_a_junit_report(cli):
    assert cli("verify", "jit", "--programs", 5, "--jobs", 1, "--junit", "reports/jit.xml").status == 0
    suite = ElementTree.parse(Path("reports/jit.xml")).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("1", "0")

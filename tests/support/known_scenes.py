"""Scenes whose right answers come from outside verimove, and the check of a result against one."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.support import SAMPLES

FOLDER = SAMPLES / "scenes"


def answer(path):
    return json.loads(Path(path).with_suffix(".json").read_text())


SCENES = sorted(FOLDER.glob("*.toml"))


def _times_by_subject(events):
    """The order of `a` and `b`, and of events at one instant, is free."""
    times = defaultdict(list)
    for event in sorted(events, key=lambda event: event["time"]):
        names = sorted(name for name in (event["a"], event.get("b")) if name is not None)
        times[event["kind"], *names].append(event["time"])
    return times


def assert_right(path, result):
    """`result` is in the format of `verimove run --json`."""
    right, scene = answer(path), Path(path).stem
    tolerance = right["tolerance"]
    wanted, reported = _times_by_subject(right["events"]), _times_by_subject(result["events"])
    for subject in sorted(wanted.keys() | reported.keys()):
        count, right_count = len(reported[subject]), len(wanted[subject])
        if subject[0] in right["complete"]:
            assert count == right_count, f"{scene}: {count} of {subject}, not {right_count}"
        unmatched = iter(reported[subject])  # so that one reported event cannot answer for two
        for time in wanted[subject]:
            found = any(abs(each - time) <= tolerance for each in unmatched)
            assert found, f"{scene}: no {subject} at {time!r}; the first are at {reported[subject][:5]}"
    for name, state in right["bodies"].items():
        for key, value in state.items():
            got = result["bodies"][name][key]
            error = np.abs(np.subtract(got, value)).max()
            assert error <= tolerance, f"{scene}: the {key} of {name!r} is {got}, not {value}"

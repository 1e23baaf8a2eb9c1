"""Saying why a port differs: its mismatches are grouped by cause, and each cause is named.

known_mistakes.py    the mistakes that ports make, each as a mutation of the reference
constant_fitting.py  finding the value of a wrong constant
frame_causes.py      trying those mutations until the reference answers frames as the port does
trace_causes.py      the causes of wrong traces and points, from their symptoms
"""

from collections.abc import Callable
from typing import NamedTuple

from verimove.arguments import Array
from verimove.verify.port.comparison import AnsweredCases

ROUNDS_DIFFERENTLY = "the port rounds differently: its precision or its order of operations is not the game's"
Symptom = Callable[[AnsweredCases], Array]  # says, for each failure, whether it is wrong in a particular way


class Explanation(NamedTuple):
    """A possible reason for some mismatches."""

    kind: str  # the finding's `mistake`
    text: str
    shown_by: Symptom


class Cause(NamedTuple):
    """An explanation that was accepted, with the mismatches that it accounts for."""

    kind: str
    text: str
    shown_by: Symptom
    cases: int  # how many of the sample
    example: AnsweredCases  # one of them

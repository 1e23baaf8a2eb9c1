"""Saying why a port differs: its mismatches are grouped by cause, and each cause is named.

known_mistakes.py    the mistakes that ports make, each as a mutation of the reference
code_mistakes.py     more of them: code that is left out or out of order, wrong operators, and bits
constant_fitting.py  finding the value of a wrong constant
evidence.py          the frames on which mutations are tried, and what one does to them
samples.py           choosing frames from those
lead_search.py       finding the mutation that explains one wrong frame
suspects.py          where to look if none does
groups.py            joining causes that are parts of one mistake
frame_causes.py      repeating that until the reference answers frames as the port does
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
    function: str = ""  # of the reference, if one is blamed

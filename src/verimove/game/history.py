"""The calls that a game has made, as a chain from the latest back, so that its snapshots share it."""

from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.game.batch import CALL

Chain = tuple[Any, ...]  # empty; or an earlier chain, the calls after it, and their texts by row


def joined(chain: Chain) -> tuple[Array, dict[int, str]]:
    """All its calls in order, and their texts by row."""
    pieces = []
    while chain:
        chain, *piece = chain
        pieces.append(piece)
    lines = dict[int, str]()
    count = 0
    for calls, own in reversed(pieces):
        lines |= {count + row: text for row, text in own.items() if row < len(calls)}
        count += len(calls)
    return np.concatenate([np.zeros(0, CALL), *(calls for calls, _ in reversed(pieces))]), lines


def flattened(chain: Chain | None) -> Chain | None:
    """The same calls in one link, since pickle would recurse through every link of a long game."""
    return None if chain is None else ((), *joined(chain))

"""The kinds of move that a query makes through a site."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.verify.trace.sites import GAPS, Sites
from verimove.verify.trace.vectors import pick, powers, short_lengths, unit_vectors


class _Move(NamedTuple):
    """A displacement, as a sum of a site's directions and a vector in the map's own axes."""

    rise: ArrayLike = 0
    across: ArrayLike = 0
    along: ArrayLike = 0
    x: ArrayLike = 0
    y: ArrayLike = 0
    z: ArrayLike = 0


def _anywhere(rng: Generator, lengths: Array) -> _Move:
    return _Move(0, 0, 0, *(unit_vectors(rng.normal(size=(3, len(lengths)))) * lengths))


def _lattice(rng: Generator, n: int) -> _Move:
    return _Move(0, 0, 0, *(rng.integers(-1, 2, (3, n)) * pick(rng, (0.125, 1, 2, 4, 8, 8, 16), n)))


def _slide(rng: Generator, n: int) -> _Move:
    return _Move(
        powers(rng, 1e-6, 0.5, n) * pick(rng, (-1, -1, 1), n), short_lengths(rng, n), short_lengths(rng, n)
    )


def _long_graze(rng: Generator, n: int) -> _Move:
    lengths = powers(rng, 5, 250, n)
    return _Move(pick(rng, GAPS, n) - 0.125, lengths * short_lengths(rng, n), lengths * short_lengths(rng, n))


# Each kind of move, with its share of the queries in percent.
MOVES: dict[str, tuple[int, Callable[[Generator, int], _Move]]] = {
    "graze a face": (9, lambda rng, n: _Move(across=short_lengths(rng, n), along=short_lengths(rng, n))),
    "graze an edge": (5, lambda rng, n: _Move(along=short_lengths(rng, n))),
    "descend the second plane": (8, lambda rng, n: _Move(rise=-abs(short_lengths(rng, n)))),
    "slide": (11, _slide),
    "approach": (
        12,
        lambda rng, n: _Move(-abs(short_lengths(rng, n)), short_lengths(rng, n), short_lengths(rng, n)),
    ),
    "any way": (8, lambda rng, n: _anywhere(rng, rng.uniform(0, 24, n))),
    "tiny": (7, lambda rng, n: _anywhere(rng, powers(rng, 1e-6, 0.5, n))),
    "position": (6, lambda rng, n: _Move()),
    "ground": (9, lambda rng, n: _Move(z=-0.25)),
    "step": (6, lambda rng, n: _Move(z=pick(rng, (18, 18, -18, -18, -64), n))),
    "lattice": (12, _lattice),
    "from inside": (3, lambda rng, n: _anywhere(rng, rng.uniform(0, 24, n))),
    "long": (2, lambda rng, n: _anywhere(rng, powers(rng, 25, 4000, n))),
    "long graze": (2, _long_graze),
}
LATTICE, FROM_INSIDE = (list(MOVES).index(name) for name in ("lattice", "from inside"))


def moves_at(rng: Generator, sites: Sites) -> tuple[Array, Array]:
    """For each site, a kind of move and its displacement."""
    shares = np.array([share for share, _ in MOVES.values()])
    counts = rng.multinomial(len(sites.sine), shares / shares.sum())
    parts = [
        np.array([np.broadcast_to(part, n) for part in make(rng, n)], float)
        for (_, make), n in zip(MOVES.values(), counts, strict=True)
    ]
    order = rng.permutation(counts.sum())
    moves = np.concatenate(parts, axis=1).take(order, axis=1)
    shift = sites.rise * moves[0] + sites.across * moves[1] + sites.along * moves[2] + moves[3:]
    return np.repeat(np.arange(len(counts)), counts)[order], shift


def phases(rng: Generator, n: int) -> Array:
    """How much of a move lies before the position aimed at."""
    return np.where(rng.random(n) < 0.25, rng.random(n), pick(rng, (0, 0, 0, 0, 1, 1, 0.5), n))

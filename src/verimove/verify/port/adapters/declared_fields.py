"""The names in a port's declarations, each perhaps with a mask of bits: `origin`, `eFlags&0x1100`."""

from collections.abc import Sequence

import numpy as np

from verimove.arguments import Array, require_type
from verimove.errors import BadInput
from verimove.verify.port.rows import RowLayout

ALL_BITS = -1
_WORD = 0xFFFFFFFF
_SYNTAX = (
    "write a field, `&` and a number with no spaces, as in eFlags&0x1100, or eFlags&~0x100 for all other bits"
)


def listed(names: Sequence[str]) -> Sequence[str]:
    """Return the names, unless they are one string."""
    if isinstance(names, str):
        raise TypeError(f"names of fields are given as a list, not as the one string {names!r:.60}")
    for each in names:
        require_type(each, "the name of a field", str)
    return names


def words_and_masks(layout: RowLayout, names: Sequence[str]) -> tuple[Array, Array]:
    """The positions of the words that some names declare, in order, and the declared bits of each."""
    words: list[int] = []
    masks: list[int] = []
    for text in listed(names):
        name, has_mask, number = text.partition("&")
        mask = _mask(text, name, number) if has_mask else ALL_BITS
        found = layout.find([name])
        if has_mask and layout.floats[found].any():
            raise BadInput(f"{text!r:.60}: {name} holds floats, and only an integer takes a mask")
        words += found.tolist()
        masks += [mask] * len(found)
    return np.array(words, np.intp), np.array(masks, np.int64).astype(np.int32)


def _mask(text: str, name: str, number: str) -> int:
    digits = number.removeprefix("~")
    try:
        mask = int(digits, 0) if name and digits[:1].isdigit() else None
    except ValueError:
        mask = None
    if mask is None:
        raise BadInput(f"{text!r:.60} is no field with a mask: {_SYNTAX}")
    if mask > _WORD:
        raise BadInput(f"{text!r:.60}: a mask has at most 32 bits")
    mask ^= _WORD if digits != number else 0
    if not mask:
        raise BadInput(f"{text!r:.60}: the mask has no bits; leave the field out instead")
    return mask


def declared_names(layout: RowLayout, words: Array, masks: Array) -> list[str]:
    """Name some words as a declaration would, the whole ones first."""
    names = []
    for mask in sorted(set(masks.tolist()), key=lambda each: -(each & _WORD)):
        suffix = "" if mask == ALL_BITS else f"&~0x{~mask:X}" if mask < 0 else f"&0x{mask:X}"
        names += [name + suffix for name in layout.fields(words[masks == mask].tolist())]
    return names


def bits_by_word(layout: RowLayout, words: Array, masks: Array) -> Array:
    """For each word of a layout, all the bits that are declared of it."""
    bits = np.zeros(len(layout), np.int32)
    np.bitwise_or.at(bits, words, masks)
    return bits

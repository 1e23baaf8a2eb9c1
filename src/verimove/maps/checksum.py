"""The checksum by which the engine names a map. It is made from MD4 (RFC 1320), which hashlib often lacks."""

import numpy as np

from verimove.compiled import entry, inline
from verimove.lowlevel.structs import Ptr

_BLOCK_BYTES = 64
_LENGTH_BYTES = 8
_WORD = 0xFFFF_FFFF
_INITIAL_STATE = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
_ROOT_2 = 0x5A827999
_ROOT_3 = 0x6ED9EBA1


@inline
def _rotated(value: int, bits: int) -> int:
    """The low 32 bits, rotated to the left."""
    value &= _WORD
    return (value << bits | value >> 32 - bits) & _WORD


@inline
def _choice(x: int, y: int, z: int) -> int:
    return x & y | ~x & z


@inline
def _majority(x: int, y: int, z: int) -> int:
    return x & y | x & z | y & z


@entry("the checksum of maps")
def _digest(state: Ptr[int], words: Ptr[int], blocks: int) -> None:
    """Mix whole blocks of 16 words into the four words of `state`."""
    for block in range(blocks):
        x = words + 16 * block
        a = state[0]
        b = state[1]
        c = state[2]
        d = state[3]
        for k in range(0, 16, 4):
            a = _rotated(a + x[k] + _choice(b, c, d), 3)
            d = _rotated(d + x[k + 1] + _choice(a, b, c), 7)
            c = _rotated(c + x[k + 2] + _choice(d, a, b), 11)
            b = _rotated(b + x[k + 3] + _choice(c, d, a), 19)
        for k in range(4):
            a = _rotated(a + x[k] + _ROOT_2 + _majority(b, c, d), 3)
            d = _rotated(d + x[k + 4] + _ROOT_2 + _majority(a, b, c), 5)
            c = _rotated(c + x[k + 8] + _ROOT_2 + _majority(d, a, b), 9)
            b = _rotated(b + x[k + 12] + _ROOT_2 + _majority(c, d, a), 13)
        for k in (0, 2, 1, 3):
            a = _rotated(a + x[k] + _ROOT_3 + (b ^ c ^ d), 3)
            d = _rotated(d + x[k + 8] + _ROOT_3 + (a ^ b ^ c), 9)
            c = _rotated(c + x[k + 4] + _ROOT_3 + (d ^ a ^ b), 11)
            b = _rotated(b + x[k + 12] + _ROOT_3 + (c ^ d ^ a), 15)
        state[0] += a
        state[1] += b
        state[2] += c
        state[3] += d


def md4(data: bytes) -> bytes:
    """The MD4 digest of the bytes."""
    state = np.array(_INITIAL_STATE, "<u4")
    blocks = len(data) // _BLOCK_BYTES
    padding = b"\x80" + bytes(-(len(data) + 1 + _LENGTH_BYTES) % _BLOCK_BYTES)
    tail = bytes(data[blocks * _BLOCK_BYTES :]) + padding + (8 * len(data)).to_bytes(_LENGTH_BYTES, "little")
    for part in (data, tail):
        _digest.call(state, np.frombuffer(part, np.uint8), len(part) // _BLOCK_BYTES)
    return state.tobytes()


def block_checksum(data: bytes) -> int:
    """`Com_BlockChecksum` of one byte or more: the XOR of the digest's four words, as a signed integer."""
    return int(np.bitwise_xor.reduce(np.frombuffer(md4(data), "<i4")))

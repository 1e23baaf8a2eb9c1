"""The real game modules that some tests need. They are not ours to distribute."""

import functools
import hashlib

import pytest

from tests.support.real_maps import DATA

URBAN_TERROR, BASEQ3, DEFRAG, OSP = (
    "a589351dfe517470",
    "a3e4c0c70bf70759",
    "8cf717d2c9fab5ea",
    "7ce6a6ac1fcb4442",
)


@functools.cache
def _hashes():
    return {hashlib.sha256(file.read_bytes()).hexdigest(): file for file in sorted(DATA.rglob("*.qvm"))}


def find(sha256_prefix):
    """The path of the .qvm with that hash anywhere under DATA. The test is skipped without it."""
    for sha256, file in _hashes().items():
        if sha256.startswith(sha256_prefix):
            return file
    return pytest.skip(f"a real module is not in {DATA}")

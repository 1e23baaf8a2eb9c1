"""The real demos that some tests need. They hold players' names, so each is known only by its hash."""

import functools
import hashlib
import zipfile

import pytest

from tests.support.real_maps import DATA

DEFRAG_CPM, DEFRAG_VQ3, OPEN_ARENA = "fc7f251505", "7a32d485e2", "a939cef30d"


@functools.cache
def _hashes():
    return {hashlib.sha256(file.read_bytes()).hexdigest(): file for file in sorted(DATA.rglob("*.dm_*"))}


@functools.cache
def _in_pk3s():
    found = {}
    for pk3 in filter(zipfile.is_zipfile, sorted(DATA.rglob("*.pk3"))):
        with zipfile.ZipFile(pk3) as archive:
            demos = [archive.read(name) for name in archive.namelist() if ".dm_" in name]
        found |= {hashlib.sha256(data).hexdigest(): data for data in demos}
    return found


def find(sha256_prefix):
    """The path of the demo with that hash anywhere under DATA. The test is skipped without it."""
    for sha256, file in _hashes().items():
        if sha256.startswith(sha256_prefix):
            return file
    return pytest.skip(f"a real demo is not in {DATA}")


def read(sha256_prefix):
    """The bytes of the demo with that hash, which may also be inside a pk3."""
    packed = [data for sha256, data in _in_pk3s().items() if sha256.startswith(sha256_prefix)]
    return packed[0] if packed else find(sha256_prefix).read_bytes()

"""Every field of every snapshot is what ioquake3's own reader gave, on real demos and on made ones."""

import hashlib

import pytest

import verimove as vm
from tests.support import SAMPLES, made_demos, real_demos

DIGESTS = dict(line.split() for line in (SAMPLES / "demo_digests.txt").read_text().splitlines())


def digest_of(data):
    digest = hashlib.sha256()
    for part in made_demos.transcript(vm.demos.load(data)):
        digest.update(part)
    return digest.hexdigest()[:16]


@pytest.mark.parametrize("sha256", [name for name in DIGESTS if not name.startswith("made:")])
def test_a_real_demo_reads_as_in_ioquake3_or_is_refused_at_the_same_message(sha256):
    data = real_demos.read(sha256)
    if DIGESTS[sha256].startswith("error:"):
        with pytest.raises(vm.BadInput, match=f"damaged.* at offset {DIGESTS[sha256][6:]}:"):
            vm.demos.load(data)
    else:
        assert digest_of(data) == DIGESTS[sha256]


@pytest.mark.parametrize("name", made_demos.odd_demos())
def test_an_odd_demo_reads_as_in_ioquake3(name):
    assert digest_of(made_demos.odd_demos()[name]) == DIGESTS[f"made:{name.replace(' ', '_')}"]


@pytest.mark.parametrize("suffix", [".dm_68", ".urtdemo"])
def test_what_we_write_reads_back_the_same_in_ioquake3(suffix):
    assert digest_of(made_demos.random_demo(1, 200).to_bytes(suffix)) == DIGESTS[f"made:written{suffix}"]

"""The fast reader of demos and its plain twin agree, and the twin notices faults planted in the fast one."""

import pytest

import verimove as vm
from tests.support import real_demos
from tests.support.made_demos import assert_same_as_the_twin, odd_demos, random_demo, twin_of
from verimove.demos import config_strings, entities, reader
from verimove.demos.huffman import LENGTH_BITS


def compare(data):
    assert_same_as_the_twin(vm.demos.load(data), twin_of(data))


@pytest.mark.parametrize("name", odd_demos())
def test_they_agree_on_an_odd_demo(name):
    compare(odd_demos()[name])


@pytest.mark.parametrize(("seed", "suffix"), [(0, ".dm_68"), (1, ".dm_71"), (2, ".urtdemo")])
def test_they_agree_on_a_written_demo(seed, suffix):
    compare(random_demo(seed, 300).to_bytes(suffix))


@pytest.mark.parametrize("sha256", [real_demos.DEFRAG_VQ3, real_demos.OPEN_ARENA])
def test_they_agree_on_the_start_of_a_real_demo(sha256):
    compare(real_demos.read(sha256)[:100_000])


@pytest.fixture(scope="module")
def sample():
    data = random_demo(0, 60).to_bytes()
    return data, twin_of(data)


def assert_noticed(sample):
    data, twin = sample
    with pytest.MonkeyPatch.context() as patch, pytest.raises((AssertionError, vm.BadInput)):
        patch.setattr(reader, "_blank_parser", reader._blank_parser.__wrapped__)  # it holds the right tables
        assert_same_as_the_twin(vm.demos.load(data), twin)


@pytest.mark.parametrize(("module", "table"), [(reader, "PLAYER_FIELDS"), (entities, "ENTITY_FIELDS")])
def test_any_two_neighbouring_fields_that_change_places_are_noticed(module, table, sample, monkeypatch):
    right = getattr(module, table)
    for index in range(len(right) - 1):
        wrong = right.copy()
        wrong["word"][[index, index + 1]] = right["word"][[index + 1, index]]
        monkeypatch.setattr(module, table, wrong)
        assert_noticed(sample)


@pytest.mark.parametrize("table", ["PLAYER_FIELDS", "ENTITY_FIELDS"])
def test_a_wrong_width_of_any_field_is_noticed(table, sample, monkeypatch):
    right = getattr(reader, table)
    for index, bits in enumerate(right["bits"]):
        wrong = right.copy()
        wrong["bits"][index] = -bits if bits < 0 else 9
        monkeypatch.setattr(reader, table, wrong)
        assert_noticed(sample)


def test_a_wrong_code_word_for_any_byte_is_noticed(sample, monkeypatch):
    right = reader.DECODING
    for byte in range(256):
        wrong = right.copy()
        wrong[right >> LENGTH_BITS == byte] ^= 1 << LENGTH_BITS
        monkeypatch.setattr(reader, "DECODING", wrong)
        assert_noticed(sample)


def test_a_lost_piece_of_a_config_string_is_noticed(sample, monkeypatch):
    tokenize = config_strings.tokenize
    monkeypatch.setattr(config_strings, "tokenize", lambda line: [] if "bcs1" in line else tokenize(line))
    assert_noticed(sample)

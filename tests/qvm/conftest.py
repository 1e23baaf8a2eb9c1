"""Fixtures for the tests of the bytecode tools."""

from pathlib import Path

import pytest

from tests.support.sample_module import SAMPLE
from verimove.qvm.assembler import assemble


@pytest.fixture
def sample(cli):
    Path("sample.qvm").write_bytes(assemble(SAMPLE))
    return "sample.qvm"

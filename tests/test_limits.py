"""Broken and oversized files are refused by name, in a process whose memory and work are capped."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.cli.test_commands import assert_refused
from tests.support import ROOT, past_limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
FILES = {
    name: (command, *case) for command, files in past_limits.CASES.items() for name, case in files.items()
}


class Capped:
    """One process serves all the files, unless one ends it."""

    def __init__(self):
        self.child = None

    def run(self, command, path):
        self.child = self.child or subprocess.Popen(
            [sys.executable, "-m", past_limits.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread's buffer would count
        )
        print(json.dumps([command, str(path)]), file=self.child.stdin, flush=True)
        answer = self.child.stdout.readline()
        assert answer, f"the process ended with {self.close()}"
        return SimpleNamespace(**json.loads(answer))

    def close(self):
        if child := self.child:
            self.child = None
            child.communicate()
            return child.returncode


@pytest.fixture(scope="module")
def capped():
    yield (process := Capped())
    process.close()


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_broken_or_past_a_limit_gets_exit_2_within_the_caps(capped, name, tmp_path):
    command, words, content = FILES[name]
    past_limits.put(tmp_path / name, content)
    result = capped.run(command, tmp_path / name)
    for file in tmp_path.iterdir():
        file.unlink()
    assert_refused(result, name, words)
    assert len(result.err) < 1000

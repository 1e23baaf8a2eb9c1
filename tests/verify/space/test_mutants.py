"""`verimove verify mutants`. The whole of it takes minutes, so one fault stands for them all here."""

import shutil
import tempfile

import pytest

from verimove.verify.space import mutants


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_each_fault_still_has_its_line_in_the_engine(tmp_path):
    engine = shutil.copytree(mutants.PACKAGE / "space", tmp_path / "space")
    for mutant in mutants.MUTANTS:
        before = (engine / mutant.file).read_text("utf-8")
        mutant.plant(tmp_path)
        assert compile((after := (engine / mutant.file).read_text("utf-8")), mutant.file, "exec")
        assert after != before


def test_the_subtlest_fault_is_caught_a_crash_is_not_and_the_copies_are_removed(scratch):
    crash = mutants.Mutant("crash", "costs.py", "EVENT =", "EVENT ==")
    verdicts = {each.name: each.result for each in mutants.run_mutants([mutants.MUTANTS[3], crash], 2)}
    assert verdicts == {"a limit's <= made <": "caught", "crash": "broke"}
    assert not list(scratch.iterdir())


def test_the_copies_are_removed_after_ctrl_c(scratch, monkeypatch, cli):
    def interrupt(*_):
        assert list(scratch.glob("verimove-mutants-*/0/verimove"))
        raise KeyboardInterrupt

    monkeypatch.setattr(mutants._Trial, "verdict", interrupt)
    assert cli("verify", "mutants").status == 130
    assert not list(scratch.iterdir())

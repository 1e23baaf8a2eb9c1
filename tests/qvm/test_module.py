"""Finding modules in files, pk3s and folders."""

import pytest

from tests.support import worlds
from tests.support.sample_module import SAMPLE, pk3, returning, text_of
from verimove import BadInput
from verimove.qvm.assembler import assemble
from verimove.qvm.module import MAX_MODULE_BYTES, load


def test_a_pk3_gives_qagame_or_its_only_module_or_the_one_named(tmp_path):
    both = pk3(tmp_path / "a.pk3", {"VM\\QAGame.qvm": returning(1), "vm/ui.qvm": returning(2)})
    only = pk3(tmp_path / "b.pk3", {"vm/cgame.qvm": returning(3)})
    found = load(both), load(both, "UI"), load(both.read_bytes(), "vm/ui.qvm"), load(only), load(tmp_path)
    assert [module.operands[1] for module in found] == [1, 2, 2, 3, 1]
    with pytest.raises(BadInput, match=r"no module named 'game'.*qagame, ui"):
        load(both, "game")


def test_in_a_folder_the_last_pk3_wins(tmp_path):
    for number, name in enumerate(["pak0.pk3", "Z.pk3", "pak8.pk3"]):
        pk3(tmp_path / name, {"vm/qagame.qvm": returning(number)})
    assert load(tmp_path).source == f"{tmp_path / 'Z.pk3'} (vm/qagame.qvm)"


def test_a_module_past_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "huge.qvm").open("wb") as stream:
        stream.truncate(MAX_MODULE_BYTES + 1)
    with pytest.raises(BadInput, match=r"huge\.qvm.*past the limit"):
        load(tmp_path / "huge.qvm")


def test_a_module_in_a_pk3dir_takes_its_turn_and_a_broken_pk3_is_skipped(tmp_path, capsys):
    for name in ("a", "c"):
        worlds.pk3(
            tmp_path / f"{name}.pk3", {"vm/qagame.qvm" if name == "a" else "vm/ui.qvm": assemble(SAMPLE)}
        )
    (tmp_path / "b.pk3dir/vm").mkdir(parents=True)
    for name in ("qagame", "ui"):
        (tmp_path / f"b.pk3dir/vm/{name}.qvm").write_bytes(assemble(text_of(1)))
    (tmp_path / "d.pk3").touch()
    assert (load(tmp_path).file, load(tmp_path, "ui").file) == (assemble(text_of(1)), assemble(SAMPLE))
    assert "d.pk3" in capsys.readouterr().err

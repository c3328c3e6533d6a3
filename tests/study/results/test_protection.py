"""No command replaces what a study read or wrote, or takes over someone's folder."""

import errno
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

from edgenoise import study
from edgenoise.study import InputError
from edgenoise.study.cli import main
from edgenoise.study.files import replace_file, replacing
from edgenoise.study.views.page import page
from edgenoise.study.views.page.section import Section
from support import QUICK, random_edges

STUDY = """
data: {edges: 01-edges.csv}
noise: {schedule: rates.csv}
train: {iterations: 2, loss: sampled}
seeds: 1
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    np.savetxt(folder / "01-edges.csv", random_edges(30, 99).T, "%d", ",")
    (folder / "rates.csv").write_text("iteration,rate\n1,0.1\n")
    (folder / "pairs.csv").write_text("source,target\n1,2\n")
    (folder / "mine.yaml").write_text(STUDY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edgenoise.study.launch._write_report", lambda result: [])
        study.train(folder / "mine.yaml", out=folder / "out")
    shutil.copytree(folder / "out", folder / "other")
    shutil.copytree(folder / "out/model", folder / "shipped")
    (folder / "to-edges.csv").symlink_to("01-edges.csv")
    (folder / "to-ledger.csv").symlink_to("out/ledger.jsonl")
    (folder / "to-out").symlink_to("out")
    (folder / "hard.csv").hardlink_to(folder / "01-edges.csv")
    return folder


@pytest.fixture
def inside(project, monkeypatch):
    """In the project, whose files must be the same afterwards. Its report is one table."""

    def contents():
        return {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}

    monkeypatch.chdir(project)
    monkeypatch.setattr(page, "sections", lambda each: [Section("Edges", table=each[0].trials)])
    before = contents()
    yield
    assert contents() == before


@pytest.mark.usefixtures("inside")
@pytest.mark.parametrize("verb", ["predict out --top 3", "embed out/model", "report out"])
@pytest.mark.parametrize(
    "out",
    [
        *("01-edges.csv", "rates.csv", "mine.yaml", "out/../01-edges.csv"),
        *("out/ledger.jsonl", "out/model/schedule.csv", "out/checkpoints/0/x.csv"),
        *("to-edges.csv", "to-ledger.csv", "to-out/trials.csv", "hard.csv"),
        *("other/ledger.jsonl", "shipped/weights.npz"),
    ],
)
def test_an_output_replaces_nothing_of_a_study(verb, out, capsys):
    assert main([*verb.split(), "--out", out]) == 2
    assert f"{out} is a" in capsys.readouterr().err


@pytest.mark.usefixtures("inside")
@pytest.mark.parametrize(
    ("command", "role"),
    [
        ("predict out --pairs pairs.csv --out ./pairs.csv", "an input of this command"),
        ("predict out --nodes pairs.csv --out pairs.csv", "an input of this command"),
        ("reconstruct out pairs.csv --out pairs.csv", "an input of this command"),
        ("embed shipped --out 01-edges.csv", "an input of the study"),
        ("report out --out new.html --export .", "01-edges.csv is an input of the study"),
        ("report out --out new.html --export out/model", "a part of"),
    ],
)
def test_nor_a_commands_own_input_and_an_export_is_checked_first(command, role, capsys):
    assert main(command.split()) == 2
    assert role in capsys.readouterr().err


def test_an_input_that_moved_with_its_study_is_safe(capsys):
    Path("here").mkdir()
    np.savetxt("here/e.csv", random_edges(30, 99).T, "%d", ",")
    study.train(QUICK, data="here/e.csv", out="here/out")
    Path("here").rename("there")
    assert main(["embed", "there/out", "--out", "there/e.csv"]) == 2
    assert "moved from" in capsys.readouterr().err
    assert main(["embed", "there/out", "--out", "there/out/codes.csv"]) == 0


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_another_file_is_replaced_through_its_link_and_keeps_its_permissions(project, mode):
    (old := Path("old.csv")).write_text("old")
    old.chmod(mode)
    os.utime(old, (0, 0))
    Path("link.csv").symlink_to(old)
    assert main(["embed", str(project / "out"), "--out", "link.csv"]) == 0
    assert old.read_text().startswith("node,")
    assert stat.S_IMODE(old.stat().st_mode) == mode
    assert old.stat().st_mtime > 0


def test_a_failed_write_names_the_file_and_keeps_the_old_one():
    replace_file(path := Path("x" * 250), b"old")
    with pytest.raises(OSError, match=f"{path}'$"), replacing(path):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [each.read_bytes() for each in Path().iterdir()] == [b"old"]


@pytest.mark.parametrize("ledger", ["", "rent,300", '{"sum": 3}\n', '{"event": "launched"}'])
def test_a_folder_with_an_unrelated_ledger_is_left_alone(ledger):
    files = {Path("mine/ledger.jsonl"): ledger, Path("mine/checkpoints/0/0-model.npz"): "mine"}
    Path("mine/checkpoints/0").mkdir(parents=True)
    for path, text in files.items():
        path.write_text(text)
    with pytest.raises(InputError, match="holds other files"):
        study.train(QUICK, out="mine")
    assert {p: p.read_text() for p in Path("mine").rglob("*") if p.is_file()} == files


def test_a_folder_that_was_only_begun_is_taken_and_a_users_file_in_it_stays():
    Path("out/data").mkdir(parents=True)
    Path("out/ledger.jsonl").touch()
    grid = QUICK | {"search.space.train.lr": [0.01, 0.02], "search.confirm": 0}
    study.run(grid, {"search.trials": 2}, out="out")
    Path("out/checkpoints/0/notes.txt").touch()
    study.run(grid, {"search.trials": 3}, out="out")
    assert Path("out/checkpoints/0/notes.txt").exists()


@pytest.mark.parametrize(
    "command",
    [
        *("run ~nosuchuser", "train ~nosuchuser", "train data.edges=~nosuchuser/e.csv"),
        *("train data.name=citations --out ~nosuchuser", "report ~nosuchuser"),
        *("embed ~nosuchuser", "embed {} --out ~nosuchuser", "predict {} --pairs ~nosuchuser"),
        *("report {} --out ~nosuchuser", "report {} --export ~nosuchuser"),
    ],
)
def test_the_home_of_an_unknown_user(project, command, capsys):
    assert main(command.format(project / "out").split()) == 2
    assert "the home folder ~nosuchuser is not known" in capsys.readouterr().err


def test_a_file_named_with_a_tilde_is_read_and_its_refusal_has_the_loading_notes():
    Path("~e.csv").write_text("source,target\na,b\nb,a\nc,c\n")
    with pytest.raises(InputError, match=r"too small to split.*\nLoading noted:\n  self-loops"):
        study.dry_run(data="~e.csv")


def test_a_loop_of_links_is_no_file():
    Path("e.csv").symlink_to("e.csv")
    with pytest.raises(InputError, match="there is no file"):
        study.dry_run(data="e.csv")

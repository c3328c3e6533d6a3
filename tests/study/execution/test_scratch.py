"""Temporary folders: short enough for Ray, with room, and gone afterwards."""

import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from edgenoise.study import InputError
from edgenoise.study.execution.scratch import folder_for_sockets, scratch_folder
from support import QUICK, arguments_for, run_cli

LONG = "job-1234567/" * 10


@pytest.fixture
def long_tmpdir(monkeypatch):
    (folder := Path(LONG).absolute()).mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.delenv("RAY_TMPDIR", raising=False)
    return folder


@pytest.mark.usefixtures("long_tmpdir")
def test_a_long_folder_gives_way_and_a_short_one_is_used(monkeypatch):
    assert folder_for_sockets() == "/tmp"
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        monkeypatch.setenv("RAY_TMPDIR", short)
        assert folder_for_sockets() == short


@pytest.mark.usefixtures("long_tmpdir")
def test_a_full_folder_is_named(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(InputError, match=r"/tmp is full.*set TMPDIR"):
        folder_for_sockets()


def test_a_killed_commands_folder_is_removed_and_no_other():
    Path("edgenoise-projects").mkdir()
    with scratch_folder(".") as running:
        abandoned = Path(shutil.copytree(running, "edgenoise-12345678"))
        with scratch_folder("."):
            assert running.exists()
            assert not abandoned.exists()
    assert [path.name for path in Path().iterdir()] == ["edgenoise-projects"]


@pytest.mark.slow
def test_ray_runs_under_a_long_tmpdir_and_leaves_nothing(long_tmpdir):
    settings = QUICK | {"compare.train.lr": [0.01, 0.02], "resources.concurrency": 2}
    offline = os.environ | {"WANDB_MODE": "offline"}
    run_cli("run", *arguments_for(settings), "--out=out", env=offline)
    assert len(list(Path("out/wandb").glob("offline-run-*"))) == 3
    assert list(long_tmpdir.iterdir()) == []
    assert [path for path in Path("out").rglob("*") if not path.exists()] == []

"""What derives from the ledger is rebuilt, and any other lost or damaged file is named."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from edgenoise import study
from edgenoise.study import InputError
from edgenoise.study.search.planner import Planner
from edgenoise.study.views.page import contents
from support import QUICK, RATES, assert_same_figures, random_edges

SMALL = {key: value for key, value in QUICK.items() if key != "data.name"} | {"seeds": 1}
SEARCH = SMALL | RATES | {"search.trials": 3, "search.confirm": 1}
WIDER = SEARCH | {"search.space.train.lr": [0.01, 0.02], "search.space.model.dropout": [0, 0.1]}
POPULATION = SEARCH | {"search.scheduler": "pbt", "search.trials": 4, "search.interval": 2}
EDGES = random_edges(30, 99).T


def run(settings, out):
    return study.run(settings, data=EDGES, out=out, progress=False)


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[content.index(b"\n", content.find(b"NUMPY") + 1) + 1] ^= 0xFF
    path.write_bytes(content)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def assert_same_model(first, second):
    with np.load(first / "model/weights.npz") as ours, np.load(second / "model/weights.npz") as its:
        np.testing.assert_equal(dict(ours), dict(its))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edgenoise.study.launch._write_report", lambda result: [])
        return run(WIDER, tmp_path_factory.mktemp("whole"))


@pytest.fixture
def out(whole):
    return Path(shutil.copytree(whole.path, "out"))


@pytest.mark.parametrize("damage", [Path.unlink, cut, flip_a_byte])
def test_all_but_the_ledger_is_rebuilt(whole, out, damage):
    for path in out.rglob("[!.]*.*"):
        if path.name != "ledger.jsonl" and (damage is not flip_a_byte or path.suffix == ".npz"):
            damage(path)
    assert_same_figures(run(WIDER, out), whole)
    assert_same_model(out, whole.path)
    assert study.train(out).test == study.train(whole.path).test


def test_a_finished_study_needs_no_checkpoints_until_it_is_extended(whole, out):
    shutil.rmtree(out / "checkpoints")
    run(WIDER, out)
    assert not (out / "checkpoints").exists()
    more = WIDER | {"search.trials": 4}
    assert_same_figures(run(more, out), run(more, shutil.copytree(whole.path, "kept")))
    assert_same_model(out, Path("kept"))


@pytest.mark.parametrize(("settings", "reports"), [(SEARCH, 2), (POPULATION, 8)])
def test_trials_whose_checkpoints_are_lost_reach_the_same_figures(settings, reports, monkeypatch):
    monkeypatch.setattr("edgenoise.study.training.worker.REPORT_SECONDS", 0)
    settings = settings | {"resources.checkpoint_seconds": 0}
    expected, receive, left = run(settings, "whole"), Planner.receive, iter(range(reports))

    def interrupted(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return receive(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Planner, "receive", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(settings, "out")
    assert list(Path("out").glob("checkpoints/0/*-at-*"))
    shutil.rmtree("out/checkpoints")
    assert_same_figures(run(settings, "out"), expected)
    for folder in ("checkpoints", "model"):
        shutil.rmtree(f"out/{folder}")
    run(settings, "out")
    assert_same_model(Path("out"), expected.path)


@pytest.mark.parametrize("name", ["model.json", "weights.npz", "graph.npz"])
@pytest.mark.parametrize(("damage", "state"), [(Path.unlink, "missing"), (cut, "damaged")])
def test_a_models_file_is_named(out, name, damage, state):
    damage(out / "model" / name)
    with pytest.raises(InputError, match=f"model/{name} is {state}.*edgenoise run"):
        study.embed(out)


def test_stored_data_without_a_source_is_named_and_a_named_set_is_loaded_again(out):
    cut(stored := next(out.glob("data/*.npz")))
    with pytest.raises(InputError, match=f"{stored} is damaged"):
        study.run(out)
    first = study.train(QUICK)
    cut(next(first.path.glob("data/*.npz")))
    assert study.train(QUICK, out=first).test == first.test


def test_a_report_leaves_out_what_is_damaged(out, monkeypatch):
    for chart in ("curves", "score_against_rate"):
        monkeypatch.setattr(contents, chart, lambda *_: None)
    for name in ("summary.json", "optuna.log", "model/weights.npz"):
        (out / name).write_bytes(b"\xff\n" * 3)
    page = study.report(out).read_text()
    assert "optuna.log is damaged" in page
    assert "weights.npz is damaged" in page
    assert "unfinished" not in page


@pytest.mark.parametrize(
    ("event", "change"),
    [
        ("launched", lambda line: b"\0" * 40 + line[40:]),
        ("launched", lambda line: b""),
        ("launched", lambda line: line.replace(b'"datasets": {"', b'"datasets": {"x')),
        ("started", lambda line: b""),
        ("started", lambda line: line.replace(b'"cell": 0', b'"cell": 7')),
        ("evaluated", lambda line: line[:50] + b"\n"),
        ("evaluated", lambda line: b"[]\n"),
        ("evaluated", lambda line: line.replace(b"val_auc", b"val_aux")),
        ("evaluated", lambda line: line.replace(b'"seed": 1', b'"seed": "x"')),
        ("finished", lambda line: line.replace(b"test_auc", b"test_aux")),
        ("finished", lambda line: line.replace(b"selected", b"selectex")),
    ],
)
def test_a_damaged_line_of_the_ledger_is_named(out, event, change):
    lines = (out / "ledger.jsonl").read_bytes().splitlines(keepends=True)
    at = next(n for n, line in enumerate(lines) if f'"event": "{event}"'.encode() in line)
    lines[at] = change(lines[at])
    (out / "ledger.jsonl").write_bytes(b"".join(lines))
    with pytest.raises(InputError, match=rf"ledger\.jsonl is damaged at line {at + 1}\."):
        study.load(out)
    assert len(study.embed(out)) == 30


def test_a_ledger_with_a_value_that_the_search_never_held_is_named():
    settings, ledger = SEARCH | {"search.space.train.lr": [0.01]}, Path("own/ledger.jsonl")
    run(settings, "own")
    ledger.write_text(ledger.read_text().replace('"train.lr": 0.01}', '"train.lr": 0.5}'))
    with pytest.raises(InputError, match=r"ledger\.jsonl is damaged: trial \d"):
        run(settings, "own")

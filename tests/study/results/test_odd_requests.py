"""Combinations that are easy to get wrong without any error showing."""

import os
from pathlib import Path
from threading import Thread

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from edgenoise import study
from edgenoise.study import InputError, StudyFailedError
from edgenoise.study.cli import main
from edgenoise.study.results.output import write_table
from edgenoise.study.tasks.links.trainer import LinkTrainer
from support import QUICK, random_edges, small_signals

AXES = {"compare.model.name": ["gae", "gnae"], "compare.noise.rate": [0, 0.5]}


def test_cells_keep_their_labels_when_an_axis_is_given_again_or_moved():
    first = study.run(QUICK | AXES, out="out")
    again = study.run("out", {"compare.model.name": ["gae", "gnae"]})
    assert [cell["axes"] for cell in again.summary["cells"]] == [
        c["axes"] for c in first.summary["cells"]
    ]
    with pytest.raises(InputError, match="the order of compare"):
        study.run(QUICK | dict(reversed(AXES.items())), out="out")


def test_a_reordered_grid_is_extended_without_a_gap_or_a_repeat():
    space = {"search.space.model.hidden": [4, 8], "search.space.model.latent": [2, 3, 5]}
    grid = QUICK | {"noise.rate": 0, "search.sampler": "grid", "search.confirm": 0}
    study.run(grid | space, {"search.trials": 3}, out="out")
    trials = study.run(grid | dict(reversed(space.items())), out="out").trials
    assert len(trials) == len(trials.drop_duplicates(["model.hidden", "model.latent"])) == 6


def test_cells_that_compare_noise_are_not_won_by_their_controls():
    settings = {
        "compare.noise.rate": [0.8, 0.9],
        "search.space.train.lr": [0.01, 0.02],
        "search.confirm": 0,
    }
    cells = study.run(QUICK, settings).summary["cells"]
    assert [cell["config"]["noise"]["rate"] for cell in cells] == [0.8, 0.9]
    assert cells[0]["control"]["val"] == cells[1]["control"]["val"]
    assert cells[0]["control"]["val"]["auc"] > cells[0]["val"]["auc"]


def test_a_small_space_is_run_through_once():
    trials = study.run(
        QUICK, {"search.space.noise.rate": [0, 0.1, 0.2], "search.confirm": 0}
    ).trials
    assert trials["noise.rate"].tolist() == [0, 0.1, 0.2]


def test_a_condition_holds_in_any_letter_case():
    dropout = {"choices": [0.3], "when": {"model.name": "gae"}}
    settings = {
        "compare.model.name": ["GAE", "VGAE"],
        "search.space.model.dropout": dropout,
        "noise.rate": 0,
    }
    assert study.run(QUICK, settings | {"search.confirm": 0}).trials["model.dropout"].tolist() == [
        0.3,
        0,
    ]


def test_stored_data_never_stands_in_for_a_source_that_is_at_hand():
    study.train(QUICK, data={"edges": random_edges(30, 99), "features": np.eye(30)}, out="out")
    with pytest.raises(InputError, match=r"data\.features was passed from Python"):
        study.train("out", {"data.edges": random_edges(30, 70)}, out="other")


def test_a_failure_of_the_machine_is_tried_again_by_the_next_launch(monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    settings = QUICK | {"search.space.noise.rate": [0.1], "search.confirm": 2}
    with monkeypatch.context() as patch:
        patch.setattr(LinkTrainer, "advance", out_of_memory)
        with pytest.raises(StudyFailedError, match="MemoryError"):
            study.run(settings, out="out")
    result = study.run(settings, out="out")
    assert result.trials.status.tolist() == ["failed"] * 2 + ["complete"] * 4
    assert result.test == study.run(settings).test
    assert len(study.run(settings, out="out").trials) == 6


def test_a_graph_with_little_room_for_noise_is_refitted():
    result = study.run(QUICK, {"noise.rate": 0.4}, data=nx.gnm_random_graph(12, 50, seed=0))
    assert result.summary["refit"] == "complete"


def with_readings(rows, value):
    dataset = small_signals()
    values = dataset.signals.values.copy()
    values[rows] = value
    return {"data.edges": dataset.adjacency(), "data.signals": values}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (with_readings(slice(72, 80), np.nan), "the 8 test rows hold no reading"),
        (with_readings(slice(64, 72), np.nan), "the 8 validation rows hold no reading"),
        (with_readings(79, 1e20), "sample 80 of node '0' is beyond"),
        (
            {
                "data.edges": random_edges(30, 99),
                "data.test_edges": random_edges(30, 9),
                "split.resample": True,
            },
            "fixes the test set",
        ),
        (
            {
                "data.name": "digits",
                "search.space": {"model.latent": [8, None], "model.hidden": [None, 16]},
            },
            "Set model.latent too",
        ),
        (QUICK | {"search.space.model.tfidf": {"low": 0, "high": 1}}, "takes no range"),
        (QUICK | {"noise.schedule": lambda iteration, total: 0.1}, "the progress alone"),
        (nx.path_graph(3), "Pass a graph as data="),
    ],
)
def test_what_would_mislead_or_stop_halfway_is_refused_at_the_start(settings, message):
    with pytest.raises(InputError, match=message):
        study.dry_run(settings)


def test_no_pair_is_taken_for_a_header_and_no_pipe_or_link_is_replaced():
    np.savetxt("e.txt", random_edges(30, 99).T, "%d")
    study.train(QUICK, data={"edges": "e.txt", "source": 1, "target": 2}, out="out")
    Path("pairs.csv").write_text("1,9\n3,20\n4,5\n")
    scored = study.predict("out", pairs="pairs.csv")
    assert len(scored) == 3
    assert scored.equals(study.predict("out", pairs=np.array([[1, 3, 4], [9, 20, 5]])))

    os.mkfifo("pipe")
    Path("link.csv").symlink_to("real.csv")
    for name in ("pipe", "link.csv"):
        writer = Thread(target=write_table, args=(scored, Path(name)))
        writer.start()
        writer.join(0.2)
        assert len(pd.read_csv(name)) == 3
    assert Path("pipe").is_fifo()
    assert Path("link.csv").is_symlink()
    assert main(["predict", "out", "--top=1", "--out=top.xlsx"]) == 2

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgenoise.study import InputError
from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_dataset

EDGES = pd.DataFrame({"source": [701, 702, 702], "target": [702, 703, 701], "weight": [1, 5, 3]})
VALUES = [[1.5, 2, 3], [4, np.nan, 6.25]]


def load(signals, edges=EDGES):
    name = IN_MEMORY
    if isinstance(signals, str):
        Path(name := "s.csv").write_text(signals)
    return load_dataset(
        Data(edges=IN_MEMORY, signals=name), {"data.edges": edges, "data.signals": signals}
    )


@pytest.mark.parametrize(
    "signals",
    [
        "701,702,703\n1.5,2,3\n4,,6.25\n",
        "703,701,702\n3,1.5,2\n6.25,4,NaN\n",
        "Speeds;;;\n\nTime;701;702;703\n08:00;1,5;2;3\n08:05;4;N/A;6,25\n",
        ",701,702,703\n0,1.5,2,3\n1,4,,6.25\n",
        "when\t701\t702\t703\n2024-01-01 08:00\t1.5\t2\t3\n2024-01-01 08:05\t4\t\t6.25\n",
        pd.DataFrame(VALUES, pd.date_range("2024", periods=2), [701, 702, 703]),
    ],
)
def test_columns_go_to_nodes_by_name(signals):
    dataset = load(signals)
    np.testing.assert_equal(dataset.signals.values[:, :, 0], VALUES)
    assert (dataset.ids, dataset.weights.tolist()) == (["701", "702", "703"], [2, 5])


def test_a_matrix_without_names_takes_the_headers():
    dataset = load("e,d,c,b\n1,2,3,4\n", np.eye(4, k=1))
    assert (dataset.ids, dataset.edge_count) == (list("edcb"), 3)


@pytest.mark.parametrize("signals", ["1.5,2,3\n4,,6.25\n", np.array(VALUES)])
def test_without_names_a_nodes_number_is_its_column(signals):
    np.testing.assert_equal(load(signals, [(2, 1), (0, 1)]).signals.values[:, :, 0], VALUES)


def test_unmatched_nodes_and_columns_are_told():
    dataset = load("x,703,702\n1,2,3\n")
    assert (dataset.ids, dataset.edges.tolist()) == (["702", "703", "x"], [[1], [0]])
    assert dataset.signals.values.ravel().tolist() == [3, 2, 1]
    assert "nodes without a column of readings dropped: 1" in dataset.notes


@pytest.mark.parametrize(
    ("signals", "edges", "message"),
    [
        ("701,702,703\n1,2,3\n4,err,6\n7,8,9\n", EDGES, "line 3: 'err' is not a number"),
        ("701,702,702\n1.5,2.5,3\n", EDGES, "two columns called '702'|no header"),
        ("a,b,c\n1,2,3\n", EDGES, "has none for '701'"),
        (np.ones((5, 3)), EDGES, "no header"),
        (np.ones((4, 9)), np.eye(4, k=1), "Transpose it"),
        ("701,702,703\n1,2,3\n", EDGES.assign(weight=-1), "negative"),
    ],
)
def test_signals_that_cannot_be_matched_or_read_say_why(signals, edges, message):
    with pytest.raises(InputError, match=message):
        load(signals, edges)

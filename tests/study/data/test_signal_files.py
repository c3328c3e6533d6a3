from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from edgenoise.study import InputError
from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_signals
from edgenoise.study.data.readers.signal_columns import in_node_order
from edgenoise.study.data.readers.signals import read_signals

EDGES = pd.DataFrame({"source": [701, 702, 702], "target": [702, 703, 701], "weight": [1, 5, 3]})
RING = [(701, 702), (702, 703), (703, 704), (704, 701)]
VALUES = [[1.5, 2, 3], [4, np.nan, 6.25]]
LONG = "".join(f"0{hour}:00,{node},1.5\n" for hour in range(3) for node in (701, 702, 703))


def load(signals, edges=EDGES):
    name = IN_MEMORY
    if isinstance(signals, str):
        Path(name := "s.csv").write_text(signals)
    return load_signals(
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
        "# 703,701,702\n3,1.5,2\n6.25,4,nan\n",
        "#703,701,702\n3,1.5,2\n6.25,4,nan\n",
        "703.0,701.0,702.0\n3,1.5,2\n6.25,4,\n",
        '"X703" "X701" "X702"\n"1" 3 1.5 2\n"2" 6.25 4 NA\n',
        "Unnamed: 0,year,Time (s),701,702,703\n0,2024,0,1.5,2,3\n1,2024,60,4,,6.25\n",
        "701,702,703,timestamp,remark\n1.5,2,3,1700,\n4,,6.25,1760,checked\n",
        "time,701,702,703\n1,1.5,2,3\ntime,701,702,703\n2,4,,6.25\n",
        "time,701,702,703\nUTC,km/h,km/h,km/h\n08:00,1.5,2,3\n08:05,4,,6.25\n",
        "time,701,702,703\n,-,-,-\n08:00,1.5,2,3\n08:05,4,,6.25\n",
        "701,702,703\n[m],,\n1.5,2,3\n4,,6.25\n",
        "date,701,702,703\n2024-02-01,4,,6.25\n2024-01-31,1.5,2,3\n",
        "day,month,year,701,702,703\n1,1,2025,4,,6.25\n31,12,2024,1.5,2,3\n",
        pd.DataFrame(VALUES, pd.date_range("2024", periods=2), [701, 702, 703]).iloc[::-1],
        "time,sensor,speed\n1,701,1.5\n1,702,2\n1,703,3\n2,701,4\n2,703,6.25\n",
        "701,09:00,4\n701,08:00,1.5\n702,08:00,2\n703,08:00,3\n703,09:00,6.25\n702,09:00,\n",
        pd.DataFrame(VALUES, pd.date_range("2024", periods=2), [701, 702, 703]).stack().to_frame(),
        pd.DataFrame(VALUES, pd.MultiIndex.from_tuples(["ab", "ac"]), [701, 702, 703]),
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


def test_default_column_names_fit_nodes_that_count_from_one():
    dataset = load(pd.DataFrame(VALUES), [(3, 2), (1, 2)])
    assert (dataset.ids, dataset.edge_count) == (["1", "2", "3"], 2)
    np.testing.assert_equal(dataset.signals.values[:, :, 0], VALUES)


def test_a_first_reading_may_be_missing():
    values = load(",2.5,3\n4,5,6.25\n", [(2, 1), (0, 1)]).signals.values[:, :, 0]
    np.testing.assert_equal(values, [[np.nan, 2.5, 3], [4, 5, 6.25]])


@pytest.mark.parametrize("signals", [np.array(VALUES), pd.DataFrame(VALUES, columns=list("xyz"))])
@pytest.mark.parametrize("edges", [[(0, 2)], nx.Graph([(2, 0), (0, 1)])])
def test_later_readings_without_names_meet_the_same_nodes(signals, edges):
    dataset = load(signals, edges)
    later = read_signals(np.array(VALUES), dataset.ids, "signals")
    np.testing.assert_equal(
        in_node_order(later, dataset.ids, by_position=True), dataset.signals.values
    )


def test_weights_follow_their_edges():
    graph = nx.Graph([(2, 1, {"weight": 5}), (0, 1, {"weight": 3})])
    nx.write_edgelist(graph, "e.txt")
    from_file = load_signals(Data(edges="e.txt", signals=IN_MEMORY), {"data.signals": VALUES})
    for dataset in (from_file, load(VALUES, graph)):
        assert dataset.adjacency().toarray().tolist() == [[0, 3, 0], [3, 0, 5], [0, 5, 0]]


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
        ("time,701,702,703\n1,1,2,3\nTotal,1,2,3\n", EDGES, "line 3: a summary is no sample"),
        ("701,702,703\n1,2,3\n4,5,5,6\n7,8,9\n", EDGES, "line 3: more cells"),
        (
            "701,702,703\n1,2,3\n",
            pd.concat([EDGES, EDGES, EDGES[:1].assign(weight="#DIV/0!")]),
            "line 7: '#DIV/0!' is not a number",
        ),
        ("time,sensor,speed\n" + LONG + "01:00,702,3\n", EDGES, "line 11: a row needs a node, and"),
        ("time,sensor,speed,flow\n" + LONG.replace("\n", ",7\n"), RING, "one column of readings"),
        (np.ones((5, 3)), EDGES, "no header"),
        (np.ones((4, 9)), np.eye(4, k=1), "Transpose it"),
        ("701,702,703\n1,2,3\n", EDGES.assign(weight=-1), "negative"),
    ],
)
def test_signals_that_cannot_be_matched_or_read_say_why(signals, edges, message):
    with pytest.raises(InputError, match=message):
        load(signals, edges)


def test_later_readings_keep_their_files_order_and_say_that_it_is_reversed():
    Path("s.csv").write_text("time,a,b\n2,5,6\n1,3,4\n")
    signals = read_signals(Path("s.csv"), ["a", "b"], "signals")
    assert (signals.values[:, 0, 0].tolist(), signals.newest_first) == ([5, 3], True)


def test_hours_that_wrap_around_keep_their_order():
    rows = pd.DataFrame({"hour": np.arange(60) % 24, 701: np.arange(60.0), 702: 1.0, 703: 2.0})
    assert load(rows).signals.values[:, 0, 0].tolist() == list(range(60))


def test_large_readings_keep_their_small_changes():
    values = 1e9 + np.array([[0.25, 1, 2], [0.5, 3, 1]])
    for signals in (values, pd.DataFrame(values).to_csv(index=False, header=False)):
        np.testing.assert_equal(load(signals, [(0, 1), (1, 2)]).signals.values[:, :, 0], values)
    assert load(np.array(VALUES), [(0, 1), (1, 2)]).signals.values.dtype == np.float32


def test_an_unnamed_column_taken_as_weights_is_told():
    Path("e.txt").write_text("0 1 5\n1 2 3\n")
    dataset = load_signals(Data(edges="e.txt", signals=IN_MEMORY), {"data.signals": VALUES})
    assert "column 3 is taken as weights" in dataset.notes

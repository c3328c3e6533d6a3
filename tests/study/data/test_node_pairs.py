from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.edge_lists import read_pairs
from edgenoise.study.errors import InputError

NODES = pd.Index(["0", "1", "2", "3", "user1", "user2"])


def read(source, /, **keys):
    if isinstance(source, str):
        Path("pairs.csv").write_text(source)
        source = Path("pairs.csv")
    names, positions = read_pairs(source, [NODES, NODES], Data(edges="edges.csv", **keys))
    return list(zip(*np.where(positions < 0, names, NODES.to_numpy()[positions]), strict=True))


@pytest.mark.parametrize(
    "source",
    [
        "2,3\n1,0\n",
        "who,whom\n2,3\n1,0\n",
        "#who whom\n2 3\n1 0\n",
        "# id,source,target\n0,2,3\n3,1,0\n",
        ",0,1\n0,2,3\n1,1,0\n",
        "2.0,3.0\n1.0,0.0\n",
        [(2, 3), (1, 0)],
        zip("21", "30", strict=True),
    ],
)
def test_pairs_are_read_as_edge_lists_are(source):
    assert read(source) == [("2", "3"), ("1", "0")]


@pytest.mark.parametrize("text", ["user1,user2\n0,1\n2,3\n", "2,3\n0,1\n1,2\n0,2\n"])
def test_a_first_pair_that_looks_like_a_header_or_a_size_is_kept(text):
    pairs = [tuple(line.split(",")) for line in text.split()]
    assert read(text) == read(f"who,whom\n{text}") == pairs


def test_the_graphs_column_names_count_only_where_the_pairs_have_them():
    keys = {"source": "actor", "target": "film", "header": True}
    assert read("year,actor,film\n0,2,3\n", **keys) == read("2,3\n", **keys) == [("2", "3")]


def test_a_misspelt_first_pair_is_no_header():
    assert read("user1,usr2\n0,1\n2,3\n0,2\n")[0] == ("user1", "usr2")


def test_a_column_without_values_is_refused_without_a_warning(recwarn):
    with pytest.raises(InputError, match="line 2: an edge needs two nodes"):
        read("who,whom,why\n,1,x\n")
    assert not recwarn

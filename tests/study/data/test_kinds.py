"""Whether a file is read as undirected, two-sided or directed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_links
from edgenoise.study.errors import InputError

RATINGS = np.stack(np.divmod(np.random.default_rng(0).choice(30 * 12, 150, replace=False), 12), 1)


def load(top="", form="{},{}", pairs=RATINGS, **keys):
    Path("edges.txt").write_text(top + "".join(form.format(*pair) + "\n" for pair in pairs))
    return load_links(Data(edges="edges.txt", **keys), {})


def ordered(dataset):
    return {(dataset.ids[low], dataset.ids[high % dataset.nodes]) for high, low in dataset.edges.T}


@pytest.mark.parametrize(
    ("top", "form", "keys"),
    [
        ("% bip unweighted\n% 150 30 12\n", "{} {}", {}),
        (":START_ID(Person),:END_ID(Film)\n", "{},{}", {}),
        ("userId,movieId\n", "{},{}", {"bipartite": True}),
        ("", "{} {}", {"bipartite": True}),
        ("source,target\n", "u{},f{}", {}),
        ("", "{},10{}", {}),
    ],
)
def test_each_side_keeps_its_own_ids(top, form, keys):
    dataset = load(top, form, **keys)
    assert ordered(dataset) == {
        tuple(form.replace(" ", ",").format(*p).split(",")) for p in RATINGS
    }
    assert (len(dataset.space.sources), len(dataset.space.targets)) == (30, 12)
    assert any(note.startswith("read as two-sided") for note in dataset.notes)


@pytest.mark.parametrize("top", ["userId,movieId\n", "Customer No,Product No\n", ""])
def test_numbers_that_may_be_of_two_kinds_are_asked_about(top):
    with pytest.raises(InputError, match=r"data\.bipartite=true.*data\.bipartite=false"):
        load(top)
    assert load(top, bipartite=False).nodes == 30


@pytest.mark.parametrize("top", ["source,target", "user1,user2", "from,to", "follower,followee"])
def test_two_ends_of_one_kind_are_one_side(top):
    assert not load(top + "\n").space.has_sides


def test_a_rectangular_matrix_keeps_its_empty_rows_and_columns():
    table = pd.DataFrame([[1, 0, 1, 0], [0, 0, 0, 0], [1, 1, 0, 0]], list("abc"), list("wxyz"))
    table.to_csv("matrix.csv")
    dataset = load_links(Data(edges="matrix.csv"), {})
    assert list(dataset.ids) == list("abcwxyz")
    assert ordered(dataset) == {("a", "w"), ("a", "y"), ("c", "w"), ("c", "x")}


def test_direction_is_kept_on_request_and_pointed_out_otherwise():
    pairs = ["ab", "ba", "bc", "cc", "bc"]
    assert ordered(load("source,target\n", pairs=pairs, directed=True)) == set(
        map(tuple, pairs[:3])
    )
    merged = load("source,target\n", pairs=pairs)
    assert merged.edge_count == 2
    assert "data.directed=true" in " ".join(merged.notes)
    assert "data.directed=true" in " ".join(load("% asym\n", "{} {}", pairs[2:]).notes)

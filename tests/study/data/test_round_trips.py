"""Whatever pandas writes is read back, and a table means the same typed as it does in text."""

import csv
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.feature_transform import FeatureTransform
from edgenoise.study.data.loading import load_links, load_signals
from edgenoise.study.data.readers.features import features_from

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=20)

NODES = list("abcdef")
PATH = list(pairwise(NODES))
SEPARATORS = st.sampled_from(",;\t|")
NAMES = st.from_regex(r"[A-Zé中][a-z0-9 ,;|'\"#%.]{0,5}[a-z0-9]", fullmatch=True)
FLOATS = st.floats(-(2.0**20), 2.0**20, width=32) | st.just(np.nan)


def pairs_of(ids):
    return st.lists(ids, min_size=2, max_size=8, unique=True).flatmap(
        lambda nodes: st.lists(st.tuples(*[st.sampled_from(nodes)] * 2), min_size=4, max_size=20)
    )


def forms(frame, separator, **options):
    """The frame itself, and its files."""
    frame.to_csv("t.csv", sep=separator, index=False, **options)
    frame.to_parquet("t.parquet")
    return frame, Path("t.csv"), Path("t.parquet")


def load(**sources):
    keys = {k: str(v) if isinstance(v, Path) else IN_MEMORY for k, v in sources.items()}
    objects = {f"data.{key}": source for key, source in sources.items()}
    return (load_signals if "signals" in keys else load_links)(Data(**keys), objects)


@seeded
@given(pairs_of(NAMES) | pairs_of(st.integers(-5, 10**17)), SEPARATORS, st.sampled_from("\n\r"))
def test_edges_come_back(pairs, separator, newline):
    frame = pd.DataFrame(pairs, columns=["source", "target"])
    options = {"lineterminator": newline, "quoting": csv.QUOTE_NONNUMERIC}
    datasets = [load(edges=form) for form in forms(frame, separator, **options)]
    for dataset in datasets:
        assert set(dataset.ids) == {str(node) for pair in pairs for node in pair}
        links = {frozenset(dataset.ids[end] for end in pair) for pair in dataset.edges.T}
        assert links == {frozenset(map(str, pair)) for pair in pairs if pair[0] != pair[1]}
    assert len({dataset.digest for dataset in datasets}) == 1


@seeded
@given(
    arrays(np.float32, 6, elements=FLOATS),
    arrays(np.int64, 6, elements=st.integers(-9, 10**6)),
    st.lists(st.sampled_from(["Ely", "Rye, East", None]), min_size=6, max_size=6),
    st.permutations(NODES),
    SEPARATORS,
)
def test_features_are_the_same_in_every_form_and_through_json(x, n, towns, ids, separator):
    frame = pd.DataFrame({"id": ids, "x": x, "n": n, "town": towns})
    datasets = [load(edges=PATH, features=form) for form in forms(frame, separator)]
    assert len({dataset.digest for dataset in datasets}) == 1
    saved = FeatureTransform.model_validate_json(datasets[0].feature_transform.model_dump_json())
    again = features_from(frame.sort_values("id"), NODES, Data(edges="x"), saved).matrix
    np.testing.assert_allclose(again.toarray(), datasets[0].features.toarray(), atol=1e-12)


@seeded
@given(arrays(np.float32, (4, 6), elements=FLOATS), st.permutations(range(6)), SEPARATORS)
def test_readings_come_back(values, order, separator):
    values[0, 0] = 1
    frame = pd.DataFrame(values, columns=NODES).iloc[:, order]
    frame.insert(0, "time", pd.date_range("2024", periods=4))
    for form in forms(frame, separator):
        np.testing.assert_equal(load(edges=PATH, signals=form).signals.values[:, :, 0], values)

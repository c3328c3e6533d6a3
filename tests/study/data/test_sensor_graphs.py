from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from edgenoise.study import InputError
from edgenoise.study.config.keys import validated
from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_signals
from edgenoise.study.data.sensor_graphs import Correlations
from edgenoise.study.tasks.signals.task import SignalTask

RANDOM = np.random.default_rng(0)
NAMES = [f"{n:03}" for n in range(7, 25)]
POINTS = RANDOM.uniform(0, 10, (18, 2))
DISTANCES = cdist(POINTS, POINTS)
TABLE = pd.DataFrame(RANDOM.normal(size=(400, 18)) @ np.exp(-DISTANCES / 2), columns=NAMES)
PAIRS = [
    (NAMES[a], NAMES[b], DISTANCES[a, b]) for a, b in zip(*np.triu_indices(18, 1), strict=True)
]


def load(in_time=False, **given):
    given = {"signals": TABLE} | given
    for key, value in given.items():
        if isinstance(value, str) and "\n" in value:
            Path(key + ".csv").write_text(value)
            given[key] = key + ".csv"
    keys = {k: v if isinstance(v, str | bool) else IN_MEMORY for k, v in given.items()}
    objects = {f"data.{key}": value for key, value in given.items()}
    return load_signals(validated(Data, keys), objects, in_time=in_time)


def assert_links_the_nearest(dataset, distances):
    order = pd.Index(dataset.ids).get_indexer(NAMES)
    weights = dataset.adjacency().toarray()[np.ix_(order, order)]
    is_near = (distances.argsort(1).argsort(1) <= 6) & (distances > 0)
    np.testing.assert_equal(weights > 0, is_near | is_near.T)
    assert (np.diff(weights[weights > 0][distances[weights > 0].argsort()]) <= 1e-12).all()


@pytest.mark.parametrize(
    "coordinates",
    [
        POINTS,
        pd.DataFrame(POINTS, NAMES, ["x", "y"]).iloc[::-1],
        pd.DataFrame(POINTS, NAMES).to_csv(header=False),
        pd.DataFrame(POINTS, columns=["Easting (m)", "Northing (m)"]).assign(town="A", id=NAMES),
        pd.DataFrame(np.r_[POINTS, np.ones((40, 2))], [*NAMES, *map(str, range(40))], ["x", "y"]),
    ],
)
def test_positions_on_a_plane_link_the_nearest(coordinates):
    assert_links_the_nearest(load(coordinates=coordinates), DISTANCES)


def test_degrees_are_on_a_sphere_even_far_north_and_across_the_date_line():
    degrees = POINTS + np.array([70, 175])
    degrees[:, 1] = (degrees[:, 1] + 180) % 360 - 180
    table = pd.DataFrame({"lon": degrees[:, 1], "station": NAMES, "Latitude": degrees[:, 0]})
    assert_links_the_nearest(load(coordinates=table), haversine_distances(np.radians(degrees)))


@pytest.mark.parametrize(
    "given",
    [
        {"edges": DISTANCES},
        {"edges": pd.DataFrame(DISTANCES, NAMES, NAMES).to_csv()},
        {"edges": pd.DataFrame(PAIRS, columns=["from", "to", "cost"])},
        {"edges": pd.DataFrame(PAIRS, columns=["from", "to", "Distance (km)"])},
        {"edges": pd.DataFrame(PAIRS).to_csv(index=False, header=False)},
        {"edges": pd.DataFrame(PAIRS, columns=["from", "to", "d"]), "distances": True},
        {"edges": DISTANCES, "signals": pd.DataFrame(RANDOM.random((50, 18)), columns=NAMES)},
    ],
)
def test_distances_are_never_weights(given):
    assert_links_the_nearest(load(**given), DISTANCES)


def test_the_readings_show_that_a_sparse_matrix_holds_distances():
    dataset = load(edges=DISTANCES * (DISTANCES < 5))
    assert np.corrcoef(dataset.weights, DISTANCES[tuple(dataset.edges)])[0, 1] < -0.9


@pytest.mark.parametrize("diagonal", [0, 1])
def test_likenesses_stay_weights(diagonal):
    likeness = np.exp(-DISTANCES / 30) - (1 - diagonal) * np.eye(18)  # they obey the inequality too
    dataset = load(edges=likeness)
    np.testing.assert_allclose(dataset.weights, likeness[np.tril_indices(18, -1)])
    assert load(edges=DISTANCES, distances=False).weights.max() == DISTANCES.max()


def test_sensors_in_one_place_are_the_closest():
    edges = pd.DataFrame([("007", "008", 0), *PAIRS[1:]], columns=["from", "to", "distance"])
    assert load(edges=edges).adjacency()[0, 1] == 1


def test_correlations_are_those_of_pandas():
    table = TABLE.mask(RANDOM.random(TABLE.shape) < 0.2)
    edges = np.stack(np.tril_indices(18, -1))
    ours = Correlations(table.to_numpy().T).along(edges)
    np.testing.assert_allclose(ours, table.corr().to_numpy()[tuple(edges)], atol=0.02)


def test_without_a_graph_the_early_rows_give_one():
    later = TABLE.copy()
    later.iloc[200:] = RANDOM.random((200, 18))
    first, second = (
        SignalTask.load(Data(signals=IN_MEMORY), {"data.signals": t}) for t in (TABLE, later)
    )
    np.testing.assert_equal(first.adjacency().toarray(), second.adjacency().toarray())
    assert DISTANCES[tuple(first.edges)].mean() < 0.7 * DISTANCES.mean()
    assert first.notes[-1].startswith("no graph given")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"coordinates": "id,lat,lon\n007,116,40\n008,117,41\n"}, "line 2: that is no latitude"),
        ({"coordinates": "id,x,y\n007,1,\n008,1,2\n"}, "line 2: a position is missing"),
        ({"coordinates": "id,x,y\n007,1,1\n007,1,2\n"}, "line 3: each row needs"),
        ({"coordinates": "id,a,b,c\n007,1,1,1\n008,1,2,1\n"}, "latitude and longitude, or x"),
        ({"coordinates": POINTS[:5]}, "18 columns for 5 nodes"),
        ({"coordinates": POINTS, "edges": DISTANCES}, "instead of data.edges"),
        ({"signals": TABLE[["007"]]}, "one column of readings"),
    ],
)
def test_what_gives_no_graph_says_why(given, message):
    with pytest.raises(InputError, match=message):
        load(**given)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("time,a,b\n2024-01-02 03:00,3,0\n2024-01-01 23:00,1,0\n2024-01-02 00:00,2,0\n", [1, 3]),
        (
            "date,time,a,b\n2024-01-13,23:00,1,0\n2024-01-14,00:00,2,0\n2024-01-14,03:00,3,0\n",
            [1, 3],
        ),
        ("year,month,day,hour,a,b\n2024,1,2,3,3,0\n2024,1,1,23,1,0\n2024,1,2,0,2,0\n", [1, 3]),
        ("time,a,b\n23:00,1,0\n00:00,2,0\n03:00,3,0\n", None),
        ("a,b\n1,0\n2,0\n3,0\n", None),
    ],
)
def test_rows_are_put_in_time(text, hours):
    dataset = load(signals=text, in_time=True)
    assert dataset.signals.values[:, 0, 0].tolist() == [1, 2, 3]
    assert hours == (None if dataset.times is None else (np.diff(dataset.times) / 3.6e9).tolist())

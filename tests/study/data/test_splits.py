import io
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pandas as pd
import pytest

from edgenoise import study
from edgenoise.study import InputError
from edgenoise.study.config.links import LinkSplit
from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_links
from edgenoise.study.data.named.download import raw_folder
from edgenoise.study.tasks.links.splits import split_edges
from support import packed, pair_set, random_edges, small_graph, small_signals

PAIRS = random_edges(20, 100).T


@pytest.mark.parametrize("nodes", [22, 60])
def test_the_parts_are_disjoint_and_have_their_sizes(nodes):
    graph = small_graph(nodes, 200)
    train, val, test = split_edges(graph, LinkSplit(), seed=1)
    parts = [pair_set(part) for part in (train, val[0], test[0], val[1], test[1])]
    assert [len(part) for part in parts] == [170, 10, 20, 10, 20]
    assert set.union(*parts[:3]) == pair_set(packed(graph.edges))
    assert len(set.union(*parts)) == 230


@pytest.mark.parametrize("resample", [False, True])
def test_the_test_set_is_sealed_unless_resampled(resample):
    first, second = (
        split_edges(small_graph(), LinkSplit(resample=resample), seed) for seed in (1, 2)
    )
    assert first.test.equal(second.test) != resample
    assert not first.val.equal(second.val)


def loaded(objects, **keys):
    data = Data(**dict.fromkeys(objects, IN_MEMORY), **keys)
    return load_links(data, {f"data.{key}": value for key, value in objects.items()})


def test_given_edges_are_held_out_even_if_listed_for_training():
    dataset = loaded({"edges": PAIRS, "val_edges": PAIRS[:7], "test_edges": PAIRS[-9:, ::-1]})
    train, val, test = split_edges(dataset, LinkSplit(), seed=1)
    assert [pair_set(p) for p in (val[0], train, test[0])] == [
        set(map(tuple, part)) for part in (PAIRS[:7], PAIRS[7:-9], PAIRS[-9:])
    ]
    with pytest.raises(InputError, match="share 2 edges"):
        loaded({"edges": PAIRS, "val_edges": PAIRS[:7], "test_edges": PAIRS[5:9]})


def test_by_time_the_latest_first_appearances_are_held_out_and_ties_stay_together():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(pd.RangeIndex(100) // 4, "D")
    frame = pd.DataFrame(PAIRS, columns=["source", "target"]).assign(when=days.strftime("%d/%m/%Y"))
    again = frame.head(3).assign(when="28/02/2025")
    train, val, test = split_edges(
        loaded({"edges": pd.concat([again, frame])}, time="when"), LinkSplit(), 1
    )
    assert [pair_set(p) for p in (train, val[0], test[0])] == [
        set(map(tuple, part)) for part in (PAIRS[:80], PAIRS[80:88], PAIRS[88:])
    ]


def test_dates_that_can_be_read_two_ways_are_refused():
    frame = pd.DataFrame({"source": [1, 2], "target": [2, 3], "when": ["01/02/2024", "02/01/2024"]})
    with pytest.raises(InputError, match="either way round"):
        loaded({"edges": frame}, time="when")


@pytest.mark.parametrize(
    ("nodes", "edges", "settings", "message"),
    [
        (10, 12, {}, "too small to split: it has 12 edges"),
        (10, 44, {}, "too dense to split"),
        (12, 55, {"noise.rate": 0.5}, "too dense to perturb.*at or below 0.37"),
        (12, 55, {"noise.schedule": lambda at: at}, "too dense to perturb"),
        (40, 100, {"noise.rate": 0.001, "noise.target": "removed"}, "removes none"),
    ],
)
def test_a_graph_that_cannot_be_split_or_perturbed_is_refused_before_anything_starts(
    nodes, edges, settings, message
):
    with pytest.raises(InputError, match=message):
        study.run(None, settings, data=random_edges(nodes, edges))
    assert not Path("results").exists()


def test_a_spectral_basis_past_the_limit_names_the_alternative():
    path, signals = [(node, node + 1) for node in range(5000)], [[0.0] * 5001] * 10
    with pytest.raises(InputError, match=r"up to 5,000 nodes.*model\.convolution=chebyshev"):
        study.train(data={"edges": path, "signals": signals})


@pytest.mark.parametrize("dataset", [small_graph(), small_signals()])
def test_a_data_set_survives_being_stored(dataset):
    file = io.BytesIO()
    dataset.save(file)
    assert type(dataset).load(io.BytesIO(file.getvalue())).digest == dataset.digest


def test_a_download_is_cached_and_a_failed_one_gives_the_fix(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    Path("served").write_text("content")
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            raw_folder("Set", ["served"], url)
            with pytest.raises(
                InputError, match=r"could not download Set.*\$EDGENOISE_DATA/Set/raw"
            ):
                raw_folder("Set", ["absent"], url)
        finally:
            server.shutdown()
    assert (raw_folder("Set", ["served"], url) / "served").read_text() == "content"

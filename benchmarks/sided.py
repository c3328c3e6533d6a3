"""Two-sided and directed graphs on their published splits.

Usage: python benchmarks/sided.py FOLDER {lastfm,gowalla,drugs,citations} [KEY=VALUE ...]

FOLDER holds two-sided/ and directed/. ALS needs `pip install implicit`. Figures are in %.
"""

import argparse
import contextlib
import itertools
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from edgenoise import study
from edgenoise.study.config.loading import parse_overrides

ENDS = ["source", "target"]
ALS_GRID = {"factors": (16, 32, 64, 128), "regularization": (1, 10, 100), "alpha": (3, 10, 30)}


def read_pairs(path: Path) -> pd.DataFrame:
    layout = {"skiprows": 1} if ".csv" in path.name else {"sep": "\t"}
    return pd.read_csv(path, header=None, usecols=[0, 1], names=ENDS, **layout)


def run(overrides: dict, verb=study.run, **sections):
    return verb("links", overrides, out=tempfile.mkdtemp(dir="."), progress=False, **sections)


def top_twenty_scores(suggested: pd.DataFrame, held_out: pd.DataFrame) -> dict:
    """As LightGCN counts: every source with a test edge, and unseen targets are misses."""
    ranked = suggested[ENDS].astype(int).assign(rank=suggested.groupby("source").cumcount())
    hits, wanted = ranked.merge(held_out), held_out.groupby("source").size()
    gains = 1 / np.log2(2 + np.arange(20))
    found = hits.assign(hits=1, gain=gains[hits["rank"]]).groupby("source").sum()
    found = found.reindex(wanted.index, fill_value=0)
    ndcg = found.gain / gains.cumsum()[wanted.clip(upper=20) - 1]
    return {"recall@20": 100 * (found.hits / wanted).mean(), "ndcg@20": 100 * ndcg.mean()}


def by_edgenoise(known: pd.DataFrame, seed: int, overrides: dict) -> pd.DataFrame:
    settings = {"train.metric": "recall@20", "split.seed": seed, "seeds": [seed + 1]} | overrides
    return study.predict(run(settings, data={"edges": known, "bipartite": True}), per_node=20)


def by_als(known: pd.DataFrame, seed: int, overrides: dict) -> pd.DataFrame:
    """Tuned on a tenth of the known edges, then fitted to them all."""
    from implicit.als import AlternatingLeastSquares

    def suggested(edges: pd.DataFrame, settings: tuple) -> pd.DataFrame:
        matrix = csr_matrix((np.ones(len(edges)), (edges.source, edges.target)))
        options = dict(zip(ALS_GRID, settings, strict=True))
        model = AlternatingLeastSquares(**options, random_state=seed)
        model.fit(matrix, show_progress=False)
        sources = edges.source.unique()
        targets = model.recommend(sources, matrix[sources], N=20)[0]
        return pd.DataFrame({"source": sources.repeat(20), "target": targets.ravel()})

    validation = known.sample(frac=0.1, random_state=seed)
    rest = known.drop(validation.index)
    best = max(
        itertools.product(*ALS_GRID.values()),
        key=lambda each: top_twenty_scores(suggested(rest, each), validation)["recall@20"],
    )
    return suggested(known, best)


def recommendations(files: str, rivals: list, seeds: int, root: Path, overrides: dict) -> dict:
    known, test = (read_pairs(root / "two-sided" / files.format(n)) for n in ("train", "test"))
    figures = {}
    for rival, seed in itertools.product(rivals, range(seeds)):
        start = time.perf_counter()
        suggested = rival(known, seed, overrides)
        seconds = time.perf_counter() - start
        figures[rival.__name__, seed] = top_twenty_scores(suggested, test) | {"seconds": seconds}
    return figures


def drugs(root: Path, overrides: dict) -> dict:
    """It has no published split, so this is the study's own test, on 30 splits."""
    files = {"edges": "admat_dgc", "features": "simmat_dg", "target_features": "simmat_dc"}
    data = {key: root / f"two-sided/gpcr_{name}.txt" for key, name in files.items()}
    result = run({"split.resample": True, "seeds": 30} | overrides, study.train, data=data)
    print(result)
    return {}


def citations(root: Path, overrides: dict) -> dict:
    """The study is given the splits and their non-edges, and scores the test set itself."""
    figures = {}
    for split in range(10):
        pairs = {p.stem: read_pairs(p) for p in (root / f"directed/cora_ml/{split}").iterdir()}
        data = {"edges": pairs["train_pos"], "directed": True}
        for name, prefix in (("val", "valid"), ("test", "test")):
            data[f"{name}_edges"] = pairs[f"{prefix}_pos"]
            data[f"{name}_negatives"] = pairs[f"{prefix}_neg"]
        summary = run({"train.metric": "hits@100"} | overrides, data=data).summary
        for name, scores in ({"edgenoise": summary["test"]} | summary["baselines"]).items():
            figures[name, split] = {"hits@100": 100 * scores.get("hits@100", np.nan)}
    return figures


CASES = {
    "lastfm": partial(recommendations, "lastfm_{}.txt", [by_edgenoise, by_als], 3),
    "gowalla": partial(recommendations, "gowalla_{}.csv.gz", [by_edgenoise], 1),
    "drugs": drugs,
    "citations": citations,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("case", choices=CASES)
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        figures = CASES[arguments.case](arguments.folder, parse_overrides(arguments.settings))
    if figures:
        table = pd.DataFrame(figures).T.groupby(level=0, sort=False).agg(["mean", "std"])
        print(table.round(2).to_string())


if __name__ == "__main__":
    main()

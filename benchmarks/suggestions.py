"""`run links` judged from outside, on a tenth of each graph's edges that it never receives.

Usage: python benchmarks/suggestions.py FILE [FILE ...] [--seeds 0 1 2] [KEY=VALUE ...]

It prints recall@10 and precision in %, then how often pairs of each probability were hidden edges.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from edgenoise import study
from edgenoise.noise.pairs import pack
from edgenoise.study.config.loading import parse_overrides
from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_links

BANDS = [0, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 1]


def hide(file: str, seed: int) -> tuple[dict, np.ndarray]:
    """The known graph as `data`, and the hidden edges between its nodes."""
    graph = load_links(Data(edges=file), {})
    edges = np.random.default_rng(seed).permutation(np.unique(graph.edges[::-1].T, axis=0))
    hidden, known = np.split(edges, [len(edges) // 10])
    nodes = np.unique(known)
    data = {"edges": np.searchsorted(nodes, known)}
    if graph.features is not None:
        data["features"] = graph.features[nodes]
    return data, np.searchsorted(nodes, hidden[np.isin(hidden, nodes).all(1)])


def with_hits(table: pd.DataFrame, hidden: np.ndarray) -> pd.DataFrame:
    ends = np.sort(table[["source", "target"]].to_numpy(np.int64), 1)
    return table.assign(hit=np.isin(pack(*ends.T), pack(*hidden.T)))


def judged(file: str, seed: int, overrides: dict) -> tuple[dict, pd.DataFrame]:
    data, hidden = hide(file, seed)
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        result = study.run("links", overrides, data=data, out=Path(out, "out"), progress=False)
        seconds = time.perf_counter() - start
        each = with_hits(study.predict(result, per_node=10, explain=True), hidden)
        top = with_hits(study.predict(result, top=len(hidden)), hidden)
        summary = result.summary
    wanted = pd.Series(hidden.ravel().astype(str)).value_counts()
    found = each.groupby("source").hit.sum().reindex(wanted.index, fill_value=0)
    rivals = {name: scores["recall@10"] for name, scores in summary["baselines"].items()}
    shares = {
        "recall@10": (found / wanted).mean(),
        "precision": top.hit.mean(),
        "printed recall@10": summary["test"]["recall@10"],
        "ranker alone": rivals.pop("terms_alone", np.nan),
        "best baseline": max(rivals.values()),
        "noise's effect": summary.get("noise_effect", {}).get("mean", np.nan),
    }
    return {name: 100 * share for name, share in shares.items()} | {"seconds": seconds}, each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="+", metavar="FILE or KEY=VALUE")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    overrides = parse_overrides(word for word in arguments.words if "=" in word)
    figures, suggestions = {}, []
    for file in (word for word in arguments.words if "=" not in word):
        for seed in arguments.seeds:
            figures[Path(file).name, seed], each = judged(file, seed, overrides)
            suggestions.append(each)
    table = pd.DataFrame(figures).T
    print(table.round(1).to_string())
    print(table.groupby(level=0).agg(["mean", "std"]).round(1).to_string())
    pairs = pd.concat(suggestions)
    bands = pairs.groupby(pd.cut(pairs.probability, BANDS), observed=True)
    print(bands.agg(pairs=("hit", "size"), given=("probability", "mean"), hidden=("hit", "mean")))


if __name__ == "__main__":
    main()

"""The masked Graph-CAE's fills and faults on real data, judged from outside, beside simple rivals.

Usage: python benchmarks/gaps.py {aqi,la,faults,graph,noise,scale} [--seeds N] [KEY=VALUE ...]

Each model is `edgenoise train gaps` with one seed and the overrides. The files are read from
$EDGENOISE_DATA/signals. A figure is a mean over seeds, ± a 95% interval. On Los Angeles the seed
also draws the gaps, and everywhere it draws the faults.
"""

import argparse
import os
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer
from sklearn.metrics import average_precision_score

from edgenoise import study
from edgenoise.study.config.loading import parse_overrides

DATA = Path(os.environ.get("EDGENOISE_DATA", ".")) / "signals"
TEST_MONTHS = (3, 6, 9, 12)
FAULTS = ("spike", "stuck", "biased", "dead")

Figures = Iterator[tuple[str, str, float]]  # a row, a column and a value


class Trainer:
    def __init__(self, seed: int, overrides: dict, scratch: str) -> None:
        self.seed, self._overrides, self._scratch = seed, overrides, scratch

    def __call__(self, table: pd.DataFrame, settings: dict | None = None):
        settings = {"data.signals": table, "seeds": [self.seed]} | (settings or {})
        out = mkdtemp(dir=self._scratch)
        return study.train("gaps", self._overrides | settings, out=out, progress=False)


def air_quality(name: str) -> pd.DataFrame:
    return pd.read_csv(DATA / f"pm25_{name}.txt", index_col=0, parse_dates=True).astype(float)


def speeds() -> pd.DataFrame:
    return pd.read_csv(DATA / "los_speed.csv")


def with_gaps(truth: pd.DataFrame, kind: str, seed: int) -> pd.DataFrame:
    """A quarter of the readings at random, or about a tenth in outages of one to six hours."""
    random = np.random.default_rng(seed)
    if kind == "scattered":
        return truth.mask(random.random(truth.shape) < 0.25)
    hidden = np.zeros(truth.shape, bool)
    for _ in range(truth.size // 420):
        start, sensor = random.integers(truth.shape)
        hidden[start : start + random.integers(12, 73), sensor] = True
    return truth.mask(hidden)


def error(filled, truth: pd.DataFrame, given: pd.DataFrame) -> float:
    """The MAE where `given` has a gap and `truth` has none."""
    return float(np.nanmean(abs(np.asarray(filled) - truth.to_numpy())[given.isna().to_numpy()]))


def rivals(given: pd.DataFrame) -> dict:
    return {
        "interpolation": given.interpolate(limit_direction="both"),
        "KNNImputer": KNNImputer().fit_transform(given),
    }


def standard_mask() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with gaps, and the truth in the four test months."""
    given, truth = air_quality("missing"), air_quality("ground")
    truth[~truth.index.month.isin(TEST_MONTHS)] = np.nan
    return given, truth


def aqi(train: Trainer) -> Figures:
    (given, truth), places = standard_mask(), {"data.coordinates": DATA / "pm25_latlng.txt"}
    eight_months = given[~given.index.month.isin(TEST_MONTHS)]
    for name, table in {"all months": given, "without the test months": eight_months}.items():
        model = train(table, places)
        yield name, "MAE", error(study.impute(model, given), truth, given)
        yield name, "printed", model.test["gap_mae"]
    if train.seed == 1:
        yield from ((name, "MAE", error(f, truth, given)) for name, f in rivals(given).items())


def la(train: Trainer) -> Figures:
    truth = speeds()
    for kind in ("scattered", "outages"):
        given = with_gaps(truth, kind, train.seed)
        model = train(given)
        yield "printed", kind, model.test["gap_mae"]
        for name, filled in {"masked_cae": study.impute(model, given), **rivals(given)}.items():
            yield name, kind, error(filled, truth, given)


def varied(train: Trainer, on_air: dict[str, dict], on_roads: dict[str, dict]) -> Figures:
    roads = speeds()
    cases = {
        "AQI-36": (*standard_mask(), on_air),
        "LA outages": (with_gaps(roads, "outages", train.seed), roads, on_roads),
    }
    for column, (given, truth, variants) in cases.items():
        for name, settings in variants.items():
            yield name, column, error(study.impute(train(given, settings), given), truth, given)


def graph(train: Trainer) -> Figures:
    def variants(own: dict) -> dict[str, dict]:
        alone = {"model.correlated": 0}
        return {"no graph": alone, "given": own | alone, "correlations": {}, "both": own}

    places, roads = DATA / "pm25_latlng.txt", DATA / "los_adj.csv"
    return varied(train, variants({"data.coordinates": places}), variants({"data.edges": roads}))


def noise(train: Trainer) -> Figures:
    variants = {f"rate {rate}": {"noise.rate": rate} for rate in (0, 0.1, 0.3)}
    return varied(train, variants, variants)


def with_faults(truth: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and each reading's position in FAULTS or −1. Sizes are in a sensor's deviations.

    There are 60 spikes of 2 to 5, and four sensors each are stuck, off by 1 to 2, or at 0, for 24
    to 150 rows.
    """
    random, values = np.random.default_rng(seed), truth.to_numpy().copy()
    kinds, deviations = np.full(values.shape, -1), truth.std().to_numpy()
    for number, sensor in enumerate(random.choice(values.shape[1], 12, replace=False)):
        start = random.choice(np.flatnonzero(~np.isnan(values[:-150, sensor])))
        cells, kind = (slice(start, start + random.integers(24, 151)), sensor), 1 + number % 3
        shift = random.choice([-1, 1]) * random.uniform(1, 2) * deviations[sensor]
        values[cells] = [values[start, sensor], values[cells] + shift, 0][kind - 1]
        kinds[cells] = kind
    rows, sensors = random.choice(np.argwhere(truth.notna().to_numpy() & (kinds < 0)), 60).T
    sizes = random.choice([-1, 1], 60) * random.uniform(2, 5, 60)
    values[rows, sensors] += sizes * deviations[sensors]
    kinds[rows, sensors] = 0
    return pd.DataFrame(values, truth.index, truth.columns).where(truth.notna()), kinds


def rival_scores(table: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Several settings of each, scaled by each sensor's median error."""

    def scaled(errors: pd.DataFrame) -> np.ndarray:
        return (errors.abs() / errors.abs().median().clip(lower=0.01)).to_numpy()

    for width in (5, 25, 301):
        yield "rolling median", scaled(table - table.rolling(width, 1, center=True).median())
    filled = table.interpolate(limit_direction="both")
    standard = (filled - filled.mean()) / filled.std()
    for components in (2, 5, 10, 20):
        pca = PCA(components, random_state=0).fit(standard.to_numpy())
        yield "PCA", scaled(standard - pca.inverse_transform(pca.transform(standard.to_numpy())))


def fault_scores(model, table: pd.DataFrame) -> np.ndarray:
    found = study.faults(model, table.reset_index(drop=True), top=table.size)
    wide = found.pivot(index="time", columns="node", values="score")
    return wide.reindex(index=range(len(table)), columns=table.columns).to_numpy()


def faults(train: Trainer) -> Figures:
    """Average precision, after training on the faulty table. A rival gets its best setting."""
    for data, truth in {"AQI-36": air_quality("ground"), "LA": speeds()}.items():
        table, kinds = with_faults(truth, train.seed)
        scored = [("faults", fault_scores(train(table), table)), *rival_scores(table)]
        for kind, which in {
            "all": kinds >= 0,
            **{f: kinds == k for k, f in enumerate(FAULTS)},
        }.items():
            counted = table.notna().to_numpy() & (which | (kinds < 0))
            rows = [(n, average_precision_score(which[counted], s[counted])) for n, s in scored]
            for name in dict(rows):
                yield f"{data}: {name}", kind, max(ap for each, ap in rows if each == name)


def scale(train: Trainer) -> Figures:
    """2,000 generated sensors and 20,000 rows, with a tenth missing."""
    random = np.random.default_rng(train.seed)
    causes = random.normal(size=(20_000, 30)).cumsum(0).astype(np.float32)
    loadings = np.exp(-(((np.linspace(0, 29, 2000) - np.arange(30)[:, None]) / 2) ** 2))
    truth = causes @ loadings.astype(np.float32) + random.standard_normal(
        (20_000, 2000), np.float32
    )
    truth = pd.DataFrame(truth)
    given = truth.mask(random.random(truth.shape, np.float32) < 0.1)
    began = time.process_time()
    model = train(given)
    trained = time.process_time()
    filled = study.impute(model, given)
    yield "CPU seconds", "train", trained - began
    yield "CPU seconds", "impute", time.process_time() - trained
    yield "peak GB", "impute", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    yield "MAE", "impute", error(filled, truth, given)
    yield "MAE", "train", model.test["gap_mae"]


def with_interval(values: pd.Series) -> str:
    if len(values) == 1:
        return f"{values.mean():.3f}"
    return f"{values.mean():.3f} ± {stats.t.ppf(0.975, len(values) - 1) * values.sem():.3f}"


def main() -> None:
    parts = {part.__name__: part for part in (aqi, la, faults, graph, noise, scale)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_intermixed_args()
    overrides, figures = parse_overrides(arguments.overrides), []
    for seed in range(1, arguments.seeds + 1):
        with TemporaryDirectory() as scratch:
            figures += parts[arguments.part](Trainer(seed, overrides, scratch))
    cells = pd.DataFrame(figures).groupby([0, 1], sort=False)[2].agg(with_interval)
    print(cells.unstack(sort=False).rename_axis(index=None, columns=None).fillna("").to_string())


if __name__ == "__main__":
    main()

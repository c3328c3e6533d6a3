from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgenoise import study
from edgenoise.study import InputError
from edgenoise.study.cli import main
from support import DATA, needs_data, sensor_readings

SMALL = {"model.window": 16, "model.hidden": 12, "model.layers": 1, "train.batch_size": 4}
SMALL |= {"train.iterations": 200, "train.lr": 0.01, "resources.concurrency": 1}
BRIEF = SMALL | {"train.iterations": 2}
TRUTH, TABLE = sensor_readings(600, 12), sensor_readings(600, 12, missing=0.15)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("gaps") / "out"
    return study.train("gaps", SMALL, data={"signals": TABLE}, out=out)


def error(filled, truth=TRUTH, given=TABLE):
    return abs(np.asarray(filled) - np.asarray(truth))[np.isnan(np.asarray(given))].mean()


def test_fills_beat_interpolation_by_as_much_as_is_printed(model):
    filled = study.impute(model, TABLE)
    assert error(filled) < 0.7 * error(TABLE.interpolate(limit_direction="both"))
    assert model.test["gap_mae"] == pytest.approx(error(filled), rel=0.2)
    assert str(model).startswith("A filled reading is off by 0.")
    pd.testing.assert_frame_equal(filled.mask(TABLE.isna()), TABLE, check_exact=True)
    rebuilt = study.reconstruct(model, TABLE).values.iloc[:, 1:]
    assert error(rebuilt, filled) == 0


def test_a_file_keeps_its_rows_columns_and_text(model, capsys):
    table = TABLE.iloc[::-1, ::-1].drop(columns="s3").rename(columns={"s1": "S1"}).reset_index()
    table.insert(3, "remark", "007 checked")
    table.assign(other=table.s2).to_csv("given.csv", index=False)
    assert main(["impute", str(model.path), "given.csv", "--out", "filled.csv"]) == 0
    given, filled = (pd.read_csv(name, dtype=str) for name in ("given.csv", "filled.csv"))
    pd.testing.assert_frame_equal(filled.mask(given.isna()), given)
    assert filled.columns[filled.isna().any()].tolist() == ["other"]
    assert "does not know, left as they are: 1" in capsys.readouterr().err


def test_rows_are_filled_in_time_order_however_they_come(model):
    shuffled = TABLE.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(
        study.impute(model, shuffled), study.impute(model, TABLE).loc[shuffled.index]
    )
    assert "sort them" in study.impute(model, shuffled.reset_index(drop=True)).attrs["notes"][0]
    assert "3 times as far apart" in study.impute(model, TABLE.iloc[::3]).attrs["notes"][0]


def test_a_row_for_each_time_and_node_stays_so(model):
    long = TABLE.reset_index().melt("time", var_name="sensor").sample(frac=1, random_state=0)
    wide = study.impute(model, long).pivot(index="time", columns="sensor", values="value")
    np.testing.assert_equal(wide[TABLE.columns].to_numpy(), study.impute(model, TABLE).to_numpy())


def test_a_table_may_be_shorter_than_the_window(model):
    row = TRUTH.iloc[[50]].assign(s4=np.nan)
    assert study.impute(model, row).s4.item() == pytest.approx(TRUTH.s4.iloc[50], abs=3)


def test_a_file_without_a_header_gets_none_and_no_fill_is_negative():
    rain = (TABLE - 55).clip(lower=0).assign(s0=TABLE.s0 - 60)
    rain.to_csv("rain.csv", header=False, index=False)
    result = study.train("gaps", BRIEF, data={"signals": "rain.csv"})
    main(["impute", str(result.path), "rain.csv", "--out", "filled.csv"])
    fills = np.loadtxt("filled.csv", delimiter=",") * np.where(rain.isna(), 1, np.nan)
    assert np.nanmin(fills[:, 1:]) == 0
    assert np.nanmin(fills[:, 0]) < -5


def test_faults_are_listed_and_their_sensors_named(model, capsys):
    table = TABLE.copy()
    table.iloc[100, 0] = TRUTH.iloc[100, 0] + 25
    table.iloc[200:240, 3] = 50.0
    table.iloc[300:380, 6] += 8
    table.iloc[420:450, 9] = 0.0
    table.iloc[500:, 11] = np.nan
    found = study.faults(model, table)
    assert found.columns.tolist() == ["time", "node", "reading", "expected", "score"]
    assert found.score.is_monotonic_decreasing
    (spike,) = found[found.node == "s0"].itertuples()
    assert (spike.time, spike.reading) == (str(table.index[100]), table.iloc[100, 0])
    assert spike.expected == pytest.approx(TRUTH.iloc[100, 0], abs=1.5)
    assert set(found.node) == {"s0", "s3", "s6", "s9"}
    sensors = study.faults(model, table, sensors=True).set_index("node")
    assert sensors.kind.to_dict() == {"s3": "stuck", "s6": "biased", "s9": "dead", "s11": "dead"}
    assert sensors.loc["s3", ["start", "end"]].tolist() == list(map(str, table.index[[200, 239]]))
    table.to_csv("faulty.csv")
    assert main(["faults", str(model.path), "faulty.csv", "--top", "3"]) == 0
    out, err = capsys.readouterr()
    assert len(out.splitlines()) == 4
    assert "sensor 's6' is biased" in err


def test_sound_readings_raise_no_alarm(model):
    assert study.faults(model, TABLE).empty
    assert study.faults(model, TABLE, sensors=True).empty
    assert len(study.faults(model, TABLE, top=7)) == 7


def test_a_dry_spell_is_no_fault_unless_it_rains_all_around():
    rain = (TABLE - 55).clip(lower=0).round(1)
    result = study.train("gaps", BRIEF, data={"signals": rain})
    sensors = study.faults(result, rain.assign(s5=0.0), sensors=True)
    assert sensors[sensors.kind != "biased"].node.tolist() == ["s5"]


def test_unrelated_random_walks_are_interpolated():
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 8)).cumsum(0))
    given = walks.mask((np.arange(3000)[:, None] + 37 * np.arange(8)) % 300 < 60)
    result = study.train("gaps", BRIEF, data={"signals": given})
    line = given.interpolate(limit_direction="both")
    assert error(study.impute(result, given), walks, given) < 1.01 * error(line, walks, given)


def test_the_page_shows_fills_and_faults(model):
    page = study.report(model).read_text()
    for title in ("Filled gaps", "The least expected readings", "Low-rank fill"):
        assert title in page


def test_rows_in_no_order_are_filled_from_the_other_sensors():
    truth, table = (t.sample(frac=1, random_state=0).reset_index(drop=True) for t in (TRUTH, TABLE))
    assert "hardly alike" in study.dry_run("gaps", data={"signals": table})
    filled = study.impute(study.train("gaps", SMALL, data={"signals": table}), table)
    assert error(filled, truth, table) < 0.2 * error(table.fillna(table.mean()), truth, table)


def test_channels_are_filled_too():
    values = np.stack([TABLE, 1000 * TABLE.iloc[:, ::-1]], 2)
    result = study.train("gaps", BRIEF, data={"signals": values, "edges": np.eye(12, k=1)})
    filled = study.impute(result, values).to_numpy().reshape(values.shape)
    assert error(filled[:, ::-1, 1] / 1000) < 1.5
    np.testing.assert_equal(np.where(np.isnan(values), np.nan, filled), values)


@pytest.mark.parametrize(
    "settings", [{"noise.schedule": "adaptive"}, {"model.correlated": 0, "train.metric": "gap_mse"}]
)
def test_a_search_runs_with_any_schedule_and_without_any_graph(settings):
    search = {"search.space.noise.rate": None, "search.space.train.lr": [0.01], "search.confirm": 0}
    result = study.run(
        "gaps", SMALL | search | settings, train={"iterations": 52}, data={"signals": TABLE}
    )
    assert set(result.trials.status) == {"complete"}
    assert result.test["gap_mae"] < 1.05 * result.summary["baselines"]["interpolation"]["gap_mae"]


@pytest.mark.parametrize("preset", ["gaps", "signals"])
def test_large_readings_that_vary_little_are_learned_as_well_as_any(preset):
    settings = {"train.iterations": 10, "noise.rate": 0} | (BRIEF if preset == "gaps" else {})
    errors, outputs = [], []
    for offset, unit in [(0, 1), (1e9, 1e-3)]:
        table = offset + unit * TABLE
        result = study.train(preset, settings, data={"signals": table})
        errors.append(result.test[result.summary["metric"].replace("mae", "mse")] / unit**2)
        rebuilt = study.reconstruct(result, table.iloc[:1]).values.iloc[:, 1:]
        outputs.append((rebuilt - offset) / unit)
    assert errors[1] == pytest.approx(errors[0], rel=0.01)
    np.testing.assert_allclose(*outputs, atol=0.02)


@pytest.mark.parametrize("iterations", [1, 200])
def test_a_plain_graph_cae_fills_no_worse_than_interpolation(iterations):
    table = TABLE.copy()
    table.iloc[100:140, 2] = table.iloc[300:330, 7] = np.nan
    settings = {"train.iterations": iterations, "train.lr": 0.01, "noise.rate": 0}
    result = study.train("signals", settings, data={"signals": table})
    ours = error(study.reconstruct(result, table).values.iloc[:, 1:], given=table)
    line = error(table.interpolate(limit_direction="both"), given=table)
    assert ours < line * (1.001 if iterations == 1 else 0.9)
    with pytest.raises(InputError, match="edgenoise run gaps"):
        study.impute(result, table)


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("gaps", {"data.signals": TABLE.head(10)}, "too few to learn from"),
        ("gaps", {"data.signals": TABLE.head(40)}, "model.window is 48"),
        ("gaps", {"noise.kind": "add"}, "too dense to perturb"),
        ("gaps", {"split.resample": True}, "share one split"),
        ("signals", {"split.shuffle": True}, "first half of the rows"),
        (None, {"compare.model.name": ["graph_cae", "masked_cae"]}, "a study for each"),
    ],
)
def test_what_cannot_run_says_why(preset, settings, message):
    with pytest.raises(InputError, match=message):
        study.dry_run(preset, {"data.signals": TABLE} | settings)
    assert not Path("results").exists()


@needs_data
@pytest.mark.slow
def test_the_standard_mask_of_aqi_36():
    files = {
        "signals": "pm25_missing.txt",
        "coordinates": "pm25_latlng.txt",
        "truth": "pm25_ground.txt",
    }
    files = {key: DATA / "signals" / name for key, name in files.items()}
    given, truth = (
        pd.read_csv(f, index_col=0, parse_dates=True)
        for f in (files["signals"], files.pop("truth"))
    )
    filled = (
        study.impute(study.train("gaps", {"train.iterations": 1500}, data=files), files["signals"])
        .iloc[:, 1:]
        .to_numpy()
    )
    scored = (given.isna() & truth.notna()).to_numpy() & given.index.month.isin([3, 6, 9, 12])[
        :, None
    ]
    assert scored.sum() == 20_434
    assert abs(filled - truth.to_numpy())[scored].mean() < 10.5

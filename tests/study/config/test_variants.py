from pathlib import Path

import numpy as np
import pytest

from edgenoise import study
from edgenoise.study import InputError
from edgenoise.study.config.loading import read_request
from edgenoise.study.search.agenda import Agenda
from support import QUICK, RATES, random_edges

SIZES = [
    {"name": "small", "model.latent": 4, "seeds": 3},
    {"name": "large", "model": {"name": "vgae", "latent": 8}},
]


def test_each_variant_is_a_cell_with_its_own_keys_and_is_named_in_the_tables():
    result = study.run(QUICK | {"compare.variant": SIZES}, out="out")
    configs = [cell["config"] for cell in result.summary["cells"]]
    assert [(c["model"]["name"], c["model"]["latent"], len(c["seeds"])) for c in configs] == [
        ("gae", 4, 3),
        ("vgae", 8, 2),
    ]
    assert result.trials.variant.tolist() == ["small", "large"]
    assert len(study.run("out").trials) == 2


def test_a_later_override_replaces_the_variants_value():
    cells = read_request(QUICK | {"compare.variant": SIZES}, {"seeds": 1}).study.cells
    assert [cell.base.seeds for cell in cells] == [(1,), (1,)]
    assert SIZES[0]["seeds"] == 3


def test_an_override_cannot_relabel_a_model_and_spares_variants_given_beside_it():
    with pytest.raises(InputError, match="the variants choose their models"):
        read_request("paper-noise-small", {"model.name": "gae"})
    alone = read_request("paper-noise-small", {"model.name": "gae", "compare.variant": None})
    assert len(alone.study.cells) == 10
    beside = read_request(QUICK, {"compare.variant": SIZES}, {"seeds": 1}).study
    assert [len(cell.base.seeds) for cell in beside.cells] == [3, 1]
    assert "Variant large: model.name=vgae" in study.dry_run(QUICK | {"compare.variant": SIZES})


def test_variants_name_files_relative_to_the_study():
    Path("project").mkdir()
    for edges in (80, 90):
        np.savetxt(f"project/{edges}.txt", random_edges(30, edges).T, "%d")
    variants = "[{name: a, data.edges: 80.txt}, {name: b, data: {edges: 90.txt}}, {name: c}]"
    Path("project/two.yaml").write_text(f"data: citations\ncompare: {{variant: {variants}}}")
    assert "90.txt: 30 nodes, 90 edges" in study.dry_run("project/two.yaml")


def test_a_variant_that_is_about_noise_is_not_won_by_its_control():
    variants = [{"name": "most", "noise.kind": "swap"}, {"name": "added", "noise.kind": "add"}]
    search = {"search.space.noise.rate": [1.0], "search.confirm": 0, "train.iterations": 30}
    result = study.run(QUICK | search | {"compare.variant": variants})
    assert result.summary["cells"][0]["noise_effect"]["mean"] < 0
    assert [cell["config"]["noise"]["rate"] for cell in result.summary["cells"]] == [1, 1]


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        (["small"], "needs a list of named settings"),
        ({"small": {"model.latent": 4}}, "needs a list of named settings"),
        ([{"model.latent": 4}], "needs a list of named settings"),
        ([{"name": "a", "model.latnt": 4}], "in variant a. Did you mean model.latent"),
        ([{"name": "a"}, {"name": "a", "seeds": 1}], "the same name"),
        ([{"name": "a"}, {"name": "b"}], "the same settings"),
        ([{"name": "a", "noise.rate": 0.1}], "set by a variant, and varied too"),
        ([{"name": "a", "model.hops": 2}], "model.hops has no effect"),
        (
            [{"name": "a", "model.hops": 2}, {"name": "b", "model.hops": 2, "model.name": "gnae"}],
            "model.hops has no effect on the model or schedule of variant a",
        ),
    ],
)
def test_mistakes_are_named(variants, message):
    with pytest.raises(InputError, match=message):
        _ = read_request(QUICK | RATES | {"compare.variant": variants}).study


def test_a_cell_that_reads_no_searched_key_trains_once_beside_its_control():
    schedules = {"compare.noise.schedule": ["constant", "adaptive"], "search.trials": 9}
    asked = read_request(QUICK | schedules | {"search.space.noise.rate": [0.1, 0.2]}).study
    searched, settled = Agenda(asked).slots
    assert (len(searched), settled) == (9, [(True, {}), (False, {})])

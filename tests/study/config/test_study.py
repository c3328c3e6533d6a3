import re
from pathlib import Path

import pytest

from edgenoise.noise.spaces import PairSpace
from edgenoise.study import InputError
from edgenoise.study.config.loading import parse_overrides, preset_paths, read_request, to_yaml
from edgenoise.study.results.identity import identity_of
from edgenoise.study.search.agenda import Agenda

RATE = "search.space.noise.rate={low:_0,_high:_0.7}"


def study_of(overrides, source=None):
    """Overrides are split at spaces, and an underscore after `:` or `,` stands for one."""
    words = [re.sub(r"(?<=[:,])_", " ", word) for word in overrides.split()]
    study = read_request(source or {"data": {"name": "cora"}}, parse_overrides(words)).study
    Agenda(study)
    return study


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("noise.rte=0.1", "unknown key noise.rte. Did you mean noise.rate?"),
        ("rate=0.1", "Did you mean noise.rate?"),
        ("model.name=vgea", "Did you mean vgae?"),
        ("noise.schedule=linaer", "Did you mean linear?"),
        ("noise=0.1", "noise is a section"),
        ("noise.rate", "Write KEY=VALUE"),
        ("noise.rate=1.5", "noise.rate=1.5 should be less than or equal to 1"),
        ("noise.rate=.nan", "noise.rate=nan"),
        ("search.space.noise.rate={low:_-0.1,_high:_0.5}", "noise.rate=-0.1 should be greater"),
        ("search.space.noise.rate={low:_0.5,_high:_0.1}", "with low below high"),
        ("search.space.noise.rate={low:_0,_high:_1,_log:_true}", "a log range needs low above 0"),
        ("search.space.model.hidden={low:_1.5,_high:_8}", "model.hidden=1.5"),
        ("noise.target=removed noise.rate=0", "target=removed needs removed edges"),
        ("noise.target=removed noise.kind=add", "target=removed needs removed edges"),
        ("noise.target=removed noise.schedule=linear", "Keep noise.start"),
        (f"noise.target=removed {RATE}", "target=removed needs removed edges"),
        ("train.generator_lr=0.1", "train.generator_lr has no effect"),
        ("noise.cycles=2", "noise.cycles has no effect"),
        ("search.space.seeds=[1,2]", "cannot be searched, only compared"),
        (f"{RATE} search.sampler=grid", "a grid needs a list of values, or a step"),
        (f"{RATE} search.trials=1", "room only for the control"),
        (f"{RATE} search.space.train.lr=[0.1,0.2] search.scheduler=pbt", "the noise rate alone"),
        ("seeds=[1,1]", "a list without repeats"),
        ("seeds=1000000000", "from 1 to 1,000"),
        ("split.val=0.5 split.test=0.5", "leave nothing to train on"),
        ("model.name=graph_cae", "graph_cae needs signals"),
        ("data.name=mnist model.name=gae", "gae reads no signals"),
        ("data.features=x.csv", "data.features does not go with data.name"),
    ],
)
def test_a_mistake_gives_one_line_that_names_it(overrides, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        study_of(overrides)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", preset_paths())
def test_every_preset_is_valid_and_survives_being_saved(name):
    own_files = {"links": {"data.edges": "e"}, "signals": {"data.edges": "e", "data.signals": "s"}}
    own_files["gaps"] = {"data.signals": "s"}
    study = read_request(name, own_files.get(name)).study
    Path("saved.yaml").write_text(to_yaml(study.document()))
    assert identity_of(read_request("saved.yaml").study, {}) == identity_of(study, {})


def test_defaults_follow_each_trials_model_and_graph():
    cell = study_of("search.space.model.name=[gae,ARGE]").cells[0]
    gae, arge = cell.corners
    assert (gae.model.latent, gae.train.lr, arge.model.latent, arge.train.lr) == (
        16,
        0.01,
        32,
        5e-4,
    )
    assert [gae.for_graph(PairSpace(n)).train.loss for n in (10_000, 10_001)] == [
        "dense",
        "sampled",
    ]


def test_signals_choose_the_graph_cae_with_the_papers_settings():
    config = study_of("data.name=MNIST").cells[0].base
    assert (config.model.name, config.model.channels, config.model.dropout) == (
        "graph_cae",
        [10, 20],
        0.2,
    )
    assert (config.train.lr, config.train.batch_size, config.model.tracked_weights) == (
        1e-3,
        256,
        10,
    )


def test_a_grid_has_conditional_keys_decimal_steps_and_one_control_for_each_other_setting():
    study = study_of(
        "search.sampler=grid search.space.model.name=[gae,vgae] "
        "search.space.noise.rate={low:_0,_high:_0.3,_step:_0.1} "
        "search.space.model.hidden={choices:_[8,16],_when:_{model.name:_vgae}}"
    )
    agenda = Agenda(study).slots[0]
    models = [{"model.name": "gae"}, *({"model.name": "vgae", "model.hidden": h} for h in (8, 16))]
    assert [params for control, params in agenda if control] == models
    noisy = [params for control, params in agenda if not control]
    assert len(noisy) == 9
    assert all(model | {"noise.rate": r} in noisy for model in models for r in (0.1, 0.2, 0.3))


def test_the_control_gets_a_third_of_a_search_only_if_it_has_something_to_tune():
    plain, tuned = (
        study_of(f"{RATE} search.trials=9 {more}")
        for more in ("", "search.space.train.lr=[0.1,0.2]")
    )
    assert [sum(control for control, _ in Agenda(s).slots[0]) for s in (plain, tuned)] == [1, 3]
    noise = Agenda(tuned).controls[0].fixed
    assert (noise["noise.rate"], noise["noise.target"]) == (0, "clean")


def test_an_override_replaces_a_searched_range():
    assert study_of("noise.rate=0.3", "quickstart").space == {}


def test_confirmation_seeds_are_fresh():
    assert Agenda(study_of(f"{RATE} seeds=[7,2] search.confirm=2")).confirmation_seeds == [8, 9]


def test_paths_are_relative_to_the_study_file(tmp_path):
    Path("sub").mkdir()
    Path("sub/s.yaml").write_bytes(b"\xef\xbb\xbfdata:\r\n  edges: e.csv\r\ntrain: {lr: 1e-3}\r\n")
    config = read_request("sub/s.yaml", {"data.features": "f.csv"}).study.cells[0].base
    assert (config.data.edges, config.data.features) == (
        str(tmp_path / "sub/e.csv"),
        str(tmp_path / "f.csv"),
    )
    assert config.train.lr == 0.001


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data:\n\tname: cora", "line 2"),
        ("seeds: 1\nseeds: 2", "duplicate key"),
        ("a,b\n1,2", "not a study file"),
    ],
)
def test_a_broken_study_file_is_named(text, message):
    Path("s.yaml").write_text(text)
    with pytest.raises(InputError, match=f"s.yaml.*{message}"):
        read_request("s.yaml")

import pytest

from edgenoise import study
from edgenoise.study import InputError
from edgenoise.study.config.launch import Resources
from edgenoise.study.execution.ray.placement import Demand, placement
from support import QUICK

LAPTOP, HEAD, GPUS = {"CPU": 8, "memory": 10e9}, {"CPU": 0}, {"CPU": 16, "GPU": 2}


@pytest.mark.parametrize(
    ("asked", "demand", "cluster", "bundle", "concurrency"),
    [
        ({}, 1e9, [LAPTOP], {"CPU": 1}, 8),
        ({"cpus": 3}, 1e9, [LAPTOP], {"CPU": 3}, 2),
        ({"concurrency": 3}, 1e9, [LAPTOP], {"CPU": 1}, 3),
        ({}, 4e9, [LAPTOP], {"CPU": 1, "memory": 4e9}, 2),
        ({}, 1e9, [HEAD, GPUS, GPUS], {"CPU": 1, "GPU": 0.25}, 16),
        ({}, 3e9, [HEAD, GPUS], {"CPU": 1, "GPU": 0.5}, 4),
        ({}, 30e9, [HEAD, GPUS], {"CPU": 1, "GPU": 1}, 2),
        ({"gpus": 0.4}, 1e9, [GPUS], {"CPU": 1, "GPU": 0.4}, 4),
        ({"device": "cpu"}, 1e9, [GPUS], {"CPU": 1}, 16),
    ],
)
def test_shares_and_concurrency_worked_by_hand(asked, demand, cluster, bundle, concurrency):
    placed = placement(Resources(**asked), Demand(demand, demand), cluster)
    assert (placed.bundle, placed.resources.concurrency) == (bundle, concurrency)


def test_omp_num_threads_is_honoured(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert placement(Resources(), Demand(1, 1), [LAPTOP]).resources.cpus == 4


@pytest.mark.parametrize(
    ("asked", "demand"), [({"cpus": 9}, 1), ({"device": "cuda"}, 1), ({}, 11e9)]
)
def test_a_request_that_can_never_be_met_is_an_error(asked, demand):
    with pytest.raises(InputError, match="no machine of the cluster has that"):
        placement(Resources(**asked), Demand(demand, demand), [LAPTOP])


def test_a_trial_too_large_for_this_machine_is_refused_with_its_estimate():
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB of memory"):
        study.train(QUICK, {"model.hidden": 10**9})

"""GPUs that Ray counts and PyTorch cannot use. Faults are simulated, and Ray is real."""

import ntpath
import os
import time
from pathlib import Path

import pytest
import ray
import torch

from edgenoise import study
from edgenoise.study import InputError, StudyFailedError
from edgenoise.study.config.launch import Resources
from edgenoise.study.execution.ray import tuning
from edgenoise.study.execution.ray.cluster import connected
from edgenoise.study.execution.ray.health import LaunchWatch
from edgenoise.study.training import devices
from edgenoise.study.training.groups import SeedGroups
from edgenoise.study.views.page.contents import sections
from support import QUICK, assert_same_figures

GRID = QUICK | {"compare.noise.rate": [0.1, 0.2, 0.3, 0.4, 0.5], "search.refit": False}
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a working GPU")


def test_a_card_without_kernels_is_passed_over_aloud_or_refused(monkeypatch, capsys):
    ones = torch.ones

    def failing_on_cuda(*size, device=None, **options):
        if device == devices.GPU:
            raise RuntimeError(f"{NO_KERNELS}\nCompile with `TORCH_USE_CUDA_DSA`")
        return ones(*size, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", failing_on_cuda)
    assert study.train(QUICK).findings.devices == ["cpu"]
    assert f"on the CPU, as the GPU cannot be used: {NO_KERNELS}." in capsys.readouterr().err
    with pytest.raises(InputError, match="no kernel image"):
        devices.device_for(Resources(device="cuda"))


def test_a_broken_device_stops_a_study_in_this_process_and_fails_no_trial(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(SeedGroups, "advance", lambda *_: 1 / 0)
        patch.setattr("edgenoise.study.training.worker.fault_of", lambda _: "an ECC error")
        with pytest.raises(StudyFailedError, match="the GPU stopped working: an ECC error"):
            study.run(GRID, out="out")
    assert set(study.run(GRID, out="out").trials.status) == {"complete"}


def test_a_result_says_first_that_most_trials_failed():
    most = study.run(QUICK, {"compare.train.lr": [0.01, 1e30, 1e31]})
    assert repr(most).startswith("Warning: 2 of 3 trials failed")
    assert "diverged" in repr(most).splitlines()[0]
    assert next(sections([most])).lines[0].startswith("Warning: 2 of 3")
    assert "Warning" not in repr(study.run(QUICK, {"compare.train.lr": [0.01, 1e30]}))


def test_each_new_reason_of_the_autoscaler_is_said_once(monkeypatch):
    monkeypatch.setattr("edgenoise.study.execution.ray.health.WATCH_SECONDS", 0)
    line = "INFO -- Failed to launch 8 nodes of type gpu: Node Launch Exception ({}): No.\n"
    log, said = Path("monitor.log"), []
    log.write_text(line.format("OfAnEarlierStudy"))
    watch = LaunchWatch(log, said.append)
    for text in (line.format("Quota")[:70], line.format("Quota")[70:], line.format("Quota")):
        log.write_text(log.read_text() + text)
        watch.on_step_begin(0, [])
    log.write_text(line.format("Capacity"))  # it was rotated
    watch.on_step_begin(0, [])
    assert [each.splitlines()[0] for each in said] == [
        f"The autoscaler could not start a gpu worker: ({code}): No."
        for code in ("Quota", "Capacity")
    ]


def test_ray_is_given_its_own_home_on_windows_too(monkeypatch):
    found = []
    monkeypatch.setenv("USERPROFILE", "/users/me")
    monkeypatch.setattr(ray, "init", lambda *_, **__: found.append(ntpath.expanduser("~")))
    with connected(None):
        assert Path(found[0], "ray_bootstrap_config.yaml").is_file()
    assert os.environ["USERPROFILE"] == "/users/me"


@pytest.fixture(scope="module")
def two_gpus():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2, "GPU": 2}')
        with connected(None):
            yield {"resources.concurrency": 2, "resources.gpus": 1}


@pytest.mark.slow
def test_gpus_that_pytorch_cannot_use_are_not_scheduled(two_gpus, capsys):
    result = study.run(GRID, two_gpus)
    assert set(result.trials.status) == {"complete"}
    assert "Training on the CPU, as the GPU cannot be used" in capsys.readouterr().err


@pytest.mark.slow
def test_rented_gpus_that_do_not_work_end_the_study(two_gpus, monkeypatch):
    monkeypatch.setattr(tuning, "machines_to_come", lambda: [{"CPU": 0}])
    with pytest.raises(StudyFailedError, match=r"no worker can train: on .+ GPU cannot be used"):
        study.run(GRID, two_gpus, out="out")
    assert set(study.load("out").trials.status) == {"running"}


@pytest.mark.slow
def test_a_gpu_that_breaks_for_good_costs_no_trial(two_gpus, monkeypatch, tmp_path, capsys):
    broken, starts = tmp_path / "broken", tmp_path / "starts"

    class OnFlakyGpus(tuning.JobRunner):
        """The CPU stands in for both. The first to train breaks, for later processes too."""

        def setup(self, config, tasks, resources):
            from edgenoise.study.training import devices, worker

            gpu, advance = str(ray.get_gpu_ids()), worker.Trial.step

            def fault_of(device):
                return (
                    "an ECC error"
                    if broken.is_symlink() and str(broken.readlink()) == gpu
                    else None
                )

            def step(trial):
                try:
                    broken.symlink_to(gpu)
                except FileExistsError:
                    if not fault_of(None):
                        while len(starts.read_text()) < 3:  # until the broken one is replaced
                            time.sleep(0.05)
                        return advance(trial)
                raise RuntimeError("CUDA error: uncorrectable ECC error encountered")

            devices.GPU, worker.Trial.step = devices.CPU, step
            devices.fault_of = worker.fault_of = fault_of
            super().setup(config, tasks, resources)
            with starts.open("a") as file:
                file.write("x")

    monkeypatch.setattr(tuning, "JobRunner", OnFlakyGpus)
    monkeypatch.setattr(tuning, "fault_of_all_gpus", lambda: None)
    assert_same_figures(study.run(GRID, two_gpus, out="flaky"), study.run(GRID, out="whole"))
    assert capsys.readouterr().err.count("A worker is set aside") == 1
    assert starts.read_text() == "xxx"

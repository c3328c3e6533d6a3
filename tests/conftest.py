import os

import pytest
import torch
from hypothesis import settings

from support import DATA

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _isolated():
    """No test downloads data, or logs to a W&B account that the machine may have."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGENOISE_DATA", str(DATA))
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(autouse=True)
def _no_report_unless_asked(monkeypatch):
    """Drawing one takes longer than most of these studies. Commands in a subprocess still do."""
    monkeypatch.setattr("edgenoise.study.launch._write_report", lambda result: [])


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

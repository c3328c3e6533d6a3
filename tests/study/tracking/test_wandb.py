import base64
from pathlib import Path

import numpy as np
import pytest

from edgenoise import study
from support import QUICK, RATES, random_edges, refusing_server, wandb_runs

KEY = "0123456789" * 4
SEARCH = QUICK | RATES | {"search.trials": 3, "search.confirm": 0}


@pytest.fixture(autouse=True)
def _no_account(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("WANDB_MODE", "WANDB_API_KEY", "NETRC"):
        monkeypatch.delenv(name, raising=False)


def trial_numbers(result):
    return sorted(
        run["config"]["trial"] for run in wandb_runs(result.path) if "trial" in run["config"]
    )


def test_a_server_that_refuses_fails_nothing_and_the_runs_can_be_uploaded_later(
    monkeypatch, capsys
):
    with refusing_server() as (url, shown):
        monkeypatch.setenv("WANDB_BASE_URL", url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "*")
        result = study.run(SEARCH)
    assert base64.b64decode(shown[0].split()[1]).decode().endswith(KEY)
    assert "W&B did not answer. To upload the runs: wandb sync" in capsys.readouterr().err
    assert trial_numbers(result) == [0, 1, 2]
    assert not [p for p in Path().rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_runs_are_added_later_once_and_carry_no_path_or_id():
    np.savetxt("my-graph.txt", random_edges(30, 99).T + 987654000, "%d")
    study.run(SEARCH, data="my-graph.txt", wandb={"mode": "disabled"}, out="out")
    study.run(SEARCH, data="my-graph.txt", out="out")
    result = study.run(SEARCH, {"search.trials": 4}, data="my-graph.txt", out="out")
    assert trial_numbers(result) == [0, 1, 2, 3]
    assert {run["config"]["data.edges"] for run in wandb_runs(result.path)} == {"my-graph.txt"}
    sent = b"".join(path.read_bytes() for path in Path("out").rglob("*.wandb"))
    assert b"987654" + b"0" * 2 not in sent

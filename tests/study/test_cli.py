import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from edgenoise.study.cli import main
from support import QUICK, arguments_for


def test_a_preset_can_be_printed_edited_and_run(capsys):
    assert main(["presets"]) == 0
    assert "quickstart " in capsys.readouterr().out
    main(["presets", "quickstart"])
    Path("mine.yaml").write_text(capsys.readouterr().out.replace("trials: 8", "trials: 5"))
    assert main(["run", "mine.yaml", "--dry-run", "seeds=4"]) == 0
    assert "Trials: 5 with 4 seeds each" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["run", "quikstart"], 2, "Did you mean quickstart?"),
        (["train", "data.edges=absent.csv"], 2, "there is no file"),
        (["predict", "nowhere", "--top", "3"], 2, "holds no model"),
        (["train", *arguments_for(QUICK), "train.lr=1e30"], 1, "every trial failed"),
    ],
)
def test_errors_have_their_exit_code_and_leave_stdout_empty(arguments, code, message, capsys):
    assert main(arguments) == code
    printed = capsys.readouterr()
    assert message in printed.err.splitlines()[-1]
    assert printed.out == ""


def test_predictions_are_csv_or_parquet(capsys):
    main(["train", *arguments_for(QUICK), "--out", "out"])
    capsys.readouterr()
    main(["predict", "out", "--top", "3"])
    header, *rows = capsys.readouterr().out.splitlines()
    main(["predict", "out", "--top", "3", "--out", "top.parquet"])
    assert header == "source,target,score"
    assert [row.split(",")[0] for row in rows] == pd.read_parquet("top.parquet").source.tolist()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["run", "quickstart", "noise.rte=1"], {"numpy", "pandas", "torch", "ray"}),
        (["run", "quickstart", "--dry-run"], {"torch", "ray", "wandb"}),
        (["train", *arguments_for(QUICK)], {"ray", "wandb", "pyamg", "torch_geometric"}),
    ],
)
def test_a_command_loads_only_what_it_uses(arguments, unwanted):
    script = f"import sys, edgenoise.study.cli as cli; cli.main({arguments}); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(printed.stdout.splitlines()[-1].split())

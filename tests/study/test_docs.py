import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from edgenoise import study
from support import REPOSITORY

DOCS = REPOSITORY / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


def follow(page):
    """Runs a tutorial's commands as they are written."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = "\n".join(blocks(page, "sh"))
    subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, check=True, timeout=600
    )


@pytest.mark.slow
def test_the_links_tutorial():
    follow("links.md")
    known, suggested = (
        set(map(frozenset, pd.read_csv(name)[["source", "target"]].values))
        for name in ("links.csv", "suggestions.csv")
    )
    assert len(pd.read_csv("suggestions.csv")) == 77 * 3
    assert not known & suggested


@pytest.mark.slow
def test_the_signals_tutorial_finds_its_fault():
    follow("signals.md")
    worst = [
        pd.read_csv(name, index_col=0).mse.idxmax() for name in ("by-time.csv", "by-sensor.csv")
    ]
    assert worst == ["2024-01-03 01:10:00", "s12"]


def test_the_example_study_is_valid():
    Path("example.yaml").write_text(blocks("studies.md", "yaml")[0])
    assert "Trials: 60 " in study.dry_run("example.yaml", data="citations")


def test_the_example_of_variants_is_valid():
    Path("example.yaml").write_text(blocks("studies.md", "yaml")[1])
    assert "(4 cells)" in study.dry_run("example.yaml", data="citations")


@pytest.mark.slow
def test_the_example_of_an_own_encoder():
    names = {"SERIAL": {"concurrency": 1}}
    script = blocks("models.md", "python")[0].replace("seeds=2,", "seeds=2, resources=SERIAL,")
    exec(script, names)
    assert names["result"].trials["model.encoder"].nunique() == 3


def test_the_configuration_page_is_current():
    assert (
        runpy.run_path(DOCS / "reference.py")["page"]() == (DOCS / "configuration.md").read_text()
    )

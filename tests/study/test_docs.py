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
def test_the_two_sided_tutorial_suggests_each_users_genre():
    follow("two-sided.md")
    table = pd.read_csv("for-users.csv")
    assert (table.source % 10 == table.target % 10).mean() > 0.9


@pytest.mark.slow
def test_the_directed_tutorial_suggests_earlier_papers():
    follow("directed.md")
    table = pd.read_csv("should-cite.csv").query("source >= 20")  # the first papers cite nothing
    assert (table.target < table.source).mean() > 0.85  # without directions, it would be half


@pytest.mark.slow
def test_the_signals_tutorial_fills_its_gaps_and_finds_its_faults():
    follow("signals.md")
    truth, given, filled = (
        pd.read_csv(f"{n}.csv", index_col=0) for n in ("truth", "air", "filled")
    )
    ours, line = (
        (each - truth)[given.isna()].abs().mean().mean() for each in (filled, given.interpolate())
    )
    assert ours < line / 2
    assert pd.read_csv("faults.csv").iloc[0, :2].tolist() == ["2024-01-25 14:00:00", "s12"]
    assert pd.read_csv("sensors.csv", index_col=0).kind.to_dict() == {"s4": "stuck", "s7": "biased"}
    assert pd.read_csv("codes.csv").shape == (720, 9)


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

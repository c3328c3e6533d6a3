"""What a node installs, and what a terminal that is not UTF-8 shows."""

import os
import re

from ruamel.yaml import YAML

from support import QUICK, REPOSITORY, arguments_for, run_cli


def test_nodes_install_the_pytorch_that_ci_tests_and_what_triton_needs():
    cluster = YAML(typ="safe").load(REPOSITORY / "cluster.yaml")
    (tested,) = re.findall(r"torch==\S+", (REPOSITORY / ".ci/run").read_text())
    assert tested in cluster["head_setup_commands"][0].split()
    assert cluster["setup_commands"][0].endswith("install -y python3-venv python3-dev gcc)")


def test_the_documented_tunnel_leaves_the_terminals_input_alone():
    page = (REPOSITORY / "docs/cluster.md").read_text(encoding="utf-8")
    assert re.findall(r"^ray dashboard (.*)&", page, re.M) == ["cluster.yaml < /dev/null "]


def test_a_study_is_printed_in_an_ascii_locale():
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    done = run_cli("train", *arguments_for(QUICK), "--out=größe", env=os.environ | plain)
    assert "+/- a 95% interval" in done.stdout
    assert done.stdout.endswith("Results: größe\n")

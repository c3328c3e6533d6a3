import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgenoise import study
from edgenoise.study.views.page.charts import curves
from support import QUICK, RATES, random_edges

HOSTILE = "<script>document.title='run'</script> $x_$ 100%"
SEARCH = (
    QUICK
    | RATES
    | {"search.space.train.lr": [0.01, 0.02, 1e30], "search.trials": 15, "search.confirm": 2}
)
CLICK = """<script>
[...document.querySelectorAll("th")].find(head => head.textContent == "Validation AUC (%)").click();
const trials = [...document.querySelectorAll("tbody")].pop();
document.title = "first: " + trials.rows[0].cells[0].textContent;
</script>"""


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    return study.run(SEARCH, name=HOSTILE, out=tmp_path_factory.mktemp("searched"))


def titles(path):
    return re.findall(r"<h2>(.*?)</h2>", Path(path).read_text())


def test_a_study_ends_with_a_self_contained_page_that_leads_with_the_answer(searched):
    page = (searched.path / "report.html").read_text()
    assert titles(searched.path / "report.html") == [
        "The answer",
        "Test scores",
        "Against the baselines",
        "Some suggestions",
        "Score against noise rate",
        "Learning curves and realised schedules",
        "Parameter importance",
        "Parallel coordinates",
        "Failed trials",
        "Trials",
        "Provenance",
    ]
    assert f"{100 * searched.test['auc']:.1f} ±" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert page.count("<script>") == 1


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_the_table_sorts_and_users_text_stays_text(searched):
    Path("page.html").write_text((searched.path / "report.html").read_text() + CLICK)
    browser = ["chromium", "--headless", "--no-sandbox", "--user-data-dir=profile", "--dump-dom"]
    shown = subprocess.run(
        [*browser, "page.html"], capture_output=True, text=True, timeout=120
    ).stdout
    assert f"<title>first: {searched.trials.val_auc.idxmax()}</title>" in shown
    assert "<h1>&lt;script&gt;" in shown


def test_folders_are_compared_and_exported_with_their_names_escaped(searched):
    other = study.run(QUICK, {"compare.model.name": ["gae", "vgae"]}, out="=50%_of $x_$")
    page = study.report(other, searched, export="paper").read_text()
    first, *studies = re.findall(r"<h1>(.*?)</h1>", page)
    assert first == "Side by side"
    assert [each.partition(": ")[0] for each in studies] == [str(other.path), str(searched.path)]
    assert "<td></td>" not in page.partition("</table>")[0]
    assert r"=50\%\_of \$x\_\$ model.name=vgae" in Path("paper/01-side-by-side.tex").read_text()
    assert "\n'=50%" in Path("paper/01-side-by-side.csv").read_text()
    assert next(Path("paper").glob("02-*.pdf")).read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("lines", [1, 2, 3, 12])
def test_an_unfinished_study_has_a_report(searched, lines):
    Path("part").mkdir()
    events = (searched.path / "ledger.jsonl").read_text().splitlines(keepends=True)
    Path("part/ledger.jsonl").write_text("".join(events[:lines]))
    assert "This study is unfinished." in study.report("part").read_text()


def test_a_graph_cae_is_drawn_on_its_graph():
    result = study.train(data="digits", train={"iterations": 2}, seeds=1)
    assert {"Reconstructions of the last samples", "Pooling levels"} <= set(
        titles(study.report(result))
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_exported_tables_compile_as_they_are_with_the_best_in_bold(searched):
    names = np.array([f"{start}é_{n}&%#$^~\\{{<" for n in range(20) for start in "[*"])
    other = study.train(QUICK, data=names[random_edges(40, 200)].T, out="other")
    study.report(searched, other, export="paper")
    tables = sorted(Path("paper").glob("*.tex"))
    body = "\n\n".join(rf"\input{{{path}}}" for path in tables)
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, timeout=60
    )
    assert done.returncode == 0, done.stdout
    scores = next(path for path in tables if "test-scores" in path.name).read_text()
    best = max(each["auc"] for each in searched.summary["baselines"].values())
    assert rf"\textbf{{{100 * best:.1f}}}" in scores
    assert r"Recall@10 (\%) $\uparrow$" in scores
    assert "Adamic--Adar" in scores


def test_the_answer_says_when_the_model_loses(searched):
    text = str(
        study.run(
            SEARCH, {"search.space.train.lr": [1e-9], "search.trials": 2, "search.confirm": 4}
        )
    )
    assert re.search(r"The model loses to the best baseline, .* differs by -\d", text)
    assert "In Recall@10 it trails" in text
    assert text.count("(winner)") == 1
    assert "Data: citations, with 800 nodes" in (searched.path / "report.html").read_text()


def test_a_mean_curve_keeps_the_seeds_that_have_stopped():
    rows = [(1, 1, 0.9), (2, 1, 0.5), (2, 2, 0.6)]
    history = pd.DataFrame(rows, columns=["seed", "iteration", "val_auc"]).assign(
        loss=1, noise_rate=0
    )
    assert curves({"model": history}, "auc").axes[0].lines[0].get_ydata().tolist() == [0.7, 0.75]

"""Sections as one HTML page, or as separate files for a paper."""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import pandas as pd
from jinja2 import Template
from matplotlib.figure import Figure

from edgenoise.study.files import replace_file
from edgenoise.study.reporting.contents import sections
from edgenoise.study.reporting.section import Section
from edgenoise.study.results.output import write_table
from edgenoise.study.results.result import Result

REPORT_FILE = "report.html"
ESTIMATE = r"^([-+]?\d+\.\d+(?:e[-+]\d+)?)(?: ± (\S+))?$"
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.fonttype": "none",  # the reader's fonts then cover names in any script
    "text.parse_math": False,  # a user's names may hold dollar signs
}


def write_report(
    results: Sequence[Result], path: Path, export: Path | None = None
) -> list[tuple[str, str]]:
    """Returns the title and the data URL of each chart that shows nothing of the user's data."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore" if export is None else "once", "Glyph .* missing")
        parts = [(each, each.figure and _data_url(each.figure)) for each in sections(results)]
        source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        page = Template(source, autoescape=True).render(sections=parts, cells=_as_text)
        replace_file(path, page.encode())
        if export:
            for number, (section, _) in enumerate(parts, 1):
                name = re.sub(r"[^a-z0-9]+", "-", section.title.lower())[:60]
                _export(section, export / f"{number:02}-{name}")
    return [(section.title, image) for section, image in parts if image and not section.shows_data]


def _export(section: Section, stem: Path) -> None:
    if section.figure:
        for kind in ("svg", "pdf"):
            replace_file(stem.with_suffix(f".{kind}"), _rendered(section.figure, kind))
    if section.table is not None:
        write_table(_with_numbers(section.table), stem.with_suffix(".csv"))
        style = _as_text(section.table).style.hide().format(escape="latex")
        latex = style.format_index(escape="latex", axis=1).to_latex(hrules=True)
        replace_file(stem.with_suffix(".tex"), latex.replace("±", r"$\pm$").encode())


def _with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """A column of `mean ± margin` becomes two that a spreadsheet can compute with."""
    columns: dict[str, pd.Series] = {}
    for name, column in table.items():
        parts = column.dropna().astype(str).str.extract(ESTIMATE)
        if parts[1].notna().any() and (parts[0].notna() | (column.dropna() == "")).all():
            columns |= {str(name): parts[0].astype(float), f"{name} ±": parts[1].astype(float)}
        else:
            columns[str(name)] = column
    return pd.DataFrame(columns, table.index)


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    return table.map(lambda v: "" if pd.isna(v) else f"{v:.4g}" if isinstance(v, float) else str(v))


def _data_url(figure: Figure) -> str:
    """An image can run no script, whatever text it holds."""
    return "data:image/svg+xml;base64," + base64.b64encode(_rendered(figure, "svg")).decode()


def _rendered(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, bbox_inches=None if figure.get_layout_engine() else "tight")
    return file.getvalue()

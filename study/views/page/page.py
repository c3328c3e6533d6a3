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
from edgenoise.study.results.output import csv_text
from edgenoise.study.results.protection import check_outputs
from edgenoise.study.views.page.contents import sections
from edgenoise.study.views.page.latex import latex_table
from edgenoise.study.views.page.section import Section
from edgenoise.study.views.result import Result
from edgenoise.study.views.values import Stat, cell_text, heading

REPORT_FILE = "report.html"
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
        page = Template(source, autoescape=True).render(
            sections=parts, text=cell_text, heading=heading, number=_number
        )
        files = {path: page.encode()}
        for number, (section, _) in enumerate(parts, 1):
            name = re.sub(r"[^a-z0-9]+", "-", section.title.lower())[:60]
            files |= _exported(section, export / f"{number:02}-{name}") if export else {}
    check_outputs(files, [result.path for result in results])
    for file, content in files.items():
        replace_file(file, content)
    return [(section.title, image) for section, image in parts if image and not section.shows_data]


def _exported(section: Section, stem: Path) -> dict[Path, bytes]:
    contents = {}
    if section.figure:
        contents = {kind: _rendered(section.figure, kind) for kind in ("svg", "pdf")}
    if section.table is not None:
        contents["csv"] = csv_text(_with_numbers(section.table)).encode()
        contents["tex"] = latex_table(section.table).encode()
    return {stem.with_suffix(f".{kind}"): content for kind, content in contents.items()}


def _with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """A column of means with margins becomes two that a spreadsheet can compute with."""
    columns: dict[str, pd.Series] = {}
    for name, column in table.items():
        columns[str(name)] = column.map(
            lambda v: v.mean if isinstance(v, Stat) else getattr(v, "key", v)
        )
        margins = column.map(lambda v: v.margin if isinstance(v, Stat) else None)
        if margins.notna().any():
            columns[f"{name} ±"] = margins
    return pd.DataFrame(columns, table.index)


def _number(value: object) -> float | None:
    """What a table's cell sorts by, unless it is text."""
    value = value.mean if isinstance(value, Stat) else value
    return float(value) if isinstance(value, int | float) and not pd.isna(value) else None


def _data_url(figure: Figure) -> str:
    """An image can run no script, whatever text it holds."""
    return "data:image/svg+xml;base64," + base64.b64encode(_rendered(figure, "svg")).decode()


def _rendered(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, bbox_inches=None if figure.get_layout_engine() else "tight")
    return file.getvalue()

"""A table for a paper. It needs the booktabs package and nothing else."""

import re

import pandas as pd

from edgenoise.study.views.values import Stat, cell_text, heading

_SPELLED = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"${char}$" for char in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"[": "{[}", "*": "{*}", "\n": " "}  # after a row's end, these would be its options
    | {"±": r"$\pm$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "–": "--"}
)


def latex_table(table: pd.DataFrame) -> str:
    header = [heading(str(name), cells).translate(_SPELLED) for name, cells in table.items()]
    rows = (" & ".join(map(_cell, row)) + r" \\" for row in table.astype(object).to_numpy())
    begin = [rf"\begin{{tabular}}{{{'l' * len(header)}}}", r"\toprule", " & ".join(header) + r" \\"]
    return "\n".join([*begin, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def _cell(value: object) -> str:
    text = cell_text(value).translate(_SPELLED)
    if not isinstance(value, Stat):
        return text
    text = re.sub(r"^[-+]", r"$\g<0>$", text)
    return rf"\textbf{{{text}}}" if value.is_best else text

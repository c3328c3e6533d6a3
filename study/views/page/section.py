"""One part of a report."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure


class Section(NamedTuple):
    title: str
    lines: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    is_heading: bool = False
    shows_data: bool = False  # it draws the user's graph or readings, and so stays on the machine

"""Where a source had its readings, so that they can be handed back in its shape."""

from typing import NamedTuple

import pandas as pd

from edgenoise.models.ops.matrices import Array


class Layout(NamedTuple):
    others: pd.DataFrame  # the columns that are no readings, each under its position
    header: list[str] | None
    places: tuple[Array, Array] | None = None  # each row's sample and node, if it has one reading

    def holding(self, values: Array) -> pd.DataFrame:
        """The source's table with these readings, (samples, columns)."""
        block = values if self.places is None else values[self.places][:, None]
        width = self.others.shape[1] + block.shape[1]
        readings = pd.DataFrame(block, columns=[c for c in range(width) if c not in self.others])
        table = pd.concat([self.others.reset_index(drop=True), readings], axis=1).sort_index(axis=1)
        table = table.set_axis(self.header or range(width), axis=1)
        table.attrs["has_header"] = self.header is not None
        return table

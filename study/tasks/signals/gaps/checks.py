"""Whether a masked Graph-CAE can run on its data, and in how much memory. Free of PyTorch."""

import numpy as np

from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.signals import MaskedConfig
from edgenoise.study.data.dataset import SignalData
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.signals.checks import check_magnitudes, check_one_kind
from edgenoise.study.tasks.task import Footprint, check_room_for_noise

BATCH_CELLS = 7_000
FEWEST_READINGS = 200


def windows_in_batch(config: MaskedConfig, series: int) -> int:
    return config.train.batch_size or max(round(BATCH_CELLS / (series * config.model.window)), 1)


def check_gaps(config: MaskedConfig, dataset: SignalData) -> None:
    check_one_kind(config, MaskedConfig)
    values, window = dataset.signals.values, config.model.window
    if (readings := values.size - np.isnan(values).sum()) < FEWEST_READINGS:
        raise InputError(
            f"{readings:,} readings are too few to learn from. Give at least {FEWEST_READINGS}."
        )
    if len(values) < window:
        raise InputError(
            f"the table has {len(values):,} rows, and model.window is {window}. Lower that, or "
            "add rows."
        )
    check_magnitudes(dataset)
    # The correlations are not known yet. The trainer checks again, with the edges that they give.
    series = values[0].size
    correlated = series * min(config.model.correlated, series - 1) // 2
    check_room_for_noise(
        config, PairSpace(series), max(dataset.edge_count * dataset.channels, correlated)
    )


def gap_footprint(config: MaskedConfig, dataset: SignalData) -> Footprint:
    model, series = config.model, dataset.signals.values[0].size
    cells = series * model.window * windows_in_batch(config, series)
    held = (30 << 20) + 600 * (dataset.edge_count * dataset.channels + series * model.correlated)
    return Footprint(
        60 * dataset.signals.values.size,
        held,
        cells * (1000 + 8 * model.hidden * (6 + model.layers)),
    )

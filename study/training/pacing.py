"""The noise rate of every seed in every iteration."""

import numpy as np
import torch

from edgenoise.noise.draws import Draws
from edgenoise.noise.schedules import SCHEDULES, Moment, progress_through
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Array


def scheduled_rates(config: TrialConfig) -> Array:
    """(iterations, seeds)."""
    iterations, settings = config.train.iterations, config.noise.schedule_settings
    schedule = SCHEDULES[config.noise.schedule]
    draws = Draws.seeded(config.seeds).fork("schedule")
    chances = ((draws.uniform(iterations).to(torch.float64).T + 1) / 2).tolist()
    rows = zip(progress_through(iterations), chances, strict=True)
    return np.array([[schedule(Moment(at, c), **settings) for c in row] for at, row in rows])

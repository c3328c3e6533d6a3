"""Which evaluation stands for a seed. The choice reads one validation figure and nothing else."""

from dataclasses import dataclass, field

from edgenoise.study.config.trial import Training
from edgenoise.study.training.jobs import Row


@dataclass
class Selection:
    row: Row = field(default_factory=dict)
    best: float | None = None  # signed, so that more is better
    stale: int = 0  # evaluations since the best

    def offer(self, row: Row, train: Training) -> bool:
        """Whether this evaluation now stands for the seed."""
        merit = train.SIGN * row[f"val_{train.metric}"]
        if self.best is None or merit > self.best:
            self.best, self.stale = merit, 0
        else:
            self.stale += 1
        if chosen := train.select == "last" or self.stale == 0:
            self.row = row
        return chosen

    def has_stopped(self, train: Training) -> bool:
        return train.patience is not None and self.stale >= train.patience

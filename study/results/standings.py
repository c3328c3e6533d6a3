"""Which trials stand for a cell. Validation scores from the search decide, and nothing else."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edgenoise.study.results.ledger import Record, leader


class Standings(NamedTuple):
    """Each is the confirmation of a search's leader where there is one, else the leader."""

    winner: Record
    noisy: Record | None
    control: Record | None


def finalists(records: Sequence[Record]) -> list[Record]:
    """The best trial with noise and the best without."""
    return [best for noisy in (True, False) if (best := leader(records, noisy=noisy))]


def confirmation_of(
    source: Record, records: Sequence[Record], seeds: Sequence[int]
) -> Record | None:
    wanted = (source.trial, list(seeds))
    return next((r for r in reversed(records) if (r.source, r.config["seeds"]) == wanted), None)


def standings(
    records: Sequence[Record], confirmation_seeds: Sequence[int], axes: Iterable[str]
) -> Standings | None:
    """A cell that is compared for its noise is not won by its control, which lacks that noise."""
    is_about_noise = any(key.startswith("noise.") for key in axes)
    best = (leader(records, noisy=True) if is_about_noise else None) or leader(records)
    if best is None:
        return None
    leaders = finalists(records)
    repeats = [confirmation_of(record, records, confirmation_seeds) for record in leaders]
    confirmed = [record for record in repeats if record and record.status == "complete"]
    # Both or neither, since a difference is taken seed by seed.
    arms = {r.noisy: r for r in (confirmed if len(confirmed) == len(leaders) else leaders)}
    return Standings(arms[best.noisy], arms.get(True), arms.get(False))

"""Which trials stand for a cell. Validation scores from the search decide, and nothing else."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edgenoise.study.results.ledger import Ledger, Record


class Standings(NamedTuple):
    """Each is the confirmation of a search's leader where there is one, else the leader."""

    winner: Record
    noisy: Record | None
    control: Record | None


def leader(records: Iterable[Record], *, noisy: bool | None = None) -> Record | None:
    """The complete search trial that is best on validation. A tie goes to the earlier one."""
    rivals = [r for r in records if r.phase == "search" and r.status == "complete"]
    rivals = [record for record in rivals if noisy in (None, record.noisy)]
    return max(rivals, key=lambda record: record.sign * record.score, default=None)


def finalists(records: Sequence[Record]) -> list[Record]:
    """The best trial with noise and the best without."""
    return [best for noisy in (True, False) if (best := leader(records, noisy=noisy))]


def confirmation_of(
    source: Record, records: Sequence[Record], seeds: Sequence[int]
) -> Record | None:
    wanted = (source.trial, tuple(seeds))
    return next((r for r in reversed(records) if (r.source, r.config.seeds) == wanted), None)


def standings(ledger: Ledger, cell: int) -> Standings | None:
    """A cell that is compared for its noise is not won by its control, which lacks that noise."""
    launch, records = ledger.launches[-1], ledger.by_cell[cell]
    compared = [*launch.cells[cell].axes, *launch.cells[cell].bundled]
    is_about_noise = any(key.startswith("noise.") for key in compared)
    best = (leader(records, noisy=True) if is_about_noise else None) or leader(records)
    if best is None:
        return None
    leaders = finalists(records)
    repeats = [confirmation_of(record, records, launch.confirmation_seeds) for record in leaders]
    confirmed = [record for record in repeats if record and record.status == "complete"]
    # Both or neither, since a difference is taken seed by seed.
    arms = {r.noisy: r for r in (confirmed if len(confirmed) == len(leaders) else leaders)}
    return Standings(arms[best.noisy], arms.get(True), arms.get(False))

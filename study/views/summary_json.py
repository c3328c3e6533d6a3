"""A summary as `summary.json` has it. docs/results.md lists the keys."""

from dataclasses import asdict
from typing import Any

from edgenoise.study.config.keys import nest
from edgenoise.study.results.events import FORMAT, Provenance
from edgenoise.study.results.summary import Arm, CellSummary, Summary

Document = dict[str, Any]


def summary_document(summary: Summary) -> Document:
    head = {"format": FORMAT, "name": summary.name, "launch": summary.launches}
    cells = [_cell(cell, summary) for cell in summary.cells]
    if not summary.cells[0].axes:
        return head | cells[0]
    return head | {
        "cells": [{"axes": c.axes} | own for c, own in zip(summary.cells, cells, strict=True)],
        "comparisons": [
            {"cell": each.cell, "against": each.against}
            | asdict(each.difference)
            | ({} if each.p_holm is None else {"p_holm": each.p_holm})
            for each in summary.comparisons
        ],
        "provenance": _provenance(summary.provenance[-1], summary),
    }


def _cell(cell: CellSummary, summary: Summary) -> Document:
    answer = cell.answer
    trained_in = answer.winner.record.launch.provenance if answer else summary.provenance[-1]
    document = {
        "data": cell.data.model_dump(exclude_none=True),
        "trials": dict(cell.trials),
        "provenance": _provenance(trained_in, summary) | {"data_hash": cell.data.hash},
    }
    if answer is None:
        return document | {"config": None}
    winner = answer.winner.record
    document |= _arm(answer.winner) | {
        "metric": winner.metric,
        "goal": winner.goal,
        "confirmed": winner.phase == "confirm",
        "model": winner.end.model_sizes,
        "refit": winner.refit,
        "notes": winner.end.notes,
        "baselines": answer.baselines,
        "over_baselines": {name: asdict(each) for name, each in answer.over_baselines.items()},
    }
    if answer.arms and answer.noise_effect:
        document |= zip(("noisy", "control"), map(_arm, answer.arms), strict=True)
        document["noise_effect"] = asdict(answer.noise_effect)
    return document


def _arm(arm: Arm) -> Document:
    return {
        "trial": arm.record.trial,
        "search_trial": arm.search_trial,
        "params": arm.record.params,
        "evolved": arm.record.evolves,
        "config": nest(arm.record.config.settings()),
        "val": arm.val,
        "test": arm.test,
        "test_intervals": arm.intervals,
    }


def _provenance(provenance: Provenance, summary: Summary) -> Document:
    return provenance.model_dump() | {"device": ", ".join(summary.devices)}

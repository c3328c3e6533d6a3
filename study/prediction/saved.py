"""A model's folder, opened. It holds JSON and plain arrays, so opening it runs no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import nn

from edgenoise.study.config.keys import flatten
from edgenoise.study.config.resolve import resolve
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Array, Dataset
from edgenoise.study.data.sources import reading
from edgenoise.study.errors import InputError
from edgenoise.study.results.ledger import FORMAT


@dataclass(frozen=True)
class SavedModel:
    config: TrialConfig
    graph: Dataset
    arrays: dict[str, Array]

    @classmethod
    def open(cls, given: Path) -> Self:
        """From a result folder, or from its `model` folder."""
        path = next((p for p in (given / "model", given) if (p / "model.json").is_file()), None)
        if path is None:
            if cells := sorted((given / "model").glob("*/model.json")):
                raise InputError(
                    f"{given} compares cells. Give one's model, such as {cells[0].parent}."
                )
            raise InputError(
                f"{given} holds no model. Give the --out of a study that has finished."
            )
        with reading(path / "model.json"):
            description = json.loads((path / "model.json").read_bytes())
            version, settings = description["format"], flatten(description["config"])
        if version > FORMAT:
            raise InputError(f"{given} needs a newer edgenoise. Upgrade it.")
        with reading(path / "graph.npz"):
            graph = Dataset.load(path / "graph.npz")
        with reading(path / "weights.npz"), np.load(path / "weights.npz") as saved:
            return cls(resolve(settings), graph, dict(saved))

    def load_into(self, module: nn.Module) -> None:
        """`module` is built for one seed."""
        names = module.state_dict()
        module.load_state_dict({name: torch.from_numpy(self.arrays[name])[None] for name in names})

"""The schema for each value of `model.name`."""

from edgenoise.study.config.links import ArgeConfig, ArvgeConfig, GaeConfig, GnaeConfig
from edgenoise.study.config.signals import CaeConfig
from edgenoise.study.config.trial import TrialConfig

MODELS: dict[str, type[TrialConfig]] = {
    "gae": GaeConfig,
    "vgae": GaeConfig,
    "arge": ArgeConfig,
    "arvge": ArvgeConfig,
    "gnae": GnaeConfig,
    "graph_cae": CaeConfig,
}

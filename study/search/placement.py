"""What each trial asks of the cluster, and how many run at once."""

import os

import ray

from edgenoise.study.config.launch import Resources
from edgenoise.study.errors import InputError
from edgenoise.study.plan import Plan


def placement(plan: Plan, *, is_private: bool) -> tuple[Resources, dict[str, float]]:
    """The study's resources with nothing left open, and Ray's bundle for one trial."""
    asked = plan.study.resources
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    has_gpu = any(node.get("GPU") for node in nodes)
    device = asked.device if asked.device != "auto" else "cuda" if has_gpu else "cpu"
    threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    most_cpus = int(max(node.get("CPU", 1) for node in nodes))
    cpus = asked.cpus or min(int(threads) if threads.isdigit() else 1, most_cpus) or 1
    bundle = {"CPU": float(cpus)} | ({"GPU": asked.gpus} if device == "cuda" else {})
    slots = sum(min(int(n.get(kind, 0) / need) for kind, need in bundle.items()) for n in nodes)
    if slots == 0:
        needs = " and ".join(f"{need:g} {kind}" for kind, need in bundle.items())
        raise InputError(
            f"a trial needs {needs}, and no machine has that. "
            "Lower resources.cpus, or change resources.device."
        )
    settled = {
        "device": device,
        "cpus": cpus,
        "concurrency": min(asked.concurrency or slots, slots),
    }
    return asked.model_copy(update=settled), bundle

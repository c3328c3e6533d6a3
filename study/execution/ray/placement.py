"""What each trial asks of the cluster, and how many run at once."""

import os
from pathlib import Path
from typing import NamedTuple

import ray
from ruamel.yaml import YAML

from edgenoise.study.config.launch import Resources
from edgenoise.study.errors import InputError

Machine = dict[str, float]  # Ray's resources: CPU, GPU, memory

AUTOSCALER_FILE = Path("~/ray_bootstrap_config.yaml")  # `ray up` leaves it on the head
HEAD = "node:__internal_head__"  # a resource that only the head has
SMALL_GPU_BYTES = 16e9
GPU_SCRATCH_BYTES = 640e6  # the blocks that a GPU works in, which do not shrink with the graph
GPU_SHARES = (0.25, 0.5, 1.0)  # more than four processes on one GPU mostly wait for each other
RESERVED_FROM = 2e9  # less memory than this is what any core comes with


class Placement(NamedTuple):
    resources: Resources  # with nothing left open
    bundle: Machine  # one trial's share
    slots: int  # how many such shares the cluster has


class Demand(NamedTuple):
    """Bytes for the study's largest trial."""

    least: int  # with one seed at a time
    whole: int  # with all its seeds side by side


def machines_up() -> list[Machine]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def machines_to_come() -> list[Machine]:
    """The workers that the autoscaler may start. A lab's own machines are all up already."""
    if not AUTOSCALER_FILE.expanduser().is_file():
        return []
    cluster = YAML(typ="safe").load(AUTOSCALER_FILE.expanduser())
    coming = [
        kind["resources"]
        for name, kind in cluster["available_node_types"].items()
        if name != cluster["head_node_type"] and kind.get("resources")
        for _ in range(kind.get("max_workers", cluster["max_workers"]))
    ]
    return sorted(coming, key=lambda machine: -machine.get("GPU", 0))[: cluster.get("max_workers")]


def placement(asked: Resources, demand: Demand, cluster: list[Machine]) -> Placement:
    threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    most_cpus = int(max(machine.get("CPU", 0) for machine in cluster))
    cpus = asked.cpus or min(int(threads) if threads.isdigit() else 1, most_cpus) or 1
    bundle: Machine = {"CPU": cpus}
    settled: dict[str, object] = {"cpus": cpus}
    has_gpu = any(machine.get("GPU") for machine in cluster)
    if asked.device == "cuda" or (asked.device == "auto" and has_gpu):
        settled["device"] = "cuda"  # a worker that holds a GPU never falls back to its CPU
        needed = 2 * (demand.whole + GPU_SCRATCH_BYTES)
        fitting = (share for share in GPU_SHARES if needed <= share * SMALL_GPU_BYTES)
        bundle["GPU"] = settled["gpus"] = asked.gpus or next(fitting, 1.0)
    else:
        settled["device"] = "cpu"
        bundle |= {"memory": demand.least} if demand.least >= RESERVED_FROM else {}
    slots = sum(_slots(machine, bundle) for machine in cluster)
    if slots == 0:
        needs = [f"{n / 1e9:.1f} GB" if k == "memory" else f"{n:g} {k}" for k, n in bundle.items()]
        raise InputError(
            f"a trial needs {' and '.join(needs)}, and no machine of the cluster has that. "
            "Change resources.cpus or resources.device, or use fewer seeds."
        )
    settled["concurrency"] = min(asked.concurrency or slots, slots)
    return Placement(asked.model_copy(update=settled), bundle, slots)


def _slots(machine: Machine, bundle: Machine) -> int:
    slots = [machine.get("CPU", 0) // bundle["CPU"]]
    if "GPU" in bundle:  # a share never spans two GPUs
        slots.append(machine.get("GPU", 0) * int(1 / bundle["GPU"] + 1e-9))
    if "memory" in bundle and "memory" in machine:
        slots.append(machine["memory"] // bundle["memory"])
    return int(min(slots))
